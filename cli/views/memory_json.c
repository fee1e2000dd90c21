#include "cli/views/caveats.h"
#include "cli/views/memory.h"
#include "profile/model/step_rows.h"

const char *memory_level_key(int64_t level)
{
    return level == LEVEL_DRIVER ? "driver" : level == LEVEL_POOL ? "pool" : "tensors";
}

static void add_step_at(cJSON *object, const char *key, const struct profile *profile, int64_t time)
{
    const struct step *step = time == NONE ? NULL : profile_step_at(profile, time);
    json_add_if_known(object, key, step ? step->number : NONE);
}

static void add_time(cJSON *object, const char *key, const struct profile *profile, int64_t time)
{
    json_add_if_known(object, key, profile->recording.lacks_times ? NONE : time);
}

static void add_site(cJSON *object, const struct profile *profile, int64_t index)
{
    cJSON_AddStringToObject(object, "node", profile_node_name(profile, profile->sites[index].node));
    json_add_text(object, "source", profile_text(profile, profile->sites[index].source));
}

cJSON *memory_block_json(const struct profile *profile, const struct profile *steps,
                         const struct held_block *block)
{
    cJSON *row = cJSON_CreateObject();
    json_add_if_known(row, "address", block->address);
    json_add_integer(row, "bytes", block->bytes);
    add_site(row, profile, block->site);
    json_add_text(row, "module", profile_text(profile, block->module));
    cJSON_AddStringToObject(row, "kind", block_kind_name(block->kind));
    add_step_at(row, "step", steps, block->allocated_at);
    add_time(row, "allocated_ns", steps, block->allocated_at);
    add_step_at(row, "freed_step", steps, block->freed_at);
    add_time(row, "freed_ns", steps, block->freed_at);
    add_time(row, "lifetime_ns", steps,
             block->freed_at == NONE ? NONE : block->freed_at - block->allocated_at);
    return row;
}

static void add_holders(cJSON *object, const struct profile *profile,
                        const struct snapshot *snapshot)
{
    static const struct {
        const char *list, *name;
    } keys[] = {
        [BY_HOLDER] = {"holders", "node"},
        [BY_MODULE] = {"by_module", "module"},
        [BY_SOURCE] = {"by_source", "source"},
        [BY_KIND] = {"by_kind", "kind"},
    };
    for (size_t grouping = 0; grouping < COUNT_OF(keys); grouping++) {
        cJSON *list = cJSON_AddArrayToObject(object, keys[grouping].list);
        struct holder *holders = memory_holders(profile, snapshot, grouping);
        array_for_each (holder, holders) {
            cJSON *row = json_append_object(list);
            json_add_text(row, keys[grouping].name, holder->name);
            if (grouping == BY_HOLDER) {
                json_add_text(row, "source", holder->source);
                cJSON_AddBoolToObject(row, "compiled", (holder->traits & EXEC_COMPILED) != 0);
                cJSON_AddBoolToObject(row, "recomputed", (holder->traits & EXEC_RECOMPUTED) != 0);
            }
            json_add_integer(row, "bytes", holder->bytes);
            json_add_integer(row, "blocks", holder->blocks);
        }
        arrfree(holders);
    }
    cJSON_AddItemToObject(object, "unattributed_bytes",
                          snapshot ? json_integer(memory_unattributed(profile, snapshot))
                                   : cJSON_CreateNull());
}

static void add_moment(cJSON *object, const struct profile *profile,
                       const struct snapshot *snapshot)
{
    add_time(object, "time_ns", profile, snapshot->time);
    add_step_at(object, "step", profile, snapshot->time);
    json_add_integer(object, "allocated_bytes", snapshot->allocated);
    json_add_if_known(object, "cached_unused_bytes", memory_cached(snapshot));
    json_add_if_known(object, "outside_framework_bytes", memory_outside(profile, snapshot));
}

static cJSON *failure_json(const struct profile *profile, const struct snapshot *failure)
{
    static const char *const causes[] = {"live_tensors", "fragmentation", "request_too_large",
                                         "live_tensors_under_limit"};
    cJSON *object = cJSON_CreateObject();
    json_add_integer(object, "requested_bytes", failure->requested);
    add_site(object, profile, failure->site);
    cJSON_AddStringToObject(object, "cause", causes[memory_failure_cause(profile, failure)]);
    add_moment(object, profile, failure);
    add_holders(object, profile, failure);
    return object;
}

static void add_trends(cJSON *device, const struct profile *profile, const struct memory *memory)
{
    int64_t steady_peak;
    const struct step *steady = memory_steady_step(profile, memory, &steady_peak);
    json_add_if_known(device, "steady_peak_bytes", steady ? steady_peak : NONE);
    json_add_if_known(device, "steady_peak_step", steady ? steady->number : NONE);

    cJSON *list = cJSON_AddArrayToObject(device, "growth");
    struct growth *rows = memory_growth(profile, memory);
    array_for_each (growth, rows) {
        cJSON *row = json_append_object(list);
        add_site(row, profile, growth->site);
        json_add_integer(row, "bytes_per_step", growth->bytes_per_step);
        json_add_integer(row, "live_bytes", growth->live_bytes);
        json_add_integer(row, "first_step", growth->first_step);
        json_add_integer(row, "last_step", growth->last_step);
    }
    arrfree(rows);
}

static void add_nodes(cJSON *device, const struct profile *profile, const struct memory *memory,
                      const struct detail *step)
{
    cJSON *list = cJSON_AddArrayToObject(device, "nodes");
    struct node_bytes *rows = memory_node_bytes(profile, step, memory->device);
    array_for_each (bytes, rows) {
        cJSON *row = json_append_object(list);
        cJSON_AddStringToObject(row, "node", bytes->node);
        json_add_integer(row, "requested_bytes", bytes->requested);
        json_add_integer(row, "peak_bytes", bytes->peak);
        json_add_integer(row, "residual_bytes", bytes->residual);
        json_add_integer(row, "output_bytes", bytes->output);
        json_add_integer(row, "temporary_bytes", bytes->temporary);
        json_add_integer(row, "persistent_bytes", bytes->persistent);
    }
    arrfree(rows);
}

cJSON *memory_device_json(const struct profile *profile, const struct memory *memory,
                          const struct snapshot *snapshot, const struct detail *step,
                          int64_t block_limit)
{
    cJSON *device = cJSON_CreateObject();
    json_add_if_known(device, "rank", profile->process.rank);
    json_add_if_known(device, "pid", profile->process.pid);
    json_add_integer(device, "device", memory->device);
    cJSON_AddStringToObject(device, "level", memory_level_key(memory->level));
    caveats_add_json(device, profile);
    json_add_if_known(device, "peak_allocated_bytes", memory->peak_allocated);
    cJSON_AddBoolToObject(device, "peak_is_lower_bound", memory_is_lower_bound(profile, memory));
    json_add_if_known(device, "peak_reserved_bytes", memory->peak_reserved);
    if (snapshot)
        add_moment(device, profile, snapshot);
    add_holders(device, profile, snapshot);

    cJSON *list = cJSON_AddArrayToObject(device, "largest_blocks");
    struct held_block *blocks = snapshot ? memory_blocks(profile, snapshot) : NULL;
    for (int64_t i = 0; i < MIN(arrlen(blocks), block_limit); i++)
        cJSON_AddItemToArray(list, memory_block_json(profile, profile, &blocks[i]));
    arrfree(blocks);

    const struct snapshot *failure = profile_snapshot(profile, memory, SNAPSHOT_FAILURE);
    bool is_fatal = failure && failure->is_fatal;
    cJSON_AddItemToObject(device, "oom",
                          is_fatal ? failure_json(profile, failure) : cJSON_CreateNull());
    json_add_integer(device, "caught_failures", memory_caught_failures(profile, memory));
    add_trends(device, profile, memory);
    add_nodes(device, profile, memory, step);
    return device;
}
