/* `timeline` writes Chrome trace JSON: of one step of one process or of all ranks, or with --view a
 * flame chart. */
#include "cli/export/timeline.h"
#include "cli/commands/command.h"
#include "cli/commands/next.h"
#include "cli/commands/view_options.h"
#include "cli/export/flame_chart.h"
#include "cli/export/merged_timeline.h"
#include "cli/export/tensorflow.h"
#include "cli/views/caveats.h"
#include "profile/model/step_times.h"

#include <inttypes.h>

enum {
    MAX_RANKS = 64 /* a browser opens about this many */
};

struct drawing {
    int64_t step; /* NONE for a mean */
    bool is_partial, is_whole_recording;
    struct timeline_counts counts;
    struct model_use use; /* of tfprof's files */
};

static void report(struct options *options, const struct profile *profile,
                   const struct drawing *drawing)
{
    if (options->json) {
        cJSON *document = cJSON_CreateObject();
        json_add_if_known(document, "step", drawing->step);
        timeline_counts_add_json(document, &drawing->counts);
        cJSON_AddBoolToObject(document, "partial", drawing->is_partial);
        caveats_add_json(document, profile);
        json_print(document);
        return;
    }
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
    options->step = has_number ? drawing->step : NONE;
    NEXT(options, &show_command, options->view ? options->view : "op");
}

/* Each draw function returns an exit status. */
static int draw_recording(const struct options *options, const struct profile *profile,
                          struct drawing *drawing)
{
    const struct detail *step = command_chosen_step(options, profile, "a timeline");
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
                     struct drawing *drawing)
{
    struct view view;
    if (!command_make_view(options, input, view_kind_named(options->view), &view))
        return EXIT_BAD_USAGE;
    struct error error;
    int status = flame_chart_write(options->output, &view, &drawing->counts, &error);
    view_free(&view);
    return status ? command_fail("%s", error.text) : EXIT_DONE;
}

static int64_t count_keeping(const struct input *input, int64_t number)
{
    int64_t count = 0;
    array_for_each (profile, input->processes)
        count += profile_kept_step(*profile, number) != NULL;
    return count;
}

/* Of the steps that most ranks have kept, returns the one nearest to the first rank's median. */
static int64_t choose_step(const struct input *input)
{
    const struct profile *first = input->processes[0];
    int64_t median = run_times_of(first).median_ns, best = 0, most = 0, nearest = INT64_MAX;
    array_for_each (kept, first->kept) {
        const struct step *step = profile_step_of(first, kept);
        if (!step || step->step_class != profile_averaged_class(first))
            continue;
        int64_t count = count_keeping(input, step->number);
        int64_t distance = llabs(step_time(first, step) - median);
        if (count > most || (count == most && distance < nearest)) {
            best = step->number;
            most = count;
            nearest = distance;
        }
    }
    return best;
}

static void report_ranks(const struct options *options, const struct aligned_step *steps,
                         int64_t number, const struct timeline_counts *counts)
{
    bool is_partial = false, is_simulated = false;
    array_for_each (step, steps) {
        is_partial |= step->step->header.is_partial != 0;
        is_simulated |= profile_is_simulated(step->profile);
    }
    if (options->json) {
        cJSON *document = cJSON_CreateObject();
        json_add_integer(document, "step", number);
        timeline_counts_add_json(document, counts);
        cJSON_AddBoolToObject(document, "partial", is_partial);
        merged_timeline_add_json(document, steps);
        json_print(document);
        return;
    }
    text_line(stdout, "Wrote %s of %td ranks to %s; open it in https://ui.perfetto.dev",
              steps->profile->steps ? text_label("step %" PRId64, number).text
                                    : "the whole recording",
              arrlen(steps), options->output);
    text_line(stdout, "%s", merged_timeline_clocks(steps).text);
    if (is_partial)
        text_line(stdout, PARTIAL_STEP_NOTE);
    if (is_simulated)
        text_styled_line(stdout, STYLE_WARNING, SIMULATED_NOTE);
    array_for_each (step, steps) {
        if (step->profile->losses)
            text_line(stdout, "Rank %" PRId64 " lost records; `steptape ranks` says which.",
                      step->profile->process.rank);
    }
    NEXT(options, &ranks_command, NULL);
}

static int draw_ranks(const struct options *options, const struct input *input)
{
    if (arrlen(input->processes) > MAX_RANKS)
        return command_fail("%td ranks are too many for one timeline; name at most %d of their "
                            "tape folders or traces, or pick one with --rank",
                            arrlen(input->processes), MAX_RANKS);
    int64_t number = options->step == NONE ? choose_step(input) : options->step;
    if (!count_keeping(input, number) && !command_find_step(input->processes[0], number))
        return EXIT_BAD_USAGE;
    struct aligned_step *steps = NULL;
    array_for_each (profile, input->processes) {
        const struct detail *step = profile_kept_step(*profile, number);
        if (step)
            arrput(steps, ((struct aligned_step){*profile, .step = step}));
        else
            text_line(stderr,
                      "steptape: rank %" PRId64 " does not have step %" PRId64 ", and is left out",
                      (*profile)->process.rank, number);
    }
    if (arrlen(input->processes) < input->processes[0]->process.world_size)
        text_line(stderr,
                  "steptape: the job had %" PRId64
                  " ranks; `steptape ranks` says which are missing",
                  input->processes[0]->process.world_size);
    clocks_align(steps);
    struct timeline_counts counts;
    struct error error;
    int status = merged_timeline_write(options->output, steps, &counts, &error);
    if (!status)
        report_ranks(options, steps, number, &counts);
    aligned_steps_free(steps);
    return status ? command_fail("%s", error.text) : EXIT_DONE;
}

static int timeline(struct options *options, struct input *input)
{
    int kind = options->view ? command_view_kind(options->view) : VIEW_GRAPH;
    if (kind == NONE)
        return EXIT_BAD_USAGE;
    if (!options->output)
        return command_fail("timeline needs -o FILE");
    /* As in tfprof, the graph's timeline is the one with real times. */
    options->view = kind == VIEW_GRAPH ? NULL : options->view;
    if (!options->view && options->request.has_filter)
        return command_fail("filters such as --min-micros need a flame chart; add --view scope");
    options->wants_only_tfprof_model = kind != VIEW_KERNEL;
    if (!command_load(options, input))
        return EXIT_BAD_USAGE;
    if (!options->view && command_has_ranks(input))
        return draw_ranks(options, input);
    const struct profile *profile = command_one_process(input);
    struct drawing drawing = {options->step,
                              .is_whole_recording = !input->model && !profile->steps};
    int status = options->view  ? draw_view(options, input, &drawing)
                 : input->model ? draw_model(options, input, &drawing)
                                : draw_recording(options, profile, &drawing);
    if (!status)
        report(options, profile, &drawing);
    arrfree(drawing.use.devices);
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
    .analyse = timeline,
    .options = OPTION_TABLE(VIEW_OPTIONS, OUTPUT_OPTION, JSON_OPTION, STEP_OPTION, INPUT_OPTIONS,
                            VIEW_KIND_OPTION),
};
