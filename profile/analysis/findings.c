#include "profile/analysis/findings.h"

#include "profile/analysis/statistics.h"
#include "profile/memory_views.h"

static bool is_worthwhile(int64_t saving, int64_t whole)
{
    return saving > 0 && saving >= whole / 100 * LEAST_SAVING_PERCENT;
}

/* About the most that any one step has of a bottleneck. Steps have only parts, which other
 * bottlenecks share: evenly, as far as we know, but short gaps are never the cause of a stall. */
static int64_t worst_step(const struct profile *profile, const struct time_split *split,
                          enum bottleneck kind, unsigned parts)
{
    enum step_class averaged = profile_averaged_class(profile);
    int64_t worst = 0;
    array_for_each (step, profile->steps) {
        struct step_device row = profile_step_device(profile, step, split->device);
        int64_t ns = 0;
        for (int part = 0; part < PART_COUNT && step->step_class == averaged; part++)
            ns += parts >> part & 1 ? row.parts[part] : 0;
        worst = MAX(worst, ns);
    }
    int64_t others = -split->bottlenecks[kind];
    for (int part = 0; part < PART_COUNT; part++)
        others += parts >> part & 1 ? split->parts[part] : 0;
    worst -= kind == BOTTLENECK_LAUNCHES ? others : others / split->steps;
    return MIN(MAX(worst, 0), split->bottlenecks[kind]);
}

static void add_kernels(struct finding *finding, const struct profile *profile)
{
    enum step_class averaged = profile_averaged_class(profile);
    array_for_each (figures, profile->node_totals) {
        if (figures->step_class == averaged && figures->device == finding->device) {
            finding->kernels += figures->device_events;
            finding->kernel_ns += figures->accelerator_ns;
        }
    }
    finding->kernels /= finding->of_steps;
    finding->kernel_ns /= finding->of_steps;
}

/* One slow step, such as the end of a warm-up, is no finding. */
static void add_bottleneck(struct findings *findings, const struct profile *profile,
                           const struct time_split *split, enum bottleneck kind)
{
    const struct time_total *largest = time_split_place(split, kind);
    if (!largest)
        return;
    struct finding finding = {kind,
                              profile->process.rank,
                              split->device,
                              split->bottlenecks[kind] / split->steps,
                              split->wall_ns / split->steps,
                              .steps = largest->steps,
                              .of_steps = split->steps,
                              .idle_ns = split->idle_ns / split->steps,
                              .host_input_ns = split->host_input_ns / split->steps,
                              .process = arrlast(findings->ranks.all).serial};
    unsigned parts = 0;
    array_for_each (place, split->places) {
        if (time_bottleneck(place) != kind)
            continue;
        parts |= 1U << place->part;
        finding.places++;
    }
    if (!is_worthwhile(split->bottlenecks[kind], split->wall_ns))
        return;
    finding.place = ranks_activity(&findings->ranks, profile, largest, split->steps);
    if (largest->behind_ns > largest->ns / 2)
        finding.behind = ranks_activity(&findings->ranks, profile,
                                        &(struct time_total){.part = largest->behind.part,
                                                             .node = largest->behind.node,
                                                             .source = largest->behind.source},
                                        1);
    add_kernels(&finding, profile);
    int64_t spared =
        split->steps >= STEPS_TO_SPARE_ONE ? worst_step(profile, split, kind, parts) : 0;
    if (is_worthwhile(split->bottlenecks[kind] - spared, split->wall_ns - spared)) {
        arrput(findings->all, finding);
    } else if (spared > findings->stall.saving && spared > split->bottlenecks[kind] / 2) {
        findings->stall = finding;
        findings->stall.saving = spared;
    }
}

static void note_unexplained(struct findings *findings, const struct time_split *split)
{
    int64_t ns = split->bottlenecks[BOTTLENECK_NONE] - split->parts[PART_COMPUTE];
    if (is_worthwhile(ns, split->wall_ns) && ns / split->steps > findings->unexplained.saving)
        findings->unexplained =
            (struct finding){.saving = ns / split->steps, .whole = split->wall_ns / split->steps};
}

static void add_growth(struct findings *findings, const struct profile *profile,
                       const struct memory *memory)
{
    struct growth *rows = memory_growth(profile, memory);
    if (!rows)
        return;
    const struct site *site = &profile->sites[rows->site];
    struct time_total largest = {
        .node = site->node, .source = site->source, .ns = rows->bytes_per_step};
    struct finding finding = {FINDING_GROWTH,
                              profile->process.rank,
                              memory->device,
                              .whole = memory->peak_allocated,
                              .place = ranks_activity(&findings->ranks, profile, &largest, 1),
                              .places = arrlen(rows),
                              .steps = rows->last_step - rows->first_step + 1,
                              .of_steps = arrlen(profile->steps)};
    array_for_each (row, rows)
        finding.saving += row->live_bytes;
    arrput(findings->all, finding);
    arrfree(rows);
}

void findings_add(struct findings *findings, const struct profile *profile)
{
    struct time_split *splits = time_splits(profile);
    ranks_add(&findings->ranks, profile, splits);
    findings->judged += splits != NULL;
    for (int kind = 0; splits && kind < BOTTLENECK_COUNT; kind++)
        add_bottleneck(findings, profile, splits, kind);
    if (splits)
        note_unexplained(findings, splits);
    time_splits_free(splits);
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory))
            add_growth(findings, profile, memory);
    }
}

/* What delays a late rank is told under that finding, and waiting for any rank is not the
 * network's fault. Returns false if nothing is left. */
static bool discount_waiting(const struct rank *rank, struct finding *finding)
{
    if (finding->kind == FINDING_GROWTH)
        return true;
    if (finding->kind == BOTTLENECK_COMMUNICATION && rank->matched)
        finding->saving -= rank->waiting_ns / finding->of_steps;
    return !rank->is_late && is_worthwhile(finding->saving, finding->whole);
}

/* Medians over the ranks that are not late, in a mean step. */
struct prompt_ranks {
    int64_t wall_ns, not_computing_ns, waiting_ns;
};

static struct prompt_ranks prompt_ranks_of(const struct ranks *ranks)
{
    int64_t *walls = NULL, *not_computing = NULL, *waits = NULL;
    array_for_each (rank, ranks->all) {
        int64_t wall = rank->has_split ? 0 : rank->median_step_ns;
        for (int part = 0; part < PART_COUNT; part++)
            wall += rank->parts[part];
        if (rank->is_late || !rank->matched)
            continue;
        int64_t spared = rank->matched_steps >= STEPS_TO_SPARE_ONE ? rank->most_waiting_ns : 0;
        arrput(walls, wall);
        arrput(not_computing, wall - rank->parts[PART_COMPUTE]);
        arrput(waits, (rank->waiting_ns - spared) / rank->matched_steps);
    }
    struct prompt_ranks prompt = {median_of(walls), median_of(not_computing), median_of(waits)};
    arrfree(walls);
    arrfree(not_computing);
    arrfree(waits);
    return prompt;
}

/* Waits that compute hides cost nothing. */
static void add_waiting(struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    const struct rank *late = ranks->late;
    struct prompt_ranks prompt = prompt_ranks_of(ranks);
    struct finding imbalance = {FINDING_IMBALANCE, NONE, NONE,
                                MIN(prompt.waiting_ns, prompt.not_computing_ns) - ranks->late_ns,
                                .whole = prompt.wall_ns};
    if (is_worthwhile(imbalance.saving, imbalance.whole))
        arrput(findings->all, imbalance);
    if (!late)
        return;
    struct finding straggler = {FINDING_STRAGGLER,
                                late->process.rank,
                                late->device,
                                MIN(ranks->late_ns, prompt.not_computing_ns),
                                prompt.wall_ns,
                                .steps = late->arrived_last,
                                .of_steps = late->matched};
    if (ranks->late_excess)
        straggler.place = ranks->late_excess[0];
    if (is_worthwhile(straggler.saving, straggler.whole))
        arrput(findings->all, straggler);
}

static int largest_first(const void *a, const void *b)
{
    const struct finding *x = a, *y = b;
    double x_share = (double)x->saving / (double)MAX(x->whole, 1);
    double y_share = (double)y->saving / (double)MAX(y->whole, 1);
    if (x_share != y_share)
        return ORDER(y_share, x_share);
    return x->kind != y->kind ? ORDER(x->kind, y->kind) : ORDER(x->rank, y->rank);
}

/* Ranks that wait for each other gain only what most of them do, so the middle one speaks. */
static void keep_one_of_each_kind(struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    int64_t peers = 0;
    array_for_each (rank, ranks->all)
        peers += rank->has_split && !rank->is_late;
    int64_t middle = ranks->matched ? MAX(peers - 1, 0) / 2 : 0;
    int64_t seen[FINDING_KIND_COUNT] = {0}, kept = 0;
    array_for_each (finding, findings->all) {
        if (seen[finding->kind]++ == (finding->kind < BOTTLENECK_COUNT ? middle : 0))
            findings->all[kept++] = *finding;
    }
    arrsetlen(findings->all, (size_t)kept);
}

void findings_finish(struct findings *findings)
{
    ranks_finish(&findings->ranks);
    const struct rank **by_serial = NULL;
    array_for_each (rank, findings->ranks.all)
        *array_at(by_serial, rank->serial) = rank;
    int64_t kept = 0;
    array_for_each (finding, findings->all) {
        if (discount_waiting(by_serial[finding->process], finding))
            findings->all[kept++] = *finding;
    }
    arrsetlen(findings->all, (size_t)kept);
    arrfree(by_serial);
    add_waiting(findings);
    array_sort(findings->all, largest_first);
    keep_one_of_each_kind(findings);
}

void findings_free(struct findings *findings)
{
    ranks_free(&findings->ranks);
    arrfree(findings->all);
}
