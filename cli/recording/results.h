/* Writes the files that a finished process leaves for its user. The follower writes the
 * results first and stores the summary last, so a tape with a summary is done. */
#pragma once

#include "cli/recording/run_report.h"

/* This says how a process stands among its host's ranks. Only the lowest prints a summary, and
 * any that ran out of memory. */
struct host_ranks {
    bool is_lowest;
    bool is_last;   /* no other rank of the host is running, and no ended process is queued */
    bool is_helper; /* see tape_is_helper(); its results stay in its tape folder */
    int64_t others; /* how many other ranks the host has */
};

/* Writes profile.pb, the timelines, and the report if this is the last rank. They must fit in
 * --max-size and in `allowance`, the process's share of free space in bytes. Returns the short
 * summary, for the caller to free. It may be empty, and has tape/summary.h's placeholders. */
char *results_write(const char *run_folder, const struct profile *profile, struct host_ranks ranks,
                    int64_t allowance, struct run_report *report);

/* The lowest rank may end first, so that its summary lacks the others' last steps and their deaths.
 * This judges the job anew, and returns the summary for the caller to free. */
char *results_revise_summary(const char *run_folder, const char *tape_folder, const char *summary);

/* Whether the process of this finished tape died or hung. */
bool results_tell_of_failure(const char *tape_folder);

/* Returns the summary with the folders in place of its placeholders, for the caller to free. */
char *results_fill_summary(const char *summary, const char *run_folder, const char *tape_folder);

/* This comes last, since it marks the tape as done. */
void results_store_summary(const char *tape_folder, const char *summary);
