/* What is wrong with one process, before it is compared with the others. */
#include "profile/analysis/findings/findings.h"
#include "profile/analysis/memory.h"
#include "profile/model/step_bins.h"
#include "profile/model/step_rows.h"
#include "profile/model/step_times.h"

enum {
    /* The second step often still warms up, so a recording needs a third. */
    FEWEST_STEPS = 3,
    /* A loss comes up in a step that has at least this fraction of its mean. */
    OCCURRENCE_FRACTION = 4,
    QUEUED_PERCENT = 80,
    TURNS_PERCENT = 75,
};

/* As when a model's layers are spread over them: the busiest waits on other streams for about as
 * long as the others compute. GPUs that work side by side compute for much longer than that. */
static bool gpus_take_turns(const struct time_split *splits)
{
    int64_t wait = splits->mean.categories[CATEGORY_OTHER_STREAM], others = 0;
    for (int64_t i = 1; i < arrlen(splits); i++)
        others += splits[i].mean.categories[CATEGORY_COMPUTE];
    return others >= wait / 2 && wait >= others / 100 * TURNS_PERCENT && others;
}

static bool has_remedy(int category, bool take_turns)
{
    if (category == CATEGORY_OTHER_STREAM)
        return take_turns;
    return category != CATEGORY_COMPUTE && category < CATEGORY_OTHER_STREAM;
}

static struct finding start_finding(const struct findings *findings, const struct profile *profile,
                                    int kind, int64_t device)
{
    return (struct finding){kind,
                            arrlast(findings->ranks.all).serial,
                            profile->process.rank,
                            device,
                            .saving = NONE,
                            .whole = NONE};
}

static void add_kernels(struct finding *finding, const struct time_split *split)
{
    struct step_device row;
    array_for_each (step, split->profile->steps) {
        if (time_split_covers(split, step, &row))
            finding->kernels += row.events;
    }
    array_for_each (device, split->profile->devices) {
        if (!split->profile->steps && device->device == split->device)
            finding->kernels = device->events;
    }
    finding->kernel_ns = split->busy_ns / MAX(finding->kernels, 1);
    finding->kernels /= split->steps;
}

/* The largest that comes up in more steps than are left out, so that it is not only theirs. */
static const struct time_total *usual_place(const struct time_split *split,
                                            enum time_category category, int64_t left_out)
{
    array_for_each (place, split->places) {
        if (time_category_of(place->part, place->reason) == category && place->steps > left_out)
            return place;
    }
    return time_split_place(split, category);
}

static struct finding describe_loss(struct findings *findings, const struct time_split *split,
                                    enum time_category category, int64_t left_out)
{
    const struct profile *profile = split->profile;
    const struct time_total *largest = usual_place(split, category, left_out);
    struct finding finding = start_finding(findings, profile, category, split->device);
    finding.ns = finding.saving = split->mean.categories[category];
    finding.whole = split->mean.wall_ns;
    finding.of_steps = split->steps;
    finding.idle_ns = split->mean.wall_ns - split->mean.busy_ns;
    finding.host_input_ns = MAX(split->host_input_ns, 0) / split->steps;
    array_for_each (place, split->places)
        finding.places += time_category_of(place->part, place->reason) == category;
    finding.place = ranks_activity(&findings->ranks, profile, largest, split->steps);
    if (largest->behind_ns > largest->ns / 2)
        finding.behind = ranks_activity(&findings->ranks, profile,
                                        &(struct time_total){.part = largest->behind.part,
                                                             .node = largest->behind.node,
                                                             .source = largest->behind.source},
                                        1);
    add_kernels(&finding, split);
    return finding;
}

static int64_t merged_steps_over(const struct time_split *split, enum time_category category,
                                 int64_t ns)
{
    struct bin_series series = {BIN_CATEGORIES + category, split->step_class, split->device};
    struct sample *samples = step_bins_of(split->profile, series);
    int64_t count = 0;
    array_for_each (sample, samples)
        count += sample->value > ns ? sample->count : 0;
    arrfree(samples);
    return count;
}

static void add_loss(struct findings *findings, const struct time_split *split,
                     const struct usual_step *usual, enum time_category category)
{
    if (!finding_is_worthwhile(usual->categories[category], usual->wall_ns) ||
        !time_split_place(split, category))
        return;
    struct finding finding = describe_loss(findings, split, category, split->steps - usual->steps);
    finding.saving = usual->categories[category];
    finding.whole = usual->wall_ns;
    finding.of_steps = usual->steps;
    int64_t least_ns = finding.saving / OCCURRENCE_FRACTION;
    finding.steps = merged_steps_over(split, category, least_ns);
    struct step_device row;
    int64_t latency_ns = split->profile->steps ? 0 : split->parts[PART_LAUNCH_GAP];
    array_for_each (step, split->profile->steps) {
        if (!usual_step_covers(usual, split, step, &row))
            continue;
        finding.steps += !step->merged_count && row.categories[category] > least_ns;
        latency_ns += row.parts[PART_LAUNCH_GAP];
    }
    finding.is_queued = latency_ns / usual->steps > finding.saving / 100 * QUEUED_PERCENT;
    arrput(findings->all, finding);
}

static void note_idle_gpu(struct findings *findings, const struct time_split *split)
{
    int largest = CATEGORY_COMMUNICATION;
    for (int category = largest; category < CATEGORY_COUNT; category++)
        largest = split->categories[category] > split->categories[largest] ? category : largest;
    if (finding_is_worthwhile(split->categories[largest], split->wall_ns))
        arrput(findings->idle_gpus, describe_loss(findings, split, largest, 0));
}

static enum time_verdict why_unjudged(const struct profile *profile)
{
    const int64_t *counts = profile->totals.count;
    if (profile->recording.lacks_times)
        return VERDICT_NO_TIMES;
    if (profile_loss(profile, UNKNOWN_DEVICE_EVENTS))
        return VERDICT_UNKNOWN_DEVICE;
    if (time_lacks_device_records(profile))
        return VERDICT_MISSING_KERNELS;
    return counts[TAPE_KERNEL] || counts[TAPE_COPY] || counts[TAPE_MEMSET] ? VERDICT_IDLE_STEPS
                                                                           : VERDICT_NO_GPU_WORK;
}

/* A trace is a chosen part of a job, so any step of it but step 0 will do. */
static enum time_verdict first_verdict(const struct time_split *split,
                                       const struct usual_step *usual)
{
    const struct profile *profile = split->profile;
    if (!profile->steps && usual->stall_ns > split->wall_ns / 2)
        return VERDICT_START_UP;
    bool has_enough = !profile_input(profile)->starts_with_job
                          ? split->step_class != CLASS_WARM_UP
                          : arrlen(profile->steps) >= FEWEST_STEPS;
    return has_enough && !died_in_set_up(profile) ? VERDICT_UNCLEAR : VERDICT_FEW_STEPS;
}

static void judge_time(struct findings *findings, const struct profile *profile,
                       const struct time_split *splits)
{
    arrput(findings->judgements,
           ((struct judgement){why_unjudged(profile), profile->process.rank, NONE,
                               .steps = profile_step_count(profile_with_steps(profile))}));
    if (!splits)
        return;
    struct judgement *judgement = &arrlast(findings->judgements);
    const struct usual_step *usual = &judgement->usual;
    judgement->device = splits->device;
    judgement->mean = splits->mean;
    judgement->usual = usual_step_of(splits);
    judgement->verdict = first_verdict(splits, usual);
    if (judgement->verdict != VERDICT_UNCLEAR)
        return;
    /* The largest place of its category is the stall's only if that is most of the category. */
    const struct time_total *stall = time_split_place(splits, usual->stall_category);
    if (stall && usual->stall_ns > splits->categories[usual->stall_category] / 2)
        judgement->stall_place = ranks_activity(&findings->ranks, splits->profile, stall, 1);
    bool take_turns = gpus_take_turns(splits);
    for (int category = 0; category < CATEGORY_COUNT; category++) {
        if (has_remedy(category, take_turns))
            add_loss(findings, splits, usual, category);
    }
    for (int64_t i = 1; i < arrlen(splits) && !take_turns; i++)
        note_idle_gpu(findings, &splits[i]);
}

static struct activity place_of_site(struct findings *findings, const struct profile *profile,
                                     int64_t index, int64_t amount)
{
    const struct site *site = &profile->sites[index];
    struct time_total place = {.node = site->node, .source = site->source, .ns = amount};
    return ranks_activity(&findings->ranks, profile, &place, 1);
}

static void add_growth(struct findings *findings, const struct profile *profile,
                       const struct memory *memory)
{
    struct growth *rows = memory_growth(profile, memory);
    if (!rows)
        return;
    struct finding finding = start_finding(findings, profile, FINDING_GROWTH, memory->device);
    finding.saving = 0;
    finding.whole = memory->peak_allocated;
    finding.place = place_of_site(findings, profile, rows->site, rows->bytes_per_step);
    finding.places = arrlen(rows);
    finding.steps = rows->last_step - rows->first_step + 1;
    finding.of_steps = profile_step_count(profile);
    array_for_each (row, rows)
        finding.saving += row->live_bytes;
    arrput(findings->all, finding);
    arrfree(rows);
}

static void add_out_of_memory(struct findings *findings, const struct profile *profile,
                              const struct snapshot *failure)
{
    bool has_steps = !died_in_set_up(profile);
    const struct step *step = has_steps ? profile_step_at(profile, failure->time) : NULL;
    const struct step *before =
        has_steps && !step ? profile_step_before(profile, failure->time) : NULL;
    struct finding finding =
        start_finding(findings, profile, FINDING_OUT_OF_MEMORY, failure->device);
    finding.place = place_of_site(findings, profile, failure->site, 0);
    finding.places = 1;
    finding.step = step ? step->number : before ? before->number : NONE;
    finding.request = (struct failed_request){
        failure->requested,
        failure->allocated,
        memory_failure_cause(profile, failure),
        profile->sites[failure->site].traits,
        step != NULL,
        strcmp(profile_text(profile, profile->process.framework), TAPE_TENSORFLOW) == 0};
    arrput(findings->all, finding);
}

static void add_death(struct findings *findings, const struct profile *profile)
{
    array_for_each (snapshot, profile->snapshots) {
        if (snapshot->purpose == SNAPSHOT_FAILURE && snapshot->is_fatal) {
            add_out_of_memory(findings, profile, snapshot);
            return;
        }
    }
    if (!process_has_failed(&profile->process))
        return;
    struct finding finding = start_finding(findings, profile, FINDING_CRASH, NONE);
    finding.place = arrlast(findings->ranks.all).open;
    finding.places = 1;
    finding.step = arrlast(findings->ranks.all).last_step;
    arrput(findings->all, finding);
}

void findings_add(struct findings *findings, const struct profile *profile)
{
    struct time_split *splits = time_splits(profile);
    ranks_add(&findings->ranks, profile, splits);
    judge_time(findings, profile, splits);
    time_splits_free(splits);
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory))
            add_growth(findings, profile, memory);
    }
    add_death(findings, profile);
}
