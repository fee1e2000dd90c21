/* `report` writes the HTML page. Processes are added to it one at a time as they are loaded. */
#include "cli/report/report.h"
#include "cli/commands/command.h"
#include "cli/commands/next.h"
#include "cli/recording/main_results.h"
#include "cli/recording/result_files.h"
#include "cli/report/html.h"
#include "cli/views/ranks.h"

struct reading {
    struct report report;
    struct profile **imports; /* reading these again would be slow, or from a pipe impossible */
};

static void take(void *context, struct profile *profile)
{
    struct reading *reading = context;
    bool stays = !profile_input(profile)->has_tape_folder &&
                 arrlen(reading->imports) < REPORT_FULL_PROCESSES;
    report_add(&reading->report, profile, stays);
    if (stays)
        arrput(reading->imports, profile);
    else
        profile_free(profile);
}

static void describe(const struct options *options, const struct ranks *ranks, const char *path)
{
    if (options->json) {
        cJSON *document = cJSON_CreateObject();
        cJSON_AddStringToObject(document, "output", path);
        json_add_integer(document, "processes", arrlen(ranks->all));
        ranks_add_caveats_json(document, ranks);
        json_print(document);
        return;
    }
    text_line(stdout, "Wrote %s; open it in a browser. It needs no network.", path);
    ranks_print_caveats(stdout, ranks);
    NEXT(options, &advise_command, NULL);
}

/* The user has not named this file, so it replaces only an earlier, unedited report. */
static char *default_path(void)
{
    char *path = must_format(RESULT_REPORT_FILE);
    for (int number = 2; result_exists(".", path) && !html_is_report(path); number++) {
        free(path);
        path = must_format("report-%d.html", number);
    }
    return path;
}

static int write_report(struct options options, const struct input *input, struct report *report)
{
    /* The page's commands must still mean this run once there is a later one. */
    struct error error;
    char *latest = options.operand_count || input->model ? NULL : input_latest_run(&error);
    if (latest) {
        options.operands = &latest;
        options.operand_count = 1;
    }
    char *path = options.output ? must_format("%s", options.output) : default_path();
    char *words = next_input_words(&options);
    report->title = options.operand_count ? options.operands[0] : input->model ? "graph" : "";
    report->input = words;
    report->step_marker = options.step_marker;
    report->find_timeline = main_results_find_timeline;
    report->model = input->model;
    report->left_out = input->left_out;
    int status = report_write(report, path, &error);
    if (!status)
        describe(&options, &report->findings.ranks, path);
    free(path);
    free(words);
    free(latest);
    return status ? command_fail("%s", error.text) : EXIT_DONE;
}

static int report(struct options *options, struct input *input)
{
    struct reading reading = {.report.largest_bytes = REPORT_LARGEST_BYTES};
    int status = EXIT_BAD_USAGE;
    options->wants_shapes = true;
    if (command_load_each(options, take, &reading, input))
        status = write_report(*options, input, &reading.report);
    report_free(&reading.report);
    array_for_each (profile, reading.imports)
        profile_free(*profile);
    arrfree(reading.imports);
    return status;
}

const struct command report_command = {
    "report",
    "All results as one HTML page",
    "Usage: steptape report [-o FILE] [--json] [--rank N] [--pid N] [INPUT...]\n\n"
    "The verdict, advice, step time, memory, tables, kept steps and ranks, in one file that needs\n"
    "no network. FILE is report.html by default, or report-2.html if that is a file of "
    "yours.\n" INPUT_HELP "\n"
    "  steptape report -o report.html out\n"
    "  steptape report -o rank3.html --rank 3 traces/\n",
    .analyse = report,
    .options = OPTION_TABLE(OUTPUT_OPTION, JSON_OPTION, INPUT_OPTIONS, PEAK_OPTIONS),
};
