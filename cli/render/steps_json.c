#include "cli/render/caveats.h"
#include "cli/render/interludes.h"
#include "cli/render/steps.h"
#include "cli/render/time_split.h"

#include <inttypes.h>

static void add_device_work(cJSON *row, const struct profile *profile, const struct step *step)
{
    json_add_integer(row, "device_events", step->device_events);
    json_add_integer(row, "device_sum_ns", step->device_sum_ns);
    cJSON *busy = cJSON_AddObjectToObject(row, "device_busy_ns");
    for (int64_t i = 0; i < step->device_count; i++) {
        const struct step_device *device = &profile->step_devices[step->first_device + i];
        if (device->events)
            json_add_integer(busy, text_count(device->device).text, device->busy_ns);
    }
}

static void add_peaks(cJSON *row, const struct profile *profile, const struct step *step)
{
    cJSON *memory = cJSON_AddObjectToObject(row, "memory");
    for (int64_t i = 0; i < step->device_count; i++) {
        int64_t device = profile->step_devices[step->first_device + i].device;
        struct step_device peaks = profile_step_device(profile, step, device);
        cJSON *figures = cJSON_AddObjectToObject(memory, text_device(device).text);
        json_add_if_known(figures, "peak_allocated_bytes", peaks.peak_allocated);
        json_add_if_known(figures, "peak_reserved_bytes", peaks.peak_reserved);
        json_add_if_known(figures, "peak_driver_bytes", peaks.peak_driver);
    }
}

static void add_details(cJSON *row, const struct profile *profile, const struct step *step)
{
    json_add_integer(row, "step", step->number);
    cJSON_AddStringToObject(row, "rule", step_rule_key(step->rule));
    cJSON_AddBoolToObject(row, "missing_kernels", step->lacks_kernels != 0);
    cJSON_AddBoolToObject(row, "missing_ops", step->lacks_ops != 0);
    json_add_if_known(row, "host_op_ns", step->lacks_ops ? NONE : step->host_ns);
    cJSON *spans = cJSON_AddObjectToObject(row, "device_span_ns");
    cJSON *splits = cJSON_AddObjectToObject(row, "time_split");
    for (int64_t i = 0; i < step->device_count; i++) {
        const struct step_device *device = &profile->step_devices[step->first_device + i];
        if (time_step_has_split(step, device))
            cJSON_AddItemToObject(splits, text_count(device->device).text,
                                  time_parts_json(device->parts));
        if (device->events)
            json_add_integer(spans, text_count(device->device).text, device->span_ns);
    }
    add_peaks(row, profile, step);
}

static void add_interludes(cJSON *process, const struct profile *profile)
{
    cJSON *rows = cJSON_AddArrayToObject(process, "set_apart");
    array_for_each (interlude, profile->interludes) {
        cJSON *row = json_append_object(rows);
        cJSON_AddStringToObject(row, "kind", interlude_name(interlude));
        json_add_integer(row, "after_step", interlude->number);
        json_add_integer(row, "start_ns", interlude->start);
        json_add_integer(row, "wall_ns", interlude->end - interlude->start);
        json_add_integer(row, "host_op_ns", interlude->host_ns);
        add_device_work(row, profile, interlude);
        add_peaks(row, profile, interlude);
    }
}

void steps_add_json(cJSON *process, const struct profile *profile, bool with_details)
{
    cJSON *rows = cJSON_AddArrayToObject(process, "steps");
    array_for_each (step, profile->steps) {
        cJSON *row = json_append_object(rows);
        char name[48];
        snprintf(name, sizeof(name), "ProfilerStep#%" PRId64, step->number);
        cJSON_AddStringToObject(row, "name", name);
        json_add_integer(row, "start_ns", step->start);
        json_add_integer(row, "wall_ns", step->end - step->start);
        add_device_work(row, profile, step);
        if (with_details)
            add_details(row, profile, step);
    }
    add_interludes(process, profile);
}

void steps_print_json(const struct input *input)
{
    cJSON *document = cJSON_CreateObject();
    cJSON *processes = cJSON_AddArrayToObject(document, "processes");
    array_for_each (profile, input->processes) {
        cJSON *process = json_append_object(processes);
        json_add_if_known(process, "rank", (*profile)->process.rank);
        json_add_if_known(process, "pid", (*profile)->process.pid);
        caveats_add_json(process, *profile);
        steps_add_json(process, *profile, true);
    }
    json_print(document);
}
