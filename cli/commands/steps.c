/* `steps` prints a row for each step of each process. */
#include "cli/views/steps.h"
#include "cli/commands/command.h"
#include "cli/commands/next.h"

struct steps_options {
    bool split;
};

static int steps(struct options *options, struct input *input)
{
    const struct steps_options *own = options->own;
    if (!command_load(options, input))
        return EXIT_BAD_USAGE;
    if (options->json)
        steps_print_json(input);
    else if (options->csv)
        steps_print_csv(input);
    else
        steps_print_text(input, own->split);
    const struct detail *slowest = profile_kept_for(input->processes[0], KEEP_SLOWEST);
    if (slowest)
        next_print_step(*options, &path_command, input, slowest);
    else
        NEXT(options, &summary_command, NULL);
    return EXIT_DONE;
}

const struct command steps_command = {
    "steps",
    "A row of figures for each step",
    "Usage: steptape steps [--split] [--json|--csv] [--rank N] [--pid N] [INPUT...]\n\n"
    "Each step's time, host time in ops, and per device its busy time and peak memory.\n"
    "Evaluation and checkpoint saves have rows of their own, and do not count as steps. --split\n"
    "divides each step into compute, exposed communication, exposed copies, and idle time by\n"
    "its cause.\n" INPUT_HELP "\n"
    "  steptape steps out\n"
    "  steptape steps --csv out > steps.csv\n"
    "  steptape steps --step-marker '^decode$' out\n",
    .analyse = steps,
    .options = OPTION_TABLE(JSON_OPTION, CSV_OPTION, INPUT_OPTIONS,
                            OWN_OPTION("split", steps_options, split)),
};
