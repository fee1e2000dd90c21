/* This prints help, wrapped to the terminal's width. A help text has paragraphs, indented items of
 * the form "  term  description", and last the examples, which start with "  steptape ". */
#pragma once

#include "cli/commands/options.h"

#include <stdio.h>

/* Prints the command's own help, then the options that it shares with others, then its examples. */
void help_print_command(FILE *out, const struct command *command);

/* The commands that the overview lists under one title. A NULL ends them. */
struct command_group {
    const char *title;
    const struct command *commands[8];
};

/* The groups end with one that has no title. */
void help_print_overview(FILE *out, const struct command_group *groups);
