#include "profile/reducer/keeper.h"

#include "profile/step_times.h"
#include "tape/options.h"

enum {
    FIRST_STEPS = 100,
    STEPS_BEFORE_FAILURE = 3,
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
};

enum {
    EVERY_ROLE = KEEP_FIRST | KEEP_TYPICAL | KEEP_SLOWEST | KEEP_PEAK_MEMORY
};

/* When the budget is spent, the least worth goes first. */
enum worth {
    SPARE,
    TELLING,
    WANTED,
    NEEDED, /* gives way only to the limit on disk */
    ASKED,
};

static int64_t items_on_disk(const struct keeper *keeper, int64_t item_bytes)
{
    int64_t max_size = keeper->profile->recording.max_size;
    return max_size > 0 ? tape_share_for_kept_steps(max_size) / item_bytes : INT64_MAX;
}

static int64_t budget(const struct keeper *keeper)
{
    return MIN(items_on_disk(keeper, EXPORTED_ITEM_BYTES), MAX_ITEMS);
}

static int64_t size_of(const struct detail *detail)
{
    return detail_size(detail) + arrlen(detail->figures) + 1;
}

static void drop(struct keeper *keeper, int64_t index)
{
    keeper->items -= size_of(&keeper->profile->kept[index]);
    detail_free(&keeper->profile->kept[index]);
    arrdel(keeper->profile->kept, index);
}

static void withdraw_from(struct keeper *keeper, int64_t index, int64_t reasons)
{
    if (!(keeper->profile->kept[index].header.reasons &= ~reasons))
        drop(keeper, index);
}

static void withdraw(struct keeper *keeper, int64_t reasons)
{
    for (int64_t i = arrlen(keeper->profile->kept) - 1; i >= 0; i--)
        withdraw_from(keeper, i, reasons);
}

static int64_t count_kept_for(const struct keeper *keeper, enum keep_reason reason, int64_t *items)
{
    int64_t count = *items = 0;
    array_for_each (detail, keeper->profile->kept) {
        count += (detail->header.reasons & reason) != 0;
        *items += detail->header.reasons & reason ? size_of(detail) : 0;
    }
    return count;
}

/* Samples stay evenly spread over a run of any length: when there are too many, every other goes.
 */
static void thin_samples(struct keeper *keeper)
{
    int64_t items, count = count_kept_for(keeper, KEEP_SAMPLE, &items);
    if (count < SAMPLES && (count < 2 || items < budget(keeper) / 4))
        return;
    for (int64_t i = arrlen(keeper->profile->kept) - 1; i >= 0; i--) {
        if (keeper->profile->kept[i].header.reasons & KEEP_SAMPLE && count-- % 2)
            withdraw_from(keeper, i, KEEP_SAMPLE);
    }
    keeper->marks.sample_stride *= 2;
}

/* A typical step should have its ops and kernels, if any step does. */
static int64_t sample_reason(struct keeper *keeper, const struct step *step)
{
    struct keeper_marks *marks = &keeper->marks;
    if (marks->sample_stride <= 0 || step->step_class < marks->best_class) {
        withdraw(keeper, KEEP_SAMPLE);
        marks->best_class = step->step_class;
        marks->offered_of_class = 0;
        marks->sample_stride = 1;
    }
    if (step->step_class != marks->best_class || ++marks->offered_of_class % marks->sample_stride)
        return 0;
    thin_samples(keeper);
    return KEEP_SAMPLE;
}

static int64_t wall_of(const struct keeper *keeper, const struct detail *detail)
{
    return step_time(keeper->profile, &keeper->profile->steps[detail->header.row]);
}

/* Makes room among the slow steps, and returns whether one of this length belongs there. */
static bool is_slow(struct keeper *keeper, int64_t wall)
{
    if (wall <= keeper->marks.slow_wall)
        return false;
    struct detail *kept = keeper->profile->kept;
    int64_t count = 0, fastest = NONE;
    for (int64_t i = 0; i < arrlen(kept); i++) {
        if (!(kept[i].header.reasons & KEEP_SLOW) || kept[i].header.row == NONE)
            continue;
        count++;
        if (fastest == NONE || wall_of(keeper, &kept[i]) < wall_of(keeper, &kept[fastest]))
            fastest = i;
    }
    if (count < SLOW_STEPS)
        return true;
    keeper->marks.slow_wall = wall_of(keeper, &kept[fastest]);
    if (wall > keeper->marks.slow_wall)
        withdraw_from(keeper, fastest, KEEP_SLOW);
    return wall > keeper->marks.slow_wall;
}

/* Set-up competes only while there is no other step, or it would always be the slowest. */
static int64_t slowness_reasons(struct keeper *keeper, const struct step *step)
{
    int64_t wall = step_may_be_slowest(step) ? step_time(keeper->profile, step) + 1 : 0;
    int64_t reasons = is_slow(keeper, wall - 1) ? KEEP_SLOW : 0;
    if (keeper->marks.slowest_wall && wall <= keeper->marks.slowest_wall)
        return reasons;
    keeper->marks.slowest_wall = wall;
    withdraw(keeper, KEEP_SLOWEST);
    return reasons | KEEP_SLOWEST;
}

static int64_t memory_reason(struct keeper *keeper, const struct step *step)
{
    struct keeper_marks *marks = &keeper->marks;
    bool is_highest = !marks->has_peak;
    for (int64_t i = 0; i < step->device_count; i++) {
        const struct step_device *device = &keeper->profile->step_devices[step->first_device + i];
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
        withdraw(keeper, KEEP_PEAK_MEMORY);
    return is_highest ? KEEP_PEAK_MEMORY : 0;
}

/* Returns whether some node follows another for the first time. Unlike a hash of the whole step,
 * that is not upset by the length of a loop, or by other threads that straddle the step's ends. */
static bool learn_sequence(struct keeper *keeper, const struct detail *detail)
{
    int64_t known = map_size(&keeper->sequences), thread = NONE, previous = NONE;
    struct map last_nodes = {0};
    array_for_each (span, detail->spans) {
        if (span->run == NONE || map_size(&keeper->sequences) >= MAX_SEQUENCE_PAIRS)
            continue;
        if (span->thread != thread) {
            map_put(&last_nodes, thread, previous);
            previous = map_get(&last_nodes, thread = span->thread, NONE);
        }
        map_put(&keeper->sequences, pair_key(previous, detail->runs[span->run].node), true);
        previous = detail->runs[span->run].node;
    }
    map_free(&last_nodes);
    return map_size(&keeper->sequences) > known;
}

static int64_t sequence_reason(struct keeper *keeper, const struct detail *detail)
{
    if (!learn_sequence(keeper, detail))
        return 0;
    int64_t items;
    if (count_kept_for(keeper, KEEP_NEW_SEQUENCE, &items) >= NEW_SEQUENCES)
        withdraw_from(keeper,
                      profile_kept_for(keeper->profile, KEEP_NEW_SEQUENCE) - keeper->profile->kept,
                      KEEP_NEW_SEQUENCE);
    return KEEP_NEW_SEQUENCE;
}

static int64_t step_reasons(struct keeper *keeper, const struct detail *detail)
{
    const struct step *step = &keeper->profile->steps[detail->header.row];
    int64_t reasons = KEEP_RECENT | (step->number == keeper->asked_step ? KEEP_ASKED : 0);
    reasons |= slowness_reasons(keeper, step);
    reasons |= sample_reason(keeper, step);
    reasons |= memory_reason(keeper, step);
    reasons |= step->lacks_ops ? 0 : sequence_reason(keeper, detail);
    if (detail->header.row < FIRST_STEPS && (!step->lacks_ops || !detail->header.row) &&
        keeper->marks.first_items < budget(keeper) / 2) {
        keeper->marks.first_items += size_of(detail);
        reasons |= KEEP_FIRST;
    }
    if (keeper->marks.steps_wanted > 0) {
        keeper->marks.steps_wanted--;
        reasons |= KEEP_WANTED;
    }
    return reasons;
}

static void mark_last(struct keeper *keeper, int64_t steps, enum keep_reason reason)
{
    struct detail *kept = keeper->profile->kept;
    int64_t from = MAX(arrlen(keeper->profile->steps) - steps, 0);
    for (int64_t i = arrlen(kept) - 1; steps && i >= 0; i--)
        kept[i].header.reasons |= kept[i].header.row >= from ? reason : 0;
}

static void age_recent_steps(struct keeper *keeper)
{
    int64_t row = arrlen(keeper->profile->steps) - 1 - KEPT_RECENT_STEPS;
    int64_t i = arrlen(keeper->profile->kept) - 1;
    while (i >= 0 && keeper->profile->kept[i].header.row > row)
        i--;
    if (i >= 0)
        withdraw_from(keeper, i, KEEP_RECENT);
}

static enum worth worth_of(const struct keeper *keeper, const struct detail_header *header)
{
    enum {
        VERY_FIRST = 3,
        VERY_LAST = 2
    };
    if (header->reasons & KEEP_ASKED)
        return ASKED;
    if (header->reasons & (KEEP_SLOWEST | KEEP_PEAK_MEMORY | KEEP_SAMPLE | KEEP_UNFINISHED))
        return NEEDED;
    if (header->reasons & (KEEP_WANTED | KEEP_BEFORE_FAILURE) ||
        header->row >= arrlen(keeper->profile->steps) - VERY_LAST)
        return WANTED;
    return header->reasons & (KEEP_SLOW | KEEP_NEW_SEQUENCE) || header->row < VERY_FIRST ? TELLING
                                                                                         : SPARE;
}

static void keep_within_budget(struct keeper *keeper)
{
    struct detail *kept = keeper->profile->kept;
    while (keeper->items > budget(keeper) || arrlen(kept) > MAX_KEPT_STEPS) {
        int64_t least = 0;
        for (int64_t i = 1; i < arrlen(kept); i++) {
            enum worth worth = worth_of(keeper, &kept[i].header);
            enum worth least_worth = worth_of(keeper, &kept[least].header);
            /* Of equals the oldest goes, but of the first steps the latest. */
            if (worth < least_worth ||
                (worth == least_worth && kept[i].header.reasons == KEEP_FIRST))
                least = i;
        }
        enum worth worth = worth_of(keeper, &kept[least].header);
        if (worth == ASKED ||
            (worth == NEEDED && keeper->items <= items_on_disk(keeper, STORED_ITEM_BYTES)))
            return;
        drop(keeper, least);
    }
}

void keeper_offer(struct keeper *keeper, struct slice *slice, bool is_unfinished)
{
    struct profile *profile = keeper->profile;
    struct detail *detail = &slice->detail;
    bool is_step = detail->header.row != NONE;
    if (slice->cut.retracts_steps) {
        withdraw(keeper, ~0);
        keeper->marks = (struct keeper_marks){0};
    }
    /* What lies outside steps stands in for them as long as there are none. */
    if (arrlen(profile->kept) && profile->kept[0].header.row == NONE)
        drop(keeper, 0);
    if (slice->has_failed_request)
        withdraw(keeper, KEEP_BEFORE_FAILURE);
    detail->header.reasons = is_step                   ? step_reasons(keeper, detail)
                             : !arrlen(profile->steps) ? EVERY_ROLE
                             : is_unfinished && arrlen(detail->spans) + arrlen(detail->calls)
                                 ? KEEP_UNFINISHED
                                 : 0;
    if (slice->has_failed_request)
        mark_last(keeper, STEPS_BEFORE_FAILURE + is_step, KEEP_BEFORE_FAILURE);
    if (is_step && slice->has_failed_request)
        detail->header.reasons |= KEEP_BEFORE_FAILURE;
    if (detail->header.reasons) {
        keeper->items += size_of(detail);
        arrput(profile->kept, *detail);
        *detail = (struct detail){0};
    }
    mark_last(keeper, slice->keep.before, KEEP_WANTED);
    keeper->marks.steps_wanted = MAX(keeper->marks.steps_wanted, slice->keep.after);
    if (is_step)
        age_recent_steps(keeper);
    keep_within_budget(keeper);
}

void keeper_save(const struct keeper *keeper, struct state_row **rows)
{
    state_put(rows, STATE_KEEPER, keeper->marks);
}

void keeper_restore(struct keeper *keeper, const struct state_row *row)
{
    if (!state_get(row, STATE_KEEPER, &keeper->marks))
        return;
    keeper->items = 0;
    array_for_each (detail, keeper->profile->kept) {
        keeper->items += size_of(detail);
        learn_sequence(keeper, detail);
    }
}

void keeper_finish(struct keeper *keeper)
{
    struct profile *profile = keeper->profile;
    struct run_times run = run_times_of(profile);
    int64_t median = run.median_ns, nearest = INT64_MAX;
    struct detail *typical = NULL;
    array_for_each (detail, profile->kept) {
        const struct step *step = profile_step_of(profile, detail);
        if (step && step->step_class == keeper->marks.best_class &&
            llabs(wall_of(keeper, detail) - median) < nearest) {
            nearest = llabs(wall_of(keeper, detail) - median);
            typical = detail;
        }
    }
    if (typical)
        typical->header.reasons |= KEEP_TYPICAL;
    /* Without its pause, the slowest step may be another. */
    const struct detail *slowest = profile_kept_step(profile, run.slowest_step);
    if (slowest && !(slowest->header.reasons & KEEP_SLOWEST)) {
        withdraw(keeper, KEEP_SLOWEST);
        profile->kept[profile_kept_step(profile, run.slowest_step) - profile->kept]
            .header.reasons |= KEEP_SLOWEST;
    }
    withdraw(keeper, KEEP_SAMPLE);
}

void keeper_free(struct keeper *keeper)
{
    map_free(&keeper->sequences);
}
