#include "agent/warden.h"

#include "agent/chosen_ranks.h"
#include "agent/follower.h"
#include "agent/live.h"
#include "agent/python/sampler.h"
#include "agent/pytorch/adapter.h"
#include "agent/settings.h"
#include "cupti/session.h"
#include "host_timers/selection.h"
#include "tape/allowance.h"
#include "tape/folder.h"
#include "tape/recorder.h"
#include "tape/storage.h"
#include "tape/threads.h"
#include "tape/warnings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PERIOD_MS = 200,
    NEAR_FLOOR_PERIOD_MS = 40,
    /* A thousand ranks may be asking one file server. */
    SPOOLED_PERIOD_MS = 1000,
    FOLLOWER_PERIOD_MS = 1000,
};

struct keep_request {
    char text[64];
};

static struct keep_request read_keep_file(void)
{
    struct keep_request request = {""};
    char path[PATH_MAX];
    int fd = tape_path(path, "%s/" TAPE_KEEP_FILE, settings.tape.run_folder)
                 ? -1
                 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && read(fd, request.text, sizeof(request.text) - 1) < 0)
        *request.text = '\0';
    if (fd >= 0)
        close(fd);
    return request;
}

static void obey_keep_file(struct keep_request *last)
{
    struct keep_request request = read_keep_file();
    if (strcmp(request.text, last->text) != 0)
        selection_keep(strtoll(request.text, NULL, 10));
    *last = request;
}

/* The tape ends first. If CUPTI did, the steps in between would seem to have launched nothing. */
static void stop(enum tape_end_reason reason)
{
    cupti_session_catch_up();
    tape_recorder_finish(reason);
    cupti_session_leave();
}

/* A warning goes on the tape, so it quotes no path: %q{} may have put any variable there. */
static void stop_if_due(const char *segments, bool is_spooled, bool *was_short)
{
    char path[PATH_MAX];
    const char *run_folder = settings.tape.run_folder;
    int64_t floor = settings.tape.options.min_free;
    const char *full = tape_is_short_of_space(run_folder, floor)               ? "the run folder"
                       : is_spooled && tape_is_short_of_space(segments, floor) ? "the spool"
                                                                               : NULL;
    /* By the next look, tape has been given back, and that may be enough. */
    bool may_recover = tape_keeps_to_a_tenth(floor) && !*was_short;
    *was_short = full != NULL;
    if (chosen_ranks_leave_us_out()) {
        stop(TAPE_END_NOT_CHOSEN);
    } else if (full && !may_recover) {
        tape_warn("%s is down to the least free space that steptape leaves (--min-free); the job "
                  "goes on unrecorded",
                  full);
        stop(TAPE_END_LOW_SPACE);
    } else if (!tape_path(path, "%s/" TAPE_STOP_FILE, run_folder) && access(path, F_OK) == 0) {
        tape_warn("the run folder has a stop file; the job goes on unrecorded");
        stop(TAPE_END_STOP_FILE);
    }
}

/* What is written between two checks goes below the floor, so they are closer near a given one. */
static int next_period_ms(bool is_spooled)
{
    int64_t floor = settings.tape.options.min_free;
    if (is_spooled)
        return SPOOLED_PERIOD_MS;
    return floor > 0 && floor < INT64_MAX / 2 &&
                   tape_is_short_of_space(settings.tape.run_folder, 2 * floor)
               ? NEAR_FLOOR_PERIOD_MS
               : PERIOD_MS;
}

static void keep_watch(void)
{
    char segments[PATH_MAX];
    bool is_spooled = tape_find_segments(segments, tape_recorder_folder());
    bool was_short = false;
    int period_ms;
    /* One that is already there was meant for an earlier job. */
    struct keep_request last_request = read_keep_file();
    uint32_t segment = 0;
    int64_t waited_ms = 0;
    live_ask_for_prometheus(segments);
    if (!settings.tape.runner)
        follower_start();
    do {
        sampler_start();
        stop_if_due(segments, is_spooled, &was_short);
        obey_keep_file(&last_request);
        live_fetch_latest(segments);
        if (segment != tape_writer_segment())
            pytorch_restate_modules();
        segment = tape_writer_segment();
        period_ms = next_period_ms(is_spooled);
        if (settings.needs_follower && (waited_ms += period_ms) >= FOLLOWER_PERIOD_MS) {
            waited_ms = 0;
            follower_replace_if_gone();
        }
    } while (tape_recorder_wait(period_ms));
    live_forget();
}

void warden_start(void)
{
    int error = tape_start_thread("steptape-warden", keep_watch);
    if (error)
        tape_warn("free space and the stop file are not watched: cannot start a thread: %s",
                  strerror(-error));
}
