/* How the agent says that something went wrong. */
#pragma once

#include <stdint.h>

/* Prints one line on stderr and puts it on the tape. Callers see to it that they warn once. */
void tape_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, but only stderr gets `detail`, in brackets. It is for paths, which may be a variable's
 * value. */
void tape_warn_with(const char *detail, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Counts lost data. `cause` becomes a key of the reports' "lost". */
void tape_count_loss(const char *cause, int64_t count);

void tape_remember_stderr(void);

/* Writes to the stderr that was remembered, without the risk of a SIGPIPE. */
void tape_write_stderr(const char *text, int64_t size);
