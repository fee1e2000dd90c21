#include "profile/reduce/memory/growth.h"

enum {
    WARM_UP_STEPS = 2,
    MIN_RISES = 4
};

void trend_add(struct trend *trend, struct live_total now, int64_t sample, int64_t step)
{
    bool has_fallen = now.blocks < trend->last.blocks ||
                      (now.blocks == trend->last.blocks && now.bytes < trend->last.bytes);
    /* The first block is no rise: what starts late is not growing yet. */
    if (sample < WARM_UP_STEPS || has_fallen || !trend->last.blocks) {
        int64_t most = MAX(trend->most_blocks_before, has_fallen ? trend->last.blocks : 0);
        *trend = (struct trend){
            .first = now, .first_sample = sample, .first_step = step, .most_blocks_before = most};
    } else if (now.bytes > trend->last.bytes) {
        trend->rises++;
        trend->last_rise = sample;
    }
    trend->last = now;
}

bool trend_is_growth(const struct trend *trend, int64_t last_sample, bool is_concatenation)
{
    if (trend->rises < MIN_RISES || trend->last.bytes <= trend->first.bytes)
        return false;
    /* A queue with a limit has stopped rising. */
    int64_t interval = (trend->last_rise - trend->first_sample + trend->rises - 1) / trend->rises;
    if (last_sample - trend->last_rise >= 2 * interval)
        return false;
    /* Larger batches make larger blocks, but no more of them. */
    if (trend->last.blocks - trend->first.blocks < MIN_RISES)
        return is_concatenation && trend->first_sample < WARM_UP_STEPS + last_sample / 2 &&
               !trend->most_blocks_before;
    /* A list that is emptied each epoch comes back to about the same length. */
    return trend->last.blocks > trend->most_blocks_before + trend->most_blocks_before / 2 + 1;
}
