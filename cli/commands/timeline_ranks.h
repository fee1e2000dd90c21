/* `steptape timeline` for a run of several ranks. */
#ifndef CLI_COMMANDS_TIMELINE_RANKS_H
#define CLI_COMMANDS_TIMELINE_RANKS_H

#include "cli/commands/command.h"
#include "cli/commands/command_input.h"

/* Frees the input. Returns an exit status. */
int timeline_of_ranks(const struct options *options, struct input *input);

#endif
