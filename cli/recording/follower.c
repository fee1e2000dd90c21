#include "cli/recording/follower.h"

#include "cli/recording/results.h"
#include "profile/inputs/input.h"
#include "tape/folder.h"
#include "tape/rings.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    LOW_PRIORITY = 10,
    /* Listing a folder that a thousand ranks share is slow, so it gets this share of our time. */
    TIME_PER_SEARCH_TIME = 50,
    LONGEST_SEARCH_PERIOD_NS = 1000000000,
};

void follower_init(struct follower *follower, const char *run_folder)
{
    *follower = (struct follower){.run_folder = run_folder, .lock = -1};
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), LOW_PRIORITY));
}

static void open_tape(struct follower *follower, const char *tape,
                      const struct tape_process *process)
{
    /* `run` does this before its job, but cannot know which ranks a launcher will start. */
    bool is_new = process->rank != NONE || (!follower->ranks && !process->runner);
    array_for_each (rank, follower->ranks)
        is_new &= *rank != process->rank;
    if (is_new && !results_are_begun(tape))
        free(results_set_aside(follower->run_folder, process));
    arrput(follower->ranks, process->rank);
    arrput(follower->open,
           ((struct open_tape){tape_input_open(tape, &reduce_defaults, TAPE_FOLLOW), *process}));
}

/* Those of this host that nobody has finished. */
static void open_new_tapes(struct follower *follower)
{
    int64_t start = tape_now();
    char **tapes = input_list_local_tapes(follower->run_folder);
    int64_t now = tape_now();
    follower->next_search =
        now + MIN((now - start) * TIME_PER_SEARCH_TIME, LONGEST_SEARCH_PERIOD_NS);
    array_for_each (tape, tapes) {
        struct tape_process process;
        if (strings_find(&follower->seen, *tape) || !tape_identify(*tape, &process))
            continue;
        if (!results_are_written(*tape) && tape_liveness(&process) != TAPE_ELSEWHERE) {
            if (follower->lock < 0 &&
                (follower->lock = tape_lock_follower(follower->run_folder)) < 0)
                break;
            /* The last holder may have finished it meanwhile. */
            if (!results_are_written(*tape))
                open_tape(follower, *tape, &process);
        }
        strings_add_text(&follower->seen, *tape);
    }
    input_free_paths(tapes);
}

/* Launchers and the rank's own data loaders are not waited for, unless they have ended too. */
static bool is_last(const struct follower *follower, int64_t rank)
{
    array_for_each (other, follower->open) {
        bool is_other_rank = other->process.rank != NONE && other->process.rank != rank;
        if (is_other_rank || tape_liveness(&other->process) == TAPE_GONE)
            return false;
    }
    return true;
}

static struct host_ranks ranks_beside(const struct follower *follower, int64_t rank)
{
    struct host_ranks ranks = {.is_lowest = true, .is_last = is_last(follower, rank)};
    struct map counted = {0};
    array_for_each (other, follower->ranks) {
        if (rank != NONE && *other != NONE && *other != rank) {
            ranks.is_lowest &= rank < *other;
            map_put(&counted, *other, true);
        }
    }
    ranks.others = map_size(&counted);
    map_free(&counted);
    return ranks;
}

static void finish(struct follower *follower, struct tape_input *input, const struct error *failure)
{
    struct profile *profile = tape_input_finish(input);
    struct finished finished = {
        must_format("%s", profile->origin),
        failure ? must_format("steptape: warning: %s\n", failure->text)
                : results_write(follower->run_folder, profile,
                                ranks_beside(follower, profile->process.rank), &follower->report)};
    arrput(follower->finished, finished);
    profile_free(profile);
}

bool follower_poll(struct follower *follower)
{
    for (bool has_more = true; has_more;) {
        if (tape_now() >= follower->next_search)
            open_new_tapes(follower);
        has_more = false;
        for (int64_t i = 0; i < arrlen(follower->open); i++) {
            struct tape_input *input = follower->open[i].input;
            struct error error;
            int status = tape_input_advance(input, &error);
            has_more |= status > 0;
            if (status > 0 || (!status && !tape_input_is_over(input)))
                continue;
            arrdel(follower->open, i);
            i--;
            finish(follower, input, status ? &error : NULL);
        }
    }
    return arrlen(follower->open);
}

void follower_finish(struct follower *follower)
{
    /* A process that starts just as we leave finds the lock taken and counts on us, so we look
     * once more after letting go of it. */
    for (open_new_tapes(follower); follower->lock >= 0; open_new_tapes(follower)) {
        while (follower_poll(follower))
            usleep(FOLLOWER_POLL_MS * 1000);
        close(follower->lock);
        follower->lock = -1;
    }
    array_for_each (finished, follower->finished) {
        free(finished->tape);
        free(finished->summary);
    }
    arrfree(follower->finished);
    arrfree(follower->open);
    arrfree(follower->ranks);
    strings_free(&follower->seen);
}
