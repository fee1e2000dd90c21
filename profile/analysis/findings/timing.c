#include "profile/analysis/findings/timing.h"

#include "profile/analysis/profiler_effects.h"
#include "profile/analysis/python_time.h"
#include "profile/frameworks/signs.h"

#include <inttypes.h>

enum {
    /* The second step often still warms up, so a recording needs a third. */
    FEWEST_STEPS = 3,
    TURNS_PERCENT = 75,
    WARM_UP_FACTOR = 2,
};

/* When GPUs take turns, the busiest waits on other streams for about as long as the others compute.
 * GPUs that work side by side compute for much longer than that. */
static bool gpus_take_turns(const struct time_split *splits)
{
    int64_t wait = splits->mean.categories[CATEGORY_OTHER_STREAM], others = 0;
    for (int64_t i = 1; i < arrlen(splits); i++)
        others += splits[i].mean.categories[CATEGORY_COMPUTE];
    return others >= wait / 2 && wait >= others / 100 * TURNS_PERCENT && others;
}

static enum timing_lack lack_without_split(const struct profile *profile)
{
    const int64_t *counts = profile->totals.count;
    if (profile->recording.lacks_times)
        return LACK_TIMES;
    if (profile_loss(profile, UNKNOWN_DEVICE_EVENTS))
        return LACK_KNOWN_DEVICE;
    if (time_lacks_device_records(profile))
        return LACK_DEVICE_RECORDS;
    return counts[TAPE_KERNEL] || counts[TAPE_COPY] || counts[TAPE_MEMSET] ? LACK_GPU_WORK_IN_STEPS
                                                                           : LACK_GPU_WORK;
}

/* A trace is a chosen part of a job, so any step of it but step 0 will do. */
static enum timing_lack lack_of_split(const struct time_split *split,
                                      const struct usual_step *usual)
{
    const struct profile *profile = split->profile;
    if (!profile->steps && usual->stall_ns > split->wall_ns / 2)
        return LACK_LOOP;
    bool has_enough = !profile_input(profile)->starts_with_job
                          ? split->node_class != CLASS_WARM_UP
                          : arrlen(profile->steps) >= FEWEST_STEPS;
    return has_enough && !died_in_set_up(profile) ? LACK_NOTHING : LACK_STEPS;
}

static struct label non_step_python(const struct time_split *split, int64_t kind, int64_t all_ns)
{
    enum {
        LEAST_PERCENT = 25
    };
    struct label text = {""};
    struct python_function *functions = python_functions_in_non_steps(split, kind);
    if (functions && functions->ns <= all_ns && functions->ns >= all_ns / 100 * LEAST_PERCENT)
        text = text_label(" For %s of their time, the GPU is idle while Python is %s in %s.",
                          text_percent(functions->ns, all_ns).text,
                          python_function_doing(functions).text,
                          stack_named_text(profile_text(split->profile, functions->source)).text);
    arrfree(functions);
    return text;
}

static void note_time_outside_steps(struct timing *timing, struct ranks *ranks,
                                    const struct time_split *split)
{
    const struct profile *profile = split->profile;
    array_for_each (stall, profile->stalls) {
        struct time_total total = {.part = stall->part,
                                   .node = stall->node,
                                   .source = stall->source,
                                   .call = stall->call,
                                   .ns = stall->ns};
        if (stall->is_pause && !stall->waits_for_user && stall->ns > timing->pause_place.ns)
            timing->pause_place = ranks_place(ranks, profile, &total, 1);
    }
    if (!profile->non_step_totals)
        return;
    struct run_times run = run_times_of(profile);
    for (int kind = NON_STEP_EVALUATION; kind <= NON_STEP_SAVE; kind++) {
        int64_t all_ns = run.phases[kind == NON_STEP_SAVE ? PHASE_SAVES : PHASE_EVALUATIONS].ns;
        timing->non_step_python[kind] =
            strings_add_text(&ranks->strings, non_step_python(split, kind, all_ns).text);
    }
}

/* The first evaluation loads kernels, picks algorithms and starts workers, and the first save makes
 * its folders. Returns how much longer it took than the others' mean, if it stands out from all of
 * them and lies in the training loop; or else 0. */
static int64_t non_step_warm_up(const struct profile *profile, int64_t kind)
{
    const struct step *first = array_find(row, profile->non_steps, row->non_step == kind);
    if (!first || first->merged_count || !profile->steps ||
        first->starts_at <= profile->steps->starts_at)
        return 0;
    int64_t count = 0, sum_ns = 0, longest_ns = 0, first_ns = step_time(profile, first);
    array_for_each (row, profile->non_steps) {
        if (row->non_step != kind || row == first)
            continue;
        count += step_weight(row);
        sum_ns += step_time(profile, row);
        longest_ns = MAX(longest_ns, slowest_in_row(profile, row).ns);
    }
    return count && first_ns / WARM_UP_FACTOR > longest_ns ? first_ns - sum_ns / count : 0;
}

struct timing timing_of(struct ranks *ranks, const struct profile *profile,
                        const struct time_split *splits)
{
    struct timing timing = {lack_without_split(profile), profile->process.rank, NONE,
                            .framework = framework_of(profile),
                            .steps = profile_step_count(profile_with_steps(profile))};
    timing.inflation_ns = profiler_inflation_ns(profile);
    timing.inflation_text =
        strings_add_text(&ranks->strings, profiler_inflation_text(profile).text);
    timing.profiler_stall_text =
        strings_add_text(&ranks->strings, profiler_stall_text(profile).text);
    timing.may_be_slowed_by_profiler = profiler_recorded_ops(profile);
    for (int kind = NON_STEP_EVALUATION; kind <= NON_STEP_SAVE; kind++)
        timing.non_step_warm_up_ns[kind] = non_step_warm_up(profile_with_steps(profile), kind);
    if (!splits)
        return timing;
    const struct usual_step *usual = &timing.usual;
    note_time_outside_steps(&timing, ranks, splits);
    timing.device = splits->device;
    timing.mean = splits->mean;
    timing.usual = usual_step_of(splits);
    timing.lack = lack_of_split(splits, usual);
    if (timing.lack)
        return timing;
    /* The largest place of its category is the stall's only if that is most of the category. */
    const struct time_total *stall = time_split_place(splits, usual->stall_category);
    if (stall && usual->stall_ns > splits->categories[usual->stall_category] / 2)
        timing.stall_place = ranks_place(ranks, splits->profile, stall, 1);
    const struct profile *own = splits->profile;
    const struct time_total *check =
        array_find(place, splits->places,
                   time_category_of(place->part, place->reason) == CATEGORY_SYNC &&
                       place->steps > splits->steps - usual->steps &&
                       library_check_remedy(profile_text(own, place->source),
                                            profile_node_name(own, place->node)));
    if (check)
        timing.known_check = ranks_place(ranks, own, check, splits->steps);
    timing.gpus_take_turns = gpus_take_turns(splits);
    return timing;
}

const char *timing_lack(const struct timing *timing)
{
    static const char *const reasons[] = {
        [LACK_STEPS] = "too few steps were recorded after the set-up",
        [LACK_LOOP] = "the trace has no loop, and is mostly start-up or a single stall",
        [LACK_DEVICE_RECORDS] = "device records are missing",
        [LACK_KNOWN_DEVICE] = "device events of an unknown kind were passed over",
        [LACK_GPU_WORK_IN_STEPS] = "the steps ran nothing on a GPU",
        [LACK_GPU_WORK] = "nothing ran on a GPU",
        [LACK_TIMES] = "this input has no times",
    };
    return reasons[timing->lack];
}

struct label timing_one_offs(const struct timing *timing)
{
    const struct usual_step *usual = &timing->usual;
    if (!timing->steps)
        return text_label("%s", usual->stall_ns ? "start-up and single stalls" : "");
    struct label warm_up = {""}, stall = {""};
    if (usual->last_warm_up_step != NONE)
        warm_up =
            text_label("the warm-up %s step %" PRId64,
                       usual->last_warm_up_step > 1 ? "until" : "in", usual->last_warm_up_step);
    if (usual->first_uses_ns)
        warm_up = text_label("%s%sthe first use of some ops", warm_up.text,
                             !*warm_up.text                ? ""
                             : usual->stalled_step != NONE ? ", "
                                                           : " and ");
    if (usual->stalled_step != NONE)
        stall = text_label("the stall in step %" PRId64, usual->stalled_step);
    return text_label("%s%s%s", warm_up.text, *warm_up.text && *stall.text ? " and " : "",
                      stall.text);
}

struct label timing_share(const struct timing *timing, enum time_category category)
{
    struct label left_out = timing_one_offs(timing), usual = {""};
    if (*left_out.text)
        usual =
            text_label(" (%s without %s)",
                       text_percent(timing->usual.categories[category], timing->usual.wall_ns).text,
                       left_out.text);
    return text_label("%s for %s of %s%s", category_words[category].loss,
                      text_percent(timing->mean.categories[category], timing->mean.wall_ns).text,
                      timing_whole(timing), usual.text);
}
