#include "cli/commands/command.h"

#include "cli/commands/help.h"
#include "cli/commands/suggestion.h"
#include "cli/format/text.h"
#include "profile/reduce/steps/step_marker.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>

enum value_kind {
    FLAG,
    TEXT,
    NUMBER,
    VARIABLE,
    VARIABLE_FLAG
};

#define AT(member) offsetof(struct options, member)

/* A name may come twice, for commands that mean different things by it. */
static const struct known_option {
    const char *name;
    unsigned bit;
    enum value_kind kind;
    size_t offset;
} known_options[] = {
    {"output", OPTION_OUTPUT, TEXT, AT(output)}, /* first, because it is also -o */
    {"json", OPTION_JSON, FLAG, AT(json)},
    {"csv", OPTION_CSV, FLAG, AT(csv)},
    {"step", OPTION_STEP, NUMBER, AT(step)},
    {"rank", OPTION_PROCESS, NUMBER, AT(rank)},
    {"pid", OPTION_PROCESS, NUMBER, AT(pid)},
    {"step-marker", OPTION_STEP_MARKER, TEXT, AT(step_marker)},
    {"format", OPTION_FORMAT, TEXT, AT(format)},
    {"all", OPTION_ALL, FLAG, AT(all)},
    {"at", OPTION_MEMORY, TEXT, AT(at)},
    {"by", OPTION_MEMORY, TEXT, AT(by)},
    {"nodes", OPTION_MEMORY, FLAG, AT(nodes)},
    {"history", OPTION_MEMORY, FLAG, AT(history)},
    {"self-test", OPTION_SELF_TEST, FLAG, AT(self_test)},
    {"preload-path", OPTION_PRELOAD_PATH, FLAG, AT(preload_path)},
    {"once", OPTION_WATCHING, FLAG, AT(once)},
    {"interval", OPTION_WATCHING, TEXT, AT(interval)},
    {"steps", OPTION_STEP_COUNT, NUMBER, AT(step_count)},
    {"graph", OPTION_GRAPH, TEXT, AT(graph)},
    {"op-log", OPTION_GRAPH, TEXT, AT(op_log)},
    {"view", OPTION_VIEW_KIND, TEXT, AT(view)},
    {"split", OPTION_SPLIT, FLAG, AT(split)},
    {"fail-above", OPTION_FAIL_ABOVE, TEXT, AT(fail_above)},
    {"quiet", OPTION_RECORDING, VARIABLE_FLAG, 0},
    {"shapes", OPTION_RECORDING, VARIABLE_FLAG, 0},
    {"disable", OPTION_RECORDING, VARIABLE_FLAG, 0},
    {"cupti", OPTION_RECORDING, VARIABLE, 0},
    {"step-marker", OPTION_RECORDING, VARIABLE, 0},
    {"steps", OPTION_RECORDING, VARIABLE, 0},
    {"every", OPTION_RECORDING, VARIABLE, 0},
    {"ranks", OPTION_RECORDING, VARIABLE, 0},
    {"without", OPTION_RECORDING, VARIABLE, 0},
    {"spool", OPTION_RECORDING, VARIABLE, 0},
    {"max-size", OPTION_RECORDING, VARIABLE, 0},
    {"min-free", OPTION_RECORDING, VARIABLE, 0},
    {"max-overhead", OPTION_RECORDING, VARIABLE, 0},
};

/* getopt gives one of these plus an index into the table, or into that of view_options.c. */
enum {
    FIRST_KNOWN = 256,
    FIRST_OF_VIEWS = 512,
};

int command_fail(const char *format, ...)
{
    struct error message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof(message.text), format, arguments);
    va_end(arguments);
    text_line(stderr, "steptape: %s", message.text);
    return EXIT_BAD_USAGE;
}

static bool parse_number(const char *option, const char *text, int64_t lowest, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && *number >= lowest)
        return true;
    command_fail("--%s takes a whole number from 0 up, not \"%s\"", option, text);
    return false;
}

static void set_variable(const char *option, const char *value)
{
    char *name = must_format("STEPTAPE_%s", option);
    for (char *c = name; *c; c++)
        *c = *c == '-' ? '_' : (char)toupper(*c);
    setenv(name, value, true);
    free(name);
}

static bool set_option(struct options *options, const struct known_option *known, const char *value)
{
    void *member = (char *)options + known->offset;
    struct error error;
    if (strcmp(known->name, "step-marker") == 0 && step_marker_check(value, &error)) {
        command_fail("%s", error.text);
        return false;
    }
    if (known->kind == NUMBER) /* tfprof's step -1 is the average, as is no step */
        return parse_number(known->name, value, known->bit == OPTION_STEP ? NONE : 0, member);
    if (known->kind == FLAG)
        *(bool *)member = true;
    else if (known->kind == TEXT)
        *(const char **)member = value;
    else
        set_variable(known->name, known->kind == VARIABLE ? value : "1");
    return true;
}

/* Other commands' options follow, and are refused by name: or else --step would pass as short for
 * --step-marker. */
static void list_options(const struct command *command, struct option *list)
{
    *list++ = (struct option){"help", no_argument, NULL, 'h'};
    for (int i = 0; command->options & OPTION_VIEW && i < VIEW_OPTION_COUNT; i++)
        *list++ = view_option_at(i, FIRST_OF_VIEWS + i);
    for (int own = 1; own >= 0; own--) {
        for (int i = 0; i < (int)COUNT_OF(known_options); i++) {
            const struct known_option *known = &known_options[i];
            bool has_value = own && known->kind != FLAG && known->kind != VARIABLE_FLAG;
            if (((command->options & known->bit) != 0) == own)
                *list++ = (struct option){known->name, has_value ? required_argument : no_argument,
                                          NULL, own ? FIRST_KNOWN + i : '?'};
        }
    }
}

/* tfprof spells its options with underscores. */
static void accept_underscores(char **arguments)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
        for (char *c = *arguments; strncmp(*arguments, "--", 2) == 0 && *c && *c != '='; c++)
            *c = *c == '_' ? '-' : *c;
    }
}

static int refuse_option(const struct command *command, const struct option *accepted,
                         const char *argument)
{
    struct label name = text_label("%.*s", (int)strcspn(argument + 2, "="), argument + 2);
    struct suggestion suggestion = {.typed = name.text};
    for (; accepted->name; accepted++) {
        if (accepted->val != '?')
            suggestion_offer(&suggestion, accepted->name);
    }
    if (suggestion.best && strcmp(suggestion.best, name.text) == 0)
        return command_fail("--%s takes no value", name.text);
    struct label help = text_label("; see `steptape %s --help`", command->name);
    return command_fail("%s has no option %s%s", command->name, argument,
                        suggestion_text(&suggestion, "--", help.text).text);
}

static int parse_and_run(const struct command *command, struct options *options, int argc,
                         char **argv)
{
    struct option accepted[COUNT_OF(known_options) + VIEW_OPTION_COUNT + 2] = {0};
    list_options(command, accepted);
    char letters[16];
    snprintf(letters, sizeof(letters), "%s:h%s",
             command->options & OPERANDS_ARE_A_COMMAND ? "+" : "",
             command->options & OPTION_OUTPUT ? "o:" : "");
    if (command->options & OPTION_GRAPH)
        accept_underscores(argv);

    for (int letter; (letter = getopt_long(argc, argv, letters, accepted, NULL)) != -1;) {
        if (letter == 'h') {
            help_print_command(stdout, command);
            return EXIT_DONE;
        }
        if (letter == ':')
            return command_fail("%s needs a value", argv[optind - 1]);
        if (letter == '?' && optopt && optopt < FIRST_KNOWN && optopt != '?' && optopt != 'h')
            return command_fail("%s has no option -%c; see `steptape %s --help`", command->name,
                                optopt, command->name);
        if (letter == '?')
            return refuse_option(command, accepted, argv[optind - 1]);
        struct error error;
        if (letter >= FIRST_OF_VIEWS &&
            view_option_set(&options->request, letter - FIRST_OF_VIEWS, optarg, &error))
            return command_fail("%s", error.text);
        if (letter < FIRST_OF_VIEWS &&
            !set_option(options, &known_options[letter == 'o' ? 0 : letter - FIRST_KNOWN], optarg))
            return EXIT_BAD_USAGE;
    }
    if (options->json && options->csv)
        return command_fail("choose one of --json and --csv");
    options->operands = argv + optind;
    options->operand_count = argc - optind;
    return command->run(options);
}

int command_main(const struct command *command, int argc, char **argv)
{
    struct options options = {.step = NONE,
                              .rank = NONE,
                              .pid = NONE,
                              .step_count = NONE,
                              .request.options = view_defaults};
    int status = parse_and_run(command, &options, argc, argv);
    view_request_free(&options.request);
    return status;
}
