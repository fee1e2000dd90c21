/* Reports how far a read has come, through a callback. A caller divides its range among the readers
 * that it calls, so each reader knows only its own part of the whole. */
#pragma once

#include <stdint.h>

/* This stands in for the share while a pipe is being read. */
#define PROGRESS_UNKNOWN (-1.0)

struct progress {
    /* This is called often, with a share of the whole from 0 to 1. It may be NULL. */
    void (*tell)(void *context, const char *path, double share);
    void *context;
    double from, to; /* the part of the whole that this stands for */
};

/* Returns the part of `progress` that lies between two shares of it. */
struct progress progress_between(const struct progress *progress, double from, double to);

/* Returns one of `count` equal parts. */
struct progress progress_part(const struct progress *progress, int64_t index, int64_t count);

/* `total` is 0 if it is unknown. */
void progress_tell(const struct progress *progress, const char *path, int64_t done, int64_t total);
