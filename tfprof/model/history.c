#include "tfprof/model/history.h"

#include "profile/base/radix_sort.h"

static struct history_event *records_on(const struct model_step *step, int64_t device)
{
    struct history_event *events = NULL;
    array_for_each (record, step->allocations) {
        if (record->device != device || !record->bytes)
            continue;
        struct history_event event = {MAX(record->time, step->start), record->bytes,
                                      .node = record->node, .exec = record->exec};
        /* TensorFlow reads its clock anew for a record, which can put it just outside its exec. */
        if (!step->held) {
            const struct model_exec *exec = &step->execs[record->exec];
            int64_t last = exec->start + MAX(exec->duration, 1) - 1;
            bool is_in_exec = record->bytes > 0 || event.time <= last + 1;
            event.time = MAX(is_in_exec ? MIN(event.time, last) : event.time, exec->start);
        }
        arrput(events, event);
    }
    array_sort_by_key(events);
    return events;
}

static void add_held(const struct model_step *step, struct history *history, int32_t node,
                     int64_t bytes)
{
    if (bytes > 0)
        arrput(history->events,
               ((struct history_event){step->start, bytes, .block = ++history->block_count,
                                       .node = node, .exec = NONE}));
}

/* Records have no addresses, so a free is of the latest live block of its node and size. A free
 * with none is of a block from before the step, which is added to the history. */
static void match_frees(const struct model_step *step, struct history *history,
                        struct history_event *records)
{
    struct map sizes = {0}, latest = {0};
    int64_t *previous = must_calloc(arrlen(records) + 1, sizeof(*previous));
    array_for_each (event, records) {
        int64_t size = map_get_or_put(&sizes, llabs(event->bytes), map_size(&sizes));
        int64_t key = pair_key(event->node, size), live = map_get(&latest, key, NONE);
        if (event->bytes > 0) {
            event->block = ++history->block_count;
            previous[event - records] = live;
            map_put(&latest, key, event - records);
        } else if (live == NONE) {
            add_held(step, history, event->node, -event->bytes);
            event->block = history->block_count;
        } else {
            struct history_event *birth = &records[live];
            event->block = birth->block;
            event->is_temporary = birth->is_temporary =
                birth->exec != NONE && event->time <= step->execs[birth->exec].sampled;
            map_put(&latest, key, previous[live]);
        }
    }
    free(previous);
    map_free(&sizes);
    map_free(&latest);
}

/* Adds the holdings that the step's frees do not account for. Returns false if none is known. */
static bool add_known_holdings(const struct model_step *step, struct history *history)
{
    struct map freed = {0};
    array_for_each (event, history->events)
        map_add(&freed, event->node, event->bytes);
    bool is_known = false;
    array_for_each (holding, step->held) {
        if (holding->device != history->device)
            continue;
        int64_t left = holding->bytes - map_get(&freed, holding->node, 0);
        map_put(&freed, holding->node, MAX(-left, 0));
        add_held(step, history, holding->node, left);
        is_known = true;
    }
    map_free(&freed);
    return is_known;
}

static struct history_event *samples_on(const struct model *model, const struct model_step *step,
                                        int64_t device)
{
    struct history_event *samples = NULL;
    array_for_each (exec, step->execs) {
        if (exec->bytes.in_use > 0 && device != HOST_DEVICE &&
            model->lanes[exec->lane].device == device)
            arrput(samples,
                   ((struct history_event){MAX(exec->sampled, step->start), 0, exec->bytes.in_use,
                                           .node = NONE, .exec = NONE}));
    }
    array_sort_by_key(samples);
    return samples;
}

/* Returns what the allocator's totals show beyond the records. It takes the median, because a total
 * is read a little after the time that it is given, while other threads allocate. */
static int64_t unrecorded_bytes(const struct history_event *earlier,
                                const struct history_event *records,
                                const struct history_event *samples)
{
    int64_t *excesses = NULL, sum = 0, next = 0;
    array_for_each (event, earlier)
        sum += event->bytes;
    array_for_each (sample, samples) {
        for (; next < arrlen(records) && records[next].time <= sample->time; next++)
            sum += records[next].bytes;
        arrput(excesses, sample->in_use - sum);
    }
    array_sort_by_key(excesses);
    int64_t median = excesses ? excesses[arrlen(excesses) / 2] : 0;
    arrfree(excesses);
    return median;
}

/* Adds the records, with the running total. A sample is added only if it is above their peak. */
static void merge(struct history *history, struct history_event *records,
                  const struct history_event *samples)
{
    int64_t in_use = 0, next = 0;
    array_for_each (event, history->events)
        event->in_use = in_use += event->bytes;
    int64_t recorded_peak = history->peak = in_use;
    array_for_each (record, records) {
        record->in_use = in_use += record->bytes;
        recorded_peak = history->peak = MAX(history->peak, in_use);
    }
    array_for_each (sample, samples) {
        for (; next < arrlen(records) && records[next].time <= sample->time; next++)
            arrput(history->events, records[next]);
        if (!records || sample->in_use > recorded_peak)
            arrput(history->events, *sample);
        history->peak = MAX(history->peak, sample->in_use);
    }
    for (; next < arrlen(records); next++)
        arrput(history->events, records[next]);
}

static void fill(struct history *history, const struct model *model, const struct model_step *step)
{
    struct history_event *records = records_on(step, history->device), *samples = NULL;
    match_frees(step, history, records);
    if (!add_known_holdings(step, history))
        samples = samples_on(model, step, history->device);
    if (records)
        add_held(step, history, NONE, unrecorded_bytes(history->events, records, samples));
    merge(history, records, samples);
    arrfree(records);
    arrfree(samples);
}

static struct history *add_device(struct history *histories, int64_t device)
{
    if (!array_find(history, histories, history->device == device))
        arrput(histories, (struct history){.device = device});
    return histories;
}

struct history *histories_of(const struct model *model, const struct model_step *step)
{
    struct history *histories = NULL;
    array_for_each (record, step->allocations)
        histories = add_device(histories, record->device);
    array_for_each (holding, step->held)
        histories = add_device(histories, holding->device);
    array_for_each (exec, step->execs) {
        if (exec->bytes.in_use > 0 && model->lanes[exec->lane].device != HOST_DEVICE)
            histories = add_device(histories, model->lanes[exec->lane].device);
    }
    array_sort(histories, compare_int64);
    array_for_each (history, histories)
        fill(history, model, step);
    return histories;
}

void histories_free(struct history *histories)
{
    array_for_each (history, histories)
        arrfree(history->events);
    arrfree(histories);
}
