#include "profile/model/profile.h"

#include "profile/model/row_cache.h"
#include "profile/model/schema.h"

#define SIMULATED_DEVICE "simgpu"

struct profile *profile_create(const char *origin)
{
    struct profile *profile = must_calloc(1, sizeof(*profile));
    profile->process.pid = profile->process.rank = profile->process.exit_status = NONE;
    profile->origin = must_format("%s", origin);
    profile->row_cache = must_calloc(1, sizeof(*profile->row_cache));
    return profile;
}

struct profile *profile_create_import(const char *origin, enum input_kind kind,
                                      const char *framework)
{
    struct profile *profile = profile_create(origin);
    profile->process.input_kind = kind;
    profile->process.framework = strings_add_text(&profile->strings, framework);
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    strings_free(&profile->strings);
    schema_free_rows(profile_tables, profile);
    row_cache_clear(profile->row_cache, true);
    free(profile->row_cache);
    array_for_each (detail, profile->kept)
        detail_free(detail);
    arrfree(profile->kept);
    array_for_each (file, profile->files)
        free(*file);
    arrfree(profile->files);
    profile_free(profile->loop);
    free(profile->origin);
    free(profile);
}

int64_t profile_length(const struct profile *profile)
{
    int64_t end = profile->process.last_time;
    if (arrlen(profile->steps))
        end = MAX(end, arrlast(profile->steps).ends_at);
    array_for_each (device, profile->devices)
        end = MAX(end, device->last_end);
    return end - profile->process.first_time;
}

void profile_add_loss(struct profile *profile, const char *cause, int64_t count)
{
    if (count <= 0)
        return;
    string_id id = strings_add_text(&profile->strings, cause);
    array_find_or_add(loss, profile->losses, loss->cause == id, (struct loss){.cause = id})
        ->count += count;
}

int64_t profile_loss(const struct profile *profile, const char *cause)
{
    const struct loss *found =
        array_find(loss, profile->losses, strcmp(profile_text(profile, loss->cause), cause) == 0);
    return found ? found->count : 0;
}

struct device *profile_device(struct profile *profile, int64_t device)
{
    int64_t index = 0;
    while (index < arrlen(profile->devices) && profile->devices[index].device < device)
        index++;
    if (index == arrlen(profile->devices) || profile->devices[index].device != device)
        arrins(profile->devices, index, ((struct device){.device = device}));
    return &profile->devices[index];
}

bool profile_is_simulated(const struct profile *profile)
{
    return array_find(device, profile->devices,
                      strcmp(profile_text(profile, device->name), SIMULATED_DEVICE) == 0);
}

int64_t profile_step_count(const struct profile *profile)
{
    int64_t count = 0;
    array_for_each (step, profile->steps)
        count += step_weight(step);
    return count;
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
        count += step->step_class == averaged ? step_weight(step) : 0;
    return count;
}

int64_t pauses_in(const struct profile *profile, int64_t start, int64_t end)
{
    const struct stall *stalls = profile->stalls;
    int64_t ns = 0;
    for (int64_t i = bisect(before, arrlen(stalls), stalls[before].start < start);
         i < arrlen(stalls) && stalls[i].start < end; i++)
        ns += stalls[i].is_pause ? stalls[i].ns : 0;
    return ns;
}

int64_t step_pauses(const struct profile *profile, const struct step *step)
{
    return profile->stalls && !step->merged_count
               ? pauses_in(profile, step->starts_at, step->ends_at)
               : 0;
}

int64_t step_time(const struct profile *profile, const struct step *step)
{
    return step->merged_count ? step->sum_ns
                              : step->ends_at - step->starts_at - step_pauses(profile, step);
}

const struct step_device *step_devices_of(const struct profile *profile, const struct step *step)
{
    return !step->device_count       ? NULL
           : step->first_device >= 0 ? &profile->step_devices[step->first_device]
                                     : &profile->row_cache->devices[~step->first_device];
}

struct step_device profile_step_device(const struct profile *profile, const struct step *step,
                                       int64_t device)
{
    struct step_device row = {
        .device = device, .peak_allocated = NONE, .peak_reserved = NONE, .peak_driver = NONE};
    step_for_each_device (stored, profile, step) {
        if (stored->device == device)
            row = *stored;
    }
    const struct memory *tensors = profile_find_memory(profile, device, LEVEL_TENSORS);
    if (tensors && tensors->peak_allocated == NONE)
        row.peak_allocated = NONE;
    if (!step_pauses(profile, step))
        return row;
    array_for_each (total, profile->stall_totals) {
        if (total->device == device && step->starts_at <= total->stall &&
            total->stall < step->ends_at && pauses_in(profile, total->stall, total->stall + 1)) {
            row.parts[total->part] -= total->ns;
            row.categories[time_category_of(total->part, total->reason)] -= total->ns;
        }
    }
    return row;
}

const struct memory *profile_find_memory(const struct profile *profile, int64_t device,
                                         enum memory_level level)
{
    return array_find(memory, profile->memory, memory->device == device && memory->level == level);
}

const struct snapshot *profile_snapshot(const struct profile *profile, const struct memory *memory,
                                        enum snapshot_purpose purpose)
{
    return array_find(snapshot, profile->snapshots,
                      snapshot->device == memory->device && snapshot->level == memory->level &&
                          snapshot->purpose == purpose);
}

bool profile_is_main_memory(const struct profile *profile, const struct memory *memory)
{
    bool has_gpu_memory = arrlast(profile->memory).device != HOST_DEVICE;
    if (memory->device == HOST_DEVICE && has_gpu_memory &&
        !profile_input(profile)->lists_host_memory)
        return false;
    return !array_find(other, profile->memory,
                       other->device == memory->device &&
                           memory_level_rank(other->level) > memory_level_rank(memory->level));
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

const struct detail *profile_kept_for(const struct profile *profile, enum keep_reason reason)
{
    return array_find(detail, profile->kept, detail->header.reasons & reason);
}

const struct detail *profile_kept_step(const struct profile *profile, int64_t number)
{
    return array_find(detail, profile->kept, profile_detail_number(profile, detail) == number);
}

int64_t profile_detail_number(const struct profile *profile, const struct detail *detail)
{
    if (detail->header.row != NONE)
        return profile->steps[detail->header.row].number;
    return arrlen(profile->steps) ? MIN(arrlast(profile->steps).number, INT64_MAX - 1) + 1 : 0;
}

enum memory_level detail_memory_level(const struct detail *detail, int64_t device)
{
    int64_t best = LEVEL_DRIVER;
    array_for_each (holding, detail->holdings) {
        if (holding->device == device &&
            memory_level_rank(holding->level) > memory_level_rank(best))
            best = holding->level;
    }
    array_for_each (block, detail->blocks) {
        if (block->device == device && memory_level_rank(block->level) > memory_level_rank(best))
            best = block->level;
    }
    return (enum memory_level)best;
}

const struct detail *profile_kept_at(const struct profile *profile, int64_t time)
{
    const struct detail *found = NULL;
    array_for_each (detail, profile->kept) {
        if (detail->header.start <= time && time <= detail->header.end)
            found = detail;
    }
    return found;
}

void detail_free(struct detail *detail)
{
    schema_free_rows(detail_tables, detail);
}
