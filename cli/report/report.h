/* Makes one HTML page of a run.
 *
 * Fill in the first members of a zeroed `struct report`, call report_add() for each process, then
 * report_write() once, and report_free(). Only a few figures are kept of each process, so that
 * a thousand fit in memory. The few that the page shows in full are read again if need be. */
#pragma once

#include "profile/analysis/findings/findings.h"
#include "profile/base/error.h"

enum {
    REPORT_FULL_PROCESSES = 8,
    REPORT_LARGEST_BYTES = 4500000,
};

struct report {
    const char *title;
    const char *input;       /* The page's commands end with it, so it is quoted for a shell. */
    const char *step_marker; /* It may be NULL. */
    /* It returns the path from the run folder to a step's timeline, for the caller to free, or
     * NULL. */
    char *(*find_timeline)(const struct profile *profile, const struct detail *step);
    int64_t largest_bytes;
    /* A page in the run folder gives relative paths, since the folder may be moved or renamed. */
    bool is_in_run_folder;
    bool is_partial;       /* The run has more processes than were added. */
    struct model *model;   /* It is NULL unless the input is tfprof's. */
    char *const *left_out; /* These say why some files could not be read. */

    struct findings findings;
    /* For each added process: its profile, or NULL if that must be read again. */
    const struct profile **profiles;
    char ***files; /* It has a copy of each added profile's `files`. */
};

/* `stays` promises that the profile has its kept steps and will outlive the report. */
void report_add(struct report *report, const struct profile *profile, bool stays);

/* Gives up detail to stay within largest_bytes, and returns -EFBIG if that is not enough. */
int report_write(struct report *report, const char *path, struct error *error);

void report_free(struct report *report);
