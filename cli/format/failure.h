/* How a command ends: its exit status, and the message that says why it could not do its work. */
#pragma once

enum {
    EXIT_DONE = 0,
    EXIT_CHECK_FAILED = 1,
    EXIT_BAD_USAGE = 2 /* also for bad input */
};

/* Prints the message on stderr and returns EXIT_BAD_USAGE. */
int command_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
