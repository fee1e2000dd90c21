/* Help, laid out for the window. */
#ifndef CLI_COMMANDS_HELP_H
#define CLI_COMMANDS_HELP_H

#include "cli/commands/options.h"

#include <stdio.h>

/* Its own help, the options that it shares with others, and its examples. */
void help_print_command(FILE *out, const struct command *command);

void help_print_overview(FILE *out, const struct command *const *commands);

#endif
