#include "cli/render/caveats.h"
#include "cli/render/interludes.h"
#include "cli/render/steps.h"
#include "cli/render/table.h"
#include "cli/render/time_split.h"
#include "profile/memory_views.h"

struct column {
    int64_t device;
    const struct memory *memory; /* of a peak; NULL for busy time */
};

static struct column *choose_columns(const struct profile *profile)
{
    struct column *columns = NULL;
    array_for_each (device, profile->devices) {
        if (device->events)
            arrput(columns, ((struct column){device->device, NULL}));
    }
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory) && memory->peak_allocated != NONE)
            arrput(columns, ((struct column){memory->device, memory}));
    }
    return columns;
}

/* With device records missing, a step's device figures are only a lower bound. */
static struct short_text bounded(const struct step *step, struct short_text figure)
{
    struct short_text text;
    snprintf(text.text, sizeof(text.text), "%s%.40s", step->lacks_kernels ? ">= " : "",
             figure.text);
    return text;
}

static struct short_text cell(const struct profile *profile, const struct step *step,
                              const struct column *column)
{
    struct step_device row = profile_step_device(profile, step, column->device);
    if (!column->memory)
        return bounded(step, text_time(row.busy_ns));
    int64_t peak = memory_step_peak(column->memory, &row);
    return peak == NONE ? (struct short_text){"-"} : text_bytes(peak);
}

static bool has_devices(const struct column *columns)
{
    return columns && !columns[0].memory;
}

static void add_row(struct table *table, const struct profile *profile, const struct step *step,
                    const struct column *columns)
{
    TABLE_ROW(table, step->interlude ? interlude_name(step) : text_count(step->number).text,
              text_time(step->end - step->start).text,
              step->lacks_ops ? "-" : text_time(step->host_ns).text);
    if (has_devices(columns))
        table_add(table, bounded(step, text_count(step->device_events)).text);
    array_for_each (column, columns)
        table_add(table, cell(profile, step, column).text);
}

static void print_table(const struct profile *profile)
{
    struct column *columns = choose_columns(profile);
    struct table table = {.key_columns = 1};
    TABLE_ROW(&table, "step", "wall", "host in ops");
    if (has_devices(columns))
        table_add(&table, "device events");
    array_for_each (column, columns) {
        char heading[64];
        snprintf(heading, sizeof(heading), "%s %s", text_device(column->device).text,
                 column->memory ? "peak" : "busy");
        table_add(&table, heading);
    }
    const struct step **steps = interludes_among_steps(profile);
    array_for_each (step, steps)
        add_row(&table, profile, *step, columns);
    arrfree(steps);
    table_print(&table, stdout);
    arrfree(columns);
}

static void print_split_table(const struct profile *profile)
{
    struct table table = {.key_columns = 2};
    TABLE_ROW(&table, "step", "device", "wall", "compute", "comm", "copies", "input", "sync",
              "in op", "between", "stream", "launch", "unknown");
    array_for_each (step, profile->steps) {
        array_for_each (device, profile->devices) {
            struct step_device row = profile_step_device(profile, step, device->device);
            if (!device->events)
                continue;
            TABLE_ROW(&table, text_count(step->number).text, text_device(device->device).text,
                      text_time(step->end - step->start).text);
            for (int part = 0; part < PART_COUNT; part++)
                table_add(&table, time_step_has_split(step, &row)
                                      ? text_percent(row.parts[part], step->end - step->start).text
                                      : "-");
        }
    }
    table_print(&table, stdout);
    text_line(stdout, "From \"input\" on, the GPU is idle, and the columns say why.");
}

void steps_print_text(const struct input *input, bool is_split)
{
    array_for_each (profile, input->processes) {
        if (profile > input->processes)
            putchar('\n');
        caveats_print_heading(stdout, "", *profile);
        if (arrlen((*profile)->steps))
            (is_split ? print_split_table : print_table)(*profile);
        else
            text_line(stdout, "This recording has no steps.");
        caveats_print_losses(stdout, *profile);
    }
}
