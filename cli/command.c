#include "cli/command.h"

#include "cli/render/kept.h"
#include "cli/render/text.h"
#include "profile/reducer/step_marker.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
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
    {"once", OPTION_WATCHING, FLAG, AT(once)},
    {"interval", OPTION_WATCHING, TEXT, AT(interval)},
    {"steps", OPTION_STEP_COUNT, NUMBER, AT(step_count)},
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

/* getopt gives this plus an index into the table. */
enum {
    FIRST_KNOWN = 256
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

int command_main(const struct command *command, int argc, char **argv)
{
    struct option accepted[COUNT_OF(known_options) + 2] = {0};
    list_options(command, accepted);
    char letters[16];
    snprintf(letters, sizeof(letters), "%s:h%s",
             command->options & OPERANDS_ARE_A_COMMAND ? "+" : "",
             command->options & OPTION_OUTPUT ? "o:" : "");

    struct options options = {.step = NONE, .rank = NONE, .pid = NONE, .step_count = NONE};
    for (int letter; (letter = getopt_long(argc, argv, letters, accepted, NULL)) != -1;) {
        if (letter == 'h') {
            fputs(command->help, stdout);
            return EXIT_DONE;
        }
        if (letter == ':')
            return command_fail("%s needs a value", argv[optind - 1]);
        if (letter == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
            return command_fail("%s has no option -%c; see `steptape %s --help`", command->name,
                                optopt, command->name);
        if (letter == '?')
            return command_fail("%s has no option %s; see `steptape %s --help`", command->name,
                                argv[optind - 1], command->name);
        if (!set_option(&options, &known_options[letter == 'o' ? 0 : letter - FIRST_KNOWN], optarg))
            return EXIT_BAD_USAGE;
    }
    options.operands = argv + optind;
    options.operand_count = argc - optind;
    return command->run(&options);
}

static bool has_steps(const struct input *input)
{
    array_for_each (profile, input->processes) {
        if (arrlen((*profile)->steps))
            return true;
    }
    return false;
}

bool command_load(const struct options *options, struct input *input)
{
    struct error error;
    struct reduce_options asked = {.asked_step = options->step,
                                   .step_marker = options->step_marker};
    if (input_load(input, options->operands, options->operand_count, &asked, &error)) {
        command_fail("%s", error.text);
        return false;
    }
    if (options->step_marker && *options->step_marker && !has_steps(input)) {
        command_fail("no range or op matches the step marker \"%s\"; a timeline shows their names",
                     options->step_marker);
        input_free(input);
        return false;
    }
    array_for_each (path, input->empty_files)
        text_line(stderr, "steptape: warning: %s is empty, and is left out", *path);
    if (command_choose_processes(options, input))
        return true;
    command_fail("no process has that rank or pid; `steptape summary` lists them");
    input_free(input);
    return false;
}

char *command_run_folder(const struct options *options)
{
    struct error error = {"name one run folder"};
    char *folder = !options->operand_count       ? input_latest_run(&error)
                   : options->operand_count == 1 ? must_format("%s", options->operands[0])
                                                 : NULL;
    char **tapes = folder ? input_list_tapes(folder) : NULL;
    if (folder && !tapes)
        error_set(&error, -ENOENT, "%s holds no steptape recording", folder);
    if (!tapes) {
        command_fail("%s", error.text);
        free(folder);
        folder = NULL;
    }
    input_free_paths(tapes);
    return folder;
}

bool command_choose_processes(const struct options *options, struct input *input)
{
    int64_t kept = 0;
    array_for_each (each, input->processes) {
        const struct process *process = &(*each)->process;
        if ((options->rank == NONE || options->rank == process->rank) &&
            (options->pid == NONE || options->pid == process->pid))
            input->processes[kept++] = *each;
        else
            profile_free(*each);
    }
    arrsetlen(input->processes, (size_t)kept);
    return kept;
}

const struct profile *command_one_process(const struct input *input)
{
    const struct profile *first = input->processes[0];
    if (arrlen(input->processes) > 1)
        text_line(stderr,
                  "steptape: using the first of %td processes, %s; --rank or --pid picks another",
                  arrlen(input->processes), first->origin);
    return first;
}

bool command_find_step(const struct profile *profile, int64_t number, const struct detail **detail)
{
    *detail = profile_kept_step(profile, number);
    const struct step *step = profile_find_step(profile, number);
    if (*detail && (*detail)->header.reasons & KEEP_UNFINISHED)
        text_line(stderr, "steptape: step %" PRId64 " is unfinished", number);
    if (*detail && step && step->lacks_ops)
        text_line(stderr, "steptape: step %" PRId64 " was not selected, so it lacks ops", number);
    if (*detail && (*detail)->header.lacks_ranges)
        text_line(stderr,
                  "steptape: step %" PRId64 " lacks the names and host time of ranges that began "
                  "before the oldest part of the tape",
                  number);
    if (*detail)
        return true;
    if (step) {
        char *kept = kept_steps_text(profile);
        command_fail("the detail of step %" PRId64 " is gone; these are kept: %s", number, kept);
        free(kept);
    } else if (arrlen(profile->steps))
        command_fail("there is no step %" PRId64 "; steps go from %" PRId64 " to %" PRId64, number,
                     profile->steps[0].number, arrlast(profile->steps).number);
    else
        command_fail("there is no step %" PRId64 "; this recording has no steps", number);
    return false;
}
