#include "cli/render/top.h"

#include "cli/render/caveats.h"
#include "cli/render/csv.h"
#include "cli/render/ending.h"
#include "cli/render/summary.h"
#include "cli/render/table.h"
#include "cli/render/text.h"
#include "profile/memory_views.h"
#include "profile/rankings.h"

#define RECENT_NS INT64_C(2000000000)
/* A busy job always has something open. It is worth showing once no step has ended for this long.
 */
#define STALLED_NS INT64_C(2000000000)

enum {
    FEWEST_RECENT_STEPS = 5
};

struct pace {
    int64_t step; /* the last one, or NONE */
    int64_t steps, wall_ns;
    int64_t busy_ns, busy_wall_ns; /* of the steps that have their kernels */
};

static struct pace pace_of(const struct profile *profile, int64_t device)
{
    struct pace pace = {.step = arrlen(profile->steps) ? arrlast(profile->steps).number : NONE};
    for (int64_t i = arrlen(profile->steps) - 1;
         i >= 0 && (pace.steps < FEWEST_RECENT_STEPS || pace.wall_ns < RECENT_NS); i--) {
        const struct step *step = &profile->steps[i];
        if (!profile_is_timed(profile, step))
            continue;
        pace.steps++;
        pace.wall_ns += step->end - step->start;
        profile_add_busy_time(profile, step, device, &pace.busy_ns, &pace.busy_wall_ns);
    }
    return pace;
}

/* The latest kept step that is as complete as any. */
static const struct detail *latest_step(const struct profile *profile)
{
    const struct detail *latest = NULL;
    array_for_each (detail, profile->kept) {
        const struct step *step = profile_step_of(profile, detail);
        if (step && (!latest || step->step_class <= profile_step_of(profile, latest)->step_class))
            latest = detail;
    }
    return latest;
}

static struct short_text bytes_if_known(int64_t bytes)
{
    return bytes == NONE ? (struct short_text){"-"} : text_bytes(bytes);
}

static void add_rows(struct table *table, const struct profile *profile)
{
    int64_t *devices = ranked_devices(profile);
    array_for_each (device, devices) {
        struct pace pace = pace_of(profile, *device);
        struct memory memory = memory_of_device(profile, *device);
        TABLE_ROW(
            table, profile->process.rank == NONE ? "-" : text_count(profile->process.rank).text,
            text_count(profile->process.pid).text,
            pace.step == NONE ? "-" : text_count(pace.step).text,
            pace.steps ? text_time(pace.wall_ns / pace.steps).text : "-", text_device(*device).text,
            text_percent(pace.busy_ns, pace.busy_wall_ns).text,
            bytes_if_known(memory.last_allocated).text, bytes_if_known(memory.last_reserved).text,
            bytes_if_known(memory.peak_allocated).text);
    }
    arrfree(devices);
}

static bool is_stalled(const struct profile *profile)
{
    int64_t last_end =
        arrlen(profile->steps) ? arrlast(profile->steps).end : profile->process.first_time;
    return profile->process.ending != ENDING_RUNNING ||
           profile->recording.seen_until - last_end > STALLED_NS;
}

void top_print_text(const struct input *input)
{
    const struct profile *first = input->processes[0];
    caveats_print_heading(stdout, "", first);
    struct table table = {.key_columns = 2};
    TABLE_ROW(&table, "rank", "pid", "step", "step time", "device", "busy", "allocated", "reserved",
              "peak");
    array_for_each (profile, input->processes)
        add_rows(&table, *profile);
    putchar('\n');
    table_print(&table, stdout);

    const struct detail *step = latest_step(first);
    if (step)
        summary_print_top_nodes(stdout, first, step);
    caveats_print_losses(stdout, first);
    array_for_each (profile, input->processes) {
        if (!is_stalled(*profile) || (!(*profile)->open_spans && !(*profile)->unfinished_launches))
            continue;
        if (arrlen(input->processes) > 1)
            caveats_print_heading(stdout, "", *profile);
        ending_print_unended(stdout, *profile);
    }
}

static void add_devices(cJSON *process, const struct profile *profile)
{
    cJSON *rows = cJSON_AddArrayToObject(process, "devices");
    int64_t *devices = ranked_devices(profile);
    array_for_each (device, devices) {
        struct pace pace = pace_of(profile, *device);
        struct memory memory = memory_of_device(profile, *device);
        cJSON *row = json_append_object(rows);
        json_add_integer(row, "device", *device);
        cJSON_AddItemToObject(
            row, "busy_share",
            pace.busy_wall_ns ? cJSON_CreateNumber((double)pace.busy_ns / (double)pace.busy_wall_ns)
                              : cJSON_CreateNull());
        json_add_if_known(row, "allocated_bytes", memory.last_allocated);
        json_add_if_known(row, "reserved_bytes", memory.last_reserved);
        json_add_if_known(row, "peak_allocated_bytes", memory.peak_allocated);
    }
    arrfree(devices);
}

void top_print_json(const struct input *input)
{
    cJSON *document = cJSON_CreateObject();
    cJSON *processes = cJSON_AddArrayToObject(document, "processes");
    array_for_each (each, input->processes) {
        const struct profile *profile = *each;
        struct pace pace = pace_of(profile, HOST_DEVICE);
        cJSON *process = json_append_object(processes);
        json_add_if_known(process, "rank", profile->process.rank);
        json_add_if_known(process, "pid", profile->process.pid);
        caveats_add_json(process, profile);
        json_add_if_known(process, "step", pace.step);
        json_add_if_known(process, "step_time_ns", pace.steps ? pace.wall_ns / pace.steps : NONE);
        add_devices(process, profile);
        summary_add_top_nodes(process, profile, latest_step(profile));
        ending_add_json(process, profile);
    }
    json_print(document);
}

void top_print_csv(const struct input *input)
{
    struct csv csv = {.out = stdout};
    CSV_TEXTS(&csv, "device", "rank", "pid", "step", "step_time_ns", "busy_ns", "of_ns",
              "allocated_bytes", "reserved_bytes", "peak_allocated_bytes");
    csv_end_row(&csv);
    array_for_each (profile, input->processes) {
        int64_t *devices = ranked_devices(*profile);
        array_for_each (device, devices) {
            struct pace pace = pace_of(*profile, *device);
            struct memory memory = memory_of_device(*profile, *device);
            csv_device(&csv, *device);
            CSV_IF_KNOWN(&csv, (*profile)->process.rank, (*profile)->process.pid, pace.step,
                         pace.steps ? pace.wall_ns / pace.steps : NONE, pace.busy_ns,
                         pace.busy_wall_ns, memory.last_allocated, memory.last_reserved,
                         memory.peak_allocated);
            csv_end_row(&csv);
        }
        arrfree(devices);
        caveats_print_aside(*profile);
    }
}
