/* One HTML page of a run. Processes are boiled down as they are added, so that a thousand fit in
 * memory; the few that the page shows in full are read again if they have to be. */
#ifndef CLI_REPORT_REPORT_H
#define CLI_REPORT_REPORT_H

#include "profile/analysis/findings/findings.h"
#include "profile/base/error.h"

enum {
    REPORT_FULL_PROCESSES = 8,
    REPORT_LARGEST_BYTES = 4500000,
};

struct report {
    const char *title;
    const char *input;       /* as the commands on the page give it, quoted for a shell */
    const char *step_marker; /* or NULL */
    int64_t largest_bytes;
    /* The page then gives paths from there: the folder may be moved, or be named after a variable.
     */
    bool is_in_run_folder;
    bool is_partial;       /* the run has more processes than were added */
    struct model *model;   /* of tfprof's files, or NULL */
    char *const *left_out; /* why files could not be read */

    struct findings findings;
    const struct profile **at_hand; /* in the order of adding; NULL for those that are not */
    char ***files;                  /* likewise: copies of their `files` */
};

/* A profile that `stays` has its kept steps, and outlives the report. */
void report_add(struct report *report, const struct profile *profile, bool stays);

/* Gives up detail to stay within largest_bytes, and returns -EFBIG if that is not enough. */
int report_write(struct report *report, const char *path, struct error *error);

void report_free(struct report *report);

#endif
