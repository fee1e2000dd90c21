#include "cli/views/path.h"

#include "cli/format/columns.h"
#include "cli/views/caveats.h"

#include <inttypes.h>

enum {
    SHOWN_ROWS = 15
};

static const char *const keys[LINK_KIND_COUNT] = {"device", "host", "between_ops", "delay"};

static void add_times(cJSON *object, const struct path_row *row)
{
    json_add_integer(object, "total_ns", row->total_ns);
    for (int kind = 0; kind < LINK_KIND_COUNT; kind++)
        json_add_integer(object, text_label("%s_ns", keys[kind]).text, row->ns[kind]);
}

static void add_link(cJSON *links, const struct path_report *report, const struct path_link *link)
{
    cJSON *item = json_append_object(links);
    cJSON_AddStringToObject(item, "kind", keys[link->kind]);
    json_add_integer(item, "start_ns", link->start);
    json_add_integer(item, "end_ns", link->end);
    json_add_text(item, "node",
                  link->exec == NONE
                      ? ""
                      : profile_node_name(report->profile, report->step->execs[link->exec].node));
    if (link->work == NONE)
        return;
    const struct work *work = &report->step->work[link->work];
    cJSON_AddStringToObject(item, "name", profile_text(report->profile, work->name));
    json_add_integer(item, "device", work->device);
    json_add_integer(item, "stream", work->stream);
}

void path_print_json(const struct path_report *report)
{
    const struct profile *profile = report->profile;
    cJSON *document = cJSON_CreateObject();
    json_add_integer(document, "step", profile_detail_number(profile, report->step));
    add_times(document, &report->all);
    cJSON_AddBoolToObject(document, "follows_earlier_work", report->path.follows_earlier_work);
    json_add_integer(document, "inferred_waits", report->path.inferred_waits);
    cJSON_AddBoolToObject(document, "partial", report->step->header.is_partial != 0);
    cJSON *nodes = cJSON_AddArrayToObject(document, "nodes");
    array_for_each (row, report->rows) {
        cJSON *item = json_append_object(nodes);
        cJSON_AddStringToObject(item, "node", row->name);
        json_add_source(item, row->source);
        add_times(item, row);
    }
    cJSON *links = cJSON_AddArrayToObject(document, "links");
    array_for_each (link, report->path.links)
        add_link(links, report, link);
    caveats_add_json(document, profile);
    json_print(document);
}

void path_print_csv(const struct path_report *report)
{
    const struct profile *profile = report->profile;
    struct csv csv = {.out = stdout};
    CSV_TEXTS(&csv, "step", "total_ns");
    for (int kind = 0; kind < LINK_KIND_COUNT; kind++)
        csv_text(&csv, text_label("%s_ns", keys[kind]).text);
    CSV_TEXTS(&csv, "node", "source");
    csv_end_row(&csv);
    array_for_each (row, report->rows) {
        CSV_IF_KNOWN(&csv, profile_detail_number(profile, report->step), row->total_ns);
        csv_each_if_known(&csv, row->ns, LINK_KIND_COUNT);
        csv_text(&csv, row->name);
        csv_source(&csv, row->source);
        csv_end_row(&csv);
    }
    caveats_print_aside(profile);
    if (report->step->header.is_partial)
        text_line(stderr, PARTIAL_STEP_NOTE);
}

static void add_row(struct table *table, const struct path_report *report,
                    const struct path_row *row, const char *name)
{
    TABLE_ROW(table, text_time(row->total_ns).text,
              text_percent(row->total_ns, report->all.total_ns).text);
    for (int kind = 0; kind < LINK_KIND_COUNT; kind++)
        table_add(table, text_time(row->ns[kind]).text);
    table_add(table, name);
}

static void print_notes(const struct path_report *report)
{
    const struct step *row = profile_step_of(report->profile, report->step);
    if (report->path.follows_earlier_work)
        text_line(stdout,
                  "The path starts when the GPU has finished work that was launched earlier.");
    if (report->path.inferred_waits)
        text_line(
            stdout,
            "Waits between streams that were not recorded, but inferred from timing: %" PRId64,
            report->path.inferred_waits);
    if (report->step->header.is_partial)
        text_line(stdout, PARTIAL_STEP_NOTE);
    if (row && row->lacks_kernels)
        text_line(
            stdout,
            "Some of that step's kernels or copies were not recorded, so the path may miss them.");
}

void path_print_text(const struct path_report *report, bool shows_all)
{
    const struct profile *profile = report->profile;
    caveats_print_heading(stdout, "", profile);
    if (profile->steps)
        text_styled_line(stdout, STYLE_STRONG, "Critical path of step %" PRId64,
                         profile_detail_number(profile, report->step));
    else
        text_styled_line(stdout, STYLE_STRONG, "Critical path of the whole recording");
    struct table table = {.ends_with_name = true, .has_paths = true};
    TABLE_ROW(&table, "total", "share", "device", "host in op", "before op", "delay",
              "node (source)");
    add_row(&table, report, &report->all, "(whole path)");
    struct strings names = {0};
    struct path_row *rows = critical_path_folded(report->rows, &names);
    int64_t shown = shows_all ? arrlen(rows) : MIN(arrlen(rows), SHOWN_ROWS);
    for (const struct path_row *row = rows; row < rows + shown; row++)
        add_row(&table, report, row, text_place(row->name, row->source, "").text);
    table_print(&table, stdout);
    if (shown < arrlen(rows))
        text_line(stdout, "  (%td more; --all lists them)", arrlen(rows) - shown);
    arrfree(rows);
    strings_free(&names);
    print_notes(report);
    caveats_print_losses(stdout, profile);
}
