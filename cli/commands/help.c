#include "cli/commands/help.h"

#include "cli/format/fitting.h"
#include "cli/format/terminal.h"

#define USAGE "Usage:"
#define EXAMPLE "  steptape "

enum {
    WIDEST = 100,
    NARROWEST_DESCRIPTION = 30,
    DESCRIPTION_BELOW = 6,
};

static int width_for(FILE *out)
{
    int window = terminal_width(out);
    return window ? MIN(window, WIDEST) : WIDEST;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A paragraph goes on until an empty or indented line, and an item over deeper lines. */
static bool goes_on(const char *first, const char *line)
{
    size_t indent = strspn(line, " ");
    return *first != '\n' && *line && *line != '\n' && (indent > 2 || (!indent && *first != ' '));
}

/* Returns the next paragraph or item as one line, for the caller to free, and moves past it. */
static char *take_block(const char **text)
{
    const char *first = *text;
    char *block = must_malloc(strlen(first) + 1), *end = block;
    do {
        if (end > block) {
            *end++ = ' ';
            *text += strspn(*text, " ");
        }
        size_t length = strcspn(*text, "\n");
        end = mempcpy(end, *text, length);
        *text += length + ((*text)[length] == '\n');
    } while (goes_on(first, *text));
    *end = '\0';
    return block;
}

/* In a narrow window, the description goes below its term. */
static void print_item(FILE *out, const char *item)
{
    const char *gap = strstr(item + 2, "  ");
    int term = gap ? (int)(gap - item) : 0, width = width_for(out);
    int column = gap ? term + (int)strspn(gap, " ") : 0, indent = gap ? column : 2;
    const char *description = item + column;
    terminal_begin_style(out, STYLE_STRONG);
    fprintf(out, "%.*s", term, item);
    terminal_end_style(out, STYLE_STRONG);
    if (width - column < NARROWEST_DESCRIPTION && gap) {
        fputc('\n', out);
        term = 0;
        column = indent = DESCRIPTION_BELOW;
    }
    fprintf(out, "%*s", column - term, "");
    fit_wrapped(out, description, column, indent, width);
}

/* A long example is continued with backslashes, so that it can still be pasted. */
static void print_example(FILE *out, const char *example)
{
    int room = width_for(out);
    terminal_begin_style(out, STYLE_COMMAND);
    for (const char *cut; (int)strlen(example) > room && room > NARROWEST_DESCRIPTION &&
                          (cut = memrchr(example + 2, ' ', room - 3));
         example = cut + 1) {
        fprintf(out, "%.*s \\\n%*s", (int)(cut - example), example, DESCRIPTION_BELOW, "");
        room = width_for(out) - DESCRIPTION_BELOW;
    }
    fputs(example, out);
    terminal_end_style(out, STYLE_COMMAND);
}

static void print_blocks(FILE *out, const char *text, const char *end)
{
    while (end ? text < end : *text != '\0') {
        char *block = take_block(&text);
        if (starts_with(block, EXAMPLE))
            print_example(out, block);
        else if (*block == ' ')
            print_item(out, block);
        else
            fit_wrapped(out, block, 0, starts_with(block, USAGE) ? (int)sizeof(USAGE) + 2 : 0,
                        width_for(out));
        fputc('\n', out);
        free(block);
    }
}

static void print_examples(FILE *out, const char *examples)
{
    fputc('\n', out);
    terminal_print(out, STYLE_STRONG, "Examples:");
    fputc('\n', out);
    print_blocks(out, examples, NULL);
}

void help_print_command(FILE *out, const struct command *command)
{
    const char *examples = strstr(command->help, "\n\n" EXAMPLE);
    print_blocks(out, command->help, examples);
    bool has_shared = false;
    for (const struct option_spec *spec = command->options; spec && spec->name; spec++) {
        if (!spec->help)
            continue;
        fputs(has_shared ? "" : "\n", out);
        print_blocks(out, spec->help, NULL);
        has_shared = true;
    }
    if (examples)
        print_examples(out, examples + 2);
}

static void print_group(FILE *out, const struct command_group *group)
{
    fputc('\n', out);
    terminal_print(out, STYLE_STRONG, group->title);
    fputc('\n', out);
    for (const struct command *const *command = group->commands; *command; command++) {
        char *item = must_format("  %-10s  %s", (*command)->name, (*command)->purpose);
        print_blocks(out, item, NULL);
        free(item);
    }
}

void help_print_overview(FILE *out, const struct command_group *groups)
{
    print_blocks(out,
                 "steptape is a flight recorder for GPU training. It says where each step's time\n"
                 "went and who holds GPU memory, with no change to your code.\n\n"
                 "Usage: steptape COMMAND [OPTIONS]\n",
                 NULL);
    print_examples(out, "  steptape run -o out -- python train.py\n"
                        "  steptape advise out\n");
    for (; groups->title; groups++)
        print_group(out, groups);
    print_blocks(
        out,
        "\n`steptape COMMAND --help` describes each command, and `steptape --version` gives "
        "the version.\n",
        NULL);
}
