#include "profile/analysis/findings/notes.h"

#include "profile/analysis/findings/phrases.h"

#include <inttypes.h>

enum {
    BETWEEN_STEPS_PERCENT = 10
};

void notes_add_idle_gpus(struct note **notes, struct ranks *ranks, const struct timing *timing,
                         const struct time_split *splits)
{
    if (timing->lack || timing->gpus_take_turns)
        return;
    for (const struct time_split *split = splits + 1; split <= &arrlast(splits); split++) {
        enum time_category category = largest_loss(split->categories);
        if (!is_worth_saving(split->categories[category], split->wall_ns))
            continue;
        struct note note = {timing->rank, split->device, .key = category_words[category].key,
                            .ns = split->mean.categories[category],
                            .whole_ns = split->mean.wall_ns};
        struct activity place =
            ranks_activity(ranks, split->profile, usual_place(split, category, 0), split->steps);
        note.sentence = text_label("%s for %s of %s%s", category_words[category].loss,
                                   text_percent(note.ns, note.whole_ns).text, timing_whole(timing),
                                   activity_if_most(ranks, &place, note.ns).text);
        arrput(*notes, note);
    }
}

void notes_finish_idle_gpus(struct note *notes, const struct ranks *ranks, bool is_gpu_bound)
{
    array_for_each (note, notes)
        note->sentence =
            text_label("%s %s. It is not the busiest GPU%s.",
                       device_name(ranks, note->rank, note->device).text, note->sentence.text,
                       is_gpu_bound ? ", so that saves no time" : "");
}

/* One alone does not recur, and so says nothing of a longer run. */
static void add_between_steps(struct note **notes, const struct ranks *ranks, enum run_phase phase,
                              const char *key, const char *name, const char *remedy)
{
    struct note most = {0};
    array_for_each (rank, ranks->all) {
        const struct phase_time *time = &rank->loop.phases[phase];
        if (time->count > 1 && time->ns > most.ns &&
            time->ns >= rank->loop.ns / 100 * BETWEEN_STEPS_PERCENT)
            most = (struct note){rank->process.rank,
                                 NONE,
                                 time->count,
                                 key,
                                 time->ns,
                                 rank->loop.ns,
                                 .mean_ns = time->ns / time->count};
    }
    if (!most.count)
        return;
    bool names_rank = most.rank != NONE && arrlen(ranks->all) > 1;
    most.sentence = text_label(
        "Between the first step and the last, %" PRId64
        " %s of %s each take %s of the training loop%s. %s",
        most.count, name, text_time(most.mean_ns).text, text_percent(most.ns, most.whole_ns).text,
        names_rank ? text_label(" on rank %" PRId64, most.rank).text : "", remedy);
    arrput(*notes, most);
}

struct note *notes_between_steps(const struct ranks *ranks)
{
    struct note *notes = NULL;
    add_between_steps(&notes, ranks, PHASE_EVALUATIONS, "evaluation", "evaluations",
                      "Evaluate less often, or on fewer samples.");
    add_between_steps(&notes, ranks, PHASE_SAVES, "save", "checkpoint saves",
                      "Save less often, or in the background.");
    return notes;
}
