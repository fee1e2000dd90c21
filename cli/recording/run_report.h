/* Writes a run's report.html. Note each process as it ends, and write the report after the host's
 * last one. It covers at most 64 of one host's processes, because waiting for the other hosts, or
 * reading a thousand digests, would hold up the job's exit. */
#pragma once

#include "profile/model/profile.h"

struct run_report {
    bool is_due;         /* a process has ended since it was last written */
    bool has_first_rank; /* rank 0, or a process without a rank, has ended */
    int64_t room;        /* the bytes that --max-size leaves for it */
};

void run_report_note(struct run_report *report, const struct profile *ended, int64_t room);

/* Whether the host's last rank can be expected to write it. */
bool run_report_is_coming(const struct run_report *report);

/* Writes the report if it is due, and this host has rank 0 or all the tapes. `last` has just ended.
 * Returns false if it wrote none, or wrote it into the last tape's folder because the name is
 * taken. */
bool run_report_write(struct run_report *report, const char *run_folder,
                      const struct profile *last);
