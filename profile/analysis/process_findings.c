/* What is wrong with one process, before it is compared with the others. */
#include "profile/analysis/findings.h"
#include "profile/base/statistics.h"
#include "profile/memory_views.h"

enum {
    /* The second step often still warms up, so a recording needs a third. */
    FEWEST_STEPS = 3,
    /* A loss comes up in a step that has at least this fraction of its mean. */
    OCCURRENCE_FRACTION = 4,
};

static bool has_remedy(int category)
{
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

/* Counts the steps that it comes up in. If one step has far more of it than any other, notes that
 * step and returns how much it has; otherwise returns 0. */
static int64_t count_steps(struct finding *finding, const struct time_split *split)
{
    int64_t worst = 0, second = 0;
    struct step_device row;
    finding->steps = 0;
    array_for_each (step, split->profile->steps) {
        if (!time_split_covers(split, step, &row))
            continue;
        int64_t ns = row.categories[finding->kind];
        finding->steps += ns > finding->ns / OCCURRENCE_FRACTION;
        finding->step = ns > worst ? step->number : finding->step;
        second = MAX(second, MIN(worst, ns));
        worst = MAX(worst, ns);
    }
    return second < worst / OCCURRENCE_FRACTION ? worst : 0;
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

static struct finding describe_loss(struct findings *findings, const struct time_split *split,
                                    enum time_category category)
{
    const struct profile *profile = split->profile;
    const struct time_total *largest = time_split_place(split, category);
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

/* One slow step, such as the end of a warm-up, is no finding. */
static void add_loss(struct findings *findings, const struct time_split *split,
                     enum time_category category)
{
    int64_t ns = split->categories[category];
    if (!finding_is_worthwhile(ns, split->wall_ns))
        return;
    struct finding finding = describe_loss(findings, split, category);
    int64_t worst = count_steps(&finding, split);
    if (worst && split->steps >= STEPS_TO_SPARE_ONE) {
        struct judgement *judgement = &arrlast(findings->judgements);
        int64_t excess = worst - (ns - worst) / (split->steps - 1);
        judgement->stall_per_step_ns += excess / split->steps;
        if (excess > MAX(judgement->stall.saving, ns / 2)) {
            judgement->stall = finding;
            judgement->stall.saving = excess;
        }
        /* What the other steps have of it may still be a finding. */
        finding.saving = (ns - excess) / split->steps;
        finding.ns = finding.saving;
        count_steps(&finding, split);
        finding.ns = split->mean.categories[category];
        finding.leaves_out_step = true;
        if (!finding_is_worthwhile(ns - excess, split->wall_ns - excess))
            return;
    }
    arrput(findings->all, finding);
}

static void note_idle_gpu(struct findings *findings, const struct time_split *split)
{
    int largest = CATEGORY_COMMUNICATION;
    for (int category = largest; category < CATEGORY_COUNT; category++)
        largest = split->categories[category] > split->categories[largest] ? category : largest;
    if (finding_is_worthwhile(split->categories[largest], split->wall_ns))
        arrput(findings->idle_gpus, describe_loss(findings, split, largest));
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
static bool has_enough_steps(const struct time_split *split)
{
    return split->profile->process.is_import ? split->step_class != CLASS_WARM_UP
                                             : arrlen(split->profile->steps) >= FEWEST_STEPS;
}

static void judge_time(struct findings *findings, const struct profile *profile,
                       const struct time_split *splits)
{
    struct judgement judgement = {!splits                    ? why_unjudged(profile)
                                  : has_enough_steps(splits) ? VERDICT_UNCLEAR
                                                             : VERDICT_FEW_STEPS,
                                  profile->process.rank, splits ? splits->device : NONE,
                                  .steps = arrlen(profile_with_steps(profile)->steps)};
    if (splits)
        judgement.mean = splits->mean;
    arrput(findings->judgements, judgement);
    if (!splits || judgement.verdict != VERDICT_UNCLEAR)
        return;
    for (int category = 0; category < CATEGORY_COUNT; category++) {
        if (has_remedy(category))
            add_loss(findings, splits, category);
    }
    for (int64_t i = 1; i < arrlen(splits); i++)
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
    finding.of_steps = arrlen(profile->steps);
    array_for_each (row, rows)
        finding.saving += row->live_bytes;
    arrput(findings->all, finding);
    arrfree(rows);
}

static void add_out_of_memory(struct findings *findings, const struct profile *profile,
                              const struct snapshot *failure)
{
    const struct step *step = profile_step_at(profile, failure->time);
    const struct step *before = memory_step_before(profile, failure->time);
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
