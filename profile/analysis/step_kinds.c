#include "profile/analysis/step_kinds.h"

#include "profile/analysis/memory.h"
#include "profile/analysis/step_figures.h"

enum {
    /* A set of ops is a kind if it has so many steps, and does not end with the warm-up. */
    LEAST_STEPS = 3,
    LAST_WARM_UP_STEP = 5,
    UNSORTED_FRACTION = 20,
    /* Magnitudes this far apart differ by a factor of over 4, and any factor of 8 gives that. */
    LEAST_GAP = 3,
    /* Very short prompts lie within the gap. For each there must be so many steps beyond it: the
     * first number if the small steps are all of much the same size, and otherwise the second. */
    BEYOND_IF_ALIKE = 2,
    BEYOND_IF_SPREAD = 10,
    EVERY_OP_SET = (2 << MOST_OP_SETS) - 1,
};

static const char *const size_descriptions[MEASURE_COUNT][2] = {
    [OF_TENSORS] = {"small tensors, as in decode", "large tensors, as in prefill"},
    [OF_WORK] = {"little GPU work, as in decode", "much GPU work, as in prefill"},
};

static bool is_of_kind(const struct step_kind *kind, const struct step *step)
{
    struct step_signature signature = step_signature_of(step);
    int magnitude = signature.magnitudes[kind->measure];
    return !step->non_step && step->step_class != CLASS_WARM_UP &&
           kind->op_sets >> signature.op_set & 1 && magnitude >= kind->lowest &&
           magnitude <= kind->highest;
}

const struct step_kind *step_kind_of(const struct step_kind *kinds, const struct step *step)
{
    return array_find(kind, kinds, is_of_kind(kind, step));
}

static struct step_kind kind_with_ops(int op_sets)
{
    return (struct step_kind){
        .description = "a set of ops of its own", .op_sets = op_sets, .highest = MAGNITUDE_COUNT};
}

/* Returns a kind for each set of ops that recurs, or else one for all steps. */
static struct step_kind *kinds_by_ops(const struct profile *profile)
{
    int64_t steps[MOST_OP_SETS + 1] = {0}, last[MOST_OP_SETS + 1] = {0}, unsorted = 0;
    array_for_each (step, profile->steps) {
        int set = step_signature_of(step).op_set;
        steps[set] += step_weight(step);
        unsorted += !set && step->lacks_ops ? step_weight(step) : 0;
        last[set] = MAX(last[set], MAX(step->number, step->last_number));
    }
    /* Counts would be wrong if many steps without ops fit no set. */
    bool are_sets_known = unsorted <= profile_step_count(profile) / UNSORTED_FRACTION;
    struct step_kind *kinds = NULL;
    for (int set = 1; set <= MOST_OP_SETS && are_sets_known; set++) {
        if (steps[set] < LEAST_STEPS || last[set] <= LAST_WARM_UP_STEP)
            continue;
        struct step_kind kind = kind_with_ops(1 << set);
        kind.name = text_label("%c", 'A' + (int)arrlen(kinds));
        arrput(kinds, kind);
    }
    if (arrlen(kinds) < 2) {
        arrfree(kinds);
        arrput(kinds, kind_with_ops(EVERY_OP_SET));
    }
    return kinds;
}

/* Returns the highest magnitude of the small steps, or 0 if the sizes have no gap after them. Small
 * steps are the many. Lengths that merely vary leave no gap, or one that is narrow for their spread
 * and has only a step or two beyond it. */
static int find_gap(const int64_t steps[MAGNITUDE_COUNT], int64_t known)
{
    int64_t below = 0;
    for (int magnitude = 1, lowest = 0; magnitude < MAGNITUDE_COUNT - LEAST_GAP; magnitude++) {
        below += steps[magnitude];
        lowest = lowest ?: below ? magnitude : 0;
        if (!steps[magnitude] || 2 * below <= known || below < LEAST_STEPS)
            continue;
        int64_t within = 0;
        for (int next = magnitude + 1; next < magnitude + LEAST_GAP; next++)
            within += steps[next];
        int64_t beyond = known - below - within;
        int factor = magnitude - lowest <= 1 ? BEYOND_IF_ALIKE : BEYOND_IF_SPREAD;
        if (beyond >= MAX(LEAST_STEPS, within * factor))
            return magnitude;
        int next = magnitude + 1;
        while (beyond && !steps[next])
            next++;
        if (next - magnitude >= MAX(LEAST_GAP, magnitude - lowest + 2))
            return magnitude;
    }
    return 0;
}

/* Adds the kind, or its two halves. Device work is the measure only where tensors are not seen. */
static void add_by_size(struct step_kind **kinds, const struct profile *profile,
                        struct step_kind whole)
{
    int64_t steps[MEASURE_COUNT][MAGNITUDE_COUNT] = {0}, all = 0;
    array_for_each (step, profile->steps) {
        if (!is_of_kind(&whole, step))
            continue;
        all += step_weight(step);
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            steps[measure][step_signature_of(step).magnitudes[measure]] += step_weight(step);
    }
    int measure = 2 * steps[OF_TENSORS][0] < all ? OF_TENSORS : OF_WORK;
    int64_t known = all - steps[measure][0];
    int gap = find_gap(steps[measure], known);
    int64_t large = 0;
    for (int magnitude = gap + 1; magnitude < MAGNITUDE_COUNT; magnitude++)
        large += steps[measure][magnitude];
    /* One step with long kernels may have been held up, which says nothing of its kind. */
    if (!gap || (measure == OF_WORK && large < 2)) {
        arrput(*kinds, whole);
        return;
    }
    for (int is_large = 0; is_large <= 1; is_large++) {
        struct step_kind half = whole;
        half.name = text_label("%s%s%s", whole.name.text, *whole.name.text ? " " : "",
                               is_large ? "large" : "small");
        half.description = size_descriptions[measure][is_large];
        half.measure = measure;
        half.lowest = is_large ? gap + 1 : 1;
        half.highest = is_large ? MAGNITUDE_COUNT : gap;
        arrput(*kinds, half);
    }
}

/* All steps are counted, but those with ops give the step time only if the run's does too, or if
 * the kind has no others. */
static void add_times(struct step_kind *kind, const struct profile *profile)
{
    struct timed_set timed = timed_set_of(profile);
    timed.is_without_ops &=
        array_find(step, profile->steps, is_of_kind(kind, step) && timed_set_has(timed, step)) !=
        NULL;
    struct sample *times = NULL;
    int64_t timed_ns = 0;
    kind->has_exact_median = true;
    array_for_each (step, profile->steps) {
        if (step_time_quality(step) != timed.quality)
            continue;
        int64_t ns = step_time(profile, step);
        kind->all_ns += ns;
        if (!is_of_kind(kind, step))
            continue;
        kind->first_step = kind->steps ? kind->first_step : step->number;
        kind->steps += step_weight(step);
        kind->sum_ns += ns;
        if (!timed_set_has(timed, step))
            continue;
        timed_ns += ns;
        kind->has_exact_median &= step_weight(step) == 1;
        arrput(times, ((struct sample){ns / step_weight(step), step_weight(step)}));
    }
    kind->median_ns = samples_median(times);
    kind->mean_ns = timed_ns / MAX(samples_count(times), 1);
    arrfree(times);
}

static void add_split(struct step_kind *kind, const struct profile *profile)
{
    struct device busiest = {.device = NONE};
    array_for_each (device, profile->devices)
        busiest = device->busy_ns > busiest.busy_ns ? *device : busiest;
    struct step_device sum = {0};
    int64_t steps = 0;
    array_for_each (step, profile->steps) {
        struct step_device row = profile_step_device(profile, step, busiest.device);
        if (busiest.busy_ns && is_of_kind(kind, step) && time_step_has_split(step, &row)) {
            step_device_add(&sum, &row);
            steps += step_weight(step);
        }
    }
    kind->device = steps ? busiest.device : NONE;
    kind->busy_ns = steps ? time_busy(sum.parts) / steps : NONE;
    kind->split_ns = steps ? (time_busy(sum.parts) + time_idle(sum.parts)) / steps : NONE;
    for (int category = 0; category < CATEGORY_COUNT; category++)
        kind->categories[category] = steps ? sum.categories[category] / steps : NONE;
}

static void add_peak(struct step_kind *kind, const struct profile *profile)
{
    kind->peak_bytes = NONE;
    array_for_each (memory, profile->memory) {
        if (!profile_is_main_memory(profile, memory))
            continue;
        array_for_each (step, profile->steps) {
            struct step_device row = profile_step_device(profile, step, memory->device);
            if (is_of_kind(kind, step))
                kind->peak_bytes = MAX(kind->peak_bytes, memory_step_peak(memory, &row));
        }
    }
}

static void choose_example(struct step_kind *kind, const struct profile *profile)
{
    int64_t nearest = INT64_MAX;
    array_for_each (detail, profile->kept) {
        const struct step *step = profile_step_of(profile, detail);
        if (!step || !is_of_kind(kind, step) || step->step_class != profile_averaged_class(profile))
            continue;
        int64_t distance = llabs(step_time(profile, step) - kind->median_ns);
        kind->example = distance < nearest ? detail : kind->example;
        nearest = MIN(nearest, distance);
    }
}

static int earliest_first(const void *a, const void *b)
{
    return ORDER(((const struct step_kind *)a)->first_step,
                 ((const struct step_kind *)b)->first_step);
}

struct step_kind *step_kinds_of(const struct profile *profile)
{
    if (profile->recording.lacks_times)
        return NULL;
    struct step_kind *by_ops = kinds_by_ops(profile), *kinds = NULL;
    array_for_each (kind, by_ops)
        add_by_size(&kinds, profile, *kind);
    arrfree(by_ops);
    for (int64_t i = 0; arrlen(kinds) > 1 && i < arrlen(kinds); i++)
        add_times(&kinds[i], profile);
    array_keep_if(kind, kinds, kind->steps);
    if (arrlen(kinds) < 2)
        arrfree(kinds);
    array_for_each (kind, kinds) {
        add_split(kind, profile);
        add_peak(kind, profile);
        choose_example(kind, profile);
    }
    array_sort(kinds, earliest_first);
    return kinds;
}
