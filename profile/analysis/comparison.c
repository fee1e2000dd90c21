#include "profile/analysis/comparison.h"

#include "profile/analysis/efficiency/efficiency.h"
#include "profile/analysis/folding.h"
#include "profile/analysis/memory.h"
#include "profile/analysis/step_kinds.h"
#include "profile/analysis/time_split.h"
#include "profile/base/statistics.h"
#include "profile/frameworks/kernel_names.h"
#include "profile/model/step_bins.h"
#include "profile/model/step_times.h"

#include <math.h>

enum {
    NOTABLE_PERCENT = 10
};

enum measure {
    DEVICE_BY_NODE,
    HOST_BY_NODE,
    DEVICE_BY_KERNEL
};

static struct change change_between(struct estimate before, struct estimate after)
{
    int64_t by = after.value - before.value, noise = noise_of_change(before, after);
    return (struct change){NULL, before.value, after.value, by, noise, llabs(by) > MAX(noise, 0)};
}

/* A series has one figure of some rows, in time order. In a long run each value is the mean of a
 * group's rows. The noise of a mean follows from those as it does from single values. */
struct series {
    int64_t *values;
    int64_t sum, count;
    int64_t group, group_sum, group_count; /* These make up the last value. */
};

static void series_add(struct series *series, const struct profile *profile, const struct step *row,
                       int64_t sum)
{
    int64_t group = row->serial >> profile->merging.group_bits;
    if (!series->values || !profile->merging.until || group != series->group) {
        arrput(series->values, 0);
        series->group = group;
        series->group_sum = series->group_count = 0;
    }
    series->sum += sum;
    series->count += step_weight(row);
    series->group_sum += sum;
    series->group_count += step_weight(row);
    arrlast(series->values) = series->group_sum / series->group_count;
}

struct step_time_estimates {
    struct estimate median, typical;
    int64_t steps;
};

static struct step_time_estimates step_times_of(const struct profile *profile, struct run_times run)
{
    struct series series = {0};
    int64_t slowest = 0;
    array_for_each (step, profile->steps) {
        if (!timed_set_has(run.set, step))
            continue;
        series_add(&series, profile, step, step_time(profile, step));
        slowest = MAX(slowest, slowest_in_row(profile, step).ns);
    }
    struct sample *samples = timed_steps(profile);
    if (!series.values) {
        arrput(series.values, profile_length(profile));
        arrput(samples, ((struct sample){*series.values, 1}));
    }
    struct step_time_estimates times = {estimate_median(samples, series.values),
                                        estimate_typical(series.values), series.count};
    if (profile->merging.until && series.count >= STEPS_TO_SPARE_ONE) {
        times.median.value = run.median_ns;
        times.median.noise += run.has_exact_median ? 0 : run.median_ns / BIN_ERROR_FRACTION;
        times.typical.value = (series.sum - slowest) / (series.count - 1);
    }
    arrfree(samples);
    arrfree(series.values);
    return times;
}

static struct estimate kind_time(const struct profile *profile, const struct step_kind *kinds,
                                 const struct step_kind *kind)
{
    struct timed_set timed = timed_set_of(profile);
    struct series series = {0};
    struct sample *samples = NULL;
    array_for_each (step, profile->steps) {
        if (!timed_set_has(timed, step) || step_kind_of(kinds, step) != kind)
            continue;
        int64_t ns = step_time(profile, step);
        series_add(&series, profile, step, ns);
        arrput(samples, ((struct sample){ns / step_weight(step), step_weight(step)}));
    }
    struct estimate estimate = estimate_median(samples, series.values);
    arrfree(samples);
    arrfree(series.values);
    return estimate;
}

static void compare_kinds(struct comparison *found, const struct profile *before,
                          const struct profile *after)
{
    struct step_kind *old = step_kinds_of(before), *new = step_kinds_of(after);
    array_for_each (was, old) {
        const struct step_kind *is =
            array_find(kind, new, strcmp(kind->name.text, was->name.text) == 0);
        if (!is)
            continue;
        arrput(found->kinds,
               change_between(kind_time(before, old, was), kind_time(after, new, is)));
        arrlast(found->kinds).name =
            strings_get(&found->names, strings_add_text(&found->names, was->name.text));
    }
    arrfree(old);
    arrfree(new);
}

static struct estimate non_step_time(const struct profile *profile, enum non_step_kind kind,
                                     int64_t *count)
{
    struct series series = {0};
    array_for_each (non_step, profile->non_steps) {
        if (non_step->non_step == kind)
            series_add(&series, profile, non_step, step_time(profile, non_step));
    }
    *count = series.count;
    struct estimate estimate = estimate_mean(series.values);
    if (series.count > arrlen(series.values))
        estimate.value = series.sum / series.count;
    arrfree(series.values);
    return estimate;
}

static struct non_step_change compare_non_steps(const struct profile *before,
                                                const struct profile *after,
                                                enum non_step_kind kind)
{
    struct non_step_change found = {0};
    found.time = change_between(non_step_time(before, kind, &found.count_before),
                                non_step_time(after, kind, &found.count_after));
    if (!found.count_before || !found.count_after)
        found.time = (struct change){NULL, found.count_before ? found.time.before : NONE,
                                     found.count_after ? found.time.after : NONE, UNKNOWN_CHANGE,
                                     .noise = NONE};
    return found;
}

/* `index` is a part, or PART_COUNT plus a category. */
static struct estimate share_of_step(const struct time_split *split, int index)
{
    struct series series = {0};
    struct step_device row;
    array_for_each (step, split->profile->steps) {
        if (time_split_covers(split, step, &row))
            series_add(&series, split->profile, step,
                       index < PART_COUNT ? row.parts[index] : row.categories[index - PART_COUNT]);
    }
    struct estimate estimate = estimate_mean(series.values);
    estimate.value =
        index < PART_COUNT ? split->mean.parts[index] : split->mean.categories[index - PART_COUNT];
    arrfree(series.values);
    return estimate;
}

/* A tally has one measure of one run. Both runs share `names`, so its ids join their tallies. */
struct tally {
    const struct profile *profile;
    enum measure measure;
    struct strings *names;
    struct map ids; /* It maps the profile's own string ids to shared ones. */
    struct tally_entry {
        int64_t sum;
        int64_t *series; /* It has a value for each kept step. */
    } * entries;         /* A shared id is an index into these. */
    int64_t kept_steps;
};

static struct tally_entry *entry_of(struct tally *tally, string_id own)
{
    string_id id = map_get(&tally->ids, own, NONE);
    if (id == NONE) {
        const char *text = profile_text(tally->profile, own);
        char *name =
            tally->measure == DEVICE_BY_KERNEL ? kernel_demangled(text) : must_format("%s", text);
        map_put(&tally->ids, own, id = strings_add_text(tally->names, name));
        free(name);
    }
    return array_at(tally->entries, id);
}

static int64_t time_in(const struct tally *tally, const struct node_figures *figures)
{
    return tally->measure == HOST_BY_NODE ? figures->host_ns : figures->accelerator_ns;
}

static void add_sample(struct tally *tally, string_id name, int64_t ns)
{
    struct tally_entry *entry = entry_of(tally, name);
    *array_at(entry->series, tally->kept_steps) += ns;
}

/* Means are of all averaged steps. Only the kept ones can give the noise. */
static void tally_fill(struct tally *tally)
{
    const struct profile *profile = tally->profile;
    enum step_class averaged = profile_averaged_class(profile);
    bool is_by_kernel = tally->measure == DEVICE_BY_KERNEL;
    const struct node_figures *totals =
        is_by_kernel ? profile->kernel_totals : profile->node_totals;
    array_for_each (figures, totals) {
        if (figures->step_class == averaged)
            entry_of(tally, is_by_kernel ? figures->source : profile->nodes[figures->node].name)
                ->sum += time_in(tally, figures);
    }
    array_for_each (step, profile->kept) {
        const struct step *row = profile_step_of(profile, step);
        if (!row || step->header.is_partial || row->step_class != averaged)
            continue;
        for (int64_t i = 0; is_by_kernel && i < arrlen(step->work); i++) {
            if (step->work[i].exec != NONE)
                add_sample(tally, step->work[i].name, step->work[i].end - step->work[i].start);
        }
        for (int64_t i = 0; !is_by_kernel && i < arrlen(step->figures); i++)
            add_sample(tally, profile->nodes[step->figures[i].node].name,
                       time_in(tally, &step->figures[i]));
        tally->kept_steps++;
    }
}

static struct estimate take_estimate(struct tally *tally, string_id id, int64_t steps)
{
    struct tally_entry *entry = array_at(tally->entries, id);
    if (tally->kept_steps)
        (void)array_at(entry->series, tally->kept_steps - 1);
    struct estimate estimate = estimate_mean(entry->series);
    estimate.value = entry->sum / MAX(steps, 1);
    arrfree(entry->series);
    return estimate;
}

static int largest_first(const void *a, const void *b)
{
    const struct change *x = a, *y = b;
    int order = ORDER(y->is_beyond_noise, x->is_beyond_noise) ?: ORDER(llabs(y->by), llabs(x->by));
    return order ?: strcmp(x->name, y->name);
}

static int64_t size_of_change(const void *row)
{
    return llabs(((const struct change *)row)->by);
}

static int64_t direction_of_change(const void *row)
{
    const struct change *change = row;
    return change->is_beyond_noise ? ORDER(change->by, 0) : 0;
}

/* Layers tend to vary together, so their noises add up in full. */
static void add_change(void *row, const void *other)
{
    struct change *sum = row;
    const struct change *more = other;
    sum->before += more->before;
    sum->after += more->after;
    sum->by += more->by;
    sum->noise = sum->noise < 0 || more->noise < 0 ? NONE : sum->noise + more->noise;
    sum->is_beyond_noise = llabs(sum->by) > MAX(sum->noise, 0);
}

struct change *comparison_folded(const struct change *changes, struct strings *names)
{
    static const struct row_kind kind = {ROW_KIND(change, name), .weight = size_of_change,
                                         direction_of_change, add_change, largest_first};
    struct change *rows = NULL;
    array_for_each (change, changes)
        arrput(rows, *change);
    fold_rows(rows, &kind, chosen_folding, names);
    return rows;
}

static struct change *changes_in(const struct profile *before, const struct profile *after,
                                 enum measure measure, struct strings *names)
{
    struct tally old = {before, measure, .names = names}, new = {after, measure, .names = names};
    tally_fill(&old);
    tally_fill(&new);
    int64_t old_steps = profile_averaged_count(before), new_steps = profile_averaged_count(after);
    struct change *changes = NULL;
    for (string_id id = 0; id <= strings_count(names); id++) {
        struct change change =
            change_between(take_estimate(&old, id, old_steps), take_estimate(&new, id, new_steps));
        change.name = strings_get(names, id);
        if (change.before || change.after)
            arrput(changes, change);
    }
    array_sort(changes, largest_first);
    arrfree(old.entries);
    arrfree(new.entries);
    map_free(&old.ids);
    map_free(&new.ids);
    return changes;
}

static void compare_times(struct comparison *found, const struct profile *before,
                          const struct profile *after)
{
    struct run_times first = run_times_of(before), second = run_times_of(after);
    struct step_time_estimates was = step_times_of(before, first),
                               is = step_times_of(after, second);
    found->steps_before = was.steps;
    found->steps_after = is.steps;
    found->step_time = change_between(was.median, is.median);
    found->mean_step_time = change_between(was.typical, is.typical);
    compare_kinds(found, before, after);
    found->evaluations = compare_non_steps(before, after, NON_STEP_EVALUATION);
    found->evaluations.per_step_before = loop_time_per_step(&first.loop, PHASE_EVALUATIONS);
    found->evaluations.per_step_after = loop_time_per_step(&second.loop, PHASE_EVALUATIONS);
    found->saves = compare_non_steps(before, after, NON_STEP_SAVE);
    found->saves.per_step_before = loop_time_per_step(&first.loop, PHASE_SAVES);
    found->saves.per_step_after = loop_time_per_step(&second.loop, PHASE_SAVES);
    found->paused_before = first.loop.phases[PHASE_PAUSES].ns;
    found->paused_after = second.loop.phases[PHASE_PAUSES].ns;
    found->host_nodes = changes_in(before, after, HOST_BY_NODE, &found->names);
    struct time_split *old = time_splits(before), *new = time_splits(after);
    /* Without all device records, a kernel that was not seen would look like a saving. */
    if ((found->has_parts = old && new)) {
        for (int i = 0; i < PART_COUNT + CATEGORY_COUNT; i++)
            *(i < PART_COUNT ? &found->parts[i] : &found->categories[i - PART_COUNT]) =
                change_between(share_of_step(old, i), share_of_step(new, i));
        found->device_nodes = changes_in(before, after, DEVICE_BY_NODE, &found->names);
        found->kernels = changes_in(before, after, DEVICE_BY_KERNEL, &found->names);
    }
    time_splits_free(old);
    time_splits_free(new);
}

bool comparison_has_steps(const struct profile *profile)
{
    return profile_averaged_class(profile_with_steps(profile)) < CLASS_WARM_UP &&
           !died_in_set_up(profile);
}

static bool has_died(const struct profile *profile)
{
    return process_has_failed(&profile->process) || memory_ran_out(profile);
}

/* `noise` is a share of the figure, and negative if unknown. */
static struct change change_of_rate(int64_t before, int64_t after, double noise)
{
    if (before == NONE || after == NONE)
        return (struct change){NULL, before, after, UNKNOWN_CHANGE, .noise = NONE};
    int64_t amount = noise < 0 ? NONE : (int64_t)MIN((double)before * noise, 0x1p62);
    return (struct change){NULL,           before, after,
                           after - before, amount, llabs(after - before) > MAX(amount, 0)};
}

static int64_t mfu_billionths(const struct flop_rates *rates)
{
    if (rates->model_per_second == NONE || rates->peak_per_second == NONE)
        return NONE;
    return llround(
        MIN(1e9 * (double)rates->model_per_second / (double)rates->peak_per_second, 0x1p62));
}

static void compare_efficiency(struct comparison *found, const struct profile *before,
                               const struct profile *after)
{
    struct efficiency old = efficiency_of(before), new = efficiency_of(after);
    const struct change *time = &found->step_time;
    /* Where shapes vary, the figures come from a sample, whose error is not known. */
    bool is_sampled = old.shapes_vary || new.shapes_vary;
    double noise =
        found->has_times && !is_sampled ? (double)time->noise / (double)MAX(time->before, 1) : -1;
    found->flops_per_step =
        change_of_rate(old.exact.per_step, new.exact.per_step, is_sampled ? -1 : 0);
    found->flops_per_second = change_of_rate(old.exact.per_second, new.exact.per_second, noise);
    found->mfu = change_of_rate(mfu_billionths(&old.exact), mfu_billionths(&new.exact), noise);
    found->precision_before = old.precision;
    found->precision_after = new.precision;
    found->has_lower_bound = old.at_least.per_second != NONE || new.at_least.per_second != NONE;
}

struct comparison comparison_of(const struct profile *before, const struct profile *after)
{
    struct comparison found = {
        .fate = has_died(before)  ? has_died(after) ? BOTH_DIE : FIXED
                : has_died(after) ? NOW_DIES
                                  : BOTH_LIVE,
        .peak_memory = change_between((struct estimate){.value = profile_peak_memory(before)},
                                      (struct estimate){.value = profile_peak_memory(after)})};
    found.has_memory = found.peak_memory.before != NONE && found.peak_memory.after != NONE;
    found.has_times = comparison_has_steps(before) == comparison_has_steps(after) &&
                      (comparison_has_steps(before) || found.fate == BOTH_LIVE) &&
                      !before->recording.lacks_times && !after->recording.lacks_times;
    if (found.has_times)
        compare_times(&found, profile_with_steps(before), profile_with_steps(after));
    compare_efficiency(&found, before, after);
    return found;
}

static double rise_of(const struct change *change)
{
    return change->is_beyond_noise ? (double)change->by / (double)MAX(change->before, 1) : 0;
}

/* The mean shows what the median hides: a stall in every tenth step. */
const struct change *comparison_reported_time(const struct comparison *comparison)
{
    double median = rise_of(&comparison->step_time), mean = rise_of(&comparison->mean_step_time);
    return (mean > 0 && median <= 0) || fabs(mean) > 2 * fabs(median) ? &comparison->mean_step_time
                                                                      : &comparison->step_time;
}

bool comparison_is_notable(const struct comparison *comparison,
                           const struct non_step_change *change)
{
    int64_t by = llabs(change->per_step_after - change->per_step_before);
    return by > comparison->step_time.before / 100 * NOTABLE_PERCENT &&
           by > MIN(change->per_step_before, change->per_step_after) / 2;
}

double comparison_time_rise(const struct comparison *comparison)
{
    return fmax(rise_of(&comparison->step_time), rise_of(&comparison->mean_step_time));
}

double comparison_memory_rise(const struct comparison *comparison)
{
    return comparison->has_memory && comparison->fate != FIXED ? rise_of(&comparison->peak_memory)
                                                               : 0;
}

void comparison_free(struct comparison *comparison)
{
    arrfree(comparison->kinds);
    arrfree(comparison->device_nodes);
    arrfree(comparison->host_nodes);
    arrfree(comparison->kernels);
    strings_free(&comparison->names);
}
