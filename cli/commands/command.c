#include "cli/commands/command.h"

const struct command *const all_commands[] = {
    &run_command,    &summary_command,    &advise_command, &steps_command, &show_command,
    &memory_command, &efficiency_command, &path_command,   &ranks_command, &diff_command,
    &report_command, &timeline_command,   &export_command, &top_command,   &keep_command,
    &doctor_command, &follow_command,     &probe_command,  NULL,
};

const struct command_group command_groups[] = {
    {"Start here:",
     {&run_command, &summary_command, &advise_command, &memory_command, &report_command}},
    {"Look closer:",
     {&ranks_command, &efficiency_command, &steps_command, &show_command, &path_command,
      &timeline_command, &diff_command}},
    {"While a job runs:", {&top_command, &keep_command}},
    {"Other:", {&doctor_command, &export_command}},
    {0},
};

const struct command *command_named(const char *name)
{
    for (const struct command *const *each = all_commands; *each; each++) {
        if (strcmp(name, (*each)->name) == 0)
            return *each;
    }
    return NULL;
}

int command_main(const struct command *command, int argc, char **argv)
{
    struct options options;
    struct input input = {0};
    int status = options_parse(&options, command, all_commands, argc, argv);
    if (options.help)
        help_print_command(stdout, command);
    else if (!status)
        status = command->run ? command->run(&options) : command->analyse(&options, &input);
    input_free(&input);
    options_free(&options);
    return status;
}
