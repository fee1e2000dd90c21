/* These write the files that a finished process leaves for its user. The follower writes the
 * results first and stores the summary last, so a tape with a summary is done. */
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

/* Writes profile.pb, the timelines, and the report if this is the last rank, as far as --max-size
 * and the allowance let it. Returns the short summary, for the caller to free. That is empty if the
 * process has nothing of its own to say, and has the marks of tape/summary.h for folders. */
char *results_write(const char *run_folder, const struct profile *profile, struct host_ranks ranks,
                    int64_t allowance, struct run_report *report);

/* This comes last, since it marks the tape as done. */
void results_store_summary(const char *tape_folder, const char *summary);

#endif
