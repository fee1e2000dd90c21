/* The input has a line NAME=VALUE for each option or variable. The first option picks the command,
 * which reads the run that FUZZ_RUN names. Options that name files are left out. */
#include "tape/folder.h"
#include "tape/options.h"
#include "tape/rank.h"
#include "tests/fuzz/commands.h"
#include "tests/fuzz/fuzz.h"

#include <limits.h>

static const char *const variables[] = {
    "STEPTAPE_STEPS",
    "STEPTAPE_RANKS",
    "STEPTAPE_EVERY",
    "STEPTAPE_MAX_OVERHEAD",
    "STEPTAPE_MAX_SIZE",
    "STEPTAPE_MIN_FREE",
    "STEPTAPE_WITHOUT",
    "STEPTAPE_OUTPUT",
    "RANK",
    "WORLD_SIZE",
};

static const struct {
    const char *line, *options;
} commands[] = {
    {"steps", " step-marker rank pid "},
    {"memory", " at by "},
    {"diff", " fail-above "},
    {"timeline -o out", " view "},
    {"export -o out", " format "},
    {"show scope", " step min-micros min_bytes min-params max-depth order-by select "
                   "account-type-regexes start-name-regexes trim-name-regexes "},
    {"show op --json", " min-occurrence show-name-regexes hide_name_regexes "},
};

static const char *command_with(const char *name)
{
    char *word = must_format(" %s ", name);
    const char *line = NULL;
    for (size_t i = 0; i < COUNT_OF(commands) && !strchr(name, ' '); i++)
        line = strstr(commands[i].options, word) ? commands[i].line : line;
    free(word);
    return line;
}

static void check_ranges(const struct tape_ranges *ranges)
{
    for (int i = 0; i < ranges->count; i++) {
        if (ranges->all[i].first < 0 || !tape_ranges_hold(ranges, ranges->all[i].first) ||
            !tape_ranges_hold(ranges, ranges->all[i].last))
            fail("a range does not hold its own ends");
    }
}

/* A child process must find the folder that its parent has worked out. */
static void check_run_folder(void)
{
    char folder[PATH_MAX], again[PATH_MAX];
    if (tape_run_folder(folder, getenv("STEPTAPE_OUTPUT")) ||
        tape_export_run_folder(folder, setenv))
        return;
    if (tape_run_folder(again, getenv("STEPTAPE_OUTPUT")) || strcmp(folder, again) != 0)
        fail("a child would not record into %s", folder);
}

static void check_variables(void)
{
    struct tape_options options;
    tape_options_load(&options);
    struct tape_rank rank = tape_rank_in_environment();
    check_ranges(&options.steps);
    check_ranges(&options.ranks);
    if (options.every < 0 || options.max_overhead < TAPE_NO_BUDGET ||
        options.max_overhead > 1000000 || options.max_size < 1 << 20 || options.min_free < -1 ||
        rank.number < -1 || rank.world_size < 0)
        fail("a variable gave a value beyond its range");
    check_run_folder();
}

/* With putenv, because setenv keeps every value for ever. */
static void set_variable(char *line, size_t name_length)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (strlen(variables[i]) == name_length && memcmp(line, variables[i], name_length) == 0)
            putenv(line);
    }
}

void fuzz_options(const uint8_t *data, size_t size)
{
    char *text = must_format("%.*s", (int)size, (const char *)data), **words = NULL;
    const char *command = NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        size_t length = strcspn(line, "=");
        if (!line[length])
            continue;
        set_variable(line, length);
        char *name = must_format("%.*s", (int)length, line);
        const char *own = command_with(name);
        command = command ? command : own;
        /* No option starts with x, so this one is refused, with a suggestion. */
        if (own || *name == 'x')
            arrput(words, must_format("--%s", line));
        free(name);
    }
    check_variables();
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i]);
    if (command) {
        for (int i = strcmp(command, "diff") == 0 ? 2 : 1; i; i--)
            arrput(words, must_format("%s", getenv("FUZZ_RUN")));
        run_line(command, words);
    }
    array_for_each (word, words)
        free(*word);
    arrfree(words);
    free(text);
}
