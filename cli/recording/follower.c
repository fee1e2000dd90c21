#include "cli/recording/follower.h"

#include "cli/input/given_peaks.h"
#include "cli/recording/earlier_runs.h"
#include "cli/recording/result_files.h"
#include "cli/recording/results.h"
#include "profile/inputs/io/paths.h"
#include "tape/allowance.h"
#include "tape/folder.h"
#include "tape/rank.h"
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
    *follower = (struct follower){.run_folder = run_folder,
                                  .lock = -1,
                                  .space.run_folder = run_folder,
                                  .live.run_folder = run_folder};
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), LOW_PRIORITY));
}

/* `run` does this before its job, but cannot know which ranks a launcher will start. */
static void set_earlier_run_aside(struct follower *follower, const struct tape_process *process,
                                  bool is_due)
{
    if (array_find(rank, follower->set_aside, *rank == process->rank))
        return;
    arrput(follower->set_aside, process->rank);
    if (is_due)
        free(earlier_run_set_aside(follower->run_folder, process));
}

static bool descends_from(const struct tape_process *child, const struct tape_process *parent)
{
    return (child->ancestors[0] == parent->pid || child->ancestors[1] == parent->pid) &&
           child->start_ticks >= parent->start_ticks;
}

/* A launcher and a DataLoader's worker see rank variables meant for their children or parent. */
static void mark_if_outranked(struct member *member, const struct member *other)
{
    const struct tape_process *own = &member->process, *relative = &other->process;
    if (member->is_outranked || relative->rank_source <= own->rank_source ||
        !(descends_from(own, relative) || descends_from(relative, own)))
        return;
    member->is_outranked = true;
    tape_mark_outranked(member->folder);
}

static void compare_with_relatives(struct follower *follower, struct member *member)
{
    array_for_each (other, follower->members) {
        mark_if_outranked(member, other);
        mark_if_outranked(other, member);
    }
}

static void open_tape(struct follower *follower, const char *tape,
                      const struct tape_process *process)
{
    bool has_rank_or_is_first = process->rank != NONE || (!follower->members && !process->runner);
    /* If the tape has a digest, an earlier follower has done this already. */
    set_earlier_run_aside(follower, process,
                          has_rank_or_is_first && !result_exists(tape, TAPE_DIGEST_FILE));
    arrput(follower->open, ((struct open_tape){tape_input_open(tape, &reduce_defaults, TAPE_FOLLOW),
                                               arrlen(follower->members)}));
    arrput(follower->members, ((struct member){must_format("%s", tape), .process = *process}));
    compare_with_relatives(follower, &arrlast(follower->members));
    live_add_tape(&follower->live, tape, process, arrlast(follower->open).input);
    if (tape_keeps_to_a_tenth(process->min_free))
        space_add_tape(&follower->space, tape);
}

/* A process may learn its rank only when it joins a process group. */
static void read_late_ranks(struct follower *follower)
{
    array_for_each (open, follower->open) {
        struct member *member = &follower->members[open->member];
        struct tape_process before = member->process, *now = &member->process;
        tape_read_late_rank(member->folder, now);
        if (now->rank == before.rank && now->rank_source == before.rank_source)
            continue;
        set_earlier_run_aside(follower, now, true);
        compare_with_relatives(follower, member);
    }
}

/* Opens the tapes of this host that nobody has finished. */
static void open_new_tapes(struct follower *follower)
{
    int64_t start = tape_now();
    read_late_ranks(follower);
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

/* This comes before a tape is finished, because a launcher may have started its ranks since the
 * last search. Children are spared the search, since a job may have thousands. */
static void find_relatives(struct follower *follower, const struct member *member)
{
    if (array_find(other, follower->members, descends_from(&member->process, &other->process)))
        read_late_ranks(follower);
    else
        open_new_tapes(follower);
}

/* Until an outranked process has ended and shown steps of its own, it is taken for a helper. */
static int64_t rank_of(const struct member *member)
{
    bool is_in_doubt = member->is_outranked && member->process.rank_source != TAPE_RANK_FROM_GROUP;
    return is_in_doubt ? NONE : member->process.rank;
}

/* Whether the report need wait for no other process. Launchers and the rank's own data loaders are
 * not waited for, unless they have ended too. */
static bool is_last(const struct follower *follower, int64_t rank)
{
    array_for_each (open, follower->open) {
        const struct member *other = &follower->members[open->member];
        bool is_other_rank = rank_of(other) != NONE && rank_of(other) != rank;
        if (is_other_rank || tape_liveness(&other->process) == TAPE_GONE)
            return false;
    }
    return true;
}

static struct host_ranks ranks_beside(const struct follower *follower, int64_t rank, bool is_helper)
{
    struct host_ranks ranks = {
        .is_lowest = !is_helper, .is_last = is_last(follower, rank), .is_helper = is_helper};
    struct map counted = {0};
    array_for_each (member, follower->members) {
        int64_t other = rank_of(member);
        if (rank != NONE && other != NONE && other != rank) {
            ranks.is_lowest &= rank < other;
            map_put(&counted, other, true);
        }
    }
    ranks.others = map_size(&counted);
    map_free(&counted);
    return ranks;
}

/* Writes the report from the newest tape that has results. */
static void write_due_report(struct follower *follower)
{
    for (int64_t i = arrlen(follower->finished) - 1; follower->report.is_due && i >= 0; i--) {
        struct profile *last;
        struct error error;
        const char *tape = follower->finished[i];
        if (!results_are_written(tape) || tape_input_load(tape, &reduce_defaults, &last, &error))
            continue;
        run_report_write(&follower->report, follower->run_folder, last);
        profile_free(last);
    }
}

static int64_t allowance_of(const struct follower *follower, const struct member *member)
{
    return tape_keeps_to_a_tenth(member->process.min_free) ? space_allowance(&follower->space)
                                                           : INT64_MAX;
}

/* The agent keeps the tape within the allowance. This does so for step rows and kept steps. */
static void limit_size(const struct follower *follower, struct open_tape open)
{
    const struct member *member = &follower->members[open.member];
    tape_input_limit_size(
        open.input, tape_allowed_size(member->process.max_size, allowance_of(follower, member)));
}

static void finish(struct follower *follower, struct open_tape open, const struct error *failure)
{
    struct member *member = &follower->members[open.member];
    /* Many jobs write a checkpoint just before they end. */
    space_update_now(&follower->space, NULL);
    limit_size(follower, open);
    space_remove_tape(&follower->space, member->folder);
    int64_t live_tape = live_take_tape(&follower->live, open.input);
    struct profile *profile = tape_input_finish(open.input);
    given_peaks_apply(profile);
    char *live_warning = live_end_tape(&follower->live, live_tape, profile);
    bool is_helper = member->is_outranked = tape_is_helper(profile);
    if (failure) {
        member->summary = must_format("steptape: warning: %s\n", failure->text);
    } else if (profile->process.stop_reason == TAPE_END_NOT_CHOSEN) {
        member->process.rank = NONE;
        tape_remove(member->folder);
        /* A chosen rank that ended first has left the report to the last one. */
        if (is_last(follower, NONE))
            write_due_report(follower);
        member->summary = must_format("%s", "");
    } else {
        member->summary = results_write(follower->run_folder, profile,
                                        ranks_beside(follower, profile->process.rank, is_helper),
                                        allowance_of(follower, member), &follower->report);
        if (live_warning)
            must_append(&member->summary, "%s", live_warning);
        space_update_now(&follower->space, member->folder);
        results_store_summary(member->folder, member->summary);
    }
    arrput(follower->finished, member->folder);
    free(live_warning);
    profile_free(profile);
}

bool follower_poll(struct follower *follower)
{
    for (bool has_more = true; has_more;) {
        if (tape_now() >= follower->next_search)
            open_new_tapes(follower);
        space_update(&follower->space);
        has_more = false;
        for (int64_t i = 0; i < arrlen(follower->open); i++) {
            struct open_tape open = follower->open[i];
            struct error error;
            limit_size(follower, open);
            int status = tape_input_advance(open.input, &error);
            has_more |= status > 0;
            if (status > 0 || (!status && !tape_input_is_over(open.input)))
                continue;
            find_relatives(follower, &follower->members[open.member]);
            arrdel(follower->open, i);
            i--;
            finish(follower, open, status ? &error : NULL);
        }
        live_update(&follower->live);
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
    array_for_each (member, follower->members) {
        free(member->folder);
        free(member->summary);
    }
    arrfree(follower->finished);
    arrfree(follower->open);
    arrfree(follower->members);
    arrfree(follower->set_aside);
    strings_free(&follower->seen);
    space_free(&follower->space);
    live_free(&follower->live);
}
