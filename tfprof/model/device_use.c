#include "tfprof/model/device_use.h"

#include "profile/base/intervals.h"
#include "tfprof/model/history.h"

static int64_t index_of(struct model_use *use, int64_t device)
{
    int64_t index = 0;
    while (index < arrlen(use->devices) && use->devices[index].device != device)
        index++;
    if (index == arrlen(use->devices))
        arrput(use->devices, ((struct device_use){device, 0, NONE}));
    return index;
}

static void add_times(struct model_use *use, const struct model *model,
                      const struct model_step *step)
{
    struct intervals *busy = NULL;
    array_for_each (run, step->runs) {
        if (!run->has_time || !model_is_work(model, run))
            continue;
        int64_t index = index_of(use, model->lanes[run->lane].device);
        intervals_add(array_at(busy, index), run->start, run->start + MAX(run->duration, 0));
    }
    array_for_each (intervals, busy) {
        use->devices[intervals - busy].busy_ns += intervals_length(intervals) * 1000;
        intervals_free(intervals);
    }
    arrfree(busy);
    use->wall_ns += (step->end - step->start) * 1000;
}

static void add_peaks(struct model_use *use, const struct model *model,
                      const struct model_step *step)
{
    struct history *histories = histories_of(model, step);
    array_for_each (history, histories) {
        int64_t index = index_of(use, history->device);
        use->devices[index].peak_bytes = MAX(use->devices[index].peak_bytes, history->peak);
    }
    histories_free(histories);
}

struct model_use model_use_of(const struct model *model, int64_t number)
{
    struct model_use use = {0};
    int64_t steps = 0;
    array_for_each (step, model->steps) {
        if (number != NONE && step->number != number)
            continue;
        add_peaks(&use, model, step);
        if (number != NONE || model_is_steady(model, step)) {
            add_times(&use, model, step);
            steps++;
        }
    }
    use.wall_ns /= MAX(steps, 1);
    array_for_each (device, use.devices)
        device->busy_ns /= MAX(steps, 1);
    return use;
}
