#include "profile/reduce/rows/cost_totals.h"

#include "profile/base/overflow.h"
#include "profile/reduce/host/host_activity.h"

/* No further period is added once the sum is past this, which is hours of steps with shapes. */
#define FULL_SUM (INT64_C(1) << 61)

enum {
    MOST_SHAPED_STEPS = 1024,
    KEY_MEMBERS = offsetof(struct cost_total, calls) / sizeof(int64_t),
};

static void add_row(struct cost_total **rows, struct map *index, const struct cost_total *more)
{
    int64_t members[KEY_MEMBERS], key = 0;
    memcpy(members, more, sizeof(members));
    for (int i = 0; i < KEY_MEMBERS; i++)
        key = mixed_key(key, members[i]);
    int64_t found = map_get_or_put(index, key, arrlen(*rows));
    if (found == arrlen(*rows)) {
        arrput(*rows, *more);
        return;
    }
    struct cost_total *sum = &(*rows)[found];
    if (more->shapes && more->bytes / MAX(more->calls, 1) > sum->bytes / MAX(sum->calls, 1)) {
        sum->shapes = more->shapes;
        sum->misaligned_size = more->misaligned_size;
    }
    sum->calls += more->calls;
    sum->kernels += more->kernels;
    sum->ns += more->ns;
    sum->flops += more->flops;
    sum->least_flops += more->least_flops;
    sum->bytes += more->bytes;
    sum->fusable_ns += more->fusable_ns;
}

/* A compiler times candidates of its own, whose work is not the model's. A function's first
 * compilation has no cache look-up, and shows only in its region being new. */
static bool compiles(struct cost_totals *totals, const struct slice *slice)
{
    struct names *names = &totals->classifier.names;
    const struct node *nodes = totals->profile->nodes;
    return host_activity_compiles(names, &slice->detail) ||
           (slice->first_node && profile_input(totals->profile)->starts_with_job &&
            array_find(exec, slice->detail.execs,
                       exec->node >= slice->first_node &&
                           name_has(names, nodes[exec->node].op, NAME_COMPILED_REGION)));
}

void cost_totals_add_slice(struct cost_totals *totals, struct slice *slice)
{
    totals->is_incomplete |= slice->lacks_shapes;
    if (!slice->has_shapes || (totals->sum > FULL_SUM && !totals->has_shapes))
        return;
    totals->has_shapes = true;
    totals->is_incomplete |= compiles(totals, slice);
    totals->other_flops = MIN(totals->other_flops + slice->other_flops, MAX_SUM_OF_FIGURES);
    struct cost_total *calls = cost_calls_of(&totals->classifier, slice);
    array_for_each (call, calls) {
        if (totals->sum > 2 * FULL_SUM) {
            totals->is_incomplete = true;
            break;
        }
        totals->sum += call->flops + call->bytes;
        add_row(&totals->period.rows, &totals->period.index, call);
    }
    arrfree(calls);
}

/* Of a step that has FLOPs on a GPU, those on the host are left out. */
static struct shaped_step shaped_step_of(const struct cost_total *rows, const struct step *step)
{
    struct shaped_step shaped = {step->number, step->starts_at, step->ends_at,
                                 .kernels = step->device_events - step->copy_events,
                                 .kernel_sum_ns = step->device_sum_ns - step->copy_sum_ns};
    bool is_on_gpu = array_find(row, rows, row->device != HOST_DEVICE);
    array_for_each (row, rows) {
        if (is_on_gpu && row->device == HOST_DEVICE)
            continue;
        shaped.flops += row->flops;
        if (row->traits & COST_RECOMPUTED)
            shaped.recomputed_flops += row->flops;
        else if (row->traits & COST_IN_OPTIMIZER)
            shaped.optimizer_flops += row->flops;
        else
            shaped.masked_flops += row->flops - row->least_flops;
    }
    return shaped;
}

/* Each time that the table fills, every other row goes and later ones are taken half as often. */
static void add_shaped_step(struct profile *profile, struct shaped_step shaped)
{
    int64_t serial = profile->cost_coverage.steps++, stride = 1;
    while (serial / stride >= MOST_SHAPED_STEPS)
        stride *= 2;
    if (serial % stride)
        return;
    if (arrlen(profile->shaped_steps) >= MOST_SHAPED_STEPS)
        array_keep_if(row, profile->shaped_steps, (row - profile->shaped_steps) % 2 == 0);
    arrput(profile->shaped_steps, shaped);
}

void cost_totals_end_period(struct cost_totals *totals, const struct step *step)
{
    struct cost_table *period = &totals->period;
    bool is_in_step = totals->has_shapes && !totals->is_incomplete && step &&
                      step->step_class == CLASS_STEADY && period->rows;
    if (is_in_step) {
        struct shaped_step shaped = shaped_step_of(period->rows, step);
        shaped.flops += totals->other_flops;
        add_shaped_step(totals->profile, shaped);
    }
    array_for_each (row, period->rows) {
        row->is_in_step = is_in_step;
        add_row(&totals->profile->cost_totals, &totals->index, row);
    }
    arrfree(period->rows);
    map_free(&period->index);
    totals->has_shapes = totals->is_incomplete = false;
    totals->other_flops = 0;
}

static void index_again(struct cost_totals *totals)
{
    struct cost_total *rows = totals->profile->cost_totals;
    totals->profile->cost_totals = NULL;
    map_free(&totals->index);
    array_for_each (row, rows)
        add_row(&totals->profile->cost_totals, &totals->index, row);
    arrfree(rows);
}

void cost_totals_retract_steps(struct cost_totals *totals)
{
    array_for_each (row, totals->profile->cost_totals)
        row->is_in_step = false;
    index_again(totals);
    arrfree(totals->profile->shaped_steps);
    totals->profile->cost_coverage.steps = 0;
    totals->is_incomplete = true;
}

void cost_totals_restore(struct cost_totals *totals)
{
    index_again(totals);
    array_for_each (row, totals->profile->cost_totals)
        totals->sum += row->flops + row->bytes;
}

void cost_totals_free(struct cost_totals *totals)
{
    work_classifier_free(&totals->classifier);
    map_free(&totals->index);
    arrfree(totals->period.rows);
    map_free(&totals->period.index);
}
