/* Brings a profile from a version 1 digest up to version 2. digest.h has the interface.
 *
 * Version 1 has each step's mark and the end of all its work, but not of its main stream's. Its
 * parts are of the host's windows, and it has categories only for the whole run. */
#include "profile/model/digest.h"

/* The end of the last row, and the serial of the next. */
struct row_end {
    int64_t time, serial;
};

static void set_ends(const struct profile *profile, struct step *row, bool follows_on,
                     struct row_end *last)
{
    row->serial = last->serial++;
    row->starts_at = follows_on ? last->time : MAX(last->time, row->start);
    row->ends_at = MAX(row->starts_at, row->end);
    step_for_each_device (device, profile, row)
        row->ends_at = MAX(row->ends_at, device->last_end);
    int64_t off_since = profile->process.kernels_off_since;
    row->has_unknown_time = row->lacks_kernels && !(off_since && off_since <= row->start);
    last->time = row->ends_at;
}

static void add_step_times(struct profile *profile)
{
    struct row_end last = {0};
    int64_t next = 0;
    array_for_each (step, profile->steps) {
        while (next < arrlen(profile->non_steps) && profile->non_steps[next].start < step->start)
            set_ends(profile, &profile->non_steps[next++], false, &last);
        step->follows_missing_kernels = step > profile->steps && step[-1].lacks_kernels;
        set_ends(profile, step,
                 step > profile->steps && step->number > 0 && step[-1].number == step->number - 1,
                 &last);
    }
    while (next < arrlen(profile->non_steps))
        set_ends(profile, &profile->non_steps[next++], false, &last);
}

/* A step's part is shared among its categories as that part is over the whole run. */
static void add_categories(struct step_device *row, double sums[PART_COUNT][CATEGORY_COUNT])
{
    for (int part = 0; part < PART_COUNT; part++) {
        double whole = 0;
        for (int category = 0; category < CATEGORY_COUNT; category++)
            whole += sums[part][category];
        int64_t rest = row->parts[part];
        for (int category = 0; whole > 0 && category < CATEGORY_COUNT; category++) {
            double share = sums[part][category] / whole * (double)row->parts[part];
            int64_t ns = share < (double)rest && share >= 0 ? (int64_t)share : MAX(rest, 0);
            row->categories[category] += ns;
            rest -= ns;
        }
        row->categories[time_category_of(part, REASON_NONE)] += rest;
    }
}

static void add_device_categories(struct profile *profile, int64_t device)
{
    double sums[PART_COUNT][CATEGORY_COUNT] = {0};
    enum step_class averaged = profile_averaged_class(profile);
    array_for_each (total, profile->time_totals) {
        if (total->device == device && total->step_class == averaged && total->ns > 0)
            sums[total->part][time_category_of(total->part, total->reason)] += (double)total->ns;
    }
    array_for_each (row, profile->step_devices) {
        if (row->device == device)
            add_categories(row, sums);
    }
}

void digest_migrate(struct profile *profile)
{
    profile->recording.splits_host_windows = true;
    add_step_times(profile);
    array_for_each (total, profile->time_totals) {
        if ((total->part == PART_IN_NODE || total->part == PART_BETWEEN_OPS) && !total->reason &&
            total->ns / MAX(total->stretches, 1) > LONGEST_LAUNCH_STRETCH_NS)
            total->reason = REASON_SLOW_HOST;
    }
    array_for_each (device, profile->devices)
        add_device_categories(profile, device->device);
}
