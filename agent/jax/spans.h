/* The spans and the Python context that the hooks of PJRT's functions put. */
#pragma once

#include "tape/records.h"

/* Puts the place of this thread's Python, which holds until the second call. `token` tells the hook
 * from others that are under way. Returns a hash of that place, or 0. */
int64_t spans_enter_hook(const void *token);
void spans_leave_hook(const void *token);

/* Whether one of this thread's innermost `depth` frames is in a function of that name. */
bool spans_is_called_from(const char *function, int depth);

/* Each returns the span's id. The second kind only says who holds the blocks that follow. */
int64_t spans_begin_node(tape_name path, tape_name type);
int64_t spans_begin_holder(tape_name path, tape_name type);
void spans_end(int64_t id);
