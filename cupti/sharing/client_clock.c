#include "cupti/sharing/client_clock.h"

#include "cupti/kinds.h"
#include "tape/rings.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* The rate is taken over at least this long, if it can be, and no longer than need be: the system
 * adjusts the speed of our clock. */
#define BASELINE_NS INT64_C(5000000000)

enum {
    SAMPLE_TRIES = 5
};

struct pair {
    int64_t our_time;
    uint64_t reading;
};

static _Atomic CUpti_TimestampCallbackFunc current;

/* Guards the two origins. Nothing is called under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pair older, newer;

static struct pair read_both(CUpti_TimestampCallbackFunc clock)
{
    struct pair best = {0};
    int64_t narrowest = INT64_MAX;
    for (int i = 0; i < SAMPLE_TRIES; i++) {
        int64_t before = tape_now();
        uint64_t reading = clock();
        int64_t width = tape_now() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct pair){before + width / 2, reading};
        }
    }
    return best;
}

void client_clock_set(CUpti_TimestampCallbackFunc clock)
{
    struct pair now = clock ? read_both(clock) : (struct pair){0};
    pthread_mutex_lock(&lock);
    /* PyTorch gives the same one for each profile, which may be hours after the last. */
    if (clock != current || now.our_time - newer.our_time > BASELINE_NS)
        older = newer = now;
    current = clock;
    pthread_mutex_unlock(&lock);
}

CUpti_TimestampCallbackFunc client_clock(void)
{
    return current;
}

struct client_scale client_clock_sample(void)
{
    CUpti_TimestampCallbackFunc clock = current;
    if (!clock)
        return (struct client_scale){0};
    struct pair now = read_both(clock);
    pthread_mutex_lock(&lock);
    struct pair origin = older;
    if (now.our_time - newer.our_time > BASELINE_NS) {
        older = newer;
        newer = now;
    }
    pthread_mutex_unlock(&lock);
    int64_t elapsed = now.our_time > origin.our_time ? now.our_time - origin.our_time : 1;
    return (struct client_scale){(double)(now.reading - origin.reading) / (double)elapsed,
                                 now.our_time, now.reading, clock_sample()};
}

/* Returns false, and changes nothing, unless the word is a time since we attached. */
static bool convert_word(const struct client_scale *scale, uint8_t *word)
{
    uint64_t time;
    int64_t ours, unused;
    memcpy(&time, word, sizeof(time));
    if (!clock_convert(&scale->history, time, time, &ours, &unused))
        return false;
    time = scale->reading +
           (uint64_t)(int64_t)((double)(ours - scale->our_time) * scale->ticks_per_ns);
    memcpy(word, &time, sizeof(time));
    return true;
}

void client_clock_convert(const struct client_scale *scale, uint8_t *record, size_t size)
{
    const struct kind *kind = kinds_describe(((const CUpti_Activity *)record)->kind);
    if (scale->ticks_per_ns <= 0)
        return;
    for (int i = 0; i < KIND_MOST_TIMES && kind->times[i]; i++) {
        if (kind->times[i] + sizeof(uint64_t) <= size &&
            !convert_word(scale, record + kind->times[i]))
            memset(record + kind->times[i], 0, sizeof(uint64_t));
    }
    /* In other kinds a time is known by its value, which is far above any address or size. */
    for (size_t at = sizeof(uint64_t); !kind->is_shareable && at + sizeof(uint64_t) <= size;
         at += sizeof(uint64_t))
        convert_word(scale, record + at);
}
