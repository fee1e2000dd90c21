#include "cli/command.h"
#include "cli/render/json.h"

#include <errno.h>
#include <stdio.h>

static const struct command *const commands[] = {
    &run_command,  &summary_command,  &advise_command, &steps_command,
    &show_command, &memory_command,   &path_command,   &ranks_command,
    &diff_command, &timeline_command, &export_command, &top_command,
    &keep_command, &doctor_command,   &follow_command, &probe_command,
};

static void print_usage(FILE *out)
{
    fputs("steptape is a flight recorder for GPU training.\n\n"
          "Usage: steptape COMMAND [OPTIONS]\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (commands[i]->purpose)
            fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->purpose);
    }
    fputs("\nStart with:  steptape run -- python train.py\n"
          "Each command takes --help.\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_BAD_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_usage(stdout);
        return EXIT_DONE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("steptape " STEPTAPE_VERSION);
        return EXIT_DONE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(argv[1], commands[i]->name) == 0)
            return command_main(commands[i], argc - 1, argv + 1);
    }
    return command_fail("there is no command \"%s\"; see `steptape --help`", argv[1]);
}

int main(int argc, char **argv)
{
    json_init();
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return command_fail("cannot write the output: %s", strerror(errno));
    return status;
}
