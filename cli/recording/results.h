/* The files that a finished process leaves for its user. */
#ifndef CLI_RECORDING_RESULTS_H
#define CLI_RECORDING_RESULTS_H

#include "cli/recording/run_report.h"

/* The lowest rank on a host speaks for the others. */
struct host_ranks {
    bool is_lowest;
    bool is_last;   /* no other rank of the host is running, and no ended process is queued */
    bool is_helper; /* of a rank, and so it does not lead */
    int64_t others;
};

/* Writes profile.pb, the timelines, the report if this is the last rank, and lastly the short
 * summary, which it also returns for the caller to free. That is empty if the process has nothing
 * of its own to say, and has the marks of tape/summary.h for folders. */
char *results_write(const char *run_folder, const struct profile *profile, struct host_ranks ranks,
                    struct run_report *report);

/* Whether a follower has started on the tape, or is done with it. */
bool results_are_begun(const char *tape_folder);
bool results_are_written(const char *tape_folder);

#endif
