#include "cli/render/interludes.h"

#include "cli/render/text.h"

#include <inttypes.h>

const char *interlude_name(const struct step *interlude)
{
    return interlude->interlude == INTERLUDE_SAVE ? "save" : "evaluation";
}

static struct short_text total(const struct profile *profile, enum interlude_kind kind,
                               const char *noun)
{
    int64_t count = 0, wall = 0;
    array_for_each (interlude, profile->interludes) {
        if (interlude->interlude == kind) {
            count++;
            wall += interlude->end - interlude->start;
        }
    }
    struct short_text text = {""};
    if (count)
        snprintf(text.text, sizeof(text.text), "%" PRId64 " %s%s (%.12s)", count, noun,
                 count == 1 ? "" : "s", text_time(wall).text);
    return text;
}

void interludes_print(FILE *out, const struct profile *profile)
{
    struct short_text evaluations = total(profile, INTERLUDE_EVALUATION, "evaluation");
    struct short_text saves = total(profile, INTERLUDE_SAVE, "checkpoint save");
    if (arrlen(profile->interludes))
        text_line(out, "set apart from steps: %s%s%s", evaluations.text,
                  *evaluations.text && *saves.text ? ", " : "", saves.text);
}

static void add_devices(cJSON *row, const struct profile *profile, const struct step *interlude)
{
    cJSON *busy = cJSON_AddObjectToObject(row, "device_busy_ns");
    cJSON *memory = cJSON_AddObjectToObject(row, "memory");
    for (int64_t i = 0; i < interlude->device_count; i++) {
        struct step_device device = profile_step_device(
            profile, interlude, profile->step_devices[interlude->first_device + i].device);
        if (device.events)
            json_add_integer(busy, text_count(device.device).text, device.busy_ns);
        cJSON *peaks = cJSON_AddObjectToObject(memory, text_device(device.device).text);
        json_add_if_known(peaks, "peak_allocated_bytes", device.peak_allocated);
        json_add_if_known(peaks, "peak_reserved_bytes", device.peak_reserved);
        json_add_if_known(peaks, "peak_driver_bytes", device.peak_driver);
    }
}

void interludes_add_json(cJSON *process, const struct profile *profile)
{
    cJSON *rows = cJSON_AddArrayToObject(process, "set_apart");
    array_for_each (interlude, profile->interludes) {
        cJSON *row = json_append_object(rows);
        cJSON_AddStringToObject(row, "kind", interlude_name(interlude));
        json_add_integer(row, "after_step", interlude->number);
        json_add_integer(row, "start_ns", interlude->start);
        json_add_integer(row, "wall_ns", interlude->end - interlude->start);
        json_add_integer(row, "host_op_ns", interlude->host_ns);
        json_add_integer(row, "device_events", interlude->device_events);
        json_add_integer(row, "device_sum_ns", interlude->device_sum_ns);
        add_devices(row, profile, interlude);
    }
}
