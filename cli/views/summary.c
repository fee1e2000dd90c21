#include "cli/views/summary.h"

#include "cli/views/caveats.h"
#include "cli/views/collector.h"
#include "cli/views/efficiency.h"
#include "cli/views/ending.h"
#include "cli/views/findings.h"
#include "cli/views/health.h"
#include "cli/views/kept.h"
#include "cli/views/memory.h"
#include "cli/views/own_cost.h"
#include "cli/views/rankings.h"
#include "cli/views/ranks.h"
#include "cli/views/step_kinds.h"
#include "cli/views/steps.h"
#include "cli/views/time_split.h"
#include "profile/analysis/rankings.h"

#include <inttypes.h>

enum {
    TOP_HOLDERS = 5,
    SHOWN_RANKS = 8,
};

static void print_busy(FILE *out, const struct time_split *split)
{
    const struct profile *profile = split->profile;
    struct short_text name = text_device(split->device);
    struct short_text share = text_percent(split->busy_ns, split->wall_ns);
    if (!profile->steps) {
        text_line(out, "%s busy: %s, %s of the recording", name.text,
                  text_time(split->busy_ns).text, share.text);
        return;
    }
    struct label sample = {""};
    int64_t steps = profile_step_count(profile);
    if (split->steps < steps - !profile_is_timed(profile, profile->steps))
        sample = text_label(" (over %" PRId64 " of %" PRId64 " steps)", split->steps, steps);
    text_line(out, "%s busy: %s per step, %s of the mean step%s", name.text,
              text_time(split->mean.busy_ns).text, share.text, sample.text);
}

void summary_print_busy(FILE *out, const struct profile *profile)
{
    struct time_split *splits = time_splits(profile);
    array_for_each (split, splits)
        print_busy(out, split);
    time_splits_free(splits);
}

static void print_headlines(FILE *out, const struct profile *profile,
                            const struct time_split *splits)
{
    struct process_figures figures = process_figures_of(profile);
    caveats_print_heading(out, "", profile);
    process_print_steps(out, &figures);
    step_kinds_print_lines(out, profile);
    process_print_phases(out, &figures);
    array_for_each (split, splits)
        print_busy(out, split);
    efficiency_print_headlines(out, &figures.efficiency, &figures.classes);
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory))
            memory_print_headlines(out, profile, memory);
    }
    health_print(out, profile);
    columns_print_lines(out, process_columns, &figures);
    own_cost_print(out, profile);
}

bool summary_points_to_efficiency(const struct findings *job)
{
    return strcmp(verdict_bound(job), "gpu") == 0 &&
           findings_subject(job)->efficiency.covered_ns > 0;
}

static void print_verdict(FILE *out, const struct findings *job)
{
    verdict_print(out, job);
    if (summary_points_to_efficiency(job))
        text_line(out, "`steptape efficiency` shows which ops use the GPU poorly.");
}

static void print_work_totals(FILE *out, const struct work_totals *totals)
{
    if (totals->count[TAPE_KERNEL] + totals->count[TAPE_COPY] + totals->count[TAPE_MEMSET])
        text_line(out,
                  "in all: %" PRId64 " kernels (%s), %" PRId64 " copies (%s), %" PRId64
                  " memsets (%s)",
                  totals->count[TAPE_KERNEL], text_time(totals->sum_ns[TAPE_KERNEL]).text,
                  totals->count[TAPE_COPY], text_time(totals->sum_ns[TAPE_COPY]).text,
                  totals->count[TAPE_MEMSET], text_time(totals->sum_ns[TAPE_MEMSET]).text);
}

static void print_process(FILE *out, const struct profile *profile, bool has_totals)
{
    struct time_split *splits = time_splits(profile);
    print_headlines(out, profile, splits);
    if (has_totals)
        print_work_totals(out, &profile->totals);
    caveats_print_losses(out, profile);
    ending_print_unended(out, profile);
    caveats_print_warnings(out, profile);
    time_split_print(out, splits);
    step_kinds_print_table(out, profile);
    time_splits_free(splits);
}

void summary_print(FILE *out, const struct profile *profile)
{
    struct findings findings = findings_of(profile);
    print_verdict(out, &findings);
    findings_free(&findings);
    print_process(out, profile, true);
    if (!step_kinds_print_nodes(out, profile))
        rankings_print_nodes(out, profile, NULL, NULL);
    rankings_print_collectives(out, profile);
    array_for_each (memory, profile->memory) {
        const struct snapshot *peak = profile_snapshot(profile, memory, SNAPSHOT_PEAK);
        if (peak && peak->allocated && profile_is_main_memory(profile, memory))
            memory_print_holders(out, profile, peak, BY_HOLDER, TOP_HOLDERS);
    }
    memory_print_fatal_failures(out, profile);
}

void summary_print_job(FILE *out, const struct profile *subject, const struct findings *job)
{
    print_verdict(out, job);
    fputc('\n', out);
    ranks_print_table(out, &job->ranks, SHOWN_RANKS);
    ranks_print_caveats(out, &job->ranks);
    fputc('\n', out);
    print_process(out, subject, false);
    memory_print_fatal_failures(out, subject);
}

static cJSON *add_work_total(cJSON *process, const char *key, const struct work_totals *totals,
                             enum tape_work_kind kind)
{
    cJSON *total = cJSON_AddObjectToObject(process, key);
    json_add_integer(total, "count", totals->count[kind]);
    json_add_integer(total, "sum_ns", totals->sum_ns[kind]);
    return total;
}

static void add_work_totals(cJSON *process, const struct work_totals *totals)
{
    add_work_total(process, "kernels", totals, TAPE_KERNEL);
    cJSON *copies = add_work_total(process, "memcpys", totals, TAPE_COPY);
    json_add_integer(copies, "bytes", totals->copy_bytes);
    json_add_integer(copies, "count_without_bytes", totals->copies_without_bytes);
    add_work_total(process, "memsets", totals, TAPE_MEMSET);
    json_add_integer(process, "untimed_device_events", totals->untimed);
    json_add_integer(process, "device_events_without_launch", totals->without_launch);
}

static void add_devices(cJSON *process, const struct profile *profile)
{
    cJSON *devices = cJSON_AddObjectToObject(process, "devices");
    array_for_each (device, profile->devices) {
        if (!device->events)
            continue;
        struct device_figures figures = device_figures_of(profile, device);
        cJSON *object = cJSON_AddObjectToObject(devices, text_count(device->device).text);
        json_add_integer(object, "first_start_ns", device->first_start);
        json_add_integer(object, "span_ns", figures.span_ns);
        json_add_integer(object, "busy_ns", device->busy_ns);
        json_add_integer(object, "idle_ns", figures.idle_ns);
        json_add_integer(object, "compute_ns", device->compute_ns);
        json_add_integer(object, "communication_ns", device->communication_ns);
        json_add_integer(object, "exposed_communication_ns", figures.exposed_communication_ns);
    }
}

static void add_recording(cJSON *object, const struct profile *profile)
{
    const struct process *process = &profile->process;
    json_add_if_known(object, "pid", process->pid);
    json_add_text(object, "host", profile_text(profile, process->host));
    json_add_text(object, "program", profile_text(profile, process->program));
    ending_add_json(object, profile);
    kept_steps_add_json(object, profile);
    own_cost_add_json(object, profile);
    json_add_text(object, "step_rule",
                  arrlen(profile->steps) ? step_rule_key(arrlast(profile->steps).rule) : "");
    json_add_text(object, "step_marker", profile_text(profile, process->step_marker));
    json_add_if_known(object, "cupti_version", process->cupti_path ? process->cupti_version : NONE);
    json_add_integer(object, "kernels_paused_ns", profile->recording.kernels_paused_ns);
    json_add_if_known(object, "kernels_off_since_ns",
                      process->kernels_off_since ? process->kernels_off_since : NONE);
    json_add_integer(object, "graph_events_without_op", profile->totals.unmapped_graph_work);

    cJSON *devices = cJSON_AddObjectToObject(object, "device_info");
    array_for_each (device, profile->devices) {
        cJSON *info = cJSON_AddObjectToObject(devices, text_count(device->device).text);
        json_add_text(info, "name", profile_text(profile, device->name));
        json_add_text(info, "uuid", profile_text(profile, device->uuid));
        json_add_if_known(info, "memory_bytes", device->memory_bytes ? device->memory_bytes : NONE);
    }
    cJSON *warnings = cJSON_AddArrayToObject(object, "warnings");
    array_for_each (warning, profile->warnings)
        json_append_text(warnings, profile_text(profile, warning->text));
}

void summary_add_figures_json(cJSON *process, const struct process_figures *figures)
{
    struct findings findings = findings_of(figures->profile);
    verdict_add_json(process, &findings);
    findings_free(&findings);
    process_add_json(process, figures);
    step_kinds_add_json(process, figures->profile);
    struct time_split *splits = time_splits(figures->profile);
    time_split_add_json(process, splits);
    time_splits_free(splits);
}

cJSON *summary_json(const struct profile *profile)
{
    struct process_figures figures = process_figures_of(profile);
    cJSON *process = cJSON_CreateObject();
    json_add_if_known(process, "rank", profile->process.rank);
    json_add(process, "base_time_ns",
             profile->process.has_base_time ? json_integer(profile->process.base_time) : NULL);
    caveats_add_json(process, profile);
    add_work_totals(process, &profile->totals);
    add_devices(process, profile);
    steps_add_json(process, profile, false);
    summary_add_figures_json(process, &figures);
    rankings_add_ops_json(process, profile);
    collector_add_json(process, profile);
    health_add_json(process, profile);
    memory_add_summary_json(process, profile);
    rankings_add_nodes_json(process, profile, NULL);
    rankings_add_collectives_json(process, profile);
    add_recording(process, profile);
    return process;
}

struct csv_row {
    struct process_figures process;
    int64_t device;
    struct memory memory;
    const struct mean_step *mean;
    struct label verdict;
    const int64_t *categories, *classes;
};

static const struct column mean_step_columns[] = {
    {"wall_ns", NULL, UNIT_TIME, MEMBER(mean_step, wall_ns)},
    {NULL, NULL, GROUP(mean_step, parts, time_part_columns)},
    {0},
};

static void add_csv_rows(struct csv *csv, const struct column *columns,
                         const struct profile *profile)
{
    struct findings findings = findings_of(profile);
    struct csv_row row = {process_figures_of(profile), .verdict = verdict_text(&findings)};
    findings_free(&findings);
    row.classes = row.process.classes.sum_ns ? row.process.classes.ns : NULL;
    struct time_split *splits = time_splits(profile);
    int64_t *devices = ranked_devices(profile);
    array_for_each (device, devices) {
        row.device = *device;
        row.memory = memory_of_device(profile, *device);
        const struct time_split *split = array_find(each, splits, each->device == *device);
        row.mean = split ? &split->mean : NULL;
        row.categories = split ? split->mean.categories : NULL;
        columns_csv(csv, columns, &row);
        csv_end_row(csv);
    }
    arrfree(devices);
    time_splits_free(splits);
}

void summary_print_csv(const struct input *input)
{
    const struct column columns[] = {
        {"rank", NULL, UNIT_COUNT, MEMBER(csv_row, process.rank)},
        {"pid", NULL, UNIT_COUNT, MEMBER(csv_row, process.pid)},
        {"device", NULL, UNIT_DEVICE, MEMBER(csv_row, device)},
        {"steps", NULL, UNIT_COUNT, MEMBER(csv_row, process.run.steps)},
        {"median_step_ns", NULL, UNIT_TIME, MEMBER(csv_row, process.run.median_ns)},
        {"peak_allocated_bytes", NULL, UNIT_BYTES, MEMBER(csv_row, memory.peak_allocated)},
        {"peak_reserved_bytes", NULL, UNIT_BYTES, MEMBER(csv_row, memory.peak_reserved)},
        {NULL, NULL, GROUP(csv_row, mean, mean_step_columns), .is_pointer = true},
        {"verdict", NULL, UNIT_TEXT, MEMBER(csv_row, verdict)},
        {"category", NULL, GROUP(csv_row, categories, time_category_columns()), .is_pointer = true},
        {NULL, NULL, GROUP(csv_row, process, process_columns)},
        {"class_ns", NULL, GROUP(csv_row, classes, work_class_columns()), .is_pointer = true},
        {0},
    };
    struct csv csv = {.out = stdout};
    columns_csv_heading(&csv, "", columns);
    csv_end_row(&csv);
    array_for_each (profile, input->processes) {
        add_csv_rows(&csv, columns, *profile);
        caveats_print_aside(*profile);
    }
}
