#include "cli/views/top.h"

#include "cli/format/columns.h"
#include "cli/views/caveats.h"
#include "cli/views/ending.h"
#include "cli/views/summary.h"
#include "profile/analysis/rankings.h"
#include "profile/analysis/step_figures.h"

/* A busy job always has something open. It is worth showing once no step has ended for this long.
 */
#define STALLED_NS INT64_C(2000000000)

struct top_row {
    int64_t rank, pid;
    struct recent_figures recent;
};

#define RECENT(name) MEMBER(top_row, recent.name)

static const struct column process_columns[] = {
    {"device", NULL, UNIT_DEVICE, RECENT(device), .data = ONLY_IN_CSV},
    {"rank", "rank", UNIT_COUNT, MEMBER(top_row, rank)},
    {"pid", "pid", UNIT_COUNT, MEMBER(top_row, pid)},
    {"step", "step", UNIT_COUNT, RECENT(step)},
    {"step_time_ns", "step time", UNIT_TIME, RECENT(step_ns)},
    {0},
};

static const struct column device_columns[] = {
    {"device", "device", UNIT_DEVICE, RECENT(device), .data = ONLY_IN_JSON},
    {"busy_share", "busy", SHARE(top_row, recent.busy_ns, recent.of_ns), .data = ONLY_IN_JSON},
    {"busy_ns", NULL, UNIT_TIME, RECENT(busy_ns)},
    {"of_ns", NULL, UNIT_TIME, RECENT(of_ns)},
    {"allocated_bytes", "allocated", UNIT_BYTES, RECENT(allocated)},
    {"reserved_bytes", "reserved", UNIT_BYTES, RECENT(reserved)},
    {"peak_allocated_bytes", "peak", UNIT_BYTES, RECENT(peak_allocated)},
    {0},
};

/* One for each device, and at least one. The caller frees the array. */
static struct top_row *rows_of(const struct profile *profile)
{
    struct top_row *rows = NULL;
    int64_t *devices = ranked_devices(profile);
    array_for_each (device, devices)
        arrput(rows, ((struct top_row){profile->process.rank, profile->process.pid,
                                       recent_figures_of(profile, *device)}));
    arrfree(devices);
    return rows;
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

static void add_rows(struct table *table, const struct profile *profile)
{
    struct top_row *rows = rows_of(profile);
    array_for_each (row, rows) {
        table_start_row(table);
        columns_add_cells(table, process_columns, row);
        columns_add_cells(table, device_columns, row);
    }
    arrfree(rows);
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
    table_start_row(&table);
    columns_add_headings(&table, process_columns);
    columns_add_headings(&table, device_columns);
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

void top_print_json(const struct input *input)
{
    cJSON *document = cJSON_CreateObject();
    cJSON *processes = cJSON_AddArrayToObject(document, "processes");
    array_for_each (profile, input->processes) {
        struct top_row *rows = rows_of(*profile);
        cJSON *process = columns_json(json_append_object(processes), process_columns, rows);
        caveats_add_json(process, *profile);
        cJSON *devices = cJSON_AddArrayToObject(process, "devices");
        array_for_each (row, rows)
            columns_json(json_append_object(devices), device_columns, row);
        arrfree(rows);
        summary_add_top_nodes(process, *profile, latest_step(*profile));
        ending_add_json(process, *profile);
    }
    json_print(document);
}

void top_print_csv(const struct input *input)
{
    struct csv csv = {.out = stdout};
    columns_csv_heading(&csv, "", process_columns);
    columns_csv_heading(&csv, "", device_columns);
    csv_end_row(&csv);
    array_for_each (profile, input->processes) {
        struct top_row *rows = rows_of(*profile);
        array_for_each (row, rows) {
            columns_csv(&csv, process_columns, row);
            columns_csv(&csv, device_columns, row);
            csv_end_row(&csv);
        }
        arrfree(rows);
        caveats_print_aside(*profile);
    }
}
