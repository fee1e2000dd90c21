#include "agent/python/sampler.h"

#include "agent/python/other_frames.h"
#include "agent/python/other_threads.h"
#include "tape/recorder.h"
#include "tape/rings.h"
#include "tape/threads.h"
#include "tape/warnings.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#define SECOND_NS INT64_C(1000000000)
#define SHORTEST_HANG_NS (2 * SECOND_NS)

enum {
    PERIOD_MS = TAPE_SAMPLE_PERIOD_NS / 1000000,
    HUNG_PERIOD_MS = 20,
    /* The samples of a long silence thin out to this fraction of its length, or one a second. */
    SILENCE_PER_SAMPLE = 32,
    MAX_SAMPLES_AT_ONCE = 4,
    /* A thread's CPU balance is held to this many intervals, so that the past is soon forgotten. */
    MOST_INTERVALS_IN_BALANCE = 4,
    MAX_THREADS = 512,
    MAX_LISTED_THREADS = 64,
};

static _Atomic bool is_prepared, is_started;

/* The rest belongs to the sampler's thread. There is one of these for each ring. */
static struct watched_thread {
    py_thread *state;
    pid_t id;
    bool lacked_core;   /* at the moment of its last sample */
    int64_t sampled_at; /* the time of that sample */
    int64_t spent_ns;   /* how far samples of computing have accounted for its CPU clock */
} watched[TAPE_RING_COUNT];

static struct other_thread listed[MAX_THREADS];

/* When any thread last did these. */
struct job_progress {
    int64_t last_span, last_launch;
};

static struct job_progress job_progress(void)
{
    struct job_progress job = {0};
    struct tape_progress own;
    for (uint32_t i = 0; tape_rings_progress(i, &own); i++) {
        job.last_span = MAX(job.last_span, own.last_span);
        job.last_launch = MAX(job.last_launch, own.last_launch);
    }
    return job;
}

/* When the thread's silence began, or INT64_MAX if it is not one to sample. Ops on the host do not
 * end a silence, since the GPU gets nothing from them, unless the job has no GPU. */
static int64_t silent_since(struct job_progress job, const struct tape_progress *own)
{
    if (job.last_launch)
        return own->last_launch ? MAX(job.last_launch, own->last_call) : INT64_MAX;
    return own->last_span ? job.last_span : INT64_MAX;
}

static bool find_state(struct watched_thread *own)
{
    if (other_thread_is_alive((struct other_thread){own->state, own->id}))
        return true;
    own->state = NULL;
    for (size_t i = other_threads_list(listed, MAX_THREADS); i > 0; i--)
        own->state = listed[i - 1].id == own->id ? listed[i - 1].state : own->state;
    return own->state;
}

/* Returns the stack, and says what the thread was doing while that was read. */
static struct other_stack look_at(struct other_thread thread, enum stack_extent extent,
                                  int64_t *activity)
{
    int64_t before = other_thread_cpu_ns(thread.id);
    struct other_stack stack = other_frames_read(thread.state, extent);
    *activity =
        other_thread_cpu_ns(thread.id) > before ? TAPE_COMPUTING : other_thread_activity(thread.id);
    return stack;
}

/* Whether a ready thread has a core just now is a biased sample, since the sampler competes for the
 * same cores. So if it lacked one at either end of the sample's `interval`, it counts as computing
 * only as often as its CPU clock warrants. The last sample was `gap` ago, which is longer than the
 * interval if a new silence has begun. */
static int64_t agree_with_cpu_clock(struct watched_thread *own, int64_t activity, int64_t interval,
                                    int64_t gap)
{
    int64_t cpu_ns = other_thread_cpu_ns(own->id), most = MOST_INTERVALS_IN_BALANCE * interval;
    int64_t balance =
        (int64_t)((double)(cpu_ns - own->spent_ns) * (double)interval / (double)MAX(gap, 1));
    bool lacks_core = activity == TAPE_WAITS_FOR_CORE;
    if (lacks_core || (own->lacked_core && activity == TAPE_COMPUTING))
        activity = balance > interval / 2 ? TAPE_COMPUTING : TAPE_WAITS_FOR_CORE;
    own->lacked_core = lacks_core;
    if (activity == TAPE_COMPUTING)
        balance -= interval;
    own->spent_ns = cpu_ns - MAX(-most, MIN(balance, most));
    return activity;
}

/* The sample stands for the time from `since`. */
static void take_sample(struct watched_thread *own, int64_t since)
{
    int64_t now = tape_now(), gap = now - own->sampled_at, activity;
    own->sampled_at = now;
    if (!find_state(own))
        return;
    struct other_stack stack =
        look_at((struct other_thread){own->state, own->id}, STACK_OF_THE_JOB, &activity);
    activity = agree_with_cpu_clock(own, activity, now - since, gap);
    if (activity == TAPE_WAITS_FOR_GIL) {
        tape_name holder = other_frames_read(other_threads_gil_holder(), STACK_OF_THE_JOB).name;
        stack = holder ? (struct other_stack){.name = holder} : stack;
    }
    /* A thread that waits in backward() says nothing: the work is on one of autograd's threads. */
    if (stack.name && !(stack.is_in_autograd && activity == TAPE_WAITS_OTHERWISE))
        tape_put(TAPE_SAMPLE, &(struct tape_sample){own->id, stack.name, activity, since,
                                                    stack.is_in_framework});
}

static bool is_due(int64_t now, int64_t silent_since, int64_t last_time)
{
    int64_t interval = MIN((now - silent_since) / SILENCE_PER_SAMPLE, SECOND_NS);
    return now - MAX(silent_since, last_time) >= interval;
}

/* Takes the threads in turn, so that none is starved in a job that has very many. */
static void sample_silent_threads(struct job_progress job, int64_t now)
{
    static uint32_t next;
    struct tape_progress progress;
    int taken = 0;
    for (; taken < MAX_SAMPLES_AT_ONCE && tape_rings_progress(next, &progress); next++) {
        struct watched_thread *own = &watched[next];
        int64_t since = silent_since(job, &progress);
        if (own->id != progress.thread)
            *own = (struct watched_thread){.id = (pid_t)progress.thread};
        if (since > now - TAPE_SAMPLE_PERIOD_NS || !is_due(now, since, own->sampled_at))
            continue;
        take_sample(own, MAX(since, own->sampled_at));
        taken++;
    }
    if (taken < MAX_SAMPLES_AT_ONCE)
        next = 0;
}

/* Lists all threads once a second, but puts a list only if it differs from the last of this hang.
 */
static void list_threads(int64_t hung_since, int64_t now)
{
    static struct tape_thread_stack last[MAX_LISTED_THREADS];
    static int64_t listed_at;
    if (now - listed_at < SECOND_NS)
        return;
    struct tape_thread_stack stacks[MAX_LISTED_THREADS] = {0};
    int64_t count = 0;
    size_t thread_count = other_threads_list(listed, MAX_THREADS);
    for (size_t i = 0; i < thread_count && count < MAX_LISTED_THREADS; i++) {
        struct tape_thread_stack stack = {
            .thread = listed[i].id, .index = count, .since = hung_since};
        stack.stack = look_at(listed[i], STACK_WHOLE, &stack.activity).name;
        if (stack.stack)
            stacks[count++] = stack;
    }
    if (listed_at < hung_since || memcmp(stacks, last, sizeof(last)) != 0) {
        for (int64_t i = 0; i < count; i++)
            tape_put(TAPE_THREAD_STACK, &stacks[i]);
    }
    memcpy(last, stacks, sizeof(last));
    listed_at = now;
}

static void keep_sampling(void)
{
    if (!other_threads_enter())
        return;
    for (bool is_hung = false; tape_recorder_wait(is_hung ? HUNG_PERIOD_MS : PERIOD_MS);) {
        struct job_progress job = job_progress();
        int64_t now = tape_now(), last_progress = MAX(job.last_span, job.last_launch);
        is_hung = now - last_progress > SHORTEST_HANG_NS;
        if (!py.Py_IsInitialized() || now - job.last_launch < TAPE_SAMPLE_PERIOD_NS)
            continue;
        sample_silent_threads(job, now);
        if (is_hung)
            list_threads(last_progress, now);
    }
}

void sampler_prepare(void *library)
{
    is_prepared = other_threads_start(library);
    if (!is_prepared)
        tape_warn("Python's stacks are not sampled: this Python is not supported (its threads have "
                  "an unknown layout)");
}

void sampler_start(void)
{
    if (!is_prepared || atomic_exchange(&is_started, true))
        return;
    int error = tape_start_thread("steptape-stacks", keep_sampling);
    if (error)
        tape_warn("Python's stacks are not sampled: cannot start a thread: %s", strerror(-error));
}

void sampler_after_fork(void)
{
    is_started = false;
    other_threads_after_fork();
}
