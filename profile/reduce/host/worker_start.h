/* A DataLoader's workers start when its iterator is made, and have started by its first batch. */
#pragma once

#include "profile/frameworks/names.h"

/* `span` has an exec with EXEC_STARTS_LOADER. Returns the first fetch from the new workers, which
 * may be `span` itself. Returns NULL if there are no workers, or the thread runs other ops first.
 */
const struct span *worker_start_fetch(struct names *names, const struct detail *detail,
                                      const struct span *span);

/* When the iterator was begun. That is the span's start, unless a glance has seen it earlier. */
int64_t worker_start_time(const struct detail *detail, const struct span *span);
