#include "profile/reduce/rows/kept_steps.h"

#include "profile/model/step_times.h"
#include "tape/options.h"

enum {
    FIRST_STEPS = 100,
    STEPS_BEFORE_FAILURE = 3,
    VERY_FIRST = 3,
    VERY_LAST = 2,
    SLOW_STEPS = 5,
    NEW_SEQUENCES = 32,
    SAMPLES = 8,
    MAX_KEPT_STEPS = 1000,
    MAX_SEQUENCE_PAIRS = 1 << 20,
    /* More would make the results slow to write when the job ends. */
    MAX_ITEMS = 800000,
    /* On disk: in the digest and its checkpoint, and with profile.pb too. */
    STORED_ITEM_BYTES = 32,
    EXPORTED_ITEM_BYTES = 96,
    EVERY_ROLE = KEEP_FIRST | KEEP_TYPICAL | KEEP_SLOWEST | KEEP_PEAK_MEMORY,
};

/* When the budget is spent, the steps of the lowest priority go first. */
enum priority {
    SPARE,
    INFORMATIVE,
    WANTED,
    NEEDED, /* gives way only to the limit on disk */
    ASKED,
};

static int64_t items_on_disk(const struct kept_steps *kept_steps, int64_t item_bytes)
{
    int64_t max_size = kept_steps->profile->recording.max_size;
    return max_size > 0 ? tape_share_for_kept_steps(max_size) / item_bytes : INT64_MAX;
}

static int64_t budget(const struct kept_steps *kept_steps)
{
    return MIN(items_on_disk(kept_steps, EXPORTED_ITEM_BYTES), MAX_ITEMS);
}

static int64_t size_of(const struct detail *detail)
{
    return detail_size(detail) + arrlen(detail->samples) + arrlen(detail->lost) +
           arrlen(detail->figures) + 1;
}

static void drop(struct kept_steps *kept_steps, int64_t index)
{
    kept_steps->items -= size_of(&kept_steps->profile->kept[index]);
    detail_free(&kept_steps->profile->kept[index]);
    arrdel(kept_steps->profile->kept, index);
}

/* Takes reasons from a kept step, and drops it if none is left. */
static void withdraw_from(struct kept_steps *kept_steps, int64_t index, int64_t reasons)
{
    if (!(kept_steps->profile->kept[index].header.reasons &= ~reasons))
        drop(kept_steps, index);
}

static void withdraw(struct kept_steps *kept_steps, int64_t reasons)
{
    for (int64_t i = arrlen(kept_steps->profile->kept) - 1; i >= 0; i--)
        withdraw_from(kept_steps, i, reasons);
}

static int64_t count_kept_for(const struct kept_steps *kept_steps, enum keep_reason reason,
                              int64_t *items)
{
    int64_t count = *items = 0;
    array_for_each (detail, kept_steps->profile->kept) {
        count += (detail->header.reasons & reason) != 0;
        *items += detail->header.reasons & reason ? size_of(detail) : 0;
    }
    return count;
}

/* Samples stay evenly spread over a run of any length: of too many, every second one goes. */
static void thin_samples(struct kept_steps *kept_steps)
{
    int64_t items, count = count_kept_for(kept_steps, KEEP_SAMPLE, &items);
    if (count < SAMPLES && (count < 2 || items < budget(kept_steps) / 4))
        return;
    for (int64_t i = arrlen(kept_steps->profile->kept) - 1; i >= 0; i--) {
        if (kept_steps->profile->kept[i].header.reasons & KEEP_SAMPLE && count-- % 2)
            withdraw_from(kept_steps, i, KEEP_SAMPLE);
    }
    kept_steps->marks.sample_stride *= 2;
}

/* A typical step should have its ops and kernels, if any step does. */
static int64_t sample_reason(struct kept_steps *kept_steps, const struct step *step)
{
    struct kept_steps_marks *marks = &kept_steps->marks;
    if (marks->sample_stride <= 0 || step->step_class < marks->best_class) {
        withdraw(kept_steps, KEEP_SAMPLE);
        marks->best_class = step->step_class;
        marks->offered_of_class = 0;
        marks->sample_stride = 1;
    }
    if (step->step_class != marks->best_class || ++marks->offered_of_class % marks->sample_stride)
        return 0;
    thin_samples(kept_steps);
    return KEEP_SAMPLE;
}

static int64_t time_of(const struct kept_steps *kept_steps, const struct detail *detail)
{
    return step_time(kept_steps->profile, &kept_steps->profile->steps[detail->header.row]);
}

/* Makes room among the slow steps, and returns whether one of this length belongs there. */
static bool is_slow(struct kept_steps *kept_steps, int64_t wall)
{
    if (wall <= kept_steps->marks.slow_wall)
        return false;
    struct detail *kept = kept_steps->profile->kept;
    int64_t count = 0, fastest = NONE;
    for (int64_t i = 0; i < arrlen(kept); i++) {
        if (!(kept[i].header.reasons & KEEP_SLOW) || kept[i].header.row == NONE)
            continue;
        count++;
        if (fastest == NONE || time_of(kept_steps, &kept[i]) < time_of(kept_steps, &kept[fastest]))
            fastest = i;
    }
    if (count < SLOW_STEPS)
        return true;
    kept_steps->marks.slow_wall = time_of(kept_steps, &kept[fastest]);
    if (wall > kept_steps->marks.slow_wall)
        withdraw_from(kept_steps, fastest, KEEP_SLOW);
    return wall > kept_steps->marks.slow_wall;
}

/* Set-up competes only while there is no other step, or it would always be the slowest. */
static int64_t slowness_reasons(struct kept_steps *kept_steps, const struct step *step)
{
    int64_t wall = step_may_be_slowest(step) ? step_time(kept_steps->profile, step) + 1 : 0;
    int64_t reasons = is_slow(kept_steps, wall - 1) ? KEEP_SLOW : 0;
    if (kept_steps->marks.slowest_wall && wall <= kept_steps->marks.slowest_wall)
        return reasons;
    kept_steps->marks.slowest_wall = wall;
    withdraw(kept_steps, KEEP_SLOWEST);
    return reasons | KEEP_SLOWEST;
}

static int64_t memory_reason(struct kept_steps *kept_steps, const struct step *step)
{
    struct kept_steps_marks *marks = &kept_steps->marks;
    bool is_highest = !marks->has_peak;
    for (int64_t i = 0; i < step->device_count; i++) {
        const struct step_device *device =
            &kept_steps->profile->step_devices[step->first_device + i];
        int64_t bytes =
            device->peak_allocated != NONE ? device->peak_allocated : device->peak_driver;
        bool is_on_gpu = device->device != HOST_DEVICE; /* which outranks the host */
        if (bytes > 0 &&
            (is_on_gpu != marks->peak_is_on_gpu ? is_on_gpu : bytes > marks->peak_bytes)) {
            marks->peak_is_on_gpu = is_on_gpu;
            marks->peak_bytes = bytes;
            is_highest = true;
        }
    }
    marks->has_peak = true;
    if (is_highest)
        withdraw(kept_steps, KEEP_PEAK_MEMORY);
    return is_highest ? KEEP_PEAK_MEMORY : 0;
}

/* Returns whether some node follows another for the first time. Unlike a hash of the whole step,
 * that is not upset by the length of a loop, or by other threads that straddle the step's ends. */
static bool learn_sequence(struct kept_steps *kept_steps, const struct detail *detail)
{
    int64_t known = map_size(&kept_steps->sequences), thread = NONE, previous = NONE;
    struct map last_nodes = {0};
    array_for_each (span, detail->spans) {
        if (span->exec == NONE || map_size(&kept_steps->sequences) >= MAX_SEQUENCE_PAIRS)
            continue;
        if (span->thread != thread) {
            map_put(&last_nodes, thread, previous);
            previous = map_get(&last_nodes, thread = span->thread, NONE);
        }
        map_put(&kept_steps->sequences, pair_key(previous, detail->execs[span->exec].node), true);
        previous = detail->execs[span->exec].node;
    }
    map_free(&last_nodes);
    return map_size(&kept_steps->sequences) > known;
}

static int64_t sequence_reason(struct kept_steps *kept_steps, const struct detail *detail)
{
    if (!learn_sequence(kept_steps, detail))
        return 0;
    const struct detail *oldest = profile_kept_for(kept_steps->profile, KEEP_NEW_SEQUENCE);
    int64_t items;
    if (count_kept_for(kept_steps, KEEP_NEW_SEQUENCE, &items) >= NEW_SEQUENCES)
        withdraw_from(kept_steps, oldest - kept_steps->profile->kept, KEEP_NEW_SEQUENCE);
    return KEEP_NEW_SEQUENCE;
}

static int64_t step_reasons(struct kept_steps *kept_steps, const struct detail *detail)
{
    const struct step *step = &kept_steps->profile->steps[detail->header.row];
    int64_t reasons = KEEP_RECENT | (step->number == kept_steps->asked_step ? KEEP_ASKED : 0);
    reasons |= slowness_reasons(kept_steps, step);
    reasons |= sample_reason(kept_steps, step);
    reasons |= memory_reason(kept_steps, step);
    reasons |= step->lacks_ops ? 0 : sequence_reason(kept_steps, detail);
    if (detail->header.row < FIRST_STEPS && (!step->lacks_ops || !detail->header.row) &&
        kept_steps->marks.first_items < budget(kept_steps) / 2) {
        kept_steps->marks.first_items += size_of(detail);
        reasons |= KEEP_FIRST;
    }
    if (kept_steps->marks.steps_wanted > 0) {
        kept_steps->marks.steps_wanted--;
        reasons |= KEEP_WANTED;
    }
    return reasons;
}

static void mark_last(struct kept_steps *kept_steps, int64_t steps, enum keep_reason reason)
{
    struct detail *kept = kept_steps->profile->kept;
    int64_t from = MAX(arrlen(kept_steps->profile->steps) - steps, 0);
    for (int64_t i = arrlen(kept) - 1; steps && i >= 0; i--)
        kept[i].header.reasons |= kept[i].header.row >= from ? reason : 0;
}

static void age_recent_steps(struct kept_steps *kept_steps)
{
    int64_t row = arrlen(kept_steps->profile->steps) - 1 - KEPT_RECENT_STEPS;
    int64_t i = arrlen(kept_steps->profile->kept) - 1;
    while (i >= 0 && kept_steps->profile->kept[i].header.row > row)
        i--;
    if (i >= 0)
        withdraw_from(kept_steps, i, KEEP_RECENT);
}

static enum priority priority_of(const struct kept_steps *kept_steps,
                                 const struct detail_header *header)
{
    if (header->reasons & KEEP_ASKED)
        return ASKED;
    if (header->reasons & (KEEP_SLOWEST | KEEP_PEAK_MEMORY | KEEP_SAMPLE | KEEP_UNFINISHED))
        return NEEDED;
    if (header->reasons & (KEEP_WANTED | KEEP_BEFORE_FAILURE) ||
        header->row >= arrlen(kept_steps->profile->steps) - VERY_LAST)
        return WANTED;
    return header->reasons & (KEEP_SLOW | KEEP_NEW_SEQUENCE) || header->row < VERY_FIRST
               ? INFORMATIVE
               : SPARE;
}

static void keep_within_budget(struct kept_steps *kept_steps)
{
    struct detail *kept = kept_steps->profile->kept;
    while (kept_steps->items > budget(kept_steps) || arrlen(kept) > MAX_KEPT_STEPS) {
        int64_t least = 0;
        enum priority lowest = ASKED;
        for (int64_t i = 0; i < arrlen(kept); i++) {
            enum priority priority = priority_of(kept_steps, &kept[i].header);
            /* Of equals the oldest goes, but of the first steps the latest. */
            if (priority < lowest || (priority == lowest && kept[i].header.reasons == KEEP_FIRST)) {
                least = i;
                lowest = priority;
            }
        }
        if (lowest == ASKED ||
            (lowest == NEEDED && kept_steps->items <= items_on_disk(kept_steps, STORED_ITEM_BYTES)))
            return;
        drop(kept_steps, least);
    }
}

void kept_steps_offer(struct kept_steps *kept_steps, struct slice *slice, bool is_unfinished)
{
    struct profile *profile = kept_steps->profile;
    struct detail *detail = &slice->detail;
    bool is_step = detail->header.row != NONE;
    if (slice->cut.retracts_steps) {
        withdraw(kept_steps, ~0);
        kept_steps->marks = (struct kept_steps_marks){0};
    }
    /* What lies outside steps stands in for them as long as there are none. */
    if (arrlen(profile->kept) && profile->kept[0].header.row == NONE)
        drop(kept_steps, 0);
    if (slice->has_failed_request)
        withdraw(kept_steps, KEEP_BEFORE_FAILURE);
    detail->header.reasons = is_step                   ? step_reasons(kept_steps, detail)
                             : !arrlen(profile->steps) ? EVERY_ROLE
                             : is_unfinished && (detail->spans || detail->calls || detail->samples)
                                 ? KEEP_UNFINISHED
                                 : 0;
    if (slice->has_failed_request) {
        mark_last(kept_steps, STEPS_BEFORE_FAILURE + is_step, KEEP_BEFORE_FAILURE);
        detail->header.reasons |= is_step ? KEEP_BEFORE_FAILURE : 0;
    }
    if (detail->header.reasons) {
        kept_steps->items += size_of(detail);
        arrput(profile->kept, *detail);
        *detail = (struct detail){0};
    }
    mark_last(kept_steps, slice->keep.before, KEEP_WANTED);
    kept_steps->marks.steps_wanted = MAX(kept_steps->marks.steps_wanted, slice->keep.after);
    if (is_step)
        age_recent_steps(kept_steps);
    keep_within_budget(kept_steps);
}

void kept_steps_save(const struct kept_steps *kept_steps, struct state_row **rows)
{
    state_put(rows, STATE_KEPT_STEPS, kept_steps->marks);
}

void kept_steps_restore(struct kept_steps *kept_steps, const struct state_row *row)
{
    if (!state_get(row, STATE_KEPT_STEPS, &kept_steps->marks))
        return;
    kept_steps->items = 0;
    array_for_each (detail, kept_steps->profile->kept) {
        kept_steps->items += size_of(detail);
        learn_sequence(kept_steps, detail);
    }
}

void kept_steps_finish(struct kept_steps *kept_steps)
{
    struct profile *profile = kept_steps->profile;
    struct run_times run = run_times_of(profile);
    int64_t median = run.median_ns, nearest = INT64_MAX;
    struct detail *typical = NULL;
    array_for_each (detail, profile->kept) {
        const struct step *step = profile_step_of(profile, detail);
        if (step && step->step_class == kept_steps->marks.best_class &&
            llabs(time_of(kept_steps, detail) - median) < nearest) {
            nearest = llabs(time_of(kept_steps, detail) - median);
            typical = detail;
        }
    }
    if (typical)
        typical->header.reasons |= KEEP_TYPICAL;
    /* Without its pause, the slowest step may be another. */
    const struct detail *slowest = profile_kept_step(profile, run.slowest_step);
    if (slowest && !(slowest->header.reasons & KEEP_SLOWEST)) {
        withdraw(kept_steps, KEEP_SLOWEST);
        profile->kept[profile_kept_step(profile, run.slowest_step) - profile->kept]
            .header.reasons |= KEEP_SLOWEST;
    }
    withdraw(kept_steps, KEEP_SAMPLE);
}

void kept_steps_free(struct kept_steps *kept_steps)
{
    map_free(&kept_steps->sequences);
}
