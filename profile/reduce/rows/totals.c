#include "profile/reduce/rows/totals.h"

#include "profile/base/overflow.h"
#include "profile/reduce/device/collectives.h"

static struct device_unions *unions_of(struct totals *totals, int64_t device)
{
    return array_find_or_add(unions, totals->unions, unions->device == device,
                             (struct device_unions){.device = device});
}

static void add_to_device(struct totals *totals, const struct detail *detail,
                          const struct work *work)
{
    struct device *device = profile_device(totals->nodes->profile, work->device);
    device->first_start = device->events++ ? MIN(device->first_start, work->start) : work->start;
    device->last_end = MAX(device->last_end, work->end);

    struct device_unions *unions = unions_of(totals, work->device);
    intervals_add(&unions->of[UNION_ALL], work->start, work->end);
    if (work->kind != TAPE_KERNEL)
        return;
    bool communicates = part_of_work(totals->sweep.names, detail, work) == PART_COMMUNICATION;
    intervals_add(&unions->of[UNION_KERNELS], work->start, work->end);
    intervals_add(&unions->of[communicates ? UNION_COMMUNICATION : UNION_COMPUTE], work->start,
                  work->end);
}

static void add_to_op(struct totals *totals, const struct detail *detail, const struct work *work)
{
    struct profile *profile = totals->nodes->profile;
    string_id op = work->call == NONE ? strings_add_text(&profile->strings, NO_LAUNCH_NAME)
                                      : detail->calls[work->call].op;
    if (!op)
        op = profile->nodes[ROOT_NODE].name;
    struct op_total *total =
        array_at_key(profile->ops, &totals->op_rows, op, (struct op_total){.op = op});
    total->events++;
    total->sum_ns += work->end - work->start;
}

static void add_to_run(struct totals *totals, const struct detail *detail)
{
    struct work_totals *sums = &totals->nodes->profile->totals;
    array_for_each (work, detail->work) {
        sums->count[work->kind]++;
        sums->sum_ns[work->kind] += work->end - work->start;
        sums->without_launch += work->call == NONE;
        if (work->kind == TAPE_COPY) {
            sums->copy_bytes += MAX(work->bytes, 0);
            sums->copies_without_bytes += work->bytes < 0;
        }
        add_to_device(totals, detail, work);
        add_to_op(totals, detail, work);
    }
    /* An import is in memory anyway, and its work may start any time before its slice. */
    if (!profile_input(totals->nodes->profile)->is_streamed)
        return;
    int64_t settled = detail->header.start - SETTLED_NS;
    array_for_each (unions, totals->unions) {
        for (int which = 0; which < UNION_COUNT; which++)
            intervals_settle(&unions->of[which], settled);
    }
}

static void add_figures(struct figure_table *totals, struct figure_table *period,
                        enum step_class step_class)
{
    array_for_each (figures, period->rows) {
        figures->step_class = step_class;
        figure_table_add(totals, figures);
    }
}

static void reclassify(struct figure_table *totals, enum step_class step_class)
{
    struct figure_table old = *totals;
    *totals = (struct figure_table){0};
    add_figures(totals, &old, step_class);
    figure_table_free(&old);
}

/* The steps so far were a part of the period in hand, which is step 0 or no step. */
static void retract_totals(struct totals *totals, bool is_step)
{
    struct profile *profile = totals->nodes->profile;
    enum step_class step_class = is_step ? CLASS_WARM_UP : CLASS_OUTSIDE;
    reclassify(&totals->node_totals, step_class);
    reclassify(&totals->kernel_totals, step_class);
    array_for_each (total, profile->time_totals)
        total->step_class = step_class;
    array_for_each (total, profile->stall_totals)
        total->step_class = step_class;
    place_sums_adopt_totals(&totals->sweep.sums, profile);
    stalls_forget_steps(profile);
    cost_totals_retract_steps(&totals->costs);
    totals->first_collective = 0;
}

static void end_period(struct totals *totals, struct slice *last, enum step_class step_class)
{
    struct profile *profile = totals->nodes->profile;
    for (int64_t i = totals->first_collective; i < arrlen(profile->collectives); i++)
        profile->collectives[i].step = last->cut.is_step ? last->cut.number : NONE;
    collectives_drop_old(profile);
    totals->first_collective = arrlen(profile->collectives);

    cost_totals_end_period(&totals->costs, profile_step_of(profile, &last->detail));
    figure_table_round(&totals->kernels);
    add_figures(&totals->kernel_totals, &totals->kernels, step_class);
    figure_table_round(&totals->figures);
    figure_table_sum_persistent(&totals->figures);
    add_figures(&totals->node_totals, &totals->figures, step_class);
    last->detail.figures = totals->figures.rows;
    totals->figures.rows = NULL;
    figure_table_free(&totals->figures);
    figure_table_free(&totals->kernels);
}

void totals_add_oldest(struct totals *totals, const struct slices *slices)
{
    struct profile *profile = totals->nodes->profile;
    struct slice *slice = slices_at(slices, 0);
    add_to_run(totals, &slice->detail);
    collectives_add(profile, &totals->nodes->names, &totals->collective_rows, &slice->detail);
    figure_table_add_detail(&totals->figures, &slice->detail);
    figure_table_add_kernels(&totals->kernels, &slice->detail);
    cost_totals_add_slice(&totals->costs, slice);
    if (slice->cut.retracts_steps)
        retract_totals(totals, slice->cut.is_step);
    int64_t host_ns = 0;
    for (int64_t i = 0; slice->ends_period && i < arrlen(totals->figures.rows); i++)
        host_ns += totals->figures.rows[i].host_ns;
    totals->periods.period.row.signature = signatures_add(&totals->signatures, profile, slice);
    enum step_class step_class =
        periods_add_oldest(&totals->periods, &totals->sweep, slices, host_ns);
    if (slice->ends_period)
        end_period(totals, slice, step_class);
}

struct saved_union {
    int64_t device, which;
    int64_t folded_length, folded_until;
};

void totals_save(struct totals *totals, struct state_row **rows)
{
    time_sweep_save(&totals->sweep, rows);
    step_ends_save(&totals->periods.ends, rows);
    signatures_save(&totals->signatures, rows);
    array_for_each (figures, totals->node_totals.rows)
        state_put(rows, STATE_NODE_TOTAL, *figures);
    array_for_each (figures, totals->kernel_totals.rows)
        state_put(rows, STATE_KERNEL_TOTAL, *figures);
    array_for_each (unions, totals->unions) {
        for (int which = 0; which < UNION_COUNT; which++) {
            struct intervals *intervals = &unions->of[which];
            struct saved_union saved = {unions->device, which, intervals->folded_length,
                                        intervals->folded_until};
            state_put(rows, STATE_UNION, saved);
            array_for_each (interval, intervals->pending)
                state_put(rows, STATE_INTERVAL, *interval);
        }
    }
}

bool totals_restore(struct totals *totals, const struct state_row *rows)
{
    struct profile *profile = totals->nodes->profile;
    array_for_each (op, profile->ops)
        map_put(&totals->op_rows, op->op, op - profile->ops);
    array_for_each (total, profile->collective_totals)
        map_put(&totals->collective_rows, pair_key(total->node, total->group),
                total - profile->collective_totals);

    struct node_figures figures;
    struct saved_union saved;
    struct interval interval;
    struct intervals *intervals = NULL;
    array_for_each (row, rows) {
        signatures_restore(&totals->signatures, row);
        if (state_get(row, STATE_NODE_TOTAL, &figures) ||
            state_get(row, STATE_KERNEL_TOTAL, &figures)) {
            if (!IS_INDEX(figures.node, profile->nodes))
                return false;
            figure_table_add(row->kind == STATE_NODE_TOTAL ? &totals->node_totals
                                                           : &totals->kernel_totals,
                             &figures);
        } else if (state_get(row, STATE_UNION, &saved)) {
            intervals = &unions_of(totals, saved.device)->of[(uint64_t)saved.which % UNION_COUNT];
            intervals->folded_length = saved.folded_length;
            intervals->folded_until = saved.folded_until;
        } else if (intervals && state_get(row, STATE_INTERVAL, &interval)) {
            intervals_add(intervals, interval.start, interval.end);
        }
    }
    totals->first_collective = arrlen(profile->collectives);
    cost_totals_restore(&totals->costs);
    periods_restore(&totals->periods, &totals->sweep, rows);
    return time_sweep_restore(&totals->sweep, rows);
}

/* An allocator may have been given up in mid-run, and its bytes are then of only some steps. */
static void drop_partial_bytes(struct profile *profile)
{
    array_for_each (row, profile->node_totals) {
        if (!profile_find_memory(profile, row->device, LEVEL_TENSORS) &&
            !profile_find_memory(profile, row->device, LEVEL_POOL) &&
            !profile_find_memory(profile, row->device, LEVEL_DRIVER))
            row->requested_bytes = row->peak_bytes = row->residual_bytes = row->persistent_bytes =
                row->most_persistent_bytes = 0;
    }
}

void totals_finish(struct totals *totals)
{
    struct profile *profile = totals->nodes->profile;
    array_for_each (unions, totals->unions) {
        struct device *device = profile_device(profile, unions->device);
        device->busy_ns = intervals_length(&unions->of[UNION_ALL]);
        device->kernel_busy_ns = intervals_length(&unions->of[UNION_KERNELS]);
        device->compute_ns = intervals_length(&unions->of[UNION_COMPUTE]);
        device->communication_ns = intervals_length(&unions->of[UNION_COMMUNICATION]);
    }
    stalls_set_pauses_apart(profile, &totals->sweep.sums);
    /* Only a damaged checkpoint leaves any rows here. */
    arrfree(profile->node_totals);
    arrfree(profile->kernel_totals);
    profile->node_totals = totals->node_totals.rows;
    profile->kernel_totals = totals->kernel_totals.rows;
    totals->node_totals.rows = totals->kernel_totals.rows = NULL;
    drop_partial_bytes(profile);
    /* Only a follower goes on after an overflow, and its digest must say so. */
    profile_add_loss(profile, "overflowed_sums", overflow_has_happened());
}

void totals_free(struct totals *totals)
{
    array_for_each (unions, totals->unions) {
        for (int which = 0; which < UNION_COUNT; which++)
            intervals_free(&unions->of[which]);
    }
    arrfree(totals->unions);
    time_sweep_free(&totals->sweep);
    figure_table_free(&totals->node_totals);
    figure_table_free(&totals->kernel_totals);
    map_free(&totals->op_rows);
    map_free(&totals->collective_rows);
    figure_table_free(&totals->figures);
    figure_table_free(&totals->kernels);
    periods_free(&totals->periods);
    cost_totals_free(&totals->costs);
    signatures_free(&totals->signatures);
}
