#include "cli/export/timeline.h"
#include "cli/commands/command.h"
#include "cli/commands/next.h"
#include "cli/commands/timeline_ranks.h"
#include "cli/export/flame_chart.h"
#include "cli/export/tensorflow.h"
#include "cli/format/text.h"
#include "cli/views/caveats.h"

struct drawing {
    int64_t step; /* NONE for a mean */
    bool is_partial, is_whole_recording;
    struct timeline_counts counts;
    struct model_use use; /* of tfprof's files */
};

static void print_json(const struct profile *profile, const struct drawing *drawing)
{
    cJSON *document = cJSON_CreateObject();
    json_add_if_known(document, "step", drawing->step);
    timeline_counts_add_json(document, &drawing->counts);
    cJSON_AddBoolToObject(document, "partial", drawing->is_partial);
    caveats_add_json(document, profile);
    json_print(document);
}

static void print_text(const struct options *options, const struct profile *profile,
                       const struct drawing *drawing)
{
    bool has_number = drawing->step != NONE && !drawing->is_whole_recording;
    caveats_print_heading(stdout, "", profile);
    text_line(stdout, "Wrote %s%s%s to %s; open it in https://ui.perfetto.dev",
              options->view ? "a flame chart of " : "",
              has_number                    ? "step "
              : drawing->is_whole_recording ? "the whole recording"
                                            : "the mean over steps",
              has_number ? text_count(drawing->step).text : "", options->output);
    array_for_each (use, drawing->use.devices) {
        if (use->peak_bytes != NONE)
            text_line(stdout, "%s peak memory: %s", text_device(use->device).text,
                      text_bytes(use->peak_bytes).text);
    }
    if (drawing->is_partial)
        text_line(stdout, PARTIAL_STEP_NOTE);
    caveats_print_losses(stdout, profile);
    struct options same_step = *options;
    same_step.step = has_number ? drawing->step : NONE;
    NEXT(&same_step, &show_command, options->view ? options->view : "op");
}

/* These return an exit status. */
static int draw_recording(const struct options *options, const struct profile *profile,
                          struct drawing *drawing)
{
    const struct detail *step =
        command_has_times(profile, "a timeline") ? command_chosen_step(options, profile) : NULL;
    if (!step)
        return EXIT_BAD_USAGE;
    drawing->step = profile_detail_number(profile, step);
    drawing->is_partial = step->header.is_partial;
    struct error error;
    return timeline_write(options->output, profile, step, &drawing->counts, &error)
               ? command_fail("%s", error.text)
               : EXIT_DONE;
}

static int draw_model(const struct options *options, const struct input *input,
                      struct drawing *drawing)
{
    if (!command_choose_model_step(input->model, &drawing->step))
        return EXIT_BAD_USAGE;
    drawing->use = model_use_of(input->model, drawing->step);
    struct error error;
    return tensorflow_write_timeline(options->output, input->model, drawing->step,
                                     input->processes[0], &drawing->counts, &error)
               ? command_fail("%s", error.text)
               : EXIT_DONE;
}

static int draw_view(const struct options *options, const struct input *input,
                     const struct profile *profile, struct drawing *drawing)
{
    struct view view;
    if (!command_make_view(options, input, profile, view_kind_named(options->view), &view))
        return EXIT_BAD_USAGE;
    struct error error;
    int status = flame_chart_write(options->output, &view, &drawing->counts, &error);
    view_free(&view);
    return status ? command_fail("%s", error.text) : EXIT_DONE;
}

static int timeline(const struct options *given)
{
    struct options options = *given;
    int kind = options.view ? command_view_kind(options.view) : VIEW_GRAPH;
    if (kind == NONE)
        return EXIT_BAD_USAGE;
    if (!options.output)
        return command_fail("timeline needs -o FILE");
    /* As in tfprof, the graph's timeline is the one with real times. */
    options.view = kind == VIEW_GRAPH ? NULL : options.view;
    if (!options.view && options.request.has_filter)
        return command_fail("filters go only with a flame chart, such as --view scope");
    options.wants_only_model = kind != VIEW_KERNEL;
    struct input input;
    if (!command_load(&options, &input))
        return EXIT_BAD_USAGE;
    if (!options.view && command_has_ranks(&input))
        return timeline_of_ranks(&options, &input);
    const struct profile *profile = command_one_process(&input);
    struct drawing drawing = {options.step, .is_whole_recording = !input.model && !profile->steps};
    int status = options.view  ? draw_view(&options, &input, profile, &drawing)
                 : input.model ? draw_model(&options, &input, &drawing)
                               : draw_recording(&options, profile, &drawing);
    if (!status && options.json)
        print_json(profile, &drawing);
    else if (!status)
        print_text(&options, profile, &drawing);
    arrfree(drawing.use.devices);
    input_free(&input);
    return status;
}

const struct command timeline_command = {
    "timeline",
    "One step as a timeline for Perfetto",
    "Usage: steptape timeline [--step N] [--view VIEW] [--json] [--rank N] [--pid N]\n"
    "                         -o FILE [INPUT...]\n\n"
    "Writes Chrome trace JSON, gzipped if FILE ends in .gz. The default is a typical step, of\n"
    "all ranks on one clock. With --view scope, code, op or kernel it is a flame chart of the\n"
    "mean or of one step, and takes the options of `steptape show`.\n" INPUT_HELP "\n"
    "  steptape timeline --step 7 -o step7.json out\n"
    "  steptape timeline --view scope -o modules.json out\n",
    .run = timeline,
    .options = OPTION_TABLE(VIEW_OPTIONS, OUTPUT_OPTION, JSON_OPTION, STEP_OPTION, INPUT_OPTIONS,
                            VIEW_KIND_OPTION),
};
