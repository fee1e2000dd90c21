#include "cli/render/caveats.h"
#include "cli/render/interludes.h"
#include "cli/render/steps.h"
#include "cli/render/time_split.h"
#include "profile/rankings.h"

static void add_rows(struct csv *csv, const struct profile *profile, const struct step *step,
                     const int64_t *devices)
{
    array_for_each (device, devices) {
        struct step_device row = profile_step_device(profile, step, *device);
        CSV_IF_KNOWN(csv, profile->process.rank, profile->process.pid, step->number);
        csv_text(csv, step->interlude ? interlude_name(step) : "step");
        csv_device(csv, *device);
        CSV_IF_KNOWN(csv, step->start, step->end - step->start,
                     step->lacks_ops ? NONE : step->host_ns, row.events, row.busy_ns,
                     row.peak_allocated, row.peak_reserved, row.peak_driver);
        time_parts_csv(csv, time_step_has_split(step, &row) ? row.parts : NULL, 1);
        csv_flag(csv, step->lacks_kernels != 0);
        csv_end_row(csv);
    }
}

void steps_print_csv(const struct input *input)
{
    struct csv csv = {.out = stdout};
    CSV_TEXTS(&csv, "rank", "pid", "step", "kind", "device", "start_ns", "wall_ns", "host_op_ns",
              "device_events", "device_busy_ns", "peak_allocated_bytes", "peak_reserved_bytes",
              "peak_driver_bytes");
    time_parts_csv_heading(&csv);
    csv_text(&csv, "missing_kernels");
    csv_end_row(&csv);
    array_for_each (each, input->processes) {
        const struct profile *profile = *each;
        int64_t *devices = ranked_devices(profile);
        const struct step **steps = interludes_among_steps(profile);
        array_for_each (step, steps)
            add_rows(&csv, profile, *step, devices);
        arrfree(steps);
        arrfree(devices);
        caveats_print_aside(profile);
    }
}
