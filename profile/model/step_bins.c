#include "profile/model/step_bins.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Binary digits that a bin keeps of its values. */
enum {
    TIME_DIGITS = 9,
    CATEGORY_DIGITS = 5,
};

static int64_t middle_of_bin(int64_t ns, int digits)
{
    ns = MAX(MIN(ns, INT64_MAX / 4), 0);
    int dropped = ns ? 64 - __builtin_clzll(ns) - digits : 0;
    return dropped > 0 ? (ns >> dropped << dropped) + (INT64_C(1) << (dropped - 1)) : ns;
}

static int64_t key_of(struct step_bin bin)
{
    bin.count = 0;
    return (int64_t)XXH3_64bits(&bin, sizeof(bin));
}

static void count(struct profile *profile, struct map *indexes, struct bin_series series,
                  int64_t ns)
{
    int digits = series.figure < BIN_CATEGORIES ? TIME_DIGITS : CATEGORY_DIGITS;
    struct step_bin bin = {.series = series, .ns = middle_of_bin(ns, digits)};
    array_at_key(profile->step_bins, indexes, key_of(bin), bin)->count++;
}

void step_bins_add(struct profile *profile, struct map *indexes, const struct step *step)
{
    for (int64_t i = map_size(indexes) ? INT64_MAX : 0; i < arrlen(profile->step_bins); i++)
        map_put(indexes, key_of(profile->step_bins[i]), i);
    count(profile, indexes,
          (struct bin_series){BIN_STEP_TIME, step_time_quality(step), step->lacks_ops != 0},
          step_time(profile, step));
    step_for_each_device (row, profile, step) {
        if (!time_step_has_split(step, row))
            continue;
        struct bin_series series = {
            .figure = BIN_LOSS, .sort = step_split_class(step), .device = row->device};
        count(profile, indexes, series, step_device_loss(row));
        for (int category = 0; category < CATEGORY_COUNT; category++) {
            series.figure = BIN_CATEGORIES + category;
            if (row->categories[category])
                count(profile, indexes, series, row->categories[category]);
        }
    }
}

void step_bins_append(struct sample **samples, const struct profile *profile,
                      struct bin_series series)
{
    array_for_each (bin, profile->step_bins) {
        if (memcmp(&bin->series, &series, sizeof(series)) == 0)
            arrput(*samples, ((struct sample){bin->ns, bin->count}));
    }
}
