/* Tells a caller how far a read has come. Each reader knows only its own part of the whole. */
#ifndef PROFILE_BASE_PROGRESS_H
#define PROFILE_BASE_PROGRESS_H

#include <stdint.h>

/* In place of a share, while reading a pipe. */
#define PROGRESS_UNKNOWN (-1.0)

struct progress {
    /* Is called often, with a share of the whole from 0 to 1. May be NULL. */
    void (*tell)(void *context, const char *path, double share);
    void *context;
    double from, to; /* the part of the whole that this stands for */
};

/* The part between these two shares of it. */
struct progress progress_between(const struct progress *progress, double from, double to);

/* One of `count` equal parts. */
struct progress progress_part(const struct progress *progress, int64_t index, int64_t count);

/* `total` is 0 if it is unknown. */
void progress_tell(const struct progress *progress, const char *path, int64_t done, int64_t total);

#endif
