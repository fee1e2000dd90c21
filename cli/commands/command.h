/* This lists the commands. Each is a `struct command` in a file of this folder with its name. That
 * file checks the options, loads the input, calls an analysis and hands the result to a view. */
#pragma once

#include "cli/commands/help.h"
#include "cli/commands/options.h"
#include "cli/format/failure.h"

extern const struct command run_command, follow_command, summary_command, steps_command,
    show_command, memory_command, timeline_command, export_command, doctor_command, probe_command,
    top_command, keep_command, advise_command, path_command, ranks_command, diff_command,
    report_command, efficiency_command;

/* They end with NULL. */
extern const struct command *const all_commands[];

/* These are the ones for users, in the order of `steptape --help`. */
extern const struct command_group command_groups[];

/* Returns NULL if there is none. */
const struct command *command_named(const char *name);

/* Parses the arguments after the command's name, runs it, and returns its exit status. */
int command_main(const struct command *command, int argc, char **argv);
