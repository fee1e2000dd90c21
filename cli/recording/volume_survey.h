/* Measures what the recordings on one volume hold, and lists the segments that could be deleted.
 * The caller fills in the first three members of a survey, takes it, and frees it. */
#pragma once

#include "cli/recording/volume_index.h"

#include <sys/types.h>

/* Sizes are of whole blocks, and count only what is on the volume. */
struct survey {
    dev_t device;
    /* The caller knows better than their files whether its own tapes are growing. */
    char **open_tapes;
    const char *ended_tape; /* or NULL */

    int64_t all_bytes;
    int64_t lasting_bytes; /* digests and results of processes that have ended */
    int64_t *growing;      /* the bytes of each running process */
    char **ended;          /* the tape folders that have `segments` */
    struct old_segment {
        int64_t tape; /* in `ended` */
        int64_t number, bytes;
        struct timespec written;
    } * segments; /* oldest first */
};

/* Adds up the run folder and all that the index lists, and brings the index up to date. Small runs
 * that have ended are not looked into while together they hold less than `negligible_bytes`. */
void survey_take(struct survey *survey, const struct volume_index *index, const char *run_folder,
                 int64_t negligible_bytes);

void survey_free(struct survey *survey);
