#include "profile/analysis/comparison.h"

#include "profile/analysis/statistics.h"
#include "profile/analysis/time_split.h"
#include "profile/base/kernel_names.h"

enum measure {
    DEVICE_BY_NODE,
    HOST_BY_NODE,
    DEVICE_BY_KERNEL
};

static struct change change_between(struct estimate before, struct estimate after)
{
    return (struct change){NULL, before.value, after.value, noise_of_change(before, after)};
}

static bool has_run_ahead(const struct profile *profile)
{
    int64_t *paces = profile_paces(profile), pace = 0, wall;
    array_for_each (one, paces)
        pace += *one;
    arrfree(paces);
    profile_cost(profile, &wall);
    return pace > wall + wall / 20;
}

static struct estimate step_time_of(const struct profile *profile, int64_t *count)
{
    int64_t *series = profile_paces(profile);
    *count = arrlen(series);
    if (!series)
        arrput(series, profile_length(profile));
    struct estimate estimate = estimate_typical(series);
    arrfree(series);
    return estimate;
}

static struct estimate part_of(const struct profile *profile, const struct time_split *split,
                               int part)
{
    enum step_class averaged = profile_averaged_class(profile);
    int64_t *series = NULL;
    array_for_each (step, profile->steps) {
        struct step_device row = profile_step_device(profile, step, split->device);
        if (step->step_class == averaged && time_step_has_split(step, &row))
            arrput(series, row.parts[part]);
    }
    struct estimate estimate = {split->parts[part] / split->steps, estimate_mean(series).noise};
    arrfree(series);
    return estimate;
}

/* One measure of one run. Names are shared by both runs, so their ids join the two. */
struct tally {
    const struct profile *profile;
    enum measure measure;
    struct strings *names;
    struct map ids; /* by the profile's own string id */
    struct tally_entry {
        int64_t sum;
        int64_t *series; /* over the kept steps */
    } * entries;         /* by id */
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
static void fill(struct tally *tally)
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
            if (step->work[i].run != NONE)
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
    struct estimate estimate = {entry->sum / MAX(steps, 1), estimate_mean(entry->series).noise};
    arrfree(entry->series);
    return estimate;
}

static int largest_first(const void *a, const void *b)
{
    const struct change *x = a, *y = b;
    if (change_is_beyond_noise(x) != change_is_beyond_noise(y))
        return ORDER(change_is_beyond_noise(y), change_is_beyond_noise(x));
    int64_t x_size = llabs(x->after - x->before), y_size = llabs(y->after - y->before);
    return x_size != y_size ? ORDER(y_size, x_size) : strcmp(x->name, y->name);
}

static struct change *changes_in(const struct profile *before, const struct profile *after,
                                 enum measure measure)
{
    struct strings names = {0};
    struct tally old = {before, measure, .names = &names}, new = {after, measure, .names = &names};
    fill(&old);
    fill(&new);
    int64_t old_steps = profile_averaged_count(before), new_steps = profile_averaged_count(after);
    struct change *changes = NULL;
    for (string_id id = 0; id <= strings_count(&names); id++) {
        struct change change =
            change_between(take_estimate(&old, id, old_steps), take_estimate(&new, id, new_steps));
        if (change.before || change.after) {
            change.name = must_format("%s", strings_get(&names, id));
            arrput(changes, change);
        }
    }
    array_sort(changes, largest_first);
    arrfree(old.entries);
    arrfree(new.entries);
    map_free(&old.ids);
    map_free(&new.ids);
    strings_free(&names);
    return changes;
}

struct comparison comparison_of(const struct profile *before, const struct profile *after)
{
    struct comparison found = {
        .peak_memory = {NULL, profile_peak_memory(before), profile_peak_memory(after), 0},
        .host_nodes = changes_in(before, after, HOST_BY_NODE)};
    found.step_time = change_between(step_time_of(before, &found.steps_before),
                                     step_time_of(after, &found.steps_after));
    found.has_run_ahead = has_run_ahead(before) || has_run_ahead(after);
    found.has_memory = found.peak_memory.before != NONE && found.peak_memory.after != NONE;
    struct time_split *old = time_splits(before), *new = time_splits(after);
    /* Without all device records, a kernel that was not seen would look like a saving. */
    if ((found.has_parts = old && new)) {
        for (int part = 0; part < PART_COUNT; part++)
            found.parts[part] =
                change_between(part_of(before, old, part), part_of(after, new, part));
        found.device_nodes = changes_in(before, after, DEVICE_BY_NODE);
        found.kernels = changes_in(before, after, DEVICE_BY_KERNEL);
    }
    time_splits_free(old);
    time_splits_free(new);
    return found;
}

static void free_changes(struct change *changes)
{
    array_for_each (change, changes)
        free(change->name);
    arrfree(changes);
}

void comparison_free(struct comparison *comparison)
{
    free_changes(comparison->device_nodes);
    free_changes(comparison->host_nodes);
    free_changes(comparison->kernels);
}
