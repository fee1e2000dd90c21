#include "profile/profile.h"

#include "profile/analysis/statistics.h"

#define SIMULATED_DEVICE "simgpu"

struct profile *profile_create(const char *origin)
{
    struct profile *profile = must_calloc(1, sizeof(*profile));
    profile->process.pid = profile->process.rank = profile->process.exit_status = NONE;
    profile->origin = must_format("%s", origin);
    return profile;
}

struct profile *profile_create_import(const char *origin, const char *framework)
{
    struct profile *profile = profile_create(origin);
    profile->process.is_import = true;
    profile->process.framework = strings_add_text(&profile->strings, framework);
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    strings_free(&profile->strings);
    arrfree(profile->nodes);
    arrfree(profile->steps);
    arrfree(profile->step_devices);
    arrfree(profile->collectives);
    arrfree(profile->collective_totals);
    arrfree(profile->open_spans);
    arrfree(profile->unfinished_launches);
    arrfree(profile->interludes);
    arrfree(profile->node_totals);
    arrfree(profile->kernel_totals);
    arrfree(profile->time_totals);
    arrfree(profile->devices);
    arrfree(profile->ops);
    arrfree(profile->memory);
    arrfree(profile->sites);
    arrfree(profile->snapshots);
    arrfree(profile->held_blocks);
    arrfree(profile->growth);
    arrfree(profile->threads);
    arrfree(profile->losses);
    arrfree(profile->warnings);
    array_for_each (detail, profile->kept)
        detail_free(detail);
    arrfree(profile->kept);
    array_for_each (file, profile->files)
        free(*file);
    arrfree(profile->files);
    free(profile->origin);
    free(profile);
}

void profile_add_loss(struct profile *profile, const char *cause, int64_t count)
{
    if (count <= 0)
        return;
    string_id id = strings_add_text(&profile->strings, cause);
    array_for_each (loss, profile->losses) {
        if (loss->cause == id) {
            loss->count += count;
            return;
        }
    }
    arrput(profile->losses, ((struct loss){id, count}));
}

struct device *profile_device(struct profile *profile, int64_t device)
{
    int64_t index = 0;
    while (index < arrlen(profile->devices) && profile->devices[index].device < device)
        index++;
    if (index == arrlen(profile->devices) || profile->devices[index].device != device) {
        arrput(profile->devices, (struct device){0});
        struct device *place = &profile->devices[index];
        memmove(place + 1, place, (arrlen(profile->devices) - 1 - index) * sizeof(*place));
        *place = (struct device){.device = device};
    }
    return &profile->devices[index];
}

const struct step *profile_find_step(const struct profile *profile, int64_t number)
{
    array_for_each (step, profile->steps) {
        if (step->number == number)
            return step;
    }
    return NULL;
}

const struct step *profile_step_at(const struct profile *profile, int64_t time)
{
    array_for_each (step, profile->steps) {
        if (step->start <= time && time < step->end)
            return step;
    }
    return NULL;
}

const struct memory *profile_find_memory(const struct profile *profile, int64_t device,
                                         enum memory_level level)
{
    array_for_each (memory, profile->memory) {
        if (memory->device == device && memory->level == level)
            return memory;
    }
    return NULL;
}

const struct snapshot *profile_snapshot(const struct profile *profile, const struct memory *memory,
                                        enum snapshot_purpose purpose)
{
    array_for_each (snapshot, profile->snapshots) {
        if (snapshot->device == memory->device && snapshot->level == memory->level &&
            snapshot->purpose == purpose)
            return snapshot;
    }
    return NULL;
}

const struct detail *profile_kept_for(const struct profile *profile, enum keep_reason reason)
{
    array_for_each (detail, profile->kept) {
        if (detail->header.reasons & reason)
            return detail;
    }
    return NULL;
}

int64_t profile_detail_number(const struct profile *profile, const struct detail *detail)
{
    if (detail->header.row != NONE)
        return profile->steps[detail->header.row].number;
    return arrlen(profile->steps) ? MIN(arrlast(profile->steps).number, INT64_MAX - 1) + 1 : 0;
}

const struct detail *profile_kept_step(const struct profile *profile, int64_t number)
{
    array_for_each (detail, profile->kept) {
        if (profile_detail_number(profile, detail) == number)
            return detail;
    }
    return NULL;
}

struct step_device profile_step_device(const struct profile *profile, const struct step *step,
                                       int64_t device)
{
    struct step_device row = {device, .peak_allocated = NONE, .peak_reserved = NONE,
                              .peak_driver = NONE};
    for (int64_t i = step->first_device; i < step->first_device + step->device_count; i++) {
        if (profile->step_devices[i].device == device)
            row = profile->step_devices[i];
    }
    const struct memory *tensors = profile_find_memory(profile, device, LEVEL_TENSORS);
    if (tensors && tensors->peak_allocated == NONE)
        row.peak_allocated = NONE;
    return row;
}

void profile_add_busy_time(const struct profile *profile, const struct step *step, int64_t device,
                           int64_t *busy_ns, int64_t *of_ns)
{
    if (step->lacks_kernels || device == HOST_DEVICE)
        return;
    struct step_device row = profile_step_device(profile, step, device);
    *busy_ns += row.busy_ns;
    /* A host that runs ahead ends its step long before the GPU does. */
    *of_ns += MAX(step->end - step->start, row.span_ns);
}

int64_t profile_length(const struct profile *profile)
{
    int64_t end = profile->process.last_time;
    array_for_each (device, profile->devices)
        end = MAX(end, device->last_end);
    return end - profile->process.first_time;
}

enum step_class profile_averaged_class(const struct profile *profile)
{
    int64_t best = CLASS_OUTSIDE;
    array_for_each (step, profile->steps)
        best = MIN(best, step->step_class);
    return (enum step_class)best;
}

int64_t profile_averaged_count(const struct profile *profile)
{
    enum step_class averaged = profile_averaged_class(profile);
    int64_t count = 0;
    array_for_each (step, profile->steps)
        count += step->step_class == averaged;
    return count;
}

bool profile_is_timed(const struct profile *profile, const struct step *step)
{
    return step->step_class != CLASS_WARM_UP || arrlast(profile->steps).step_class == CLASS_WARM_UP;
}

int64_t profile_median_wall(const struct profile *profile)
{
    int64_t *walls = NULL;
    array_for_each (step, profile->steps) {
        if (profile_is_timed(profile, step))
            arrput(walls, step->end - step->start);
    }
    int64_t median = median_of(walls);
    arrfree(walls);
    return median;
}

static int64_t done_at(const struct profile *profile, const struct step *step, int64_t *span)
{
    int64_t time = step->end;
    *span = step->end - step->start;
    for (int64_t i = step->first_device; i < step->first_device + step->device_count; i++) {
        time = MAX(time, profile->step_devices[i].last_end);
        *span = MAX(*span, profile->step_devices[i].span_ns);
    }
    return time;
}

int64_t *profile_paces(const struct profile *profile)
{
    int64_t *paces = NULL, done = 0, span, next = 0;
    array_for_each (step, profile->steps) {
        while (next < arrlen(profile->interludes) &&
               profile->interludes[next].start < step->start) {
            int64_t end = done_at(profile, &profile->interludes[next++], &span);
            done = MAX(done, end);
        }
        int64_t end = done_at(profile, step, &span), start = MAX(done, step->start);
        /* What the first step of a trace had to wait for is not known. */
        if (profile_is_timed(profile, step))
            arrput(paces, step == profile->steps ? span : MAX(end - start, 0));
        done = MAX(done, end);
    }
    return paces;
}

int64_t profile_cost(const struct profile *profile, int64_t *wall)
{
    int64_t cost = *wall = 0;
    array_for_each (step, profile->steps) {
        cost += profile_is_timed(profile, step) ? step->cost_ns : 0;
        *wall += profile_is_timed(profile, step) ? step->end - step->start : 0;
    }
    if (*wall)
        return cost;
    *wall = profile->process.last_time - profile->process.first_time;
    return profile->recording.cost_ns;
}

bool profile_is_main_memory(const struct profile *profile, const struct memory *memory)
{
    bool has_gpu_memory = arrlast(profile->memory).device != HOST_DEVICE;
    if (memory->device == HOST_DEVICE && has_gpu_memory && !profile->recording.lists_host_memory)
        return false;
    array_for_each (other, profile->memory) {
        if (other->device == memory->device &&
            memory_level_rank(other->level) > memory_level_rank(memory->level))
            return false;
    }
    return true;
}

int64_t profile_peak_memory(const struct profile *profile)
{
    int64_t peak = NONE;
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory) &&
            (memory->device != HOST_DEVICE || arrlast(profile->memory).device == HOST_DEVICE))
            peak = MAX(peak, memory->peak_allocated);
    }
    return peak;
}

bool profile_is_simulated(const struct profile *profile)
{
    array_for_each (device, profile->devices) {
        if (strcmp(profile_text(profile, device->name), SIMULATED_DEVICE) == 0)
            return true;
    }
    return false;
}

bool profile_is_auxiliary(const struct profile *profile)
{
    array_for_each (device, profile->devices) {
        if (device->events)
            return false;
    }
    array_for_each (memory, profile->memory) {
        if (memory->device != HOST_DEVICE)
            return false;
    }
    array_for_each (step, profile->steps) {
        if (step->rule != RULE_REPEATS && step->rule != RULE_WINDOWS)
            return false;
    }
    return !profile->process.is_import &&
           strcmp(profile_text(profile, profile->process.framework), TAPE_TENSORFLOW) != 0;
}
