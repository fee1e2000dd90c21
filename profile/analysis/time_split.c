#include "profile/analysis/time_split.h"

#include "profile/analysis/unrecorded_places.h"
#include "profile/base/map.h"
#include "profile/model/step_bins.h"
#include "profile/model/step_times.h"

struct sample *time_split_bins(const struct time_split *split, int64_t figure)
{
    struct sample *samples = NULL;
    for (int step_class = 0; step_class <= CLASS_OUTSIDE; step_class++) {
        if (time_split_has_class(split, step_class))
            step_bins_append(&samples, split->profile,
                             (struct bin_series){figure, step_class, split->device});
    }
    return samples;
}

bool time_split_covers(const struct time_split *split, const struct step *step,
                       struct step_device *row)
{
    if (!time_split_has_class(split, step_split_class(step)))
        return false;
    *row = profile_step_device(split->profile, step, split->device);
    return time_step_has_split(step, row);
}

bool time_lacks_device_records(const struct profile *profile)
{
    return profile->process.kernels_off_since || profile->totals.unfinished_launches ||
           profile->totals.untimed || array_find(step, profile->steps, step->lacks_kernels);
}

bool time_has_category(const struct profile *profile, enum time_category category)
{
    return category == CATEGORY_COMPUTE ||
           array_find(total, profile->time_totals,
                      total->ns && total->step_class != CLASS_NO_KERNELS &&
                          total->step_class != CLASS_OUTSIDE &&
                          time_category_of(total->part, total->reason) == category);
}

/* Returns CLASS_NO_KERNELS if no steps can be split. Step 0 is used only if it is the only step. */
static enum step_class class_to_split(const struct profile *profile)
{
    if (!profile->steps)
        return time_lacks_device_records(profile) ? CLASS_NO_KERNELS : CLASS_OUTSIDE;
    enum step_class best = CLASS_NO_KERNELS;
    array_for_each (step, profile->steps) {
        enum step_class own = step_split_class(step);
        if (own != CLASS_NO_KERNELS && profile_is_timed(profile, step) &&
            (best == CLASS_NO_KERNELS || own < best))
            best = own;
    }
    return best;
}

static unsigned classes_to_split(const struct profile *profile, enum step_class best)
{
    if (best != CLASS_STEADY || !profile->recording.has_glances)
        return 1U << best;
    bool takes_cheaper = timed_set_of(profile).is_without_ops;
    return 1U << CLASS_NO_OPS | (takes_cheaper ? 0 : 1U << CLASS_STEADY);
}

/* Returns how many steps of the class have a split on the device. */
static int64_t count_steps(const struct time_split *split, enum step_class step_class)
{
    struct time_split of_class = {split->profile, 1U << step_class, .device = split->device};
    struct step_device row;
    int64_t steps = 0;
    array_for_each (step, split->profile->steps)
        steps += time_split_covers(&of_class, step, &row) ? step_weight(step) : 0;
    return steps;
}

static void add_steps(struct time_split *split)
{
    struct step_device row;
    array_for_each (step, split->profile->steps) {
        if (time_split_covers(split, step, &row)) {
            split->steps += step_weight(step);
            split->host_input_ns += step->input_ns;
        }
    }
    split->host_input_ns = split->steps ? split->host_input_ns : NONE;
    split->steps = MAX(split->steps, 1);
    split->node_steps = MAX(count_steps(split, split->node_class), 1);
}

/* Ties go by name, which does not depend on the order in which places came up. */
static int longest_first(const void *a, const void *b, void *profile)
{
    const struct time_total *x = a, *y = b;
    int order =
        ORDER(y->ns, x->ns)
            ?: strcmp(profile_node_name(profile, x->node), profile_node_name(profile, y->node));
    order = order ?: strcmp(profile_text(profile, x->source), profile_text(profile, y->source));
    return order ?: ORDER(x->part, y->part) ?: ORDER(x->reason, y->reason);
}

static void sort_places(struct time_split *split)
{
    if (split->places)
        qsort_r(split->places, arrlen(split->places), sizeof(*split->places), longest_first,
                (void *)split->profile);
}

/* Places that would be shown alike become one, with the stack of the longest. They differ in the
 * middle of their stacks, or in the host code behind a synchronisation. Places of different classes
 * lie in different steps, and are joined only once those of each class have been. */
static void join_places(struct time_split *split, bool joins_classes)
{
    struct time_total *joined = NULL;
    struct strings ends = {0};
    struct map indexes = {0}, ends_by_source = {0};
    array_for_each (place, split->places) {
        int64_t code = map_get(&ends_by_source, place->source, NONE);
        if (code == NONE)
            map_put(&ends_by_source, place->source,
                    code = stack_ends_id(&ends, profile_text(split->profile, place->source)));
        int64_t key = mixed_key(pair_key(place->node, code), pair_key(place->part, place->reason));
        key = mixed_key(key, place->node == ROOT_NODE ? place->call : 0);
        key = mixed_key(key, joins_classes ? 0 : place->step_class);
        int64_t index = map_get_or_put(&indexes, key, arrlen(joined));
        if (index == arrlen(joined)) {
            arrput(joined, *place);
            continue;
        }
        struct time_total *sum = &joined[index];
        sum->behind = place->behind_ns > sum->behind_ns ? place->behind : sum->behind;
        if (place->worst_step == sum->worst_step) {
            sum->worst_ns += place->worst_ns;
        } else if (place->worst_ns > sum->worst_ns) {
            sum->worst_ns = place->worst_ns;
            sum->worst_step = place->worst_step;
        }
        sum->steps = joins_classes ? sum->steps + place->steps : MAX(sum->steps, place->steps);
        time_total_add(sum, place, 1);
    }
    map_free(&indexes);
    map_free(&ends_by_source);
    strings_free(&ends);
    arrfree(split->places);
    split->places = joined;
    sort_places(split);
}

static int busiest_first(const void *a, const void *b)
{
    const struct time_split *x = a, *y = b;
    return ORDER(y->busy_ns, x->busy_ns) ?: ORDER(x->device, y->device);
}

static void add_mean(struct time_split *split)
{
    split->mean.wall_ns = split->wall_ns / split->steps;
    split->mean.busy_ns = split->busy_ns / split->steps;
    for (int part = 0; part < PART_COUNT; part++)
        split->mean.parts[part] = split->parts[part] / split->steps;
    for (int category = 0; category < CATEGORY_COUNT; category++)
        split->mean.categories[category] = split->categories[category] / split->steps;
}

static struct time_split split_of(const struct profile *profile, enum step_class best,
                                  unsigned classes, int64_t device)
{
    struct time_split split = {profile, classes, best, .device = device};
    add_steps(&split);
    /* Without steps, the time between a trace's windows was charged to the profiler. */
    int64_t unrecorded_ns = profile->steps ? 0 : profile->recording.unrecorded_ns;
    array_for_each (total, profile->time_totals) {
        if (!time_split_has_class(&split, total->step_class) || total->device != device)
            continue;
        struct time_total place = *total;
        int64_t gap_ns = place.reason == REASON_PROFILER ? MIN(place.ns, unrecorded_ns) : 0;
        unrecorded_ns -= gap_ns;
        if (!(place.ns -= gap_ns))
            continue;
        split.wall_ns += place.ns;
        split.parts[place.part] += place.ns;
        split.categories[time_category_of(place.part, place.reason)] += place.ns;
        arrput(split.places, place);
    }
    split.busy_ns = time_busy(split.parts);
    split.idle_ns = split.wall_ns - split.busy_ns;
    add_mean(&split);
    bool has_both = best == CLASS_STEADY && time_split_has_class(&split, CLASS_NO_OPS);
    if (has_both) {
        struct place_sharing sharing = {profile, device, split.node_steps,
                                        count_steps(&split, CLASS_NO_OPS), split.places};
        unrecorded_places_share_out(&sharing);
        split.places = sharing.places;
    }
    sort_places(&split);
    join_places(&split, false);
    if (has_both)
        join_places(&split, true);
    return split;
}

struct time_split *time_splits(const struct profile *profile)
{
    profile = profile_with_steps(profile);
    enum step_class step_class = class_to_split(profile);
    if (step_class == CLASS_NO_KERNELS || profile_loss(profile, UNKNOWN_DEVICE_EVENTS))
        return NULL;
    unsigned classes = classes_to_split(profile, step_class);
    struct time_split *splits = NULL;
    array_for_each (device, profile->devices) {
        if (!device->events)
            continue;
        struct time_split split = split_of(profile, step_class, classes, device->device);
        if (split.busy_ns > 0)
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
                                          enum time_category category)
{
    return array_find(place, split->places,
                      time_category_of(place->part, place->reason) == category);
}
