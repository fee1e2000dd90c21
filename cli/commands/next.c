#include "cli/commands/next.h"

#include "cli/format/shell_word.h"
#include "cli/format/text.h"

#include <errno.h>
#include <sys/stat.h>

/* A pipe cannot be read a second time. */
static bool is_used_up(const char *operand)
{
    if (!operand)
        return false;
    int64_t step;
    const char *path = input_split_operand(operand, &step);
    struct stat file;
    return strcmp(path, input_path_of("-")) == 0 ||
           (stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode));
}

static void print_word(FILE *out, const char *before, const char *text)
{
    char *word = shell_word(text);
    fprintf(out, "%s%s", before, word);
    free(word);
}

static void print_option(FILE *out, const char *name, const char *value)
{
    if (value) {
        fprintf(out, " --%s", name);
        print_word(out, " ", value);
    }
}

static void print_number(FILE *out, const char *name, int64_t value)
{
    print_option(out, name, value == NONE ? NULL : text_count(value).text);
}

/* Prints the options that the command takes, or with NULL those that say how to read the input. */
static void print_input(FILE *out, const struct options *options, const struct command *command)
{
    if (command && command_takes(command, "step"))
        print_number(out, "step", options->step);
    if (command && command_takes(command, "rank")) {
        print_number(out, "rank", options->rank);
        print_number(out, "pid", options->pid);
    }
    if (!command || command_takes(command, "step-marker"))
        print_option(out, "step-marker", options->step_marker);
    if (!command || command_takes(command, "graph")) {
        print_option(out, "graph", options->graph);
        print_option(out, "op-log", options->op_log);
    }
    for (int i = 0; i < options->operand_count; i++) {
        char *path = options->operands[i];
        print_word(out, *path == '-' && path[1] ? " ./" : " ", path);
    }
}

char *next_input_words(const struct options *options)
{
    char *words;
    size_t size;
    FILE *out = must_have(open_memstream(&words, &size));
    print_input(out, options, NULL);
    fclose(out);
    memmove(words, words + (size > 0), size); /* each word has a space before it */
    return words;
}

void next_print(const struct options *options, const struct command *command,
                const char *const *words)
{
    bool is_wanted = !options->json && !options->csv && !is_used_up(options->graph) &&
                     !is_used_up(options->op_log);
    for (int i = 0; i < options->operand_count; i++)
        is_wanted &= !is_used_up(options->operands[i]);
    if (!is_wanted)
        return;
    fputs("\nNext: ", stdout);
    terminal_begin_style(stdout, STYLE_COMMAND);
    /* The program is named as it was called, since it may not be on the PATH. */
    print_word(stdout, "", program_invocation_name);
    printf(" %s", command->name);
    for (; *words; words++)
        print_word(stdout, " ", *words);
    print_input(stdout, options, command);
    terminal_end_style(stdout, STYLE_COMMAND);
    putchar('\n');
}

void next_print_step(struct options options, const struct command *command,
                     const struct input *input, const struct detail *step)
{
    const struct profile *profile = input->processes[0];
    if (arrlen(input->processes) > 1)
        options.rank = profile->process.rank;
    options.step = profile->steps ? profile_detail_number(profile, step) : NONE;
    struct label file = text_label("step%s.json.gz", text_count(MAX(options.step, 0)).text);
    NEXT(&options, command, command_takes(command, "output") ? "-o" : NULL, file.text);
}
