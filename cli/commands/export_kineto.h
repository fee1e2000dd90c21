/* `steptape export --format kineto`, which alone writes a file for each rank. */
#ifndef CLI_COMMANDS_EXPORT_KINETO_H
#define CLI_COMMANDS_EXPORT_KINETO_H

#include "cli/commands/command.h"
#include "cli/commands/command_input.h"

/* Returns an exit status. */
int export_kineto(const struct options *options, const struct input *input);

#endif
