#include "profile/model/steps.h"

int64_t step_signature_pack(struct step_signature signature)
{
    return signature.op_set | signature.magnitudes[OF_TENSORS] << 8 |
           signature.magnitudes[OF_WORK] << 16;
}

/* A damaged file may hold any number, and the members serve as indexes. */
struct step_signature step_signature_of(const struct step *step)
{
    uint8_t op_set = step->signature, tensors = step->signature >> 8, work = step->signature >> 16;
    return (struct step_signature){op_set <= MOST_OP_SETS ? op_set : 0,
                                   {tensors % MAGNITUDE_COUNT, work % MAGNITUDE_COUNT}};
}

enum time_quality step_time_quality(const struct step *step)
{
    return step->step_class == CLASS_WARM_UP ? TIME_WITH_SET_UP
           : step->has_unknown_time          ? TIME_GUESSED
                                             : TIME_EXACT;
}

bool time_step_has_split(const struct step *step, const struct step_device *device)
{
    return (time_busy(device->parts) || time_idle(device->parts)) && !step->lacks_kernels &&
           !step->has_unknown_time;
}

int64_t step_device_loss(const struct step_device *row)
{
    return time_busy(row->parts) + time_idle(row->parts) - row->parts[PART_COMPUTE];
}

void step_add_amounts(struct step *sum, const struct step *more)
{
    sum->host_ns += more->host_ns;
    sum->device_events += more->device_events;
    sum->device_sum_ns += more->device_sum_ns;
    sum->copy_events += more->copy_events;
    sum->copy_sum_ns += more->copy_sum_ns;
    sum->input_ns += more->input_ns;
    collection_sums_add(&sum->collections, &more->collections);
}

void step_device_add(struct step_device *sum, const struct step_device *more)
{
    sum->events += more->events;
    sum->busy_ns += more->busy_ns;
    sum->peak_allocated = MAX(sum->peak_allocated, more->peak_allocated);
    sum->peak_reserved = MAX(sum->peak_reserved, more->peak_reserved);
    sum->peak_driver = MAX(sum->peak_driver, more->peak_driver);
    for (int part = 0; part < PART_COUNT; part++)
        sum->parts[part] += more->parts[part];
    for (int category = 0; category < CATEGORY_COUNT; category++)
        sum->categories[category] += more->categories[category];
}
