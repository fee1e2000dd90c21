/* `export` writes one process in another tool's format. A format is of tfprof's model, of a view
 * (pprof), or of kept steps (kineto, which alone can write a file for each rank). */
#include "cli/commands/command.h"
#include "cli/commands/next.h"
#include "cli/commands/suggestion.h"
#include "cli/commands/view_options.h"
#include "cli/export/kineto.h"
#include "cli/export/pprof.h"
#include "cli/export/tensorflow.h"
#include "cli/views/caveats.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

struct export_options {
    const char *format;
};

static const struct format {
    const char *name;
    int of_model; /* an enum model_format, or NONE */
    bool needs_times;
} formats[] = {
    {"tfprof", FORMAT_PROFILE_PROTO, true},
    {"run-metadata", FORMAT_RUN_METADATA, true},
    {"cost-model", FORMAT_COST_GRAPH, false},
    {"memory-log", FORMAT_MEMORY_LOG, false},
    {"pprof", NONE, false},
    {"kineto", NONE, true},
};

/* `count` steps of the `total` were written, or with 0 their mean. */
static void report(const struct options *options, const struct profile *profile, int64_t total,
                   const int64_t *steps, int64_t count)
{
    if (options->json) {
        cJSON *document = cJSON_CreateObject();
        cJSON *numbers = cJSON_AddArrayToObject(document, "steps");
        for (int64_t i = 0; i < count; i++)
            cJSON_AddItemToArray(numbers, json_integer(steps[i]));
        caveats_add_json(document, profile);
        json_print(document);
        return;
    }
    caveats_print_heading(stdout, "", profile);
    if (!total)
        text_line(stdout, "Wrote the whole input%s to %s", count ? ", as step 0," : "",
                  options->output);
    else if (!count)
        text_line(stdout, "Wrote the mean over steps to %s", options->output);
    else if (count == 1)
        text_line(stdout, "Wrote step %" PRId64 " to %s", *steps, options->output);
    else
        text_line(stdout, "Wrote %" PRId64 " of the %" PRId64 " steps to %s", count, total,
                  options->output);
    caveats_print_losses(stdout, profile);
}

static int export_view(const struct options *options, const struct input *input)
{
    const struct profile *profile = command_one_process(input);
    int kind = options->view ? command_view_kind(options->view)
                             : (int)view_usual_kind(profile, input->model);
    struct view view;
    if (kind == NONE || !command_make_view(options, input, kind, &view))
        return EXIT_BAD_USAGE;
    struct error error;
    int status = pprof_write(options->output, &view, &error);
    if (!status)
        report(options, profile, command_step_count(input), &view.step, view.step != NONE);
    view_free(&view);
    return status ? command_fail("%s", error.text) : EXIT_DONE;
}

static int export_model(const struct options *options, struct input *input,
                        enum model_format format)
{
    const struct profile *profile = command_one_process(input);
    int64_t total = command_step_count(input), step = options->step;
    bool is_one_step = step != NONE || format == FORMAT_RUN_METADATA;
    if (!command_make_model(options, input, is_one_step) ||
        (is_one_step && !command_choose_model_step(input->model, &step)))
        return EXIT_BAD_USAGE;
    struct error error;
    if (tensorflow_write(options->output, input->model, format, step, &error))
        return command_fail("%s", error.text);
    struct model_facts facts = model_facts(input->model);
    report(options, profile, total, is_one_step ? &step : facts.steps,
           is_one_step ? 1 : facts.step_count);
    return EXIT_DONE;
}

static bool is_folder_meant(const char *path, const struct input *input)
{
    struct stat file;
    if (stat(path, &file) == 0)
        return S_ISDIR(file.st_mode);
    return fnmatch("*/", path, 0) == 0 ||
           (command_has_ranks(input) && fnmatch("*.@(json|gz)", path, FNM_EXTMATCH) != 0);
}

static void report_kineto(const struct options *options, const struct kineto_export *export)
{
    const struct profile *first = export->profiles[0];
    if (options->json) {
        cJSON *document = cJSON_CreateObject(), *steps = cJSON_AddArrayToObject(document, "steps");
        for (int64_t number = export->first; number <= export->last; number++)
            cJSON_AddItemToArray(steps, json_integer(number));
        json_add_integer(document, "files", export->count);
        caveats_add_json(document, first);
        json_print(document);
        return;
    }
    struct label steps = export->first == export->last ? text_label("step %" PRId64, export->first)
                                                       : text_label("steps %" PRId64 " to %" PRId64,
                                                                    export->first, export->last);
    for (int64_t i = 0; i < export->count; i++) {
        caveats_print_heading(stdout, "", export->profiles[i]);
        caveats_print_losses(stdout, export->profiles[i]);
    }
    text_line(stdout, "Wrote %s to %s%s", first->steps ? steps.text : "the whole recording",
              options->output, export->count > 1 ? ", a file for each rank" : "");
}

static int export_kineto(const struct options *options, const struct input *input)
{
    bool is_folder = is_folder_meant(options->output, input);
    struct kineto_export export = {input->processes, .count = arrlen(input->processes)};
    if (!is_folder || !command_has_ranks(input)) {
        command_one_process(input);
        export.count = 1;
    }
    for (int64_t i = 0; options->step != NONE && i < export.count; i++) {
        if (!command_find_step(export.profiles[i], options->step))
            return EXIT_BAD_USAGE;
    }
    if (!kineto_choose_steps(&export, options->step))
        return command_fail("no such step is kept whole%s, so nothing can be exported",
                            export.count > 1 ? " by all ranks" : "");
    struct error error;
    if (kineto_write(options->output, is_folder, &export, &error))
        return command_fail("%s", error.text);
    report_kineto(options, &export);
    return EXIT_DONE;
}

/* Returns NULL after printing why. */
static const struct format *find_format(const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
        suggestion_offer(&suggestion, formats[i].name);
    }
    command_fail(
        "export needs --format tfprof, run-metadata, cost-model, memory-log, pprof or kineto%s",
        suggestion_text(&suggestion, "", "").text);
    return NULL;
}

static int export(struct options *options, struct input *input)
{
    const struct export_options *own = options->own;
    const struct format *format = find_format(own->format ? own->format : "");
    if (!format)
        return EXIT_BAD_USAGE;
    if (!options->output)
        return command_fail("export needs -o FILE");
    bool is_kineto = strcmp(format->name, "kineto") == 0;
    if ((format->of_model != NONE || is_kineto) &&
        (options->view || options->request.has_filter || options->request.selected))
        return command_fail(
            "--view and the filters of `steptape show` go only with --format pprof");
    options->wants_only_tfprof_model =
        !is_kineto && (!options->view || view_kind_named(options->view) != VIEW_KERNEL);
    if (!command_load(options, input) ||
        (format->needs_times && !command_has_times(input->processes[0], "this format")))
        return EXIT_BAD_USAGE;
    int status = is_kineto                  ? export_kineto(options, input)
                 : format->of_model == NONE ? export_view(options, input)
                                            : export_model(options, input, format->of_model);
    if (!status)
        NEXT(options, &show_command, "op");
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
    "  kineto        A PyTorch profiler trace of consecutive kept steps. If FILE is a folder, or "
    "has\n"
    "                no .json or .gz and there are several ranks, it gets a file for each.\n\n"
    "With --step, the file has only that step. FILE is gzipped if it ends in .gz.\n" INPUT_HELP "\n"
    "  steptape export --format tfprof -o profile.pb out\n"
    "  steptape export --format pprof -o profile.pb.gz out\n",
    .analyse = export,
    .options = OPTION_TABLE(VIEW_OPTIONS, OUTPUT_OPTION, JSON_OPTION, STEP_OPTION, INPUT_OPTIONS,
                            OWN_OPTION("format", export_options, format), VIEW_KIND_OPTION),
};
