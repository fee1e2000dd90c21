/* A follower's file in the folder of the node exporter's textfile collector, which it shares with
 * other jobs and other programs.
 *
 * The file's first line says which follower wrote it, and whether its processes have ended. By that
 * line no follower replaces a running job's file, or one that is not steptape's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct prometheus_file {
    char *given;    /* the file or folder of --prometheus */
    uint64_t owner; /* It is equal for the followers of one run folder on one host. */
    bool has_written;
    bool has_met_foreign_file; /* It has the given name, so ours is beside it. */
};

/* Replaces the file in one step. The first time, it also deletes what jobs that are long gone have
 * left in the folder. Returns 0 or a negative errno. */
int prometheus_file_write(struct prometheus_file *file, const char *metrics, bool has_ended);
