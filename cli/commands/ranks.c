/* `ranks` compares the ranks of a job. It holds only one profile in memory at a time. */
#include "cli/views/ranks.h"
#include "cli/commands/command.h"
#include "cli/commands/next.h"

static void take(void *ranks, struct profile *profile)
{
    struct time_split *splits = time_splits(profile);
    ranks_add(ranks, profile, splits);
    time_splits_free(splits);
    profile_free(profile);
}

/* Suggests a closer look at the rank that holds up the others. */
static void print_next(struct options *options, const struct ranks *ranks)
{
    const struct rank *culprit =
        ranks->hangs && ranks->hangs->absent ? &ranks->all[ranks->hangs->absent[0]] : ranks->late;
    options->rank = culprit ? culprit->process.rank : NONE;
    NEXT(options, culprit ? &summary_command : &advise_command, NULL);
}

static int compare_ranks(struct options *options, struct input *input)
{
    struct ranks ranks = {0};
    bool is_loaded = command_load_each(options, take, &ranks, input);
    if (is_loaded) {
        ranks_finish(&ranks);
        if (options->json)
            json_print(ranks_json(&ranks));
        else if (options->csv)
            ranks_print_csv(stdout, &ranks);
        else
            ranks_print(stdout, &ranks, options->all);
        print_next(options, &ranks);
    }
    ranks_free(&ranks);
    return is_loaded ? EXIT_DONE : EXIT_BAD_USAGE;
}

const struct command ranks_command = {
    "ranks",
    "Which rank is late, missing or hung",
    "Usage: steptape ranks [--all] [--json|--csv] [INPUT...]\n\n"
    "Shows each rank's step time, peak memory, and time in collectives as waiting and transfer. "
    "It\n"
    "names the rank that the others wait for and what that rank was doing, and in a hang the rank "
    "that\n"
    "never arrived. The job may still be running.\n" INPUT_HELP "\n"
    "  steptape ranks out\n"
    "  steptape ranks --json traces/\n",
    .analyse = compare_ranks,
    .options = OPTION_TABLE(JSON_OPTION, CSV_OPTION, STEP_MARKER_OPTION, ALL_OPTION, GRAPH_OPTIONS,
                            PEAK_OPTIONS),
};
