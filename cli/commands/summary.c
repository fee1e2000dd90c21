/* `summary` prints the verdict on the whole job, and the main figures of its processes. */
#include "cli/views/summary.h"
#include "cli/commands/command.h"
#include "cli/commands/folding_options.h"
#include "cli/commands/next.h"
#include "cli/format/text.h"
#include "cli/views/findings.h"

#include <inttypes.h>

static void print_json(const struct input *input, const struct findings *job)
{
    cJSON *document = cJSON_CreateObject();
    verdict_add_json(document, job);
    cJSON *processes = cJSON_AddArrayToObject(document, "processes");
    array_for_each (profile, input->processes)
        cJSON_AddItemToArray(processes, summary_json(*profile));
    json_add_integer(document, "auxiliary_processes", input->auxiliary_count);
    json_print(document);
}

static void print_text(const struct input *input, const struct findings *job, bool shows_all)
{
    if (arrlen(input->processes) > 1 && !shows_all) {
        summary_print_job(stdout, input->processes[findings_subject(job)->serial], job);
        putchar('\n');
        text_line(stdout,
                  "For one process's top ops and memory holders, add %s; --all shows all %td "
                  "processes in full.",
                  input->processes[0]->process.rank == NONE ? "--pid N" : "--rank N",
                  arrlen(input->processes));
    } else {
        array_for_each (profile, input->processes) {
            if (profile > input->processes)
                putchar('\n');
            summary_print(stdout, *profile);
        }
    }
    if (input->auxiliary_count) {
        putchar('\n');
        text_line(stdout, "Not shown: %" PRId64 " more process%s with no steps and no GPU work.",
                  input->auxiliary_count, input->auxiliary_count == 1 ? "" : "es");
    }
}

static void print_next(struct options *options, const struct findings *job)
{
    bool is_job = arrlen(job->ranks.all) > 1;
    if (findings_ran_out_of_memory(job)) {
        options->rank = is_job ? job->all->rank : options->rank;
        NEXT(options, &memory_command, NULL);
    } else if (!arrlen(job->all) && !is_job && summary_points_to_efficiency(job)) {
        NEXT(options, &efficiency_command, NULL);
    } else {
        NEXT(options, is_job ? &ranks_command : &advise_command, NULL);
    }
}

static int summary(struct options *options, struct input *input)
{
    if (!command_load(options, input))
        return EXIT_BAD_USAGE;
    struct findings job = {0};
    array_for_each (profile, input->processes)
        findings_add(&job, *profile);
    findings_finish(&job);
    if (options->json)
        print_json(input, &job);
    else if (options->csv)
        summary_print_csv(input);
    else
        print_text(input, &job, options->all);
    print_next(options, &job);
    findings_free(&job);
    return EXIT_DONE;
}

const struct command summary_command = {
    "summary",
    "The verdict, where the time went, and who held memory",
    "Usage: steptape summary [--all] [--unfold] [--depth N] [--json|--csv] [--rank N]\n"
    "                        [--pid N] [INPUT...]\n\n"
    "Says what limits the job, or how it died. Then come the step time and where it went, the "
    "most\n"
    "expensive ops, and who held GPU memory at its peak. A job with several ranks gets one "
    "verdict\n"
    "and a table of ranks; --all shows each rank in full.\n" INPUT_HELP "\n"
    "  steptape summary out\n"
    "  steptape summary --depth 3 out\n"
    "  steptape summary --json trace.json.gz\n",
    .analyse = summary,
    .options = OPTION_TABLE(JSON_OPTION, CSV_OPTION, INPUT_OPTIONS, ALL_OPTION, FOLDING_OPTIONS,
                            PEAK_OPTIONS),
};
