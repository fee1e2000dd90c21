/* This prints the "Next:" line that ends a command's text: the command to try next, on the same
 * input, quoted so that it can be pasted as it is. */
#pragma once

#include "cli/commands/command.h"
#include "cli/commands/command_input.h"

/* After `command` come the words, and then the input with those of its options that the command
 * takes. Prints nothing with --json or --csv, or if the input was a pipe and so is used up. */
#define NEXT(options, command, ...)                                                                \
    next_print(options, command, (const char *[]){__VA_ARGS__, NULL})
void next_print(const struct options *options, const struct command *command,
                const char *const *words);

/* Suggests `path` or `timeline` for a kept step of the input's first process. */
void next_print_step(struct options options, const struct command *command,
                     const struct input *input, const struct detail *step);

/* Returns the input and the options that say how to read it, quoted, for the caller to free. */
char *next_input_words(const struct options *options);
