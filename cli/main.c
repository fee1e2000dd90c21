/* This handles --help and --version, and otherwise runs the named command. */
#include "cli/commands/command.h"
#include "cli/commands/help.h"
#include "cli/commands/suggestion.h"
#include "cli/commands/view_options.h"
#include "cli/format/json.h"
#include "cli/format/shell_word.h"
#include "profile/base/overflow.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static int refuse_command(const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct command *const *each = all_commands; *each; each++) {
        if ((*each)->purpose)
            suggestion_offer(&suggestion, (*each)->name);
    }
    suggestion_offer(&suggestion, "help");
    suggestion_offer(&suggestion, "--help");
    suggestion_offer(&suggestion, "--version");
    char *word = shell_word(name);
    struct label otherwise =
        view_kind_named(name) != NONE ? text_label("; did you mean show %s?", name)
        : access(name, F_OK) == 0     ? text_label("; did you mean summary %s?", word)
                                      : text_label("; see `steptape --help`");
    free(word);
    if (view_kind_named(name) != NONE)
        suggestion.best = NULL;
    return command_fail("there is no command \"%s\"%s", name,
                        suggestion_text(&suggestion, "", otherwise.text).text);
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static int help(const char *topic)
{
    if (!topic || asks_for_help(topic))
        help_print_overview(stdout, command_groups);
    else if (command_named(topic))
        help_print_command(stdout, command_named(topic));
    else
        return refuse_command(topic);
    return EXIT_DONE;
}

/* This exits without a flush, so that no more of the output is shown than already is. */
static void refuse_overflow(void)
{
    _exit(command_fail("the input has impossible figures: a sum of its times, sizes or counts does "
                       "not fit in 64 bits"));
}

/* While recording, an overflow must not cost the job its results or change its exit status. */
static void warn_of_overflow(void)
{
    overflow_set_handler(NULL);
    fputs("steptape: warning: a sum of this run's times, sizes or counts does not fit in 64 bits, "
          "so some totals are wrong\n",
          stderr);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(stderr, command_groups);
        return EXIT_BAD_USAGE;
    }
    if (asks_for_help(argv[1]))
        return help(argv[2]);
    if (strcmp(argv[1], "--version") == 0) {
        puts("steptape " STEPTAPE_VERSION);
        return EXIT_DONE;
    }
    const struct command *command = command_named(argv[1]);
    if (!command)
        return refuse_command(argv[1]);
    overflow_set_handler(command == &run_command || command == &follow_command ? warn_of_overflow
                                                                               : refuse_overflow);
    return command_main(command, argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    json_init();
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return command_fail("cannot write the output: %s", strerror(errno));
    return status;
}
