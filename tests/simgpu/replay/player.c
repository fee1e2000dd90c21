/*
 * simgpu-replay SCRIPT: plays a recording to whatever tool is attached. Each recorded thread is a
 * real one. They take turns, so the process's one clock can show each action's exact time.
 */
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/replay/script.h"
#include "tests/simgpu/replay/scripted_clock.h"

#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <semaphore.h>

/* A tool's threads have this long to collect what has happened before a silence is skipped. */
#define SETTLE_NS (300 * NS_PER_MS)
#define TICK_NS NS_PER_MS

/* Only the thread whose turn it is touches what follows. */
static struct script script;
static size_t next_action;
static int64_t shift_ns;      /* From the script's time to CLOCK_MONOTONIC. */
static int64_t busy_until_ns; /* The latest time of anything played, on that clock. */
static int64_t lead_ns;       /* How far that clock may be ahead of the true one. */

static sem_t *turns; /* One for each thread. */

/* Time passes no faster than it really does, so a tool meets the recording's own rates. */
static void advance_to(int64_t target_ns)
{
    int64_t paced_ns = MIN(target_ns, busy_until_ns + SETTLE_NS);
    for (int64_t shown_ns = clock_read_ns(CLOCK_MONOTONIC); shown_ns < paced_ns;) {
        shown_ns = MIN(shown_ns + TICK_NS, paced_ns);
        int64_t early_ns = shown_ns - lead_ns - true_now_ns();
        if (early_ns >= TICK_NS)
            sleep_ns(early_ns);
        else if (early_ns < -TICK_NS)
            lead_ns += early_ns + TICK_NS; /* After a stall, do not rush to catch up. */
        scripted_clock_set(shown_ns);
    }
    lead_ns += target_ns - paced_ns;
    busy_until_ns = MAX(busy_until_ns, target_ns);
    scripted_clock_set(target_ns);
}

/* Parameters were not recorded. They read as 0, but an extended launch has a configuration. */
static const void *blank_parameters(const struct api_call *call)
{
    static const void *const zeros[32], *const configured[32] = {zeros};
    return strstr(call->function, "LaunchKernelEx") ? configured : zeros;
}

static void play_work(const struct action *action)
{
    struct work work = *action->work;
    if (action->name)
        work.name = simgpu_function_name(simgpu_function(action->name, TIMED_BY_THREADS));
    work.launch_ns = action->time_ns + shift_ns;
    work.start_ns += work.start_ns ? shift_ns : 0;
    work.end_ns += work.end_ns ? shift_ns : 0;
    busy_until_ns = MAX(busy_until_ns, work.end_ns);
    simgpu_replay_work(&work);
}

static void play(struct action *action)
{
    advance_to(action->time_ns + shift_ns);
    if (action->kind == ACTION_BEGIN) {
        action->range = nvtxRangeStartA(action->name);
    } else if (action->kind == ACTION_ENTER) {
        action->call.parameters = blank_parameters(&action->call);
        simgpu_replay_enter(&action->call);
    } else if (action->kind == ACTION_WORK) {
        play_work(action);
    } else if (script.actions[action->opening].kind == ACTION_BEGIN) {
        nvtxRangeEnd(script.actions[action->opening].range);
    } else {
        simgpu_replay_leave(&script.actions[action->opening].call);
    }
}

static void *run_thread(void *own_turn)
{
    size_t self = (size_t)((sem_t *)own_turn - turns);
    for (;;) {
        while (sem_wait(own_turn) != 0)
            continue;
        while (next_action < script.count && script.actions[next_action].thread == self)
            play(&script.actions[next_action++]);
        /* At the end the turn goes round, and each thread leaves. */
        bool over = next_action == script.count;
        sem_post(
            &turns[over ? (self + 1) % script.thread_count : script.actions[next_action].thread]);
        if (over)
            return NULL;
    }
}

static void run_threads(void)
{
    pthread_t *threads = checked(calloc(script.thread_count, sizeof(*threads)));
    turns = checked(calloc(script.thread_count, sizeof(*turns)));
    for (size_t i = 0; i < script.thread_count; i++)
        sem_init(&turns[i], 0, i == script.actions[0].thread);
    for (size_t i = 1; i < script.thread_count; i++)
        if (pthread_create(&threads[i], NULL, run_thread, &turns[i]) != 0)
            checked(NULL);
    run_thread(&turns[0]);
    for (size_t i = 1; i < script.thread_count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static int64_t earliest_time(void)
{
    int64_t earliest_ns = script.actions[0].time_ns;
    for (size_t i = 0; i < script.count; i++)
        if (script.actions[i].kind == ACTION_WORK && script.actions[i].work->start_ns)
            earliest_ns = MIN(earliest_ns, script.actions[i].work->start_ns);
    return earliest_ns;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("Usage: simgpu-replay SCRIPT\n", stderr);
        return 2;
    }
    script = script_read(argv[1]);
    int devices = 0;
    if (cuInit(0) || cuDeviceGetCount(&devices) || devices < script.device_count) {
        fprintf(stderr, "simgpu-replay: run this script under simgpu --devices %d\n",
                script.device_count);
        return 2;
    }
    busy_until_ns = clock_read_ns(CLOCK_MONOTONIC);
    lead_ns = busy_until_ns - true_now_ns();
    shift_ns = busy_until_ns + TICK_NS - earliest_time();

    run_threads();
    advance_to(busy_until_ns + TICK_NS);
    scripted_clock_release();
    printf("{\"monotonic_shift_ns\": %" PRId64 "}\n", shift_ns);
    return 0;
}
