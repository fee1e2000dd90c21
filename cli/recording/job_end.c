#include "cli/recording/job_end.h"

#include "cli/format/shell_word.h"
#include "cli/format/text.h"
#include "cli/recording/results.h"
#include "cli/views/brief.h"
#include "profile/inputs/io/paths.h"
#include "tape/folder.h"
#include "tape/rings.h"
#include "tape/summary.h"
#include "tape/wrapping.h"

#include <inttypes.h>
#include <unistd.h>

/* This is how long we wait for processes of the job that are still running. */
#define WAIT_FOR_OTHERS_NS INT64_C(1000000000)

enum {
    POLL_US = 5000
};

struct own_tape {
    const char *folder;
    struct tape_process process;
    char *summary;  /* NULL until it is known */
    int64_t number; /* from 1, among several summaries of processes with no rank; or 0 */
    bool comes_last;
};

static int in_printed_order(const void *a, const void *b)
{
    const struct own_tape *x = a, *y = b;
    if (x->comes_last != y->comes_last)
        return ORDER(x->comes_last, y->comes_last);
    if (x->process.rank != y->process.rank)
        return ORDER((uint64_t)x->process.rank, (uint64_t)y->process.rank);
    return ORDER(x->process.start_ticks, y->process.start_ticks)
               ?: ORDER(x->process.pid, y->process.pid);
}

static struct own_tape *choose_own(char **folders, pid_t runner)
{
    struct own_tape *tapes = NULL;
    int64_t started = tape_start_ticks(runner);
    array_for_each (folder, folders) {
        struct own_tape tape = {.folder = *folder};
        if (tape_identify(*folder, &tape.process) && tape.process.runner == runner &&
            tape.process.pid_space == tape_pid_space() && tape.process.start_ticks >= started)
            arrput(tapes, tape);
    }
    array_sort(tapes, in_printed_order);
    return tapes;
}

/* Our own follower has the summary even if its file could not be written. */
static char *find_summary(const struct follower *follower, const char *folder)
{
    const struct member *member =
        array_find(each, follower->members, each->summary && strcmp(each->folder, folder) == 0);
    if (member)
        return must_format("%s", member->summary);
    char *path = must_format("%s/" TAPE_SUMMARY_FILE, folder);
    FILE *file = fopen(path, "re");
    free(path);
    /* A rank that turned out not to be in --ranks has been deleted, and has an empty summary. */
    if (!file)
        return access(folder, F_OK) != 0 ? must_format("%s", "") : NULL;
    char *text = must_malloc(TAPE_SUMMARY_LONGEST + 1);
    text[fread(text, 1, TAPE_SUMMARY_LONGEST, file)] = '\0';
    fclose(file);
    return text;
}

static void wait_for_summaries(struct follower *follower, struct own_tape *tapes)
{
    for (int64_t start = tape_now();; usleep(POLL_US)) {
        follower_poll(follower);
        bool is_waiting = false;
        array_for_each (tape, tapes) {
            if (!tape->summary && !(tape->summary = find_summary(follower, tape->folder)))
                is_waiting |= tape_now() - start < WAIT_FOR_OTHERS_NS ||
                              (tape_liveness(&tape->process) == TAPE_GONE &&
                               tape_has_follower(follower->run_folder));
        }
        if (!is_waiting)
            return;
    }
}

void job_end_print_hint(const char *run_folder)
{
    char *folder = shell_word(run_folder);
    text_line(stderr, "steptape: for the results, run `steptape summary %s`", folder);
    free(folder);
}

static void print_wrapped(const char *summary, const char *run_folder, const char *tape_folder)
{
    char *filled = results_fill_summary(summary, run_folder, tape_folder);
    char *wrapped = must_malloc(TAPE_SUMMARY_LONGEST + 1);
    tape_wrap(filled, terminal_width(stderr), wrapped, TAPE_SUMMARY_LONGEST + 1);
    fputs(wrapped, stderr);
    free(wrapped);
    free(filled);
}

/* Each rank that ran out of memory has a summary, and the lowest one's is enough. */
static bool is_repetition(const struct own_tape *tapes, const struct own_tape *tape)
{
    return tape->process.rank != NONE &&
           array_find(lower, tapes,
                      lower < tape && lower->process.rank < tape->process.rank && lower->summary &&
                          brief_says_out_of_memory(lower->summary));
}

static bool has_summary(const struct own_tape *tape)
{
    return tape->summary && *tape->summary;
}

static bool has_ranks_summary(const struct own_tape *tape)
{
    return tape->process.rank != NONE && has_summary(tape);
}

/* Leaves one summary of all ranks. If a launcher has restarted them, the lowest has several, and
 * each attempt keeps its own. */
static void revise_summary_of_ranks(struct own_tape *tapes, const char *run_folder)
{
    struct own_tape *lowest = array_find(tape, tapes, has_ranks_summary(tape));
    if (!lowest)
        return;
    int64_t rank = lowest->process.rank;
    if (!array_find(tape, tapes, tape->process.rank > rank) ||
        array_find(tape, tapes,
                   tape > lowest && tape->process.rank == rank && has_ranks_summary(tape)))
        return;
    char *revised = results_revise_summary(run_folder, lowest->folder, lowest->summary);
    array_for_each (tape, tapes) {
        if (has_ranks_summary(tape))
            *tape->summary = '\0';
    }
    free(lowest->summary);
    lowest->summary = revised;
}

static bool has_own_summary(const struct own_tape *tape)
{
    return tape->process.rank == NONE && has_summary(tape);
}

/* Processes with no rank, such as the runs of a sweep, have a screen each. They are numbered, since
 * their command lines are not recorded, and a failure must not scroll out of sight. Returns how
 * many there are. */
static int64_t arrange_sweep(struct own_tape *tapes)
{
    int64_t count = 0, number = 0;
    array_for_each (tape, tapes)
        count += has_own_summary(tape);
    array_for_each (tape, tapes) {
        if (count == 1 || !has_own_summary(tape))
            continue;
        tape->number = ++number;
        tape->comes_last = results_tell_of_failure(tape->folder);
    }
    array_sort(tapes, in_printed_order);
    return count;
}

void job_end_report(struct follower *follower, const struct ended_job *job)
{
    char **folders = input_list_local_tapes(follower->run_folder);
    struct own_tape *tapes = choose_own(folders, job->runner);
    array_for_each (tape, tapes) {
        if (tape->process.pid == job->pid)
            tape_write_wait_status(tape->folder, job->wait_status);
    }
    wait_for_summaries(follower, tapes);
    int64_t sweep_size = 0;
    if (!job->is_quiet) {
        revise_summary_of_ranks(tapes, follower->run_folder);
        sweep_size = arrange_sweep(tapes);
    }

    bool has_printed = false, is_incomplete = false;
    array_for_each (tape, tapes) {
        if (has_summary(tape) && !job->is_quiet && !is_repetition(tapes, tape)) {
            fputs(has_printed ? "\n" : "", stderr);
            if (tape->number)
                text_line(stderr, "Process %" PRId64 " of %" PRId64 ":", tape->number, sweep_size);
            print_wrapped(tape->summary, follower->run_folder, tape->folder);
        }
        has_printed |= has_summary(tape);
        is_incomplete |= !tape->summary;
    }
    array_for_each (tape, tapes)
        free(tape->summary);
    if (is_incomplete && !has_printed && !job->is_quiet)
        job_end_print_hint(follower->run_folder);
    arrfree(tapes);
    input_free_paths(folders);
}
