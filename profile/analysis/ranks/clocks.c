#include "profile/analysis/ranks/clocks.h"

#include "profile/base/statistics.h"

/* Two machines of one name would have to have been started within this long of each other. */
#define SAME_BOOT_NS INT64_C(50000000)

enum {
    NEARBY_STEPS = 3
};

static bool shares_clock(const struct profile *a, const struct profile *b)
{
    return profile_input(a)->has_boot_clock && profile_input(b)->has_boot_clock &&
           llabs(a->process.base_time - b->process.base_time) < SAME_BOOT_NS &&
           strcmp(profile_text(a, a->process.host), profile_text(b, b->process.host)) == 0;
}

/* Returns the end of a collective, or NONE unless it ends on all ranks together. */
static int64_t end_of(const struct aligned_step *step, int64_t index)
{
    const struct collective *row = &step->collectives[index];
    if (!step->matches[index].key || step->matches[index].is_one_sided || row->device_events > 1 ||
        collective_duration(row) == NONE)
        return NONE;
    return collective_end(row);
}

struct reference_ends {
    struct map times, errors; /* They go by a collective's key, and are on the common clock. */
};

static bool align_by_collectives(struct aligned_step *step, const struct reference_ends *ends)
{
    int64_t *offsets = NULL, inherited = 0;
    for (int64_t i = 0; i < arrlen(step->collectives); i++) {
        int64_t key = step->matches[i].key, reference = map_get(&ends->times, key, NONE);
        if (reference == NONE || end_of(step, i) == NONE)
            continue;
        int64_t error = map_get(&ends->errors, key, NONE);
        inherited = inherited == NONE || error == NONE ? NONE : MAX(inherited, error);
        arrput(offsets, reference - end_of(step, i));
    }
    if (!offsets)
        return false;
    step->offset = median_of(offsets);
    step->alignment = ALIGNED_BY_COLLECTIVES;
    /* A single collective says nothing of the error. */
    if (arrlen(offsets) > 1 && inherited != NONE)
        step->error_ns =
            inherited + MAX(step->offset - offsets[0], arrlast(offsets) - step->offset);
    arrfree(offsets);
    return true;
}

static void align(struct aligned_step *steps, struct aligned_step *step,
                  const struct reference_ends *ends)
{
    for (const struct aligned_step *earlier = steps; earlier < step; earlier++) {
        if (shares_clock(earlier->profile, step->profile)) {
            step->offset = earlier->offset;
            step->error_ns = earlier->error_ns;
            step->alignment = ALIGNED_BY_HOST;
            return;
        }
    }
    step->offset = step->profile->process.base_time - steps->profile->process.base_time;
    step->error_ns = step == steps ? 0 : NONE;
    if (step > steps && !align_by_collectives(step, ends))
        step->alignment = ALIGNED_BY_WALL_CLOCK;
}

/* The collectives of several steps say more of the error, and clocks drift little in so few. */
static struct collective *nearby_collectives(const struct profile *profile,
                                             const struct detail *step)
{
    int64_t number = profile_detail_number(profile, step);
    struct collective *rows = NULL;
    if (!array_find(row, profile->collectives, row->step == number)) {
        struct names names = {.profile = profile};
        rows = collectives_in(&names, step);
        names_free(&names);
        return rows;
    }
    array_for_each (row, profile->collectives) {
        if (row->step >= 0 && llabs(row->step - number) <= NEARBY_STEPS)
            arrput(rows, *row);
    }
    return rows;
}

void clocks_align(struct aligned_step *steps)
{
    struct reference_ends ends = {0};
    array_for_each (step, steps) {
        step->collectives = nearby_collectives(step->profile, step->step);
        step->matches = collectives_match(step->profile, step->collectives);
        align(steps, step, &ends);
        for (int64_t i = 0; i < arrlen(step->collectives); i++) {
            int64_t key = step->matches[i].key;
            if (end_of(step, i) != NONE && map_get(&ends.times, key, NONE) == NONE) {
                map_put(&ends.times, key, end_of(step, i) + step->offset);
                map_put(&ends.errors, key, step->error_ns);
            }
        }
    }
    map_free(&ends.times);
    map_free(&ends.errors);
}

void aligned_steps_free(struct aligned_step *steps)
{
    array_for_each (step, steps) {
        arrfree(step->collectives);
        arrfree(step->matches);
    }
    arrfree(steps);
}
