#include "cli/format/text.h"
#include "cli/views/caveats.h"
#include "cli/views/ending.h"
#include "cli/views/kept.h"
#include "cli/views/run_times.h"
#include "cli/views/steps.h"
#include "cli/views/summary.h"
#include "cli/views/time_split.h"
#include "cli/views/verdict.h"
#include "profile/analysis/memory.h"
#include "profile/analysis/rankings.h"

enum {
    TOP = 10
};

static cJSON *add_work_total(cJSON *process, const char *key, const struct work_totals *totals,
                             enum tape_work_kind kind)
{
    cJSON *total = cJSON_AddObjectToObject(process, key);
    json_add_integer(total, "count", totals->count[kind]);
    json_add_integer(total, "sum_ns", totals->sum_ns[kind]);
    return total;
}

static void add_work_totals(cJSON *process, const struct work_totals *totals)
{
    add_work_total(process, "kernels", totals, TAPE_KERNEL);
    cJSON *copies = add_work_total(process, "memcpys", totals, TAPE_COPY);
    json_add_integer(copies, "bytes", totals->copy_bytes);
    json_add_integer(copies, "count_without_bytes", totals->copies_without_bytes);
    add_work_total(process, "memsets", totals, TAPE_MEMSET);
    json_add_integer(process, "untimed_device_events", totals->untimed);
    json_add_integer(process, "device_events_without_launch", totals->without_launch);
}

static void add_devices(cJSON *process, const struct profile *profile)
{
    cJSON *devices = cJSON_AddObjectToObject(process, "devices");
    array_for_each (device, profile->devices) {
        if (!device->events)
            continue;
        cJSON *figures = cJSON_AddObjectToObject(devices, text_count(device->device).text);
        int64_t span = device->last_end - device->first_start;
        json_add_integer(figures, "first_start_ns", device->first_start);
        json_add_integer(figures, "span_ns", span);
        json_add_integer(figures, "busy_ns", device->busy_ns);
        json_add_integer(figures, "idle_ns",
                         MAX(span - device->busy_ns - profile->recording.unrecorded_ns, 0));
        json_add_integer(figures, "compute_ns", device->compute_ns);
        json_add_integer(figures, "communication_ns", device->communication_ns);
        json_add_integer(figures, "exposed_communication_ns",
                         device->kernel_busy_ns - device->compute_ns);
    }
}

static void add_top_ops(cJSON *process, const struct profile *profile)
{
    cJSON *top = cJSON_AddArrayToObject(process, "top_ops");
    struct named_amount *ops = ranked_innermost_ops(profile);
    for (int64_t i = 0; i < arrlen(ops) && i < TOP; i++) {
        cJSON *row = json_append_object(top);
        cJSON_AddStringToObject(row, "op", ops[i].name);
        json_add_integer(row, "device_events", ops[i].count);
        json_add_integer(row, "device_sum_ns", ops[i].amount);
    }
    arrfree(ops);
}

static cJSON *memory_json(const struct profile *profile, const struct memory *memory)
{
    cJSON *figures = cJSON_CreateObject();
    json_add_integer(figures, "events", memory->events);
    json_add_integer(figures, "peak_net_bytes", memory->peak_net);
    json_add_if_known(figures, "peak_allocated_bytes", memory->peak_allocated);
    json_add_if_known(figures, "peak_reserved_bytes", memory->peak_reserved);
    if (memory->peak_allocated == NONE)
        return figures;

    cJSON *peak = cJSON_AddObjectToObject(figures, "at_peak");
    struct holder *holders =
        memory_holders(profile, profile_snapshot(profile, memory, SNAPSHOT_PEAK), BY_INNERMOST_OP);
    int64_t unattributed = memory->peak_allocated;
    array_for_each (holder, holders)
        unattributed -= holder->bytes;
    json_add_if_known(peak, "time_ns", profile->recording.lacks_times ? NONE : memory->peak_time);
    json_add_integer(peak, "live_blocks", memory->live_blocks);
    json_add_integer(peak, "unattributed_bytes", unattributed);
    cJSON *top = cJSON_AddArrayToObject(peak, "top_holders");
    for (int64_t i = 0; i < arrlen(holders) && i < TOP; i++) {
        cJSON *row = json_append_object(top);
        cJSON_AddStringToObject(row, "op", holders[i].name);
        json_add_integer(row, "bytes", holders[i].bytes);
    }
    arrfree(holders);
    return figures;
}

static void add_memory(cJSON *process, const struct profile *profile)
{
    cJSON *tensors = cJSON_AddObjectToObject(process, "memory");
    cJSON *driver = cJSON_AddObjectToObject(process, "driver_memory");
    array_for_each (memory, profile->memory) {
        if (memory->device != HOST_DEVICE && memory->events && memory->level != LEVEL_POOL)
            cJSON_AddItemToObject(memory->level == LEVEL_DRIVER ? driver : tensors,
                                  text_count(memory->device).text, memory_json(profile, memory));
    }
    const struct memory *host = profile_find_memory(profile, HOST_DEVICE, LEVEL_TENSORS);
    cJSON_AddItemToObject(process, "host_memory",
                          host ? memory_json(profile, host) : cJSON_CreateNull());
}

void summary_add_top_nodes(cJSON *process, const struct profile *profile, const struct detail *step)
{
    cJSON *top = cJSON_AddArrayToObject(process, "top_nodes");
    struct ranked_node *nodes = ranked_nodes(profile, step);
    for (int64_t i = 0; i < arrlen(nodes) && i < TOP && !profile->recording.lacks_times; i++) {
        cJSON *row = json_append_object(top);
        cJSON_AddStringToObject(row, "node", nodes[i].name);
        json_add_integer(row, "accelerator_ns_per_step", nodes[i].figures.accelerator_ns);
        json_add_integer(row, "host_ns_per_step", nodes[i].figures.host_ns);
    }
    arrfree(nodes);
}

static void add_collectives(cJSON *process, const struct profile *profile)
{
    cJSON *rows = cJSON_AddArrayToObject(process, "collectives");
    struct collective_total *totals = ranked_collectives(profile);
    array_for_each (total, totals) {
        cJSON *row = json_append_object(rows);
        cJSON_AddStringToObject(row, "node", profile_node_name(profile, total->node));
        json_add_text(row, "group", profile_text(profile, total->group));
        json_add_integer(row, "count", total->count);
        json_add_if_known(row, "bytes", total->bytes);
        json_add_if_known(row, "first_sequence", total->first_sequence);
        json_add_if_known(row, "last_sequence", total->last_sequence);
        json_add_integer(row, "device_sum_ns", total->device_sum_ns);
    }
    arrfree(totals);
}

static void add_cost(cJSON *object, const struct profile *profile)
{
    if (!profile_input(profile)->has_own_cost) {
        cJSON_AddNullToObject(object, "own_cost");
        return;
    }
    struct run_times run = run_times_of(profile);
    cJSON *figures = cJSON_AddObjectToObject(object, "own_cost");
    json_add_integer(figures, "estimated_ns", run.recording_cost_ns);
    json_add_integer(figures, "of_wall_ns", run.timed_ns);
    json_add_integer(figures, "extra_buffer_bytes", profile->recording.extra_buffer_bytes);
}

static void add_recording(cJSON *object, const struct profile *profile)
{
    const struct process *process = &profile->process;
    json_add_if_known(object, "pid", process->pid);
    json_add_text(object, "host", profile_text(profile, process->host));
    json_add_text(object, "program", profile_text(profile, process->program));
    ending_add_json(object, profile);
    kept_steps_add_json(object, profile);
    add_cost(object, profile);
    json_add_text(object, "step_rule",
                  arrlen(profile->steps) ? step_rule_key(arrlast(profile->steps).rule) : "");
    json_add_text(object, "step_marker", profile_text(profile, process->step_marker));
    json_add_if_known(object, "cupti_version", process->cupti_path ? process->cupti_version : NONE);
    json_add_integer(object, "kernels_paused_ns", profile->recording.kernels_paused_ns);
    json_add_if_known(object, "kernels_off_since_ns",
                      process->kernels_off_since ? process->kernels_off_since : NONE);
    json_add_integer(object, "graph_events_without_op", profile->totals.unmapped_graph_work);

    cJSON *devices = cJSON_AddObjectToObject(object, "device_info");
    array_for_each (device, profile->devices) {
        cJSON *info = cJSON_AddObjectToObject(devices, text_count(device->device).text);
        json_add_text(info, "name", profile_text(profile, device->name));
        json_add_text(info, "uuid", profile_text(profile, device->uuid));
        json_add_if_known(info, "memory_bytes", device->memory_bytes ? device->memory_bytes : NONE);
    }
    cJSON *warnings = cJSON_AddArrayToObject(object, "warnings");
    array_for_each (warning, profile->warnings)
        cJSON_AddItemToArray(warnings, cJSON_CreateString(profile_text(profile, warning->text)));
}

void summary_add_time_json(cJSON *process, const struct profile *profile)
{
    struct findings findings = findings_of(profile);
    verdict_add_json(process, &findings);
    findings_free(&findings);
    struct run_times run = run_times_of(profile_with_steps(profile));
    run_times_add_json(process, profile, &run);
    struct time_split *splits = time_splits(profile);
    time_split_add_json(process, splits);
    time_splits_free(splits);
}

cJSON *summary_json(const struct profile *profile)
{
    cJSON *process = cJSON_CreateObject();
    json_add_if_known(process, "rank", profile->process.rank);
    cJSON_AddItemToObject(process, "base_time_ns",
                          profile->process.has_base_time ? json_integer(profile->process.base_time)
                                                         : cJSON_CreateNull());
    caveats_add_json(process, profile);
    add_work_totals(process, &profile->totals);
    add_devices(process, profile);
    steps_add_json(process, profile, false);
    summary_add_time_json(process, profile);
    add_top_ops(process, profile);
    add_memory(process, profile);
    summary_add_top_nodes(process, profile, NULL);
    add_collectives(process, profile);
    add_recording(process, profile);
    return process;
}
