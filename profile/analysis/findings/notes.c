/* Writes the notes of a job. Those on idle GPUs are begun for each process, and get their subject
 * when the whole job is known. */
#include "profile/analysis/findings/findings.h"
#include "profile/analysis/findings/phrases.h"

#include <inttypes.h>

enum {
    BETWEEN_STEPS_PERCENT = 10
};

void notes_add(struct findings *findings, const struct timing *timing,
               const struct time_split *splits)
{
    struct ranks *ranks = &findings->ranks;
    if (timing->lack || timing->gpus_take_turns)
        return;
    for (const struct time_split *split = splits + 1; split <= &arrlast(splits); split++) {
        struct usual_step usual = usual_step_of(split);
        enum time_category category = largest_loss(usual.categories);
        if (!is_worth_saving(usual.categories[category], usual.wall_ns))
            continue;
        struct note note = {timing->rank,
                            split->device,
                            .key = category_words[category].key,
                            .ns = usual.categories[category],
                            .whole_ns = usual.wall_ns,
                            .process = arrlast(ranks->all).serial};
        int64_t left_out = split->steps - usual.steps;
        struct timed_place place = ranks_place(
            ranks, split->profile, usual_place(split, category, left_out), split->steps);
        note.sentence =
            text_label("%s for %s of %s%s", category_words[category].loss,
                       text_percent(note.ns, note.whole_ns).text,
                       left_out ? "a usual step" : timing_whole(timing),
                       place_if_most(ranks, &place, split->mean.categories[category]).text);
        arrput(findings->idle_gpus, note);
    }
}

/* Adds a note on the rank where the phase takes most, if it recurs and takes much of the loop. */
static void add_between_steps(struct findings *findings, enum run_phase phase, const char *key,
                              const char *name, const char *remedy)
{
    const struct ranks *ranks = &findings->ranks;
    int kind = phase == PHASE_SAVES ? NON_STEP_SAVE : NON_STEP_EVALUATION;
    struct note most = {0};
    const struct timing *timing = NULL;
    array_for_each (rank, ranks->all) {
        const struct timing *own = &findings->timings[rank->serial];
        struct note note = {.rank = rank->process.rank,
                            .device = NONE,
                            .process = rank->serial,
                            .count = rank->loop.phases[phase].count,
                            .key = key,
                            .ns = rank->loop.phases[phase].ns - own->non_step_warm_up_ns[kind],
                            .whole_ns = rank->loop.ns - own->non_step_warm_up_ns[kind]};
        if (note.count > 1 && note.ns > most.ns &&
            note.ns >= note.whole_ns / 100 * BETWEEN_STEPS_PERCENT) {
            most = note;
            timing = own;
        }
    }
    if (!timing)
        return;
    /* The sampled Python is that of all of them, and so may be mostly the warm-up's. */
    int64_t warm_up_ns = timing->non_step_warm_up_ns[kind];
    struct label more =
        warm_up_ns
            ? text_label(" That leaves out %s of warm-up in the first.", text_time(warm_up_ns).text)
            : text_label("%s", ranks_text(ranks, timing->non_step_python[kind]));
    most.mean_ns = most.ns / most.count;
    struct label whose = {""};
    if (arrlen(ranks->all) > 1)
        whose = text_label(" on %s", rank_name(ranks, findings_rank(findings, most.process)).text);
    most.sentence =
        text_label("Between the first step and the last, %" PRId64
                   " %s of %s each take %s of the training loop%s.%s %s",
                   most.count, name, text_time(most.mean_ns).text,
                   text_percent(most.ns, most.whole_ns).text, whose.text, more.text, remedy);
    arrput(findings->between_steps, most);
}

void notes_finish(struct findings *findings)
{
    array_for_each (note, findings->idle_gpus)
        note->sentence = text_label(
            "%s %s. It is not the busiest GPU%s.",
            device_name(&findings->ranks, findings_rank(findings, note->process), note->device)
                .text,
            note->sentence.text,
            findings->verdict == VERDICT_GPU_BOUND ? ", so fixing that would not shorten a step"
                                                   : "");
    if (findings_ran_out_of_memory(findings))
        return;
    add_between_steps(findings, PHASE_EVALUATIONS, "evaluation", "evaluations",
                      "Evaluate less often, or on fewer samples.");
    add_between_steps(findings, PHASE_SAVES, "save", "checkpoint saves",
                      "Save less often. If the loop waits for the disk, write in the background.");
}
