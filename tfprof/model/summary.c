/* This answers what tfprof.h asks about a whole model: its facts, its typical step, and the use of
 * its devices. */
#include "profile/base/intervals.h"
#include "profile/base/radix_sort.h"
#include "tfprof/model/history.h"

#include <errno.h>
#include <inttypes.h>

struct model_facts model_facts(const struct model *model)
{
    bool has_step_stats = model->steps && model->steps->source;
    int64_t covered = 0;
    array_for_each (node, model->nodes)
        covered += node->is_covered;
    return (struct model_facts){
        .steps = model->root->steps,
        .step_count = (int64_t)model->root->n_steps,
        .coverage = has_step_stats ? (double)covered / (double)MAX(arrlen(model->nodes), 1) : -1,
        .has_source_lines = model->root->has_trace,
        .lacks_kernels = model->root->miss_accelerator_stream,
        .has_set_up_step = model->steps && !model_is_steady(model, model->steps),
    };
}

/* Returns the number of the steady step of median length. */
static int64_t typical_step(const struct model *model)
{
    struct map_entry *lengths = NULL;
    array_for_each (step, model->steps) {
        if (model_is_steady(model, step))
            arrput(lengths, ((struct map_entry){step->end - step->start, step->number}));
    }
    array_sort_by_key(lengths);
    int64_t number = lengths[arrlen(lengths) / 2].value;
    arrfree(lengths);
    return number;
}

int model_choose_step(const struct model *model, int64_t *number, struct error *error)
{
    if (!model->steps)
        return error_set(error, -ENODATA, "the input has no steps; add RunMetadata");
    if (*number == NONE)
        *number = typical_step(model);
    if (model_find_step(model, *number))
        return 0;
    return error_set(error, -ENOENT,
                     "there is no step %" PRId64 "; steps go from %" PRId64 " to %" PRId64, *number,
                     model->steps[0].number, arrlast(model->steps).number);
}

static struct device_use *use_of(struct model_use *use, int64_t device)
{
    return array_find_or_add(each, use->devices, each->device == device,
                             (struct device_use){device, 0, NONE});
}

static void add_times(struct model_use *use, const struct model *model,
                      const struct model_step *step)
{
    struct intervals *busy = NULL;
    array_for_each (exec, step->execs) {
        if (!exec->has_time || !model_is_work(model, exec))
            continue;
        struct device_use *device = use_of(use, model->lanes[exec->lane].device);
        int64_t index = device - use->devices;
        intervals_add(array_at(busy, index), exec->start, model_exec_end(exec));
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
        struct device_use *device = use_of(use, history->device);
        device->peak_bytes = MAX(device->peak_bytes, history->peak);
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
