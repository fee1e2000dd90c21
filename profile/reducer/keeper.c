#include "profile/reducer/keeper.h"

enum {
    MAX_FIRST_STEPS = 100,
    MAX_FIRST_ITEMS = 400000,
    MAX_SAMPLES = 8,
    MAX_SAMPLE_ITEMS = 1000000
};

enum {
    EVERY_ROLE = KEEP_FIRST | KEEP_TYPICAL | KEEP_SLOWEST | KEEP_PEAK_MEMORY
};

static void withdraw(struct keeper *keeper, int64_t reasons)
{
    array_for_each (detail, keeper->profile->kept)
        detail->header.reasons &= ~reasons;
}

static void drop_unneeded(struct keeper *keeper)
{
    struct detail *kept = keeper->profile->kept;
    for (int64_t i = arrlen(kept) - 1; i >= 0; i--) {
        if (!kept[i].header.reasons) {
            detail_free(&kept[i]);
            arrdel(kept, i);
        }
    }
}

/* Samples stay evenly spread over a run of any length: when there are too many, every other goes.
 */
static void thin_samples(struct keeper *keeper)
{
    int64_t count = 0, items = 0;
    array_for_each (detail, keeper->profile->kept) {
        count += !!(detail->header.reasons & KEEP_SAMPLE);
        items += detail->header.reasons & KEEP_SAMPLE ? detail_size(detail) : 0;
    }
    if (count < MAX_SAMPLES && (count < 2 || items < MAX_SAMPLE_ITEMS))
        return;
    count = 0;
    array_for_each (detail, keeper->profile->kept) {
        if (detail->header.reasons & KEEP_SAMPLE && count++ % 2 == 0)
            detail->header.reasons &= ~KEEP_SAMPLE;
    }
    keeper->sample_stride *= 2;
}

/* Set-up competes only while there is no other step, or it would always be the slowest. */
static int64_t timing_reasons(struct keeper *keeper, const struct step *step)
{
    int64_t reasons = 0;
    bool is_set_up = step->step_class == CLASS_WARM_UP;
    if (is_set_up ? !keeper->wall_to_beat : step->end - step->start >= keeper->wall_to_beat) {
        keeper->wall_to_beat = is_set_up ? 0 : step->end - step->start + 1;
        withdraw(keeper, KEEP_SLOWEST);
        reasons = KEEP_SLOWEST;
    }
    /* A typical step should have its kernels, if any step does. */
    if (!keeper->sample_stride || step->step_class < keeper->best_class) {
        withdraw(keeper, KEEP_SAMPLE);
        keeper->best_class = step->step_class;
        keeper->offered_of_class = 0;
        keeper->sample_stride = 1;
    }
    if (step->step_class != keeper->best_class)
        return reasons;
    if (++keeper->offered_of_class % keeper->sample_stride == 0) {
        thin_samples(keeper);
        reasons |= KEEP_SAMPLE;
    }
    return reasons;
}

/* GPU memory outranks host memory. */
static bool is_higher(struct memory_mark a, struct memory_mark b)
{
    return a.is_on_gpu != b.is_on_gpu ? a.is_on_gpu : a.bytes > b.bytes;
}

static int64_t memory_reasons(struct keeper *keeper, const struct step *step)
{
    bool is_highest = !profile_kept_for(keeper->profile, KEEP_PEAK_MEMORY);
    for (int64_t i = 0; i < step->device_count; i++) {
        const struct step_device *device = &keeper->profile->step_devices[step->first_device + i];
        int64_t bytes =
            device->peak_allocated != NONE ? device->peak_allocated : device->peak_driver;
        struct memory_mark mark = {device->device != HOST_DEVICE, bytes};
        if (bytes > 0 && is_higher(mark, keeper->highest)) {
            keeper->highest = mark;
            is_highest = true;
        }
    }
    if (is_highest)
        withdraw(keeper, KEEP_PEAK_MEMORY);
    return is_highest ? KEEP_PEAK_MEMORY : 0;
}

static int64_t step_reasons(struct keeper *keeper, const struct detail *detail)
{
    const struct step *step = &keeper->profile->steps[detail->header.row];
    int64_t reasons = timing_reasons(keeper, step);
    reasons |= memory_reasons(keeper, step);
    if (detail->header.row < MAX_FIRST_STEPS && keeper->first_items < MAX_FIRST_ITEMS) {
        keeper->first_items += detail_size(detail);
        reasons |= KEEP_FIRST;
    }
    return reasons | (step->number == keeper->asked_step ? KEEP_ASKED : 0);
}

void keeper_offer(struct keeper *keeper, struct detail *detail)
{
    struct profile *profile = keeper->profile;
    bool is_step = detail->header.row != NONE;
    if (!is_step && arrlen(profile->steps))
        return;
    /* What lies outside steps is kept only as long as there are none. */
    if (arrlen(profile->kept) && profile->kept[0].header.row == NONE)
        profile->kept[0].header.reasons = 0;
    detail->header.reasons = is_step ? step_reasons(keeper, detail) : EVERY_ROLE;
    drop_unneeded(keeper);
    if (detail->header.reasons) {
        arrput(profile->kept, *detail);
        *detail = (struct detail){0};
    }
}

void keeper_finish(struct keeper *keeper)
{
    struct profile *profile = keeper->profile;
    int64_t median = profile_median_wall(profile), nearest = INT64_MAX;
    struct detail *typical = NULL;
    array_for_each (detail, profile->kept) {
        const struct step *step =
            detail->header.row == NONE ? NULL : &profile->steps[detail->header.row];
        if (step && step->step_class == keeper->best_class &&
            llabs(step->end - step->start - median) < nearest) {
            nearest = llabs(step->end - step->start - median);
            typical = detail;
        }
    }
    if (typical)
        typical->header.reasons |= KEEP_TYPICAL;
    withdraw(keeper, KEEP_SAMPLE);
    drop_unneeded(keeper);
}
