#include "cli/views/steps.h"

#include "cli/format/failure.h"
#include "cli/views/caveats.h"
#include "cli/views/process.h"
#include "cli/views/step_kinds.h"
#include "cli/views/time_split.h"
#include "profile/analysis/memory.h"
#include "profile/analysis/rankings.h"
#include "profile/analysis/step_figures.h"
#include "profile/model/row_files.h"
#include "profile/model/step_rows.h"

#include <inttypes.h>

/* This holds one row of the run, and the one of its devices that choose_device() last chose. */
struct step_row {
    struct step_figures step;
    int64_t rank, pid;
    const char *kind, *rule;
    const char *step_kind; /* It is NULL unless the run has several, and the step is of one. */
    struct label label;
    struct step_device device;
    const int64_t *parts, *categories; /* They are NULL if the device has no time split. */
    int64_t split_ns, peak;            /* The peak is at the device's main level. */
};

/* A listing is the rows of one process. */
struct listing {
    const struct profile *profile;
    struct step_kind *kinds;
};

static struct listing listing_of(const struct profile *profile)
{
    return (struct listing){profile, step_kinds_of(profile)};
}

/* With device records missing, a step's device figures are only a lower bound. */
static const char *if_lower_bound(const void *row)
{
    return ((const struct step_row *)row)->step.lacks_kernels ? ">= " : "";
}

static const char *if_guessed(const void *row)
{
    return ((const struct step_row *)row)->step.is_exact ? "" : "~";
}

#define STEP(name) MEMBER(step_row, step.name)
#define DEVICE(name) MEMBER(step_row, device.name)

const struct column step_amount_columns[] = {
    {"host_op_ns", "host in ops", UNIT_TIME, MEMBER(step_amounts, host_op_ns),
     .data = ONLY_IN_JSON},
    {"host_gc_ns", NULL, UNIT_TIME, MEMBER(step_amounts, python_gc_ns), .data = ONLY_IN_JSON},
    {0},
};

static const struct column time_columns[] = {
    {NULL, "step", UNIT_TEXT, MEMBER(step_row, label)},
    {NULL, "time", UNIT_TIME, STEP(amounts.step_ns), .prefix = if_guessed},
    {NULL, NULL, GROUP(step_row, step.amounts, step_amount_columns)},
    {0},
};

static const struct column step_kind_columns[] = {
    {"step_kind", "kind", UNIT_TEXT, MEMBER(step_row, step_kind)},
    {0},
};

static const struct column work_columns[] = {
    {"start_ns", NULL, UNIT_TIME, STEP(start_ns)},
    {"wall_ns", NULL, UNIT_TIME, STEP(wall_ns)},
    {"step_ns", NULL, UNIT_TIME, STEP(amounts.step_ns)},
    {"device_events", "device events", UNIT_COUNT, STEP(amounts.device_events),
     .prefix = if_lower_bound},
    {"device_sum_ns", NULL, UNIT_TIME, STEP(amounts.device_sum_ns)},
    {0},
};

static const struct column timing_columns[] = {
    {"timed_from_ns", NULL, UNIT_TIME, STEP(timed_from_ns)},
    {"pause_ns", NULL, UNIT_TIME, STEP(amounts.pause_ns)},
    {"exact_time", NULL, UNIT_FLAG, STEP(is_exact)},
    {0},
};

static const struct column busy_columns[] = {
    {"device_events", NULL, UNIT_COUNT, DEVICE(events)},
    {"device_busy_ns", "busy", UNIT_TIME, DEVICE(busy_ns), .prefix = if_lower_bound},
    {0},
};

static const struct column peak_columns[] = {
    {"peak_allocated_bytes", NULL, UNIT_BYTES, DEVICE(peak_allocated)},
    {"peak_reserved_bytes", NULL, UNIT_BYTES, DEVICE(peak_reserved)},
    {"peak_driver_bytes", NULL, UNIT_BYTES, DEVICE(peak_driver)},
    {NULL, "peak", UNIT_BYTES, MEMBER(step_row, peak)},
    {0},
};

static const struct column detail_columns[] = {
    {"rule", NULL, UNIT_TEXT, MEMBER(step_row, rule), .data = ONLY_IN_JSON},
    {"missing_kernels", NULL, UNIT_FLAG, STEP(lacks_kernels)},
    {"missing_ops", NULL, UNIT_FLAG, STEP(lacks_ops), .data = ONLY_IN_JSON},
    {0},
};

/* Only merged rows have these in JSON. */
static const struct column merged_columns[] = {
    {"count", NULL, UNIT_COUNT, STEP(count)},
    {"first_step", NULL, UNIT_COUNT, STEP(number), .data = ONLY_IN_JSON},
    {"last_step", NULL, UNIT_COUNT, STEP(last_number)},
    {"slowest_ns", NULL, UNIT_TIME, STEP(slowest.ns), .data = ONLY_IN_JSON},
    {"slowest_step", NULL, UNIT_COUNT, STEP(slowest.number), .data = ONLY_IN_JSON},
    {0},
};

static void fill_row(struct step_row *row, const struct listing *listing, const struct step *step)
{
    const struct profile *profile = listing->profile;
    const struct step_kind *step_kind = step_kind_of(listing->kinds, step);
    static const char *const kinds[][2] = {
        {"step", "merged_steps"}, {"evaluation", "merged_evaluations"}, {"save", "merged_saves"}};
    const char *const *kind = kinds[!step->non_step ? 0 : 1 + (step->non_step == NON_STEP_SAVE)];
    *row = (struct step_row){step_figures_of(profile, step),
                             profile->process.rank,
                             profile->process.pid,
                             kind[step->merged_count > 0],
                             .rule = step_rule_key(step->rule),
                             step_kind ? step_kind->name.text : NULL};
}

/* A table gives the means of a merged row, so that they compare with the rows around it. */
static void fill_table_row(struct step_row *row, const struct listing *listing,
                           const struct step *step)
{
    fill_row(row, listing, step);
    struct step_figures *figures = &row->step;
    figures->amounts = step_amounts_mean(figures->amounts, figures->count);
    if (!step->merged_count)
        row->label = text_label("%s", step->non_step ? row->kind : text_count(step->number).text);
    else if (step->non_step)
        row->label =
            text_label("%" PRId64 " %s, mean", figures->count, row->kind + strlen("merged_"));
    else
        row->label = text_label("%" PRId64 "-%" PRId64 ", mean of %" PRId64, figures->number,
                                figures->last_number, figures->count);
}

static void choose_device(struct step_row *row, const struct profile *profile,
                          const struct step *step, int64_t device)
{
    row->device = profile_step_device(profile, step, device);
    row->split_ns = step_split_time(step, &row->device);
    row->parts = row->split_ns ? row->device.parts : NULL;
    row->categories = row->split_ns ? row->device.categories : NULL;
    if (profile->recording.lacks_times)
        row->device.busy_ns = NONE;
}

/* A failure ends the program, because part of a list would pass for all of it. */
static const struct step *next_row(struct row_walk *walk)
{
    const struct step *row = row_walk_next(walk);
    if (walk->has_failed)
        exit(command_fail("the rows in %s changed while they were read; try again",
                          walk->tables.profile->origin));
    return row;
}

static void add_table_row(struct table *table, const struct listing *listing,
                          const struct step *step, const struct column *columns)
{
    const struct profile *profile = listing->profile;
    struct step_row row;
    fill_table_row(&row, listing, step);
    columns_add_row(table, columns, &row);
    array_for_each (device, profile->devices) {
        choose_device(&row, profile, step, device->device);
        row.device.busy_ns /= row.step.count;
        if (device->events)
            columns_add_cells(table, busy_columns, &row);
    }
    array_for_each (memory, profile->memory) {
        if (!profile_is_main_memory(profile, memory) || memory->peak_allocated == NONE)
            continue;
        choose_device(&row, profile, step, memory->device);
        row.peak = memory_step_peak(memory, &row.device);
        columns_add_cells(table, peak_columns, &row);
    }
}

static void add_table_rows(struct table *table, const void *subject)
{
    const struct listing *listing = subject;
    const struct profile *profile = listing->profile;
    bool has_work = false;
    array_for_each (device, profile->devices)
        has_work |= device->events > 0;
    const struct column columns[] = {{INCLUDE(time_columns)},
                                     {INCLUDE(listing->kinds ? step_kind_columns : NULL)},
                                     {INCLUDE(has_work ? work_columns : NULL)},
                                     {0}};
    columns_add_headings(table, columns);
    array_for_each (device, profile->devices) {
        if (device->events)
            table_add(table, text_label("%s busy", text_device(device->device).text).text);
    }
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory) && memory->peak_allocated != NONE)
            table_add(table, text_label("%s peak", text_device(memory->device).text).text);
    }
    struct row_walk walk = row_walk_begin(profile, INT64_MIN);
    for (const struct step *step; (step = next_row(&walk));)
        add_table_row(table, listing, step, columns);
}

static void add_split_rows(struct table *table, const void *subject)
{
    const struct listing *listing = subject;
    const struct profile *profile = listing->profile;
    /* The list ends with the zeros after the last category that the run has. */
    struct column columns[4 + CATEGORY_COUNT + 1] = {
        time_columns[0],
        {NULL, "device", UNIT_DEVICE, DEVICE(device)},
        time_columns[1],
        {INCLUDE(listing->kinds ? step_kind_columns : NULL)}};
    for (int category = 0, next = 4; category < CATEGORY_COUNT; category++) {
        if (!time_has_category(profile, category))
            continue;
        columns[next] = (struct column){NULL, category_words[category].heading,
                                        SHARE(step_row, device.categories[0], split_ns)};
        columns[next++].member += category * sizeof(int64_t);
    }
    columns_add_headings(table, columns);
    struct step_row row;
    struct row_walk walk = row_walk_begin(profile, INT64_MIN);
    for (const struct step *step; (step = next_row(&walk));) {
        fill_table_row(&row, listing, step);
        array_for_each (device, profile->devices) {
            if (!device->events || step->non_step)
                continue;
            choose_device(&row, profile, step, device->device);
            columns_add_row(table, columns, &row);
        }
    }
}

static bool lists_merged_rows(const struct profile *profile)
{
    struct row_walk walk = row_walk_begin(profile, INT64_MIN);
    const struct step *step = NULL;
    while (profile->merging.until && (step = next_row(&walk)) && !step->merged_count)
        continue;
    return step;
}

static void print_table(const struct profile *profile, bool is_split)
{
    struct listing listing = listing_of(profile);
    struct table table = {.key_columns = is_split ? 2 : 1,
                          .add_rows = is_split ? add_split_rows : add_table_rows,
                          .subject = &listing};
    table_print(&table, stdout);
    arrfree(listing.kinds);
    step_kinds_print_lines(stdout, profile);
    if (is_split)
        text_line(stdout,
                  "These are the parts of `steptape summary`, as shares of each step's time.");
    if (lists_merged_rows(profile))
        text_line(stdout,
                  "Old steps were merged to save space, and their rows give means and the highest "
                  "peak. Record with a larger --max-size to keep more of them apart.");
    row_files_release(profile);
}

void steps_print_text(const struct input *input, bool is_split)
{
    array_for_each (each, input->processes) {
        const struct profile *profile = *each;
        if (each > input->processes)
            putchar('\n');
        caveats_print_heading(stdout, "", profile);
        struct process_figures figures = process_figures_of(profile);
        if (profile->loop)
            process_print_steps(stdout, &figures);
        if (figures.run.steps)
            print_table(profile_with_steps(profile), is_split);
        else
            text_line(stdout, "This recording has no steps.");
        if (figures.run.phases[PHASE_PAUSES].count)
            process_print_phases(stdout, &figures);
        caveats_print_losses(stdout, profile);
    }
}

void steps_print_csv(const struct input *input)
{
    const struct column columns[] = {
        {"rank", NULL, UNIT_COUNT, MEMBER(step_row, rank)},
        {"pid", NULL, UNIT_COUNT, MEMBER(step_row, pid)},
        {"step", NULL, UNIT_COUNT, STEP(number)},
        {"kind", NULL, UNIT_TEXT, MEMBER(step_row, kind)},
        {"device", NULL, UNIT_DEVICE, DEVICE(device)},
        {"start_ns", NULL, UNIT_TIME, STEP(start_ns)},
        {"wall_ns", NULL, UNIT_TIME, STEP(wall_ns)},
        {"host_op_ns", NULL, UNIT_TIME, STEP(amounts.host_op_ns)},
        {INCLUDE(busy_columns)},
        {INCLUDE(peak_columns)},
        {NULL, NULL, GROUP(step_row, parts, time_part_columns), .is_pointer = true},
        {INCLUDE(detail_columns)},
        {"step_ns", NULL, UNIT_TIME, STEP(amounts.step_ns)},
        {INCLUDE(timing_columns)},
        {"category", NULL, GROUP(step_row, categories, time_category_columns()),
         .is_pointer = true},
        {INCLUDE(merged_columns)},
        {INCLUDE(step_kind_columns)},
        {NULL, NULL, GROUP(step_row, step.amounts, step_amount_columns)},
        {0},
    };
    struct csv csv = {.out = stdout};
    columns_csv_heading(&csv, "", columns);
    csv_end_row(&csv);
    struct step_row row;
    array_for_each (profile, input->processes) {
        int64_t *devices = ranked_devices(*profile);
        struct listing listing = listing_of(*profile);
        struct row_walk walk = row_walk_begin(*profile, INT64_MIN);
        for (const struct step *step; (step = next_row(&walk));) {
            fill_row(&row, &listing, step);
            array_for_each (device, devices) {
                choose_device(&row, *profile, step, *device);
                columns_csv(&csv, columns, &row);
                csv_end_row(&csv);
            }
        }
        row_files_release(*profile);
        arrfree(devices);
        arrfree(listing.kinds);
        caveats_print_aside(*profile);
    }
}

/* The figures of devices go in objects that have a key for each device. */
static cJSON *row_json(const struct listing *listing, const struct step *step, bool has_details)
{
    const struct profile *profile = listing->profile;
    struct step_row row;
    fill_row(&row, listing, step);
    cJSON *object = cJSON_CreateObject();
    if (step->merged_count || step->non_step)
        json_add_text(object, "kind", row.kind);
    if (step->merged_count)
        columns_json(object, merged_columns, &row);
    else if (step->non_step)
        json_add_integer(object, "after_step", step->number);
    else
        json_add_text(object, "name", text_label("ProfilerStep#%" PRId64, step->number).text);
    columns_json(object, work_columns, &row);
    cJSON *busy = cJSON_AddObjectToObject(object, "device_busy_ns");
    bool has_peaks = has_details || step->non_step, is_single = has_details && !step->merged_count;
    if (is_single)
        json_add_if_known(object, "step", step->number);
    if (has_details) {
        columns_json(object, detail_columns, &row);
        columns_json(object, step_kind_columns, &row);
    }
    if (has_peaks) {
        columns_json(object, timing_columns, &row);
        columns_json(object, step_amount_columns, &row.step.amounts);
    }
    cJSON *spans = is_single ? cJSON_AddObjectToObject(object, "device_span_ns") : NULL;
    cJSON *splits = has_details ? cJSON_AddObjectToObject(object, "time_split") : NULL;
    cJSON *memory = has_peaks ? cJSON_AddObjectToObject(object, "memory") : NULL;
    step_for_each_device (device, profile, step) {
        choose_device(&row, profile, step, device->device);
        struct short_text key = text_count(row.device.device);
        if (row.device.events)
            json_add_integer(busy, key.text, row.device.busy_ns);
        if (spans && row.device.events)
            json_add_integer(spans, key.text, row.device.span_ns);
        if (splits && row.parts)
            json_add(splits, key.text, time_parts_json(row.parts, row.categories));
        if (memory)
            columns_json(cJSON_AddObjectToObject(memory, text_device(row.device.device).text),
                         peak_columns, &row);
    }
    return object;
}

enum row_list {
    LIST_BRIEF_STEPS,
    LIST_STEPS,
    LIST_NON_STEPS,
    LIST_MERGED,
};

static void put_rows(struct json_list *list, const void *subject, int which)
{
    const struct profile *profile = subject;
    if (which == LIST_NON_STEPS && !profile->non_steps)
        return;
    struct listing listing = listing_of(profile);
    struct row_walk walk = row_walk_begin(profile, INT64_MIN);
    for (const struct step *step; (step = next_row(&walk));) {
        bool is_listed = step->merged_count ? which == LIST_MERGED
                         : step->non_step   ? which == LIST_NON_STEPS
                                            : which <= LIST_STEPS;
        if (is_listed)
            json_list_put(list,
                          row_json(&listing, step, which != LIST_BRIEF_STEPS && !step->non_step));
    }
    arrfree(listing.kinds);
    /* The merged rows are the last of a process's lists, so its files can now be closed. */
    if (which == LIST_MERGED)
        row_files_release(profile);
}

void steps_add_json(cJSON *process, const struct profile *profile, bool with_details)
{
    json_add_streamed(process, "steps", put_rows, profile,
                      with_details ? LIST_STEPS : LIST_BRIEF_STEPS);
    json_add_streamed(process, "set_apart", put_rows, profile, LIST_NON_STEPS);
    json_add_streamed(process, "merged", put_rows, profile, LIST_MERGED);
}

void steps_print_json(const struct input *input)
{
    cJSON *document = cJSON_CreateObject();
    cJSON *processes = cJSON_AddArrayToObject(document, "processes");
    array_for_each (profile, input->processes) {
        cJSON *process = json_append_object(processes);
        json_add_if_known(process, "rank", (*profile)->process.rank);
        json_add_if_known(process, "pid", (*profile)->process.pid);
        caveats_add_json(process, *profile);
        struct process_figures figures = process_figures_of(*profile);
        process_add_json(process, &figures);
        step_kinds_add_json(process, *profile);
        steps_add_json(process, *profile, true);
    }
    json_print(document);
}
