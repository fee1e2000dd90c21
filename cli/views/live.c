#include "cli/views/live.h"

#include "cli/format/characters.h"
#include "cli/format/columns.h"
#include "profile/analysis/time_words.h"

#include <inttypes.h>

/* A metric has one value for each of these, and its column describes the struct that is named. */
enum scope {
    OF_PROCESS, /* live_figures */
    OF_DEVICE,  /* recent_figures */
    OF_PART,    /* part_row */
    OF_LOSS,    /* live_loss */
};

struct part_row {
    int64_t ns;
};

#define LIVE(name) MEMBER(live_figures, name)
#define RECENT(name) MEMBER(recent_figures, name)

/* A column's key is the metric's name, and its heading the help. A name that ends in _total is a
 * counter's. The node exporter refuses files whose help for one name differs, and jobs of two
 * releases may share its folder: so a help text must never change. */
static const struct metric {
    struct column column;
    enum scope scope;
    enum {
        FOR_BOTH,
        ONLY_FOR_PROMETHEUS, /* A running job knows it already. */
    } use;
} metrics[] = {
    {{"steps_total", "Steps that have ended.", UNIT_COUNT, LIVE(steps)}, OF_PROCESS, FOR_BOTH},
    {{"step_time_seconds", "Mean time of the latest steps.", UNIT_TIME, LIVE(step_ns)},
     OF_PROCESS,
     FOR_BOTH},
    {{"median_step_time_seconds", "Median step time of the run so far.", UNIT_TIME,
      LIVE(median_step_ns)},
     OF_PROCESS,
     FOR_BOTH},
    {{"step_part_seconds", "Mean time that a GPU spent on one part of the latest steps.", UNIT_TIME,
      MEMBER(part_row, ns)},
     OF_PART,
     FOR_BOTH},
    {{"busy_ratio", "Share of the latest steps in which a GPU worked.",
      SHARE(recent_figures, busy_ns, of_ns)},
     OF_DEVICE,
     FOR_BOTH},
    {{"mfu_ratio", "Model FLOPs utilisation of the run so far.",
      SHARE(live_figures, exact.model_per_second, exact.peak_per_second)},
     OF_PROCESS,
     FOR_BOTH},
    {{"mfu_at_least_ratio", "Lower bound of the MFU, where some ops have no formula for FLOPs.",
      SHARE(live_figures, at_least.model_per_second, at_least.peak_per_second)},
     OF_PROCESS,
     FOR_BOTH},
    {{"flops_per_second", "Floating-point operations per second in the run so far.", UNIT_FLOP_RATE,
      LIVE(exact.per_second)},
     OF_PROCESS,
     FOR_BOTH},
    {{"memory_allocated_bytes", "Memory that tensors hold.", UNIT_BYTES, RECENT(allocated)},
     OF_DEVICE,
     FOR_BOTH},
    {{"memory_reserved_bytes", "Memory that the allocator holds, with its cache.", UNIT_BYTES,
      RECENT(reserved)},
     OF_DEVICE,
     FOR_BOTH},
    {{"memory_peak_allocated_bytes", "The most memory that tensors have held.", UNIT_BYTES,
      RECENT(peak_allocated)},
     OF_DEVICE,
     FOR_BOTH},
    {{"lost_records_total", "Records that are missing from the recording.", UNIT_COUNT,
      MEMBER(live_loss, count)},
     OF_LOSS,
     FOR_BOTH},
    {{"last_step_age_seconds", "Time from the end of the last step until these figures.", UNIT_TIME,
      LIVE(last_step_age_ns)},
     OF_PROCESS,
     FOR_BOTH},
    {{"last_step_timestamp_seconds", "Unix time at which the last step ended.", UNIT_TIME,
      LIVE(last_step_at)},
     OF_PROCESS,
     ONLY_FOR_PROMETHEUS},
    {{"start_timestamp_seconds", "Unix time at which the recording began.", UNIT_TIME,
      LIVE(started_at)},
     OF_PROCESS,
     ONLY_FOR_PROMETHEUS},
    {{"updated_timestamp_seconds", "Unix time of these figures.", UNIT_TIME, LIVE(updated_at)},
     OF_PROCESS,
     FOR_BOTH},
    {{"recording", "1 while the process is being recorded.", UNIT_FLAG, LIVE(is_recording)},
     OF_PROCESS,
     ONLY_FOR_PROMETHEUS},
    {{"ended", "1 once the process has ended.", UNIT_FLAG, LIVE(has_ended)},
     OF_PROCESS,
     ONLY_FOR_PROMETHEUS},
    {{"failed", "1 if the process ended with an error or by a signal.", UNIT_FLAG,
      LIVE(has_failed)},
     OF_PROCESS,
     ONLY_FOR_PROMETHEUS},
    {{"simulated", "1 if the GPU is simulated, so that its times mean nothing.", UNIT_FLAG,
      LIVE(is_simulated)},
     OF_PROCESS,
     FOR_BOTH},
};

struct value {
    double number;                  /* in seconds, bytes or as a ratio */
    const int64_t *device;          /* or NULL */
    const char *label, *label_text; /* of a part or a cause; or NULL */
};

static void add_if_known(struct value **values, const struct metric *metric, const void *row,
                         struct value value)
{
    if (columns_number(&metric->column, row, &value.number))
        arrput(*values, value);
}

/* The parts that took no time are there too, so that a chart's series do not come and go. */
static void add_parts(struct value **values, const struct metric *metric,
                      const struct recent_figures *device)
{
    for (int category = 0; device->split_steps && category < CATEGORY_COUNT; category++) {
        /* Only another profiler's trace has this one. */
        if (category != CATEGORY_PROFILER)
            add_if_known(values, metric,
                         &(struct part_row){device->categories[category] / device->split_steps},
                         (struct value){0, &device->device, "part", category_words[category].key});
    }
}

/* Returns an array, which the caller frees. */
static struct value *values_of(const struct metric *metric, const struct live_figures *figures)
{
    struct value *values = NULL;
    if (metric->scope == OF_PROCESS)
        add_if_known(&values, metric, figures, (struct value){0});
    for (int64_t i = 0; i < figures->device_count; i++) {
        const struct recent_figures *device = &figures->devices[i];
        if (metric->scope == OF_DEVICE)
            add_if_known(&values, metric, device, (struct value){.device = &device->device});
        else if (metric->scope == OF_PART)
            add_parts(&values, metric, device);
    }
    for (int64_t i = 0; metric->scope == OF_LOSS && i < figures->loss_count; i++)
        add_if_known(&values, metric, &figures->losses[i],
                     (struct value){.label = "cause", .label_text = figures->losses[i].cause});
    return values;
}

/* One byte that is not UTF-8 would make the exporter drop the file. */
static void print_label(FILE *out, const char *before, const char *name, const char *text)
{
    fprintf(out, "%s%s=\"", before, name);
    while (*text) {
        struct character character = character_at(text);
        if (*text == '\n')
            fputs("\\n", out);
        else if (*text == '"' || *text == '\\')
            fprintf(out, "\\%c", *text);
        else if (character_is_safe(character))
            fwrite(text, 1, character.length, out);
        else
            fputs("\uFFFD", out);
        text += character.length;
    }
    fputc('"', out);
}

static void print_sample(FILE *out, const char *name, const char *run_folder,
                         const struct live_process *process, const struct value *value)
{
    const struct live_figures *figures = process->figures;
    fprintf(out, "steptape_%s", name);
    print_label(out, "{", "run", run_folder);
    /* To Prometheus an empty label is none. */
    print_label(out, ",", "rank", figures->rank == NONE ? "" : text_count(figures->rank).text);
    fprintf(out, ",pid=\"%" PRId64 "\",id=\"%08" PRIx32 "\"", figures->pid, process->id);
    if (value->device)
        print_label(out, ",", "device", text_device(*value->device).text);
    if (value->label)
        print_label(out, ",", value->label, value->label_text);
    /* Timestamps keep their milliseconds. Finer digits would change with each reading of a clock.
     */
    if (strstr(name, "_timestamp_"))
        fprintf(out, "} %.3f\n", value->number);
    else
        fprintf(out, "} %.15g\n", value->number);
}

void live_print_prometheus(FILE *out, const char *run_folder, const struct live_process *processes)
{
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        const char *name = metric->column.key;
        bool is_described = false;
        array_for_each (process, processes) {
            struct value *values = values_of(metric, process->figures);
            if (values && !is_described)
                fprintf(out, "# HELP steptape_%s %s\n# TYPE steptape_%s %s\n", name,
                        metric->column.heading, name, strstr(name, "_total") ? "counter" : "gauge");
            is_described |= values != NULL;
            array_for_each (value, values)
                print_sample(out, name, run_folder, process, value);
            arrfree(values);
        }
    }
}

/* Such as steptape/step_part_seconds/gpu0/input. MLflow takes no colon in a key. */
static struct label key_of(const struct metric *metric, const struct value *value)
{
    struct label key = text_label("steptape/%s", metric->column.key);
    if (value->device) {
        struct short_text device = text_device(*value->device);
        int kind = (int)strcspn(device.text, ":");
        key = text_label("%s/%.*s%s", key.text, kind, device.text, device.text + kind + 1);
    }
    return value->label ? text_label("%s/%s", key.text, value->label_text) : key;
}

char *live_latest_json(const struct live_figures *figures)
{
    cJSON *object = cJSON_CreateObject();
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        struct value *values = metric->use == FOR_BOTH ? values_of(metric, figures) : NULL;
        array_for_each (value, values)
            cJSON_AddNumberToObject(object, key_of(metric, value).text, value->number);
        arrfree(values);
    }
    return json_to_line(object);
}
