#include "cli/views/caveats.h"
#include "cli/views/summary.h"
#include "cli/views/time_split.h"
#include "cli/views/verdict.h"
#include "profile/analysis/memory.h"
#include "profile/analysis/rankings.h"
#include "profile/model/step_times.h"

struct device_row {
    int64_t rank, pid, device;
    struct run_times run;
    struct memory memory;
    int64_t mean_step_ns;
};

static const struct column columns[] = {
    {"rank", NULL, UNIT_COUNT, MEMBER(device_row, rank)},
    {"pid", NULL, UNIT_COUNT, MEMBER(device_row, pid)},
    {"device", NULL, UNIT_DEVICE, MEMBER(device_row, device)},
    {"steps", NULL, UNIT_COUNT, MEMBER(device_row, run.steps)},
    {"median_step_ns", NULL, UNIT_TIME, MEMBER(device_row, run.median_ns)},
    {"peak_allocated_bytes", NULL, UNIT_BYTES, MEMBER(device_row, memory.peak_allocated)},
    {"peak_reserved_bytes", NULL, UNIT_BYTES, MEMBER(device_row, memory.peak_reserved)},
    {"wall_ns", NULL, UNIT_TIME, MEMBER(device_row, mean_step_ns)},
    {0},
};

static void add_rows(struct csv *csv, const struct profile *profile)
{
    struct device_row row = {profile->process.rank, profile->process.pid,
                             .run = run_times_of(profile_with_steps(profile))};
    struct findings findings = findings_of(profile);
    struct time_split *splits = time_splits(profile);
    int64_t *devices = ranked_devices(profile);
    array_for_each (device, devices) {
        const struct mean_step *mean = NULL;
        array_for_each (split, splits)
            mean = split->device == *device ? &split->mean : mean;
        row.device = *device;
        row.memory = memory_of_device(profile, *device);
        row.mean_step_ns = mean ? mean->wall_ns : NONE;
        columns_csv(csv, columns, &row);
        time_parts_csv(csv, mean ? mean->parts : NULL);
        csv_text(csv, verdict_text(&findings).text);
        time_categories_csv(csv, mean ? mean->categories : NULL);
        csv_end_row(csv);
    }
    arrfree(devices);
    time_splits_free(splits);
    findings_free(&findings);
}

void summary_print_csv(const struct input *input)
{
    struct csv csv = {.out = stdout};
    columns_csv_heading(&csv, "", columns);
    time_parts_csv_heading(&csv);
    csv_text(&csv, "verdict");
    time_categories_csv_heading(&csv);
    csv_end_row(&csv);
    array_for_each (profile, input->processes) {
        add_rows(&csv, *profile);
        caveats_print_aside(*profile);
    }
}
