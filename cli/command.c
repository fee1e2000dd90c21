#include "cli/command.h"

#include "cli/render/text.h"
#include "profile/reducer/step_marker.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>

static const struct {
    struct option option;
    unsigned bits;
} known_options[] = {
    {{"json", no_argument, NULL, 'j'}, OPTION_JSON},
    {{"step", required_argument, NULL, 's'}, OPTION_STEP},
    {{"rank", required_argument, NULL, 'r'}, OPTION_PROCESS},
    {{"pid", required_argument, NULL, 'p'}, OPTION_PROCESS},
    {{"output", required_argument, NULL, 'o'}, OPTION_OUTPUT},
    {{"format", required_argument, NULL, 'f'}, OPTION_FORMAT},
    {{"all", no_argument, NULL, 'a'}, OPTION_ALL},
    {{"quiet", no_argument, NULL, 'q'}, OPTION_QUIET},
    {{"at", required_argument, NULL, 'A'}, OPTION_MEMORY},
    {{"by", required_argument, NULL, 'B'}, OPTION_MEMORY},
    {{"nodes", no_argument, NULL, 'N'}, OPTION_MEMORY},
    {{"history", no_argument, NULL, 'H'}, OPTION_MEMORY},
    {{"self-test", no_argument, NULL, 't'}, OPTION_SELF_TEST},
    {{"cupti", required_argument, NULL, 'c'}, OPTION_CUPTI},
    {{"shapes", no_argument, NULL, 'S'}, OPTION_SHAPES},
    {{"step-marker", required_argument, NULL, 'm'}, OPTION_PROCESS | OPTION_STEP_MARKER},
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

static bool set_option(struct options *options, int letter, const char *value)
{
    options->json |= letter == 'j';
    options->nodes |= letter == 'N';
    options->history |= letter == 'H';
    options->at = letter == 'A' ? value : options->at;
    options->by = letter == 'B' ? value : options->by;
    options->all |= letter == 'a';
    options->quiet |= letter == 'q';
    options->self_test |= letter == 't';
    options->shapes |= letter == 'S';
    options->output = letter == 'o' ? value : options->output;
    options->format = letter == 'f' ? value : options->format;
    options->cupti = letter == 'c' ? value : options->cupti;
    options->step_marker = letter == 'm' ? value : options->step_marker;
    struct error error;
    if (letter == 'm' && step_marker_check(value, &error)) {
        command_fail("%s", error.text);
        return false;
    }
    if (letter == 's') /* tfprof's -1 is the average, as is no step */
        return parse_number("step", value, NONE, &options->step);
    if (letter == 'r')
        return parse_number("rank", value, 0, &options->rank);
    return letter != 'p' || parse_number("pid", value, 0, &options->pid);
}

int command_main(const struct command *command, int argc, char **argv)
{
    struct option accepted[COUNT_OF(known_options) + 2] = {{"help", no_argument, NULL, 'h'}};
    for (size_t i = 0; i < COUNT_OF(known_options); i++) {
        /* Refused by name, or else --step would pass as short for --step-marker. */
        struct option refused = {known_options[i].option.name, no_argument, NULL, '?'};
        accepted[i + 1] =
            command->options & known_options[i].bits ? known_options[i].option : refused;
    }
    char letters[16];
    snprintf(letters, sizeof(letters), "%s:h%s",
             command->options & OPERANDS_ARE_A_COMMAND ? "+" : "",
             command->options & OPTION_OUTPUT ? "o:" : "");

    struct options options = {.step = NONE, .rank = NONE, .pid = NONE};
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
        if (!set_option(&options, letter, optarg))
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
    if (kept)
        return true;
    command_fail("no process has that rank or pid; `steptape summary` lists them");
    input_free(input);
    return false;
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
    if (*detail)
        return true;
    if (profile_find_step(profile, number))
        command_fail("step %" PRId64 " is not in the digest, and the tape is gone", number);
    else if (arrlen(profile->steps))
        command_fail("there is no step %" PRId64 "; steps go from %" PRId64 " to %" PRId64, number,
                     profile->steps[0].number, arrlast(profile->steps).number);
    else
        command_fail("there is no step %" PRId64 "; this recording has no steps", number);
    return false;
}
