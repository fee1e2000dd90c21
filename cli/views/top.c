#include "cli/views/top.h"

#include "cli/views/caveats.h"
#include "cli/views/ending.h"
#include "cli/views/rankings.h"
#include "cli/views/step_kinds.h"
#include "profile/analysis/recent.h"

#define RECENT(name) MEMBER(recent_figures, name)

static const struct column step_time_columns[] = {
    {"device", NULL, UNIT_DEVICE, RECENT(device), .data = ONLY_IN_CSV},
    {"rank", "rank", UNIT_COUNT, RECENT(rank)},
    {"pid", "pid", UNIT_COUNT, RECENT(pid)},
    {"step", "step", UNIT_COUNT, RECENT(step)},
    {"step_time_ns", "step time", UNIT_TIME, RECENT(step_ns)},
    {0},
};

static const struct column device_columns[] = {
    {"device", "device", UNIT_DEVICE, RECENT(device), .data = ONLY_IN_JSON},
    {"busy_share", "busy", SHARE(recent_figures, busy_ns, of_ns), .data = ONLY_IN_JSON},
    {"busy_ns", NULL, UNIT_TIME, RECENT(busy_ns)},
    {"of_ns", NULL, UNIT_TIME, RECENT(of_ns)},
    {"allocated_bytes", "allocated", UNIT_BYTES, RECENT(allocated)},
    {"reserved_bytes", "reserved", UNIT_BYTES, RECENT(reserved)},
    {"peak_allocated_bytes", "peak", UNIT_BYTES, RECENT(peak_allocated)},
    {0},
};

static const struct column columns[] = {
    {INCLUDE(step_time_columns)}, {INCLUDE(device_columns)}, {0}};

void top_print_text(const struct input *input)
{
    const struct profile *first = input->processes[0];
    caveats_print_heading(stdout, "", first);
    struct table table = {.key_columns = 2};
    columns_add_headings(&table, columns);
    array_for_each (profile, input->processes) {
        struct recent_figures *rows = recent_figures_of(*profile);
        array_for_each (row, rows)
            columns_add_row(&table, columns, row);
        arrfree(rows);
    }
    putchar('\n');
    table_print(&table, stdout);
    step_kinds_print_lines(stdout, first);

    const struct detail *step = recent_kept_step(first);
    if (!step_kinds_print_nodes(stdout, first) && step)
        rankings_print_nodes(stdout, first, step, NULL);
    caveats_print_losses(stdout, first);
    /* A busy job always has something open, so that is shown only once it has stalled. */
    array_for_each (profile, input->processes) {
        if (!recent_is_stalled(*profile) ||
            (!(*profile)->open_spans && !arrlen((*profile)->unfinished_launches)))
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
        struct recent_figures *rows = recent_figures_of(*profile);
        cJSON *process = columns_json(json_append_object(processes), step_time_columns, rows);
        caveats_add_json(process, *profile);
        columns_json_list(process, "devices", device_columns, ALL_ROWS(rows));
        arrfree(rows);
        step_kinds_add_json(process, *profile);
        rankings_add_nodes_json(process, *profile, recent_kept_step(*profile));
        ending_add_json(process, *profile);
    }
    json_print(document);
}

void top_print_csv(const struct input *input)
{
    struct csv csv = {.out = stdout};
    columns_csv_heading(&csv, "", columns);
    csv_end_row(&csv);
    array_for_each (profile, input->processes) {
        struct recent_figures *rows = recent_figures_of(*profile);
        array_for_each (row, rows) {
            columns_csv(&csv, columns, row);
            csv_end_row(&csv);
        }
        arrfree(rows);
        caveats_print_aside(*profile);
    }
}
