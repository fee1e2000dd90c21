#include "profile/model/step_bins.h"

#include "profile/analysis/time_split.h"
#include "profile/model/step_times.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Binary digits that a bin keeps of its values. */
enum {
    TIME_DIGITS = 9,
    CATEGORY_DIGITS = 5,
};

int64_t step_device_loss(const struct step_device *row)
{
    return time_busy(row->parts) + time_idle(row->parts) - row->parts[PART_COMPUTE];
}

static int64_t middle_of_bin(int64_t ns, int digits)
{
    ns = MAX(MIN(ns, INT64_MAX / 4), 0);
    int dropped = ns ? 64 - __builtin_clzll(ns) - digits : 0;
    return dropped > 0 ? (ns >> dropped << dropped) + (INT64_C(1) << (dropped - 1)) : ns;
}

static int64_t key_of(const struct step_bin *bin)
{
    return (int64_t)XXH3_64bits(bin, offsetof(struct step_bin, count));
}

static void count(struct profile *profile, struct map *indexes, struct bin_series series,
                  int64_t ns)
{
    struct step_bin bin = {
        series, middle_of_bin(ns, series.figure < BIN_CATEGORIES ? TIME_DIGITS : CATEGORY_DIGITS),
        0};
    array_at_key(profile->step_bins, indexes, key_of(&bin), bin)->count++;
}

void step_bins_add(struct profile *profile, struct map *indexes, const struct step *step)
{
    for (int64_t i = map_size(indexes) ? INT64_MAX : 0; i < arrlen(profile->step_bins); i++)
        map_put(indexes, key_of(&profile->step_bins[i]), i);
    count(profile, indexes, (struct bin_series){BIN_STEP_TIME, step_time_quality(step), 0},
          step_time(profile, step));
    step_for_each_device (row, profile, step) {
        if (!time_step_has_split(step, row))
            continue;
        struct bin_series series = {BIN_LOSS, step_split_class(step), row->device};
        count(profile, indexes, series, step_device_loss(row));
        for (int category = 0; category < CATEGORY_COUNT; category++) {
            series.figure = BIN_CATEGORIES + category;
            if (row->categories[category])
                count(profile, indexes, series, row->categories[category]);
        }
    }
}

struct sample *step_bins_of(const struct profile *profile, struct bin_series series)
{
    struct sample *samples = NULL;
    array_for_each (bin, profile->step_bins) {
        if (memcmp(&bin->series, &series, sizeof(series)) == 0)
            arrput(samples, ((struct sample){bin->ns, bin->count}));
    }
    return samples;
}
