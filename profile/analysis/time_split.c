#include "profile/analysis/time_split.h"

enum {
    COMPUTE_BOUND_PERCENT = 85
};

bool time_step_has_split(const struct step *step, const struct step_device *device)
{
    int64_t sum = 0;
    for (int part = 0; part < PART_COUNT; part++)
        sum += device->parts[part];
    return sum && !step->lacks_kernels;
}

enum bottleneck time_bottleneck(const struct time_total *total)
{
    if (total->reason == REASON_PAGEABLE)
        return BOTTLENECK_PAGEABLE;
    if (total->reason == REASON_HOST_COLLECTIVE)
        return BOTTLENECK_COMMUNICATION;
    if (total->reason == REASON_PROFILER)
        return BOTTLENECK_NONE;
    if (total->reason)
        return total->reason == REASON_ALLOCATOR ? BOTTLENECK_ALLOCATOR : BOTTLENECK_COMPILATION;
    switch (total->part) {
    case PART_COMMUNICATION:
        return BOTTLENECK_COMMUNICATION;
    case PART_COPIES:
        return BOTTLENECK_COPIES;
    case PART_INPUT:
        return BOTTLENECK_INPUT;
    case PART_SYNC:
        return BOTTLENECK_SYNC;
    case PART_LAUNCH_GAP:
        return BOTTLENECK_LAUNCHES;
    case PART_IN_NODE:
    case PART_BETWEEN_OPS:
        return total->ns / MAX(total->stretches, 1) > LONGEST_LAUNCH_STRETCH_NS
                   ? BOTTLENECK_HOST
                   : BOTTLENECK_LAUNCHES;
    default:
        return BOTTLENECK_NONE;
    }
}

bool time_lacks_device_records(const struct profile *profile)
{
    return profile->process.kernels_off_since || profile->totals.unfinished_launches ||
           profile->totals.untimed;
}

/* A kernel whose record is missing would pass for idle time. */
static bool lacks_kernels(const struct profile *profile, enum step_class averaged)
{
    array_for_each (step, profile->steps) {
        if (step->step_class == averaged && step->lacks_kernels)
            return true;
    }
    return !profile->steps && !profile->process.is_import && time_lacks_device_records(profile);
}

static void add_steps(struct time_split *split, const struct profile *profile,
                      enum step_class averaged)
{
    array_for_each (step, profile->steps) {
        struct step_device row = profile_step_device(profile, step, split->device);
        if (step->step_class == averaged && time_step_has_split(step, &row)) {
            split->steps++;
            split->host_input_ns += step->input_ns;
        }
    }
    split->steps = MAX(split->steps, 1);
}

/* Ties go by name, which does not depend on the order in which places came up. */
static int longest_first(const void *a, const void *b, void *profile)
{
    const struct time_total *x = a, *y = b;
    if (x->ns != y->ns)
        return ORDER(y->ns, x->ns);
    int order = strcmp(profile_node_name(profile, x->node), profile_node_name(profile, y->node));
    if (!order)
        order = strcmp(profile_text(profile, x->source), profile_text(profile, y->source));
    return order                ? order
           : x->part != y->part ? ORDER(x->part, y->part)
                                : ORDER(x->reason, y->reason);
}

static int busiest_first(const void *a, const void *b)
{
    const struct time_split *x = a, *y = b;
    int64_t x_busy = x->wall_ns - x->idle_ns, y_busy = y->wall_ns - y->idle_ns;
    return x_busy != y_busy ? ORDER(y_busy, x_busy) : ORDER(x->device, y->device);
}

static struct time_split split_of(const struct profile *profile, enum step_class averaged,
                                  int64_t device)
{
    struct time_split split = {.device = device};
    add_steps(&split, profile, averaged);
    array_for_each (total, profile->time_totals) {
        if (total->step_class != averaged || total->device != device)
            continue;
        split.wall_ns += total->ns;
        split.idle_ns += total->part >= FIRST_IDLE_PART ? total->ns : 0;
        split.parts[total->part] += total->ns;
        split.bottlenecks[time_bottleneck(total)] += total->ns;
        arrput(split.places, *total);
    }
    if (split.places)
        qsort_r(split.places, arrlen(split.places), sizeof(*split.places), longest_first,
                (void *)profile);
    return split;
}

struct time_split *time_splits(const struct profile *profile)
{
    enum step_class averaged = profile_averaged_class(profile);
    if (lacks_kernels(profile, averaged))
        return NULL;
    struct time_split *splits = NULL;
    array_for_each (device, profile->devices) {
        if (!device->events)
            continue;
        struct time_split split = split_of(profile, averaged, device->device);
        if (split.idle_ns < split.wall_ns)
            arrput(splits, split);
        else
            arrfree(split.places);
    }
    array_sort(splits, busiest_first);
    return splits;
}

void time_splits_free(struct time_split *splits)
{
    array_for_each (split, splits)
        arrfree(split->places);
    arrfree(splits);
}

const struct time_total *time_split_place(const struct time_split *split,
                                          enum bottleneck bottleneck)
{
    array_for_each (place, split->places) {
        if (time_bottleneck(place) == bottleneck)
            return place;
    }
    return NULL;
}

bool time_split_computes(const struct time_split *split)
{
    return split->parts[PART_COMPUTE] >= split->wall_ns / 100 * COMPUTE_BOUND_PERCENT;
}

enum bottleneck time_split_verdict(const struct time_split *split)
{
    int largest = 0;
    for (int i = 1; i < BOTTLENECK_COUNT; i++)
        largest = split->bottlenecks[i] > split->bottlenecks[largest] ? i : largest;
    int64_t unexplained = split->bottlenecks[BOTTLENECK_NONE] - split->parts[PART_COMPUTE];
    return time_split_computes(split) || unexplained >= split->bottlenecks[largest]
               ? BOTTLENECK_NONE
               : (enum bottleneck)largest;
}
