/* Runs reading commands in this process, and checks what holds for any input. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `line` has the command and its arguments, parted by spaces. `more` may be NULL, and holds further
 * arguments in an array. Returns the exit status. */
int run_line(const char *line, char **more);

/* Runs a few on `input`. The data only chooses them, so that a finding can be repeated. */
void run_some_commands(const char *input, const uint8_t *data, size_t size);

/* Runs all, or those that between them look at most of a profile. */
void run_many_commands(const char *input, bool all);
