#include "profile/analysis/findings.h"

#include "profile/analysis/statistics.h"
#include "profile/memory_views.h"

enum {
    STEPS_TO_SPARE_ONE = 5
};

static struct activity place_at(struct findings *findings, const struct profile *profile,
                                const struct time_total *total)
{
    struct strings *texts = &findings->ranks.strings;
    return (struct activity){
        total->part,
        total->node == ROOT_NODE ? 0
                                 : strings_add_text(texts, profile_node_name(profile, total->node)),
        strings_add_text(texts, profile_text(profile, total->source)),
        strings_add_text(texts, profile_text(profile, total->call)), total->ns};
}

static bool is_worthwhile(int64_t saving, int64_t whole)
{
    return saving > 0 && saving >= whole / 100 * LEAST_SAVING_PERCENT;
}

/* The most that any one step has of the parts which the bottleneck is in. */
static int64_t worst_step(const struct profile *profile, const struct time_split *split,
                          unsigned parts)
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
    return worst;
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
                              .host_input_ns = split->host_input_ns / split->steps};
    unsigned parts = 0;
    array_for_each (place, split->places) {
        if (time_bottleneck(place) != kind)
            continue;
        parts |= 1U << place->part;
        finding.places++;
    }
    int64_t spared = split->steps >= STEPS_TO_SPARE_ONE ? worst_step(profile, split, parts) : 0;
    if (!is_worthwhile(split->bottlenecks[kind], split->wall_ns) ||
        !is_worthwhile(split->bottlenecks[kind] - spared, split->wall_ns - spared))
        return;
    finding.place = place_at(findings, profile, largest);
    finding.place.ns /= split->steps;
    add_kernels(&finding, profile);
    arrput(findings->all, finding);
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
                              .place = place_at(findings, profile, &largest),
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
    ranks_add(&findings->ranks, profile);
    struct time_split *splits = time_splits(profile);
    findings->judged += splits != NULL;
    for (int kind = 0; splits && kind < BOTTLENECK_COUNT; kind++)
        add_bottleneck(findings, profile, splits, kind);
    time_splits_free(splits);
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory))
            add_growth(findings, profile, memory);
    }
}

/* What delays the late rank is told under that finding, and the others' wait for it is not the
 * network's fault. Returns false if nothing is left. */
static bool discount_straggler(const struct ranks *ranks, struct finding *finding)
{
    if (finding->kind == FINDING_GROWTH || !ranks->late)
        return true;
    if (finding->rank == ranks->late->process.rank)
        return false;
    if (finding->kind == BOTTLENECK_COMMUNICATION)
        finding->saving -= ranks->late_ns;
    return is_worthwhile(finding->saving, finding->whole);
}

/* Waits that compute hides cost nothing, and the step cannot shrink by more than it lasts. */
static void add_straggler(struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    const struct rank *late = ranks->late;
    int64_t exposed = 0, *walls = NULL;
    array_for_each (rank, ranks->all) {
        int64_t wall = 0;
        for (int part = 0; part < PART_COUNT; part++)
            wall += rank->parts[part];
        arrput(walls, rank->has_split ? wall : rank->median_step_ns);
        if (rank != late)
            exposed = MAX(exposed, rank->has_split ? wall - rank->parts[PART_COMPUTE] : INT64_MAX);
    }
    int64_t whole = median_of(walls);
    arrfree(walls);
    struct finding finding = {FINDING_STRAGGLER,
                              late->process.rank,
                              late->device,
                              MIN(MIN(ranks->late_ns, exposed), whole),
                              whole,
                              .steps = late->arrived_last,
                              .of_steps = late->matched};
    if (ranks->late_excess)
        finding.place = ranks->late_excess[0];
    if (is_worthwhile(finding.saving, finding.whole))
        arrput(findings->all, finding);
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
    int64_t peers = findings->judged - (ranks->late && ranks->late->has_split);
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
    int64_t kept = 0;
    array_for_each (finding, findings->all) {
        if (discount_straggler(&findings->ranks, finding))
            findings->all[kept++] = *finding;
    }
    arrsetlen(findings->all, (size_t)kept);
    if (findings->ranks.late)
        add_straggler(findings);
    array_sort(findings->all, largest_first);

    keep_one_of_each_kind(findings);
}

void findings_free(struct findings *findings)
{
    ranks_free(&findings->ranks);
    arrfree(findings->all);
}
