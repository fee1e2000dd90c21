/* Draws a progress bar on stderr, if that is a terminal and a read has taken over half a second. */
#pragma once

#include "profile/base/progress.h"

#include <stdint.h>

struct progress_bar {
    int64_t started_at, next_at;
    int width; /* of what is on the screen */
};

/* The result points at `bar`, which must outlive it. */
struct progress progress_bar_start(struct progress_bar *bar);

/* Call this before anything else is printed. */
void progress_bar_erase(struct progress_bar *bar);
