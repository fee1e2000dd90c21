#include "cli/views/comparison.h"

#include "cli/format/rates.h"
#include "profile/analysis/findings/findings.h"
#include "profile/analysis/memory.h"
#include "profile/analysis/time_words.h"
#include "profile/frameworks/kernel_names.h"

#include <inttypes.h>

enum {
    SHOWN_ROWS = 5,
    PERCENT_COLUMN = 3,
    LEAST_SHOWN_PER_MILLE = 2,  /* A smaller share of a step is shown only with --all. */
    NOTABLE_MEMORY_PERCENT = 5, /* The verdict tells of a larger change of the peak. */
    FIGURE_COUNT = 8,
};

#define CHANGE_COLUMNS(unit)                                                                       \
    {                                                                                              \
        {"before", "before", unit, MEMBER(change, before)},                                        \
            {"after", "after", unit, MEMBER(change, after)},                                       \
            {"change", "change", unit, MEMBER(change, by), .is_change = true},                     \
            {NULL, "", SHARE(change, by, before), .is_change = true},                              \
            {"noise", "noise", unit, MEMBER(change, noise)},                                       \
            {"beyond_noise", NULL, UNIT_FLAG, MEMBER(change, is_beyond_noise)}, {0},               \
    }

static const struct column time_columns[] = CHANGE_COLUMNS(UNIT_TIME);
static const struct column byte_columns[] = CHANGE_COLUMNS(UNIT_BYTES);
static const struct column fraction_columns[] = CHANGE_COLUMNS(UNIT_FRACTION);

static void add_heading(struct table *table, const char *heading)
{
    table_start_row(table); /* An empty row comes before each heading. */
    columns_add_headings(table, time_columns);
    table_add(table, heading);
}

static void add_row(struct table *table, const struct column *columns, const struct change *change,
                    const char *name)
{
    columns_add_row(table, columns, change);
    table_add(table, name);
}

static void add_section(struct table *table, const struct comparison *comparison,
                        const struct change *changes, const char *heading, bool shows_all)
{
    int64_t count = 0, least = comparison->step_time.before / 1000 * LEAST_SHOWN_PER_MILLE;
    array_for_each (change, changes) {
        bool matters = change->is_beyond_noise && llabs(change->by) > least;
        if (!shows_all && (!matters || count == SHOWN_ROWS))
            break;
        if (!count++)
            add_heading(table, heading);
        char *brief =
            changes == comparison->kernels && !shows_all ? kernel_brief_name(change->name) : NULL;
        add_row(table, time_columns, change, brief ? brief : change->name);
        free(brief);
    }
}

static void add_nodes(struct table *table, const struct comparison *comparison,
                      const struct change *changes, const char *heading, bool shows_all)
{
    struct strings names = {0};
    struct change *rows = comparison_folded(changes, &names);
    add_section(table, comparison, rows, heading, shows_all);
    arrfree(rows);
    strings_free(&names);
}

static struct label step_sentence(const struct comparison *comparison, bool follows_memory)
{
    const struct change *step = comparison_reported_time(comparison);
    const char *what = !comparison->steps_before        ? "the recording"
                       : step == &comparison->step_time ? "a step"
                                                        : "the mean step";
    if (!step->is_beyond_noise)
        return text_label("No change %sbeyond the noise: %s takes %s, and took %s before.",
                          follows_memory ? "in time " : "", what, text_time(step->after).text,
                          text_time(step->before).text);
    /* Steps that hardly vary have hardly any noise. */
    if (llabs(step->by) < step->before / 1000 * LEAST_SHOWN_PER_MILLE)
        return text_label("About the same%s: %s takes %s, and took %s before.",
                          follows_memory ? " time" : "", what, text_time(step->after).text,
                          text_time(step->before).text);
    return text_label(
        "%s: %s takes %s %s, %s where it took %s.", step->by > 0 ? "Slower" : "Faster", what,
        text_percent(llabs(step->by), step->before).text, step->by > 0 ? "longer" : "less",
        text_time(step->after).text, text_time(step->before).text);
}

static struct label non_step_sentence(const struct comparison *comparison,
                                      const struct non_step_change *change, const char *name)
{
    if (!comparison_is_notable(comparison, change))
        return (struct label){""};
    if (!change->per_step_after)
        return text_label(" %s between steps are gone; they added %s to each step.", name,
                          text_time(change->per_step_before).text);
    return text_label(" %s between steps add %s to each step, where they added %s.", name,
                      text_time(change->per_step_after).text,
                      change->per_step_before ? text_time(change->per_step_before).text
                                              : "nothing");
}

static struct label pause_sentence(const struct comparison *comparison)
{
    int64_t before = comparison->paused_before, after = comparison->paused_after;
    if (!before && !after)
        return (struct label){""};
    if (before && after)
        return text_label(" That leaves out pauses of %s, and of %s in the first run.",
                          text_time(after).text, text_time(before).text);
    return text_label(" That leaves out pauses of %s, which only the %s run has.",
                      text_time(before + after).text, after ? "second" : "first");
}

struct label comparison_non_step_sentences(const struct comparison *comparison)
{
    return text_label("%s%s",
                      non_step_sentence(comparison, &comparison->evaluations, "Evaluations").text,
                      non_step_sentence(comparison, &comparison->saves, "Checkpoint saves").text);
}

static struct label time_sentence(const struct comparison *comparison, bool follows_memory)
{
    return text_label("%s%s%s", step_sentence(comparison, follows_memory).text,
                      pause_sentence(comparison).text,
                      comparison_non_step_sentences(comparison).text);
}

/* Returns the verdict on the run's hang, or "". Only all its ranks together show who was absent. */
static struct label hang_of(struct profile **run)
{
    struct findings findings = {0};
    array_for_each (profile, run)
        findings_add(&findings, *profile);
    findings_finish(&findings);
    const struct finding *hang =
        array_find(finding, findings.all, finding->kind->priority == PRIORITY_HANG);
    struct label verdict = hang ? findings_describe(&findings, hang).verdict : (struct label){""};
    findings_free(&findings);
    return verdict;
}

/* Says how the process died. Its death is its first finding. A job that hangs is killed sooner or
 * later, so the hang comes first, unless the process had an error of its own. */
static struct label death_of(struct compared_process process)
{
    struct findings findings = findings_of(process.profile);
    struct label death = findings_describe(&findings, findings.all).verdict;
    findings_free(&findings);
    if (process.profile->process.exception || memory_ran_out(process.profile))
        return death;
    struct label hang = hang_of(process.run);
    return *hang.text && strcmp(hang.text, death.text) != 0
               ? text_label("%s %s", hang.text, death.text)
               : death;
}

static struct label fate_sentence(const struct comparison *comparison,
                                  struct compared_process before, struct compared_process after)
{
    if (comparison->fate != FIXED)
        return text_label("%s dies. The second run: %s",
                          comparison->fate == NOW_DIES ? "Now" : "Still", death_of(after).text);
    const struct change *peak = &comparison->peak_memory;
    struct label memory = {""};
    if (comparison->has_memory && peak->by < 0)
        memory = text_label(", and its peak is lower, %s where the first had reached %s",
                            text_bytes(peak->after).text, text_bytes(peak->before).text);
    return text_label("Fixed: the second run no longer dies%s. The first run: %s", memory.text,
                      death_of(before).text);
}

static struct label memory_sentence(const struct change *peak)
{
    return text_label(
        "%s memory: the peak is %s %s, %s where it was %s.", peak->by > 0 ? "More" : "Less",
        text_percent(llabs(peak->by), peak->before).text, peak->by > 0 ? "higher" : "lower",
        text_bytes(peak->after).text, text_bytes(peak->before).text);
}

/* Time comes first, unless only memory has changed, or only memory fails the check. */
static struct label time_and_memory_sentences(const struct comparison *comparison, double limit)
{
    const struct change *peak = &comparison->peak_memory;
    bool memory_fails = comparison_memory_rise(comparison) > limit;
    bool tells_memory =
        memory_fails || (comparison->has_memory && peak->is_beyond_noise &&
                         llabs(peak->by) > peak->before / 100 * NOTABLE_MEMORY_PERCENT);
    bool time_has_changed =
        comparison->has_times && comparison_reported_time(comparison)->is_beyond_noise;
    bool memory_leads =
        tells_memory &&
        (!time_has_changed || (memory_fails && comparison_time_rise(comparison) <= limit));
    struct label time = comparison->has_times
                            ? time_sentence(comparison, memory_leads)
                            : text_label("These inputs have no times to compare.");
    if (!tells_memory)
        return time;
    return memory_leads ? text_label("%s %s", memory_sentence(peak).text, time.text)
                        : text_label("%s %s", time.text, memory_sentence(peak).text);
}

struct label comparison_verdict(const struct comparison *comparison, struct compared_process before,
                                struct compared_process after, double limit)
{
    if (comparison->fate == BOTH_LIVE)
        return time_and_memory_sentences(comparison, limit);
    struct label fate = fate_sentence(comparison, before, after);
    return comparison->has_times
               ? text_label("%s %s", fate.text, time_sentence(comparison, false).text)
               : fate;
}

static void add_non_steps(struct table *table, const struct non_step_change *change,
                          const char *name)
{
    if (change->count_before || change->count_after)
        add_row(table, time_columns, &change->time,
                text_label("mean %s, of %" PRId64 " and %" PRId64, name, change->count_before,
                           change->count_after)
                    .text);
}

static void add_times(struct table *table, const struct comparison *comparison)
{
    if (comparison->steps_before) {
        add_row(table, time_columns, &comparison->step_time,
                text_label("median step, of %" PRId64 " and %" PRId64, comparison->steps_before,
                           comparison->steps_after)
                    .text);
        add_row(table, time_columns, &comparison->mean_step_time, "mean step, without the slowest");
        array_for_each (kind, comparison->kinds)
            add_row(table, time_columns, kind,
                    text_label("median step of kind %s", kind->name).text);
    } else {
        add_row(table, time_columns, &comparison->step_time, "whole recording");
    }
    for (int category = 0; comparison->has_parts && category < CATEGORY_COUNT; category++) {
        const struct change *change = &comparison->categories[category];
        if (change->before || change->after)
            add_row(table, time_columns, change, category_words[category].label);
    }
    add_non_steps(table, &comparison->evaluations, "evaluation");
    add_non_steps(table, &comparison->saves, "checkpoint save");
}

static const struct change *if_either(const struct change *change)
{
    return change->before != NONE || change->after != NONE ? change : NULL;
}

static void add_in_units(struct table *table, bool is_known, const char *sign, int64_t amount,
                         double unit)
{
    table_add(table,
              is_known ? text_label("%s%s", sign, text_in_units(amount, unit).text).text : "-");
}

/* The unit goes into the row's name, since in each cell it would widen the whole table. */
static void add_flops(struct table *table, const struct change *change, const char *per)
{
    bool is_large = (double)MAX(change->before, change->after) >= 1e12;
    bool has_both = change->by != UNKNOWN_CHANGE;
    double unit = is_large ? 1e12 : 1e9;
    int64_t by = has_both ? change->by : 0;
    const char *sign = by > 0 ? "+" : by < 0 ? "-" : "";
    table_start_row(table);
    add_in_units(table, change->before != NONE, "", change->before, unit);
    add_in_units(table, change->after != NONE, "", change->after, unit);
    add_in_units(table, has_both, sign, llabs(by), unit);
    table_add(table,
              has_both ? text_label("%s%s", sign, text_percent(llabs(by), change->before).text).text
                       : "-");
    add_in_units(table, change->noise >= 0, "", change->noise, unit);
    table_add(table, text_label("%sFLOP%s", is_large ? "T" : "G", per).text);
}

/* A faster dtype has a higher peak, so MFU can fall while the job gets faster. */
static void add_efficiency(struct table *table, const struct comparison *comparison)
{
    const char *before = comparison->precision_before, *after = comparison->precision_after;
    if (if_either(&comparison->mfu))
        add_row(table, fraction_columns, &comparison->mfu,
                before && after && strcmp(before, after) != 0
                    ? text_label("MFU in %s, then %s", before, after).text
                    : "MFU");
    if (if_either(&comparison->flops_per_second))
        add_flops(table, &comparison->flops_per_second, "/s");
    if (comparison->flops_per_step.is_beyond_noise)
        add_flops(table, &comparison->flops_per_step, " a step");
}

void comparison_print(FILE *out, const struct comparison *comparison, bool shows_all)
{
    if (comparison->has_times && comparison->step_time.noise < 0)
        text_line(out, "With fewer than three steps to go by, this may be only noise.");
    struct table table = {
        .ends_with_name = true, .has_paths = true, .companions = 1U << PERCENT_COLUMN};
    if (comparison->has_times || comparison->has_memory)
        add_heading(&table, "figure");
    if (comparison->has_times) {
        add_times(&table, comparison);
        add_efficiency(&table, comparison);
    }
    if (comparison->has_memory)
        add_row(&table, byte_columns, &comparison->peak_memory,
                comparison->fate == BOTH_LIVE ? "peak memory" : "peak memory, until a run died");
    add_nodes(&table, comparison, comparison->device_nodes, "node, on the device", shows_all);
    add_nodes(&table, comparison, comparison->host_nodes, "node, on the host", shows_all);
    add_section(&table, comparison, comparison->kernels, "kernel or copy", shows_all);
    table_print(&table, out);
    fputc('\n', out);
    if (comparison->has_times)
        text_line(out, "Parts, nodes and kernels are means over steps%s.",
                  shows_all ? "" : "; --all adds those that changed little, or within the noise");
    else if (comparison->fate != BOTH_LIVE)
        text_line(out, "Times are not compared, because a run has no steps after its set-up.");
    if (comparison->has_times && comparison->has_lower_bound)
        text_line(out,
                  "FLOP/s and MFU are not compared, because a run has products without a formula.");
}

/* A figure has a key of its own in JSON and CSV. Its change is NULL if unknown. */
struct figure {
    const char *key;
    const struct change *change;
    const struct column *columns;
};

static const struct change *if_any(const struct non_step_change *change)
{
    return change->count_before && change->count_after ? &change->time : NULL;
}

static struct figure figure_at(const struct comparison *comparison, int index)
{
    return (const struct figure[FIGURE_COUNT]){
        {"step_time_ns", comparison->has_times ? &comparison->step_time : NULL, time_columns},
        {"peak_allocated_bytes", comparison->has_memory ? &comparison->peak_memory : NULL,
         byte_columns},
        {"trimmed_mean_step_ns", comparison->has_times ? &comparison->mean_step_time : NULL,
         time_columns},
        {"evaluation_ns", if_any(&comparison->evaluations), time_columns},
        {"save_ns", if_any(&comparison->saves), time_columns},
        {"flops_per_step", if_either(&comparison->flops_per_step), time_columns},
        {"flops_per_second", if_either(&comparison->flops_per_second), time_columns},
        {"mfu", if_either(&comparison->mfu), fraction_columns},
    }[index];
}

static cJSON *figure_json(struct figure figure)
{
    return figure.change ? columns_json(cJSON_CreateObject(), figure.columns, figure.change) : NULL;
}

static cJSON *change_json(const struct change *change)
{
    return figure_json((struct figure){NULL, change, time_columns});
}

static void add_changes(cJSON *object, const char *key, const struct change *changes,
                        const char *name_key)
{
    cJSON *list = cJSON_AddArrayToObject(object, key);
    array_for_each (change, changes) {
        cJSON *item = json_append_object(list);
        cJSON_AddStringToObject(item, name_key, change->name);
        columns_json(item, time_columns, change);
    }
}

void comparison_add_json(cJSON *object, const struct comparison *comparison)
{
    static const char *const fates[] = {
        [BOTH_LIVE] = "", [FIXED] = "fixed", [NOW_DIES] = "now_dies", [BOTH_DIE] = "still_dies"};
    json_add_text(object, "fate", fates[comparison->fate]);
    for (int i = 0; i < FIGURE_COUNT; i++)
        json_add(object, figure_at(comparison, i).key, figure_json(figure_at(comparison, i)));
    cJSON *parts = cJSON_AddObjectToObject(object, "parts_ns");
    for (int part = 0; comparison->has_parts && part < PART_COUNT; part++)
        json_add(parts, part_key(part), change_json(&comparison->parts[part]));
    cJSON *categories = cJSON_AddObjectToObject(object, "categories_ns");
    for (int i = 0; comparison->has_parts && i < CATEGORY_COUNT; i++)
        json_add(categories, category_words[i].key, change_json(&comparison->categories[i]));
    add_changes(object, "step_time_ns_by_kind", comparison->kinds, "step_kind");
    add_changes(object, "device_ns_by_node", comparison->device_nodes, "node");
    add_changes(object, "host_ns_by_node", comparison->host_nodes, "node");
    add_changes(object, "device_ns_by_kernel", comparison->kernels, "kernel");
}

void comparison_csv_heading(struct csv *csv)
{
    CSV_TEXTS(csv, "rank", "figure", "name");
    columns_csv_heading(csv, "", time_columns);
    csv_text(csv, "pid");
    csv_end_row(csv);
}

static void add_csv_figure(struct csv *csv, const struct process *after, struct figure figure,
                           const char *name)
{
    if (!figure.change)
        return;
    csv_if_known(csv, after->rank);
    CSV_TEXTS(csv, figure.key, name);
    columns_csv(csv, figure.columns, figure.change);
    csv_if_known(csv, after->pid);
    csv_end_row(csv);
}

static void add_csv_row(struct csv *csv, const struct process *after, const char *figure,
                        const char *name, const struct change *change)
{
    add_csv_figure(csv, after, (struct figure){figure, change, time_columns}, name);
}

void comparison_csv(struct csv *csv, const struct process *after,
                    const struct comparison *comparison)
{
    for (int i = 0; i < FIGURE_COUNT; i++)
        add_csv_figure(csv, after, figure_at(comparison, i), "");
    for (int part = 0; comparison->has_parts && part < PART_COUNT; part++)
        add_csv_row(csv, after, "parts_ns", part_key(part), &comparison->parts[part]);
    for (int i = 0; comparison->has_parts && i < CATEGORY_COUNT; i++)
        add_csv_row(csv, after, "categories_ns", category_words[i].key, &comparison->categories[i]);
    array_for_each (change, comparison->kinds)
        add_csv_row(csv, after, "step_time_ns_by_kind", change->name, change);
    array_for_each (change, comparison->device_nodes)
        add_csv_row(csv, after, "device_ns_by_node", change->name, change);
    array_for_each (change, comparison->host_nodes)
        add_csv_row(csv, after, "host_ns_by_node", change->name, change);
    array_for_each (change, comparison->kernels)
        add_csv_row(csv, after, "device_ns_by_kernel", change->name, change);
}
