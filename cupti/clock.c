#include "cupti/clock.h"

#include "cupti/library.h"
#include "tape/rings.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SAMPLE_TRIES = 5,
    MAX_SAMPLE_WIDTH_NS = 10000, /* a wider pair of readings was interrupted */
    SAME_CLOCK_NS = 500,
    SMALLEST_STEP_NS = 20000,
    FRESH_NS = 10000000,
    /* CUPTI interpolates device times, so they can be a little early or late. */
    TIGHT_SLACK_NS = 1000000,
    LOOSE_SLACK_NS = 1000000000,
};

/* Never held across a CUPTI call. */
static pthread_mutex_t history_lock = PTHREAD_MUTEX_INITIALIZER;
static struct clock_history shared_history;
static int64_t wall_offset; /* the wall clock less ours, at the last sample */

void clock_history_add(struct clock_history *history, int64_t our_time, int64_t cupti_time)
{
    if (history->count && our_time < history->now)
        return;
    int64_t offset = cupti_time - our_time;
    struct clock_era *newest = &history->eras[0];
    newest->latest = our_time;
    if (!history->count || llabs(offset - newest->offset) >= SMALLEST_STEP_NS) {
        memmove(newest + 1, newest, (CLOCK_MAX_ERAS - 1) * sizeof(*newest));
        *newest = (struct clock_era){offset, history->count ? history->now : our_time, our_time};
        history->count += history->count < CLOCK_MAX_ERAS;
    }
    history->now = our_time;
}

static int64_t wall_now(void)
{
    return tape_clock_ns(CLOCK_REALTIME);
}

/* Returns how far apart our own two readings were, or INT64_MAX. CUPTI's call can take
 * microseconds, and read its clock anywhere in them. But if that is the wall clock, as it usually
 * is, we can read it ourselves in a hundredth of the time. */
static int64_t read_both(int64_t *our_time, int64_t *cupti_time)
{
    uint64_t reading;
    int64_t wall_before = wall_now(), before = tape_now();
    if (cupti.GetTimestamp(&reading) != CUPTI_SUCCESS)
        return INT64_MAX;
    int64_t after = tape_now(), wall = wall_now(), last = tape_now();
    bool is_wall_clock =
        (int64_t)reading >= wall_before - SAME_CLOCK_NS && (int64_t)reading <= wall + SAME_CLOCK_NS;
    int64_t width = is_wall_clock ? last - after : after - before;
    *our_time = (is_wall_clock ? after : before) + width / 2;
    *cupti_time = is_wall_clock ? wall : (int64_t)reading;
    return width;
}

static void add_sample(void)
{
    /* This comes first, so that a step during the tries leaves the sample stale. */
    int64_t offset_before = wall_now() - tape_now();
    int64_t narrowest = INT64_MAX, our_time = 0, cupti_time = 0;
    for (int i = 0; i < SAMPLE_TRIES; i++) {
        int64_t ours = 0, theirs = 0, width = read_both(&ours, &theirs);
        if (width < narrowest) {
            narrowest = width;
            our_time = ours;
            cupti_time = theirs;
        }
    }
    pthread_mutex_lock(&history_lock);
    if (narrowest <= MAX_SAMPLE_WIDTH_NS || (!shared_history.count && cupti_time)) {
        clock_history_add(&shared_history, our_time, cupti_time);
        wall_offset = offset_before;
    }
    pthread_mutex_unlock(&history_lock);
}

/* Hundreds of buffers come back in a second, and need no sample each unless the clock was stepped.
 */
static bool is_fresh(void)
{
    int64_t wall = wall_now(), now = tape_now();
    pthread_mutex_lock(&history_lock);
    bool is_fresh = shared_history.count && now - shared_history.now < FRESH_NS &&
                    llabs(wall - now - wall_offset) < SMALLEST_STEP_NS;
    pthread_mutex_unlock(&history_lock);
    return is_fresh;
}

struct clock_history clock_sample(void)
{
    if (!is_fresh())
        add_sample();
    pthread_mutex_lock(&history_lock);
    struct clock_history copy = shared_history;
    pthread_mutex_unlock(&history_lock);
    copy.eras[0].latest = copy.now = tape_now();
    return copy;
}

static bool is_in_era(const struct clock_era *era, int64_t cupti_time, int64_t slack)
{
    int64_t time = cupti_time - era->offset;
    return time >= era->earliest - slack && time <= era->latest + slack;
}

static const struct clock_era *find_era(const struct clock_history *history, int64_t cupti_time)
{
    static const int64_t slacks[] = {TIGHT_SLACK_NS, LOOSE_SLACK_NS};
    for (size_t s = 0; s < sizeof(slacks) / sizeof(*slacks); s++) {
        for (int i = 0; i < history->count; i++) {
            if (is_in_era(&history->eras[i], cupti_time, slacks[s]))
                return &history->eras[i];
        }
    }
    return NULL;
}

bool clock_convert(const struct clock_history *history, uint64_t cupti_start, uint64_t cupti_end,
                   int64_t *start, int64_t *duration)
{
    if (!cupti_start || !cupti_end || cupti_start > INT64_MAX / 2 || cupti_end > INT64_MAX / 2)
        return false;
    const struct clock_era *first = find_era(history, (int64_t)cupti_start);
    if (!first)
        return false;
    /* One offset for both ends keeps the duration exact, unless the clock was stepped between. */
    const struct clock_era *last = first;
    if (cupti_end < cupti_start || !is_in_era(first, (int64_t)cupti_end, TIGHT_SLACK_NS))
        last = find_era(history, (int64_t)cupti_end);
    if (!last)
        return false;
    *start = (int64_t)cupti_start - first->offset;
    *duration = (int64_t)cupti_end - last->offset - *start;
    return *duration >= 0;
}
