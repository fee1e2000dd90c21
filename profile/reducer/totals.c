#include "profile/reducer/totals.h"

#include "profile/reducer/collectives.h"

/* No work is expected to start this long before its slice does. */
#define SETTLED_NS INT64_C(100000000)

static struct device_unions *unions_of(struct totals *totals, int64_t device)
{
    array_for_each (unions, totals->unions) {
        if (unions->device == device)
            return unions;
    }
    arrput(totals->unions, (struct device_unions){.device = device});
    return &arrlast(totals->unions);
}

static struct period_device *period_device(struct period *period, int64_t device)
{
    array_for_each (entry, period->devices) {
        if (entry->row.device == device)
            return entry;
    }
    struct step_device row = {device, .peak_allocated = NONE, .peak_reserved = NONE,
                              .peak_driver = NONE};
    arrput(period->devices, (struct period_device){.row = row});
    return &arrlast(period->devices);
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
    bool communicates = part_of_work(&totals->split.meanings, detail, work) == PART_COMMUNICATION;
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
    /* An import is in memory anyway, and its times obey no horizon. */
    if (totals->nodes->profile->process.is_import)
        return;
    int64_t settled = detail->header.start - SETTLED_NS;
    array_for_each (unions, totals->unions) {
        for (int which = 0; which < UNION_COUNT; which++)
            intervals_settle(&unions->of[which], settled);
    }
    array_for_each (device, totals->period.devices)
        intervals_settle(&device->busy, settled);
}

static void add_launched(struct period *period, const struct detail *detail,
                         int64_t launched_before)
{
    array_for_each (work, detail->work) {
        if (work->call == NONE || detail->calls[work->call].start >= launched_before)
            continue;
        struct period_device *device = period_device(period, work->device);
        device->first_start =
            device->row.events++ ? MIN(device->first_start, work->start) : work->start;
        device->last_end = MAX(device->last_end, work->end);
        intervals_add(&device->busy, work->start, work->end);
        period->row.device_events++;
        period->row.device_sum_ns += work->end - work->start;
    }
}

static void raise_peaks(struct period *period, int64_t device, int64_t level, int64_t allocated,
                        int64_t reserved)
{
    struct step_device *row = &period_device(period, device)->row;
    int64_t *peak = level == LEVEL_DRIVER ? &row->peak_driver : &row->peak_allocated;
    *peak = MAX(*peak, allocated);
    row->peak_reserved = MAX(row->peak_reserved, reserved);
}

static void add_peaks(struct period *period, const struct detail *detail)
{
    array_for_each (holding, detail->holdings) {
        if (holding->node == NONE)
            raise_peaks(period, holding->device, holding->level, holding->bytes, holding->reserved);
    }
    array_for_each (block, detail->blocks)
        raise_peaks(period, block->device, block->level, block->allocated, block->reserved);
}

static int by_device(const void *a, const void *b)
{
    return ORDER(((const struct period_device *)a)->row.device,
                 ((const struct period_device *)b)->row.device);
}

static void add_step_row(struct totals *totals, const struct slices *slices)
{
    struct profile *profile = totals->nodes->profile;
    struct period *period = &totals->period;
    struct slice *last = slices_at(slices, 0);
    /* Where two ProfilerStep ranges overlap, both own what is launched there. */
    for (int64_t i = 1;
         i < slices_count(slices) && slices_at(slices, i)->detail.header.start < last->cut.step_end;
         i++)
        add_launched(period, &slices_at(slices, i)->detail, last->cut.step_end);

    struct step *row = &period->row;
    row->number = last->cut.number;
    row->end = last->cut.step_end;
    row->rule = last->cut.rule;
    row->lacks_kernels |=
        profile->process.kernels_off_since && profile->process.kernels_off_since < row->end;
    row->interlude = last->cut.interlude;
    row->input_ns = totals->split.input_ns;
    row->step_class = row->interlude       ? CLASS_OUTSIDE
                      : row->number == 0   ? CLASS_WARM_UP
                      : row->lacks_ops     ? CLASS_NO_OPS
                      : row->lacks_kernels ? CLASS_NO_KERNELS
                                           : CLASS_STEADY;
    array_for_each (device, totals->split.devices)
        memcpy(period_device(period, device->device)->row.parts, device->parts,
               sizeof(device->parts));
    row->first_device = arrlen(profile->step_devices);
    row->device_count = arrlen(period->devices);
    array_sort(period->devices, by_device);
    array_for_each (device, period->devices) {
        device->row.busy_ns = intervals_length(&device->busy);
        device->row.span_ns = device->last_end - device->first_start;
        device->row.last_end = device->last_end;
        arrput(profile->step_devices, device->row);
    }
    array_for_each (figures, period->figures.rows)
        row->host_ns += figures->host_ns;
    if (row->interlude) {
        arrput(profile->interludes, *row);
        return;
    }
    last->detail.header.row = arrlen(profile->steps);
    arrput(profile->steps, *row);
}

static void clear_period(struct period *period)
{
    array_for_each (device, period->devices)
        intervals_free(&device->busy);
    arrfree(period->devices);
    figure_table_free(&period->figures);
    figure_table_free(&period->kernels);
    *period = (struct period){0};
}

static void end_period(struct totals *totals, const struct slices *slices)
{
    struct profile *profile = totals->nodes->profile;
    struct period *period = &totals->period;
    struct slice *last = slices_at(slices, 0);
    if (last->cut.is_step || last->cut.interlude)
        add_step_row(totals, slices);
    for (int64_t i = period->first_collective; i < arrlen(profile->collectives); i++)
        profile->collectives[i].step = last->cut.is_step ? last->cut.number : NONE;
    collectives_drop_old(profile);

    int64_t step_class = last->cut.is_step ? period->row.step_class : CLASS_OUTSIDE;
    split_end_period(&totals->split, profile, step_class);
    figure_table_round(&period->kernels);
    array_for_each (figures, period->kernels.rows) {
        figures->step_class = step_class;
        figure_table_add(&totals->kernel_totals, figures);
    }
    figure_table_round(&period->figures);
    figure_table_sum_persistent(&period->figures);
    array_for_each (figures, period->figures.rows) {
        figures->step_class = step_class;
        figure_table_add(&totals->node_totals, figures);
    }
    last->detail.header.is_partial = period->parts > 1;
    last->detail.figures = period->figures.rows;
    period->figures.rows = NULL;
    clear_period(period);
}

void totals_add_oldest(struct totals *totals, const struct slices *slices)
{
    struct profile *profile = totals->nodes->profile;
    struct period *period = &totals->period;
    const struct slice *slice = slices_at(slices, 0);
    if (!period->parts++) {
        period->row.start = slice->detail.header.start;
        period->first_collective = arrlen(profile->collectives);
    }
    period->row.lacks_kernels |= slice->awaited || slice->has_untimed_work || slice->has_gap ||
                                 (slice->was_open_at_gap && slice_is_owed_records(slice));
    period->row.lacks_ops |= slice->lacks_ops;
    period->row.cost_ns += slice->cost_ns;
    profile->recording.cost_ns += slice->cost_ns;
    add_to_run(totals, &slice->detail);
    add_launched(period, &slice->detail, INT64_MAX);
    add_peaks(period, &slice->detail);
    split_add_oldest(&totals->split, slices);
    collectives_add(profile, &totals->collective_rows, &slice->detail);
    figure_table_add_detail(&period->figures, &slice->detail);
    figure_table_add_kernels(&period->kernels, &slice->detail);
    if (slice->ends_period)
        end_period(totals, slices);
}

struct saved_union {
    int64_t device, which;
    int64_t folded_length, folded_until;
};

void totals_save(struct totals *totals, struct state_row **rows)
{
    split_save(&totals->split, rows);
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
    return split_restore(&totals->split, rows);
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
    profile->node_totals = totals->node_totals.rows;
    profile->kernel_totals = totals->kernel_totals.rows;
    totals->node_totals.rows = totals->kernel_totals.rows = NULL;
}

void totals_free(struct totals *totals)
{
    array_for_each (unions, totals->unions) {
        for (int which = 0; which < UNION_COUNT; which++)
            intervals_free(&unions->of[which]);
    }
    arrfree(totals->unions);
    split_free(&totals->split);
    figure_table_free(&totals->node_totals);
    figure_table_free(&totals->kernel_totals);
    map_free(&totals->op_rows);
    map_free(&totals->collective_rows);
    clear_period(&totals->period);
}
