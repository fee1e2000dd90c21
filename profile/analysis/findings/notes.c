#include "profile/analysis/findings/notes.h"

#include "profile/analysis/findings/phrases.h"

#include <inttypes.h>

enum {
    BETWEEN_STEPS_PERCENT = 10
};

void notes_add_idle_gpus(struct idle_gpu **idle_gpus, struct ranks *ranks,
                         const struct timing *timing, const struct time_split *splits)
{
    if (timing->lack || timing->gpus_take_turns)
        return;
    for (const struct time_split *split = splits + 1; split <= &arrlast(splits); split++) {
        int largest = CATEGORY_COMMUNICATION;
        for (int category = largest; category < CATEGORY_COUNT; category++)
            largest = split->categories[category] > split->categories[largest] ? category : largest;
        if (!is_worth_saving(split->categories[largest], split->wall_ns))
            continue;
        struct activity place =
            ranks_activity(ranks, split->profile, usual_place(split, largest, 0), split->steps);
        arrput(*idle_gpus, ((struct idle_gpu){timing->rank, split->device, largest,
                                              split->mean.categories[largest], split->mean.wall_ns,
                                              timing_whole(timing), place}));
    }
}

struct label idle_gpu_sentence(const struct ranks *ranks, const struct idle_gpu *idle,
                               bool is_gpu_bound)
{
    return text_label("%s %s for %s of %s%s. It is not the busiest GPU%s.",
                      device_name(ranks, idle->rank, idle->device).text,
                      category_words[idle->category].loss,
                      text_percent(idle->ns, idle->wall_ns).text, idle->whole,
                      activity_if_most(ranks, &idle->place, idle->ns).text,
                      is_gpu_bound ? ", so that saves no time" : "");
}

/* One alone does not recur, and so says nothing of a longer run. */
struct between_steps *notes_between_steps(const struct ranks *ranks)
{
    static const enum run_phase phases[] = {PHASE_EVALUATIONS, PHASE_SAVES};
    struct between_steps *notes = NULL;
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        struct between_steps most = {0};
        array_for_each (rank, ranks->all) {
            const struct phase_time *time = &rank->loop.phases[phases[i]];
            if (time->count > 1 && time->ns > most.ns &&
                time->ns >= rank->loop.ns / 100 * BETWEEN_STEPS_PERCENT)
                most = (struct between_steps){phases[i], rank->process.rank,     time->count,
                                              time->ns,  time->ns / time->count, rank->loop.ns};
        }
        if (most.count)
            arrput(notes, most);
    }
    return notes;
}

struct label between_steps_sentence(const struct ranks *ranks, const struct between_steps *between)
{
    bool is_save = between->phase == PHASE_SAVES;
    struct label rank = {""};
    if (between->rank != NONE && arrlen(ranks->all) > 1)
        rank = text_label(" on rank %" PRId64, between->rank);
    return text_label("Between the first step and the last, %" PRId64
                      " %s of %s each take %s of the training loop%s. %s",
                      between->count, is_save ? "checkpoint saves" : "evaluations",
                      text_time(between->mean_ns).text,
                      text_percent(between->ns, between->loop_ns).text, rank.text,
                      is_save ? "Save less often, or in the background."
                              : "Evaluate less often, or on fewer samples.");
}
