/* `path` prints the critical path of one kept step of one process. */
#include "cli/views/path.h"
#include "cli/commands/command.h"
#include "cli/commands/folding_options.h"
#include "cli/commands/next.h"

static int path(struct options *options, struct input *input)
{
    if (!folding_settle(options, false) || !command_load(options, input))
        return EXIT_BAD_USAGE;
    const struct profile *profile = command_one_process(input);
    const struct detail *step = command_chosen_step(options, profile, "a critical path");
    if (!step)
        return EXIT_BAD_USAGE;
    struct path_report report = {profile, step, .path = critical_path_of(profile, step)};
    report.rows = critical_path_by_node(&report.path, profile, step);
    array_for_each (link, report.path.links) {
        report.all.ns[link->kind] += link->end - link->start;
        report.all.total_ns += link->end - link->start;
    }
    if (options->json)
        path_print_json(&report);
    else if (options->csv)
        path_print_csv(&report);
    else
        path_print_text(&report, options->all);
    arrfree(report.rows);
    arrfree(report.path.links);
    next_print_step(*options, &timeline_command, input, step);
    return EXIT_DONE;
}

const struct command path_command = {
    "path",
    "The chain of ops and kernels that decides a step's time",
    "Usage: steptape path [--step N] [--all] [--unfold] [--depth N] [--json|--csv]\n"
    "                     [--rank N] [--pid N] [INPUT...]\n\n"
    "The chain of host ops and device work that decides how long a step takes. Speeding up\n"
    "anything else does not shorten it. \"delay\" is from when work could start until it did.\n"
    "The default is a typical step; its timeline has the same path as a lane.\n" INPUT_HELP "\n"
    "  steptape path out\n"
    "  steptape path --step 7 --json out\n",
    .analyse = path,
    .options = OPTION_TABLE(JSON_OPTION, CSV_OPTION, STEP_OPTION, INPUT_OPTIONS, ALL_OPTION,
                            FOLDING_OPTIONS),
};
