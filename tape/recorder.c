#include "tape/recorder.h"

#include "tape/folder.h"
#include "tape/names.h"
#include "tape/process.h"
#include "tape/rings.h"
#include "tape/segments.h"
#include "tape/threads.h"
#include "tape/warnings.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum {
    DRAIN_PERIOD_MS = 40,
    IDLE_DRAINS_PER_WATERMARK = 25,
    SEGMENT_BYTES = 16 << 20,
    FINISH_WAIT_MS = 3000,
};

enum state {
    IDLE,
    RUNNING,
    FINISHING,
    FINISHED,
    FAILED
};

static _Atomic int state;
static struct tape_recorder_hooks hooks;
/* Set before the writer thread starts, and then its own. */
static struct tape_record identity;
static char run_folder[PATH_MAX], tape_folder[PATH_MAX];

void tape_recorder_set_hooks(const struct tape_recorder_hooks *given)
{
    hooks = *given;
}

struct pass {
    struct tape_segments *segments;
    bool found_records;
};

static void on_thread(void *context, uint32_t thread, bool first_time)
{
    struct pass *pass = context;
    pass->found_records = true;
    if (!first_time)
        return;
    char name[TAPE_THREAD_NAME_SIZE];
    tape_thread_name(name, thread);
    struct tape_record record = {TAPE_THREAD_NAME, thread, .text = {tape_intern_string(name)}};
    tape_segments_add(pass->segments, &record);
}

static void on_record(void *context, const struct tape_record *record)
{
    tape_segments_add(((struct pass *)context)->segments, record);
}

static void add_loss(struct pass *pass, const char *cause, int64_t count)
{
    if (!count)
        return;
    struct tape_record record = {TAPE_LOSS, .loss = {tape_intern_string(cause), count}};
    tape_segments_add(pass->segments, &record);
    pass->found_records = true;
}

/* Returns once the tape is ended, or a write has failed. */
static int write_until_finished(struct tape_segments *segments)
{
    for (int idle_drains = 0;;) {
        /* A process lasts as long as its last thread, and that must not be ours. */
        bool last = state == FINISHING ||
                    (idle_drains % IDLE_DRAINS_PER_WATERMARK == 2 && tape_is_last_thread());
        struct pass pass = {.segments = segments};
        int64_t watermark = tape_rings_drain(&(struct tape_drain){on_thread, on_record, &pass});
        add_loss(&pass, "host_records_dropped", tape_rings_take_dropped());
        add_loss(&pass, "names_over_limit", tape_names_take_overflows());

        idle_drains = pass.found_records ? 0 : idle_drains + 1;
        if (last || idle_drains == 1 || idle_drains % IDLE_DRAINS_PER_WATERMARK == 0) {
            struct tape_record mark = {last ? TAPE_END : TAPE_WATERMARK,
                                       .time = last ? tape_now() : watermark};
            tape_segments_add(segments, &mark);
            int error = tape_segments_flush(segments);
            if (error || last)
                return error;
        }
        tape_wait_ms(&state, RUNNING, DRAIN_PERIOD_MS);
    }
}

static void fail(const char *what, int error)
{
    tape_rings_set_open(false);
    tape_warn("cannot %s %s: %s; the job goes on unrecorded", what, run_folder, strerror(-error));
    state = FAILED;
}

static void *write_tape(void *unused)
{
    (void)unused;
    identity.process.pid_space = tape_pid_space();
    identity.process.start_ticks = tape_start_ticks(identity.process.pid);

    struct tape_segments *segments = NULL;
    int error = tape_create_folder(tape_folder, run_folder);
    if (!error) {
        segments = tape_segments_create(tape_folder, &identity, SEGMENT_BYTES);
        error = segments ? tape_segments_flush(segments) : -ENOMEM;
    }
    if (!error) {
        hooks.opened(run_folder);
        error = write_until_finished(segments);
    }
    tape_segments_destroy(segments);
    if (error)
        fail("write to", error);
    else
        state = FINISHED;
    return NULL;
}

static void describe_process(void)
{
    char host[TAPE_HOST_NAME_SIZE];
    tape_host_name(host);
    struct timespec epoch;
    clock_gettime(CLOCK_REALTIME, &epoch);
    identity = (struct tape_record){TAPE_PROCESS, .time = tape_now()};
    identity.process = (struct tape_process){
        .pid = getpid(),
        .rank = tape_rank(),
        .host = tape_intern_string(host),
        .program = tape_intern_string(program_invocation_short_name),
        .epoch_offset = epoch.tv_sec * INT64_C(1000000000) + epoch.tv_nsec - identity.time,
        .step_marker = hooks.step_marker ? tape_intern_string(hooks.step_marker) : 0,
    };
}

void tape_recorder_start(void)
{
    int expected = IDLE;
    if (atomic_load_explicit(&state, memory_order_relaxed) != IDLE || !hooks.starting ||
        !atomic_compare_exchange_strong(&state, &expected, RUNNING))
        return;
    int saved_errno = errno;
    tape_rings_set_open(true);
    if (hooks.starting(run_folder)) {
        describe_process();
        int error = tape_start_thread("steptape-tape", write_tape);
        if (error)
            fail("start a thread to write", error);
    } else {
        tape_rings_set_open(false);
        state = FAILED;
    }
    errno = saved_errno;
}

bool tape_recorder_is_started(void)
{
    return state != IDLE && identity.process.pid == getpid();
}

const char *tape_recorder_finish(void)
{
    tape_rings_set_open(false);
    int expected = IDLE;
    /* The pid differs in the child of a raw clone, which runs no fork handlers. */
    if (atomic_compare_exchange_strong(&state, &expected, FAILED) ||
        identity.process.pid != getpid())
        return NULL;
    expected = RUNNING;
    atomic_compare_exchange_strong(&state, &expected, FINISHING);
    tape_wake(&state);
    for (int waited = 0; state == FINISHING && waited < FINISH_WAIT_MS; waited++)
        tape_sleep_ms(1);
    return state == FINISHED ? tape_folder : NULL;
}

void tape_recorder_after_fork(void)
{
    tape_rings_set_open(false);
    tape_rings_reset();
    /* What made the parent fail would fail the child, and it has been reported. */
    if (state != FAILED)
        state = IDLE;
}
