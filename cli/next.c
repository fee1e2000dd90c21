#include "cli/next.h"

#include "cli/render/shell_word.h"
#include "cli/render/text.h"

#include <errno.h>
#include <sys/stat.h>

static bool is_used_up(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode);
}

static void print_word(const char *before, const char *text)
{
    char *word = shell_word(text);
    printf("%s%s", before, word);
    free(word);
}

static void print_option(const char *name, const char *value)
{
    if (value) {
        printf(" --%s", name);
        print_word(" ", value);
    }
}

static void print_number(const char *name, int64_t value)
{
    print_option(name, value == NONE ? NULL : text_count(value).text);
}

static void print_input(const struct options *options, unsigned accepted)
{
    if (accepted & OPTION_STEP)
        print_number("step", options->step);
    if (accepted & OPTION_PROCESS) {
        print_number("rank", options->rank);
        print_number("pid", options->pid);
    }
    if (accepted & OPTION_STEP_MARKER)
        print_option("step-marker", options->step_marker);
    if (accepted & OPTION_GRAPH) {
        print_option("graph", options->graph);
        print_option("op-log", options->op_log);
    }
    for (int i = 0; i < options->operand_count; i++) {
        char *path = options->operands[i];
        print_word(*path == '-' ? " ./" : " ", path);
    }
}

void next_print(const struct options *options, const struct command *command,
                const char *const *words)
{
    bool is_wanted = !options->json && !options->csv;
    for (int i = 0; i < options->operand_count; i++)
        is_wanted &= !is_used_up(options->operands[i]);
    if (!is_wanted)
        return;
    fputs("\nNext: ", stdout);
    terminal_begin_style(stdout, STYLE_COMMAND);
    print_word("", program_invocation_name); /* as it was called, since it may not be on the PATH */
    printf(" %s", command->name);
    for (; *words; words++)
        print_word(" ", *words);
    print_input(options, command->options);
    terminal_end_style(stdout, STYLE_COMMAND);
    putchar('\n');
}

void next_print_step(const struct options *given, const struct command *command,
                     const struct input *input, const struct detail *step)
{
    const struct profile *profile = input->processes[0];
    struct options options = *given;
    if (arrlen(input->processes) > 1)
        options.rank = profile->process.rank;
    options.step = profile->steps ? profile_detail_number(profile, step) : NONE;
    struct label file = text_label("step%s.json.gz", text_count(MAX(options.step, 0)).text);
    NEXT(&options, command, command->options & OPTION_OUTPUT ? "-o" : NULL, file.text);
}
