#include "cli/render/summary.h"
#include "cli/command.h"
#include "cli/next.h"
#include "cli/render/text.h"
#include "profile/memory_views.h"

#include <inttypes.h>

static void print_json(const struct input *input)
{
    cJSON *document = cJSON_CreateObject();
    cJSON *processes = cJSON_AddArrayToObject(document, "processes");
    array_for_each (profile, input->processes)
        cJSON_AddItemToArray(processes, summary_json(*profile));
    json_add_integer(document, "auxiliary_processes", input->auxiliary_count);
    json_print(document);
}

static void print_text(const struct input *input)
{
    array_for_each (profile, input->processes) {
        if (profile > input->processes)
            putchar('\n');
        summary_print(stdout, *profile);
    }
    fputs(input->auxiliary_count ? "\n" : "", stdout);
    if (input->auxiliary_count)
        text_line(stdout, "Not shown: %" PRId64 " more process%s with no steps and no GPU work.",
                  input->auxiliary_count, input->auxiliary_count == 1 ? "" : "es");
}

static bool ran_out_of_memory(const struct input *input)
{
    array_for_each (profile, input->processes) {
        if (memory_ran_out(*profile))
            return true;
    }
    return false;
}

static int summary(const struct options *options)
{
    struct input input;
    if (!command_load(options, &input))
        return EXIT_BAD_USAGE;
    (options->json ? print_json : options->csv ? summary_print_csv : print_text)(&input);
    NEXT(options,
         ran_out_of_memory(&input)     ? &memory_command
         : arrlen(input.processes) > 1 ? &ranks_command
                                       : &advise_command,
         NULL);
    input_free(&input);
    return EXIT_DONE;
}

const struct command summary_command = {
    "summary",
    "Where the time went, and who held memory at the peak",
    "Usage: steptape summary [--json|--csv] [--rank N] [--pid N] [INPUT...]\n\n"
    "A verdict, step time, where it went, peak memory, the top nodes and the holders.\n" INPUT_HELP
    "\n"
    "  steptape summary out\n"
    "  steptape summary --json trace.json.gz\n",
    OPTIONS_OF_READERS | OPTION_CSV,
    summary,
};
