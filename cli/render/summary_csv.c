#include "cli/render/caveats.h"
#include "cli/render/summary.h"
#include "cli/render/time_split.h"
#include "profile/memory_views.h"
#include "profile/rankings.h"

static void add_row(struct csv *csv, const struct profile *profile, int64_t device,
                    const struct time_split *splits)
{
    const struct time_split *own = NULL;
    array_for_each (split, splits)
        own = split->device == device ? split : own;
    struct memory peaks = memory_of_device(profile, device);
    CSV_IF_KNOWN(csv, profile->process.rank, profile->process.pid);
    csv_device(csv, device);
    CSV_IF_KNOWN(csv, arrlen(profile->steps), profile->steps ? profile_median_wall(profile) : NONE,
                 peaks.peak_allocated, peaks.peak_reserved, own ? own->wall_ns / own->steps : NONE);
    time_parts_csv(csv, own ? own->parts : NULL, own ? own->steps : 1);
    csv_text(csv, time_verdict(profile).text);
    csv_end_row(csv);
}

void summary_print_csv(const struct input *input)
{
    struct csv csv = {.out = stdout};
    CSV_TEXTS(&csv, "rank", "pid", "device", "steps", "median_step_ns", "peak_allocated_bytes",
              "peak_reserved_bytes", "wall_ns");
    time_parts_csv_heading(&csv);
    csv_text(&csv, "verdict");
    csv_end_row(&csv);
    array_for_each (profile, input->processes) {
        struct time_split *splits = time_splits(*profile);
        int64_t *devices = ranked_devices(*profile);
        array_for_each (device, devices)
            add_row(&csv, *profile, *device, splits);
        arrfree(devices);
        time_splits_free(splits);
        caveats_print_aside(*profile);
    }
}
