#include "cli/commands/command.h"
#include "cli/commands/export_kineto.h"
#include "cli/commands/next.h"
#include "cli/commands/suggestion.h"
#include "cli/export/pprof.h"
#include "cli/export/tensorflow.h"
#include "cli/format/text.h"
#include "cli/views/caveats.h"
#include "tfprof/model/sources.h"

#include <inttypes.h>

struct export_options {
    const char *format;
};

static const struct format {
    const char *name;
    int (*write)(const char *path, struct model *model, const struct model_step *only,
                 struct error *error);
    bool holds_one_step, needs_times;
} formats[] = {
    {"tfprof", tfprof_write, false, true},
    {"run-metadata", run_metadata_write, true, true},
    {"cost-model", cost_model_write, false, false},
    {"memory-log", memory_log_write, false, false},
    {"pprof", NULL, false, false}, /* which is of a view */
    {"kineto", NULL, false, true},
};

/* `steps` is NULL for a mean. */
static void report(const struct options *options, const struct profile *profile, int64_t total,
                   int64_t *steps)
{
    if (options->json) {
        cJSON *document = cJSON_CreateObject();
        cJSON *numbers = cJSON_AddArrayToObject(document, "steps");
        array_for_each (step, steps)
            cJSON_AddItemToArray(numbers, json_integer(*step));
        caveats_add_json(document, profile);
        json_print(document);
        return;
    }
    caveats_print_heading(stdout, "", profile);
    if (!total)
        text_line(stdout, "Wrote the whole input%s to %s", steps ? ", as step 0," : "",
                  options->output);
    else if (!steps)
        text_line(stdout, "Wrote the mean over steps to %s", options->output);
    else if (arrlen(steps) == 1)
        text_line(stdout, "Wrote step %" PRId64 " to %s", *steps, options->output);
    else
        text_line(stdout, "Wrote %td of the %" PRId64 " steps to %s", arrlen(steps), total,
                  options->output);
    caveats_print_losses(stdout, profile);
}

static int64_t step_count(const struct input *input, const struct profile *profile)
{
    return input->model ? arrlen(input->model->steps) : profile_step_count(profile);
}

static bool has_source_lines(const struct input *input, const struct profile *profile)
{
    bool has_any = input->model && input->model->root->has_trace;
    array_for_each (figures, profile->node_totals)
        has_any |= figures->source != 0;
    return has_any;
}

static int export_view(const struct options *options, const struct input *input,
                       const struct profile *profile)
{
    int kind = options->view                      ? command_view_kind(options->view)
               : has_source_lines(input, profile) ? VIEW_CODE
                                                  : VIEW_SCOPE;
    if (kind == NONE)
        return EXIT_BAD_USAGE;
    struct view view;
    if (!command_make_view(options, input, profile, kind, &view))
        return EXIT_BAD_USAGE;
    struct error error;
    int status = pprof_write(options->output, &view, &options->request, profile, &error);
    int64_t *steps = NULL;
    if (options->step != NONE)
        arrput(steps, options->step);
    if (!status)
        report(options, profile, step_count(input, profile), steps);
    arrfree(steps);
    view_free(&view);
    return status ? command_fail("%s", error.text) : EXIT_DONE;
}

/* NULL after printing why. */
static struct model *make_model(const struct options *options, const struct format *format,
                                const struct profile *profile)
{
    const struct detail *only =
        format->holds_one_step ? profile_kept_for(profile, KEEP_TYPICAL) : NULL;
    if (options->step != NONE && !command_find_step(profile, options->step, &only))
        return NULL;
    if (!only || !only->header.is_partial)
        return model_from_profile(profile, only);
    command_fail("step %" PRId64 " is too large to keep whole, so it cannot be exported",
                 profile_detail_number(profile, only));
    return NULL;
}

static int export_model(const struct options *options, const struct format *format,
                        struct model *model, const struct profile *profile, int64_t total)
{
    const struct model_step *only = NULL;
    if ((options->step != NONE || format->holds_one_step) &&
        !command_find_model_step(model, options->step, &only))
        return EXIT_BAD_USAGE;
    struct error error;
    model_unpack(model);
    if (format->write(options->output, model, only, &error))
        return command_fail("%s", error.text);
    int64_t *steps = NULL;
    array_for_each (step, model->steps) {
        if (!only || step == only)
            arrput(steps, step->number);
    }
    report(options, profile, total, steps);
    arrfree(steps);
    return EXIT_DONE;
}

static int write_export(const struct options *options, const struct format *format,
                        const struct input *input)
{
    const struct profile *profile = command_one_process(input);
    if (!format->write)
        return export_view(options, input, profile);
    struct model *made = input->model ? NULL : make_model(options, format, profile);
    int status = input->model || made ? export_model(options, format, made ? made : input->model,
                                                     profile, step_count(input, profile))
                                      : EXIT_BAD_USAGE;
    model_free(made);
    return status;
}

static int refuse_format(const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        suggestion_offer(&suggestion, formats[i].name);
    return command_fail(
        "export needs --format tfprof, run-metadata, cost-model, memory-log, pprof or kineto%s",
        suggestion_text(&suggestion, "", "").text);
}

static int export(const struct options *given)
{
    const struct export_options *own = given->own;
    const struct format *format = formats;
    while (own->format && format < formats + COUNT_OF(formats) &&
           strcmp(format->name, own->format) != 0)
        format++;
    if (!own->format || format == formats + COUNT_OF(formats))
        return refuse_format(own->format ? own->format : "");
    if (!given->output)
        return command_fail("export needs -o FILE");
    bool is_kineto = strcmp(format->name, "kineto") == 0;
    if ((format->write || is_kineto) &&
        (given->view || given->request.has_filter || given->request.selected))
        return command_fail("the options of views go only with --format pprof");
    struct options options = *given;
    options.wants_only_model =
        !is_kineto && (!options.view || view_kind_named(options.view) != VIEW_KERNEL);
    struct input input;
    if (!command_load(&options, &input))
        return EXIT_BAD_USAGE;
    int status = format->needs_times && !command_has_times(input.processes[0], "this format")
                     ? EXIT_BAD_USAGE
                 : is_kineto ? export_kineto(&options, &input)
                             : write_export(&options, format, &input);
    if (!status)
        NEXT(&options, &show_command, "op");
    input_free(&input);
    return status;
}

const struct command export_command = {
    "export",
    "The data in another tool's format",
    "Usage: steptape export --format FORMAT [--step N] [--json] [--rank N] [--pid N]\n"
    "                       -o FILE [INPUT...]\n\n"
    "  tfprof        A ProfileProto of the kept steps, for TensorFlow's tfprof\n"
    "  run-metadata  A typical step, for tf.compat.v1.profiler and TensorFlow's timeline\n"
    "  cost-model    A CostGraphDef, with each node's largest figures in the kept steps\n"
    "  memory-log    The kept steps' allocations as __LOG_MEMORY__ lines\n"
    "  pprof         The mean over steps, by source line if there are any and else by scope.\n"
    "                It takes --view VIEW and the options of `steptape show`.\n"
    "  kineto        A PyTorch profiler trace of a row of kept steps. If FILE is a folder, or has\n"
    "                no .json or .gz and there are several ranks, it gets a file for each.\n\n"
    "With --step, each has that step alone. FILE is gzipped if it ends in .gz.\n" INPUT_HELP "\n"
    "  steptape export --format tfprof -o profile.pb out\n"
    "  steptape export --format pprof -o profile.pb.gz out\n",
    .run = export,
    .options = OPTION_TABLE(VIEW_OPTIONS, OUTPUT_OPTION, JSON_OPTION, STEP_OPTION, INPUT_OPTIONS,
                            OWN_OPTION("format", export_options, format), VIEW_KIND_OPTION),
    .own_size = sizeof(struct export_options),
};
