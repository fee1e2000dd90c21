#include "cli/commands/timeline_ranks.h"

#include "cli/commands/next.h"
#include "cli/export/merged_timeline.h"
#include "cli/views/caveats.h"
#include "profile/model/step_times.h"

#include <inttypes.h>

enum {
    MAX_RANKS = 64 /* a browser opens about this many */
};

static int64_t count_keeping(const struct input *input, int64_t number)
{
    int64_t count = 0;
    array_for_each (profile, input->processes)
        count += profile_kept_step(*profile, number) != NULL;
    return count;
}

/* Of the steps that most ranks have kept, the one nearest to the first rank's median. */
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

static void report(const struct options *options, const struct aligned_step *steps, int64_t number,
                   const struct timeline_counts *counts)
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

static int draw(const struct options *options, const struct input *input, int64_t number)
{
    const struct detail *step;
    if (!count_keeping(input, number) && !command_find_step(input->processes[0], number, &step))
        return EXIT_BAD_USAGE;
    struct aligned_step *steps = NULL;
    array_for_each (profile, input->processes) {
        if ((step = profile_kept_step(*profile, number)))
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
        report(options, steps, number, &counts);
    aligned_steps_free(steps);
    return status ? command_fail("%s", error.text) : EXIT_DONE;
}

int timeline_of_ranks(const struct options *options, struct input *input)
{
    int status =
        arrlen(input->processes) > MAX_RANKS
            ? command_fail("%td ranks are too many for one timeline; name at most %d of their tape "
                           "folders or traces, or pick one with --rank",
                           arrlen(input->processes), MAX_RANKS)
            : draw(options, input, options->step == NONE ? choose_step(input) : options->step);
    input_free(input);
    return status;
}
