#include "cli/render/comparison.h"

#include "cli/render/table.h"
#include "cli/render/time_split.h"
#include "profile/base/kernel_names.h"

#include <inttypes.h>

enum {
    SHOWN_ROWS = 5,
    PERCENT_COLUMN = 3,
    LEAST_SHOWN_PER_MILLE = 2 /* of a step */
};

static void add_row(struct table *table, const struct change *change,
                    struct short_text (*text_of)(int64_t), const char *name)
{
    int64_t by = change->after - change->before;
    const char *sign = by > 0 ? "+" : "";
    TABLE_ROW(table, text_of(change->before).text, text_of(change->after).text,
              text_label("%s%s", sign, text_of(by).text).text,
              change->before ? text_label("%s%s", sign, text_percent(by, change->before).text).text
                             : "new",
              change->noise < 0 ? "?" : text_of(change->noise).text, name);
}

static bool matters(const struct comparison *comparison, const struct change *change)
{
    return change_is_beyond_noise(change) &&
           llabs(change->after - change->before) >
               comparison->step_time.before / 1000 * LEAST_SHOWN_PER_MILLE;
}

static void add_section(struct table *table, const struct comparison *comparison,
                        const struct change *changes, const char *heading, bool shows_all)
{
    int64_t count = 0;
    array_for_each (change, changes) {
        if (!shows_all && (!matters(comparison, change) || count == SHOWN_ROWS))
            break;
        if (!count++) {
            table_start_row(table);
            TABLE_ROW(table, "before", "after", "change", "", "noise", heading);
        }
        char *brief =
            changes == comparison->kernels && !shows_all ? kernel_brief_name(change->name) : NULL;
        add_row(table, change, text_time, brief ? brief : change->name);
        free(brief);
    }
}

static void print_verdict(FILE *out, const struct change *step, const char *what)
{
    int64_t by = step->after - step->before;
    if (!change_is_beyond_noise(step))
        text_styled_line(out, STYLE_STRONG, "No change beyond the noise: %s takes %s, and took %s.",
                         what, text_time(step->after).text, text_time(step->before).text);
    else
        text_styled_line(
            out, by > 0 ? STYLE_BAD : STYLE_GOOD, "%s: %s takes %s %s, %s where it took %s.",
            by > 0 ? "Slower" : "Faster", what, text_percent(llabs(by), step->before).text,
            by > 0 ? "longer" : "less", text_time(step->after).text, text_time(step->before).text);
    if (step->noise < 0)
        text_line(out, "With fewer than three steps to go by, this may be only noise.");
}

void comparison_print(FILE *out, const struct comparison *comparison, bool shows_all)
{
    bool has_steps = comparison->steps_before || comparison->steps_after;
    print_verdict(out, &comparison->step_time, has_steps ? "a step" : "the recording");
    struct table table = {.ends_with_name = true, .companions = 1U << PERCENT_COLUMN};
    table_start_row(&table);
    TABLE_ROW(&table, "before", "after", "change", "", "noise", "figure");
    add_row(&table, &comparison->step_time, text_time,
            has_steps ? text_label("mean step, of %" PRId64 " and %" PRId64,
                                   comparison->steps_before, comparison->steps_after)
                            .text
                      : "whole recording");
    for (int part = 0; comparison->has_parts && part < PART_COUNT; part++) {
        const struct change *change = &comparison->parts[part];
        if (change->before || change->after)
            add_row(&table, change, text_time, part_phrase(part));
    }
    if (comparison->has_memory)
        add_row(&table, &comparison->peak_memory, text_bytes, "peak memory");
    add_section(&table, comparison, comparison->device_nodes, "node, on the device", shows_all);
    add_section(&table, comparison, comparison->host_nodes, "node, on the host", shows_all);
    add_section(&table, comparison, comparison->kernels, "kernel or copy", shows_all);
    table_print(&table, out);
    fputc('\n', out);
    if (comparison->has_parts && comparison->has_run_ahead)
        text_line(
            out,
            "The host ran ahead of the GPU, so the parts cover only the host's share of a step.");
    text_line(
        out, "Times are means over steps%s.",
        shows_all ? "" : "; --all adds nodes and kernels that changed little, or within the noise");
}

static cJSON *change_json(const struct change *change, const char *name_key)
{
    cJSON *object = cJSON_CreateObject();
    if (name_key)
        cJSON_AddStringToObject(object, name_key, change->name);
    json_add_integer(object, "before", change->before);
    json_add_integer(object, "after", change->after);
    json_add_integer(object, "change", change->after - change->before);
    json_add_if_known(object, "noise", change->noise);
    cJSON_AddBoolToObject(object, "beyond_noise", change_is_beyond_noise(change));
    return object;
}

static void add_changes(cJSON *object, const char *key, const struct change *changes,
                        const char *name_key)
{
    cJSON *list = cJSON_AddArrayToObject(object, key);
    array_for_each (change, changes)
        cJSON_AddItemToArray(list, change_json(change, name_key));
}

void comparison_add_json(cJSON *object, const struct comparison *comparison)
{
    cJSON_AddItemToObject(object, "step_time_ns", change_json(&comparison->step_time, NULL));
    cJSON_AddItemToObject(object, "peak_allocated_bytes",
                          comparison->has_memory ? change_json(&comparison->peak_memory, NULL)
                                                 : cJSON_CreateNull());
    cJSON *parts = cJSON_AddObjectToObject(object, "parts_ns");
    for (int part = 0; comparison->has_parts && part < PART_COUNT; part++)
        cJSON_AddItemToObject(parts, part_key(part), change_json(&comparison->parts[part], NULL));
    add_changes(object, "device_ns_by_node", comparison->device_nodes, "node");
    add_changes(object, "host_ns_by_node", comparison->host_nodes, "node");
    add_changes(object, "device_ns_by_kernel", comparison->kernels, "kernel");
}

void comparison_csv_heading(struct csv *csv)
{
    CSV_TEXTS(csv, "rank", "figure", "name", "before", "after", "change", "noise", "beyond_noise");
    csv_end_row(csv);
}

static void add_csv_row(struct csv *csv, int64_t rank, const char *figure, const char *name,
                        const struct change *change)
{
    csv_if_known(csv, rank);
    CSV_TEXTS(csv, figure, name);
    csv_integer(csv, change->before);
    csv_integer(csv, change->after);
    csv_integer(csv, change->after - change->before);
    csv_if_known(csv, change->noise);
    csv_flag(csv, change_is_beyond_noise(change));
    csv_end_row(csv);
}

void comparison_csv(struct csv *csv, int64_t rank, const struct comparison *comparison)
{
    add_csv_row(csv, rank, "step_time_ns", "", &comparison->step_time);
    if (comparison->has_memory)
        add_csv_row(csv, rank, "peak_allocated_bytes", "", &comparison->peak_memory);
    for (int part = 0; comparison->has_parts && part < PART_COUNT; part++)
        add_csv_row(csv, rank, "parts_ns", part_key(part), &comparison->parts[part]);
    array_for_each (change, comparison->device_nodes)
        add_csv_row(csv, rank, "device_ns_by_node", change->name, change);
    array_for_each (change, comparison->host_nodes)
        add_csv_row(csv, rank, "host_ns_by_node", change->name, change);
    array_for_each (change, comparison->kernels)
        add_csv_row(csv, rank, "device_ns_by_kernel", change->name, change);
}
