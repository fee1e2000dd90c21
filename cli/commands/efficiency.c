/* `efficiency` says how well the GPU is used: MFU, GPU time by class, and each node's roofline. */
#include "cli/views/efficiency.h"
#include "cli/commands/command.h"
#include "cli/commands/folding_options.h"
#include "cli/commands/next.h"
#include "cli/views/caveats.h"
#include "cli/views/roofline.h"
#include "profile/analysis/efficiency/step_samples.h"

static const struct folding every_node = {.is_unfolded = true};

static void add_samples(cJSON *process, const struct profile *profile)
{
    cJSON *list = cJSON_AddArrayToObject(process, "sampled_steps");
    struct step_samples samples = step_samples_of(profile);
    array_for_each (sample, samples.all) {
        cJSON *row = json_append_object(list);
        json_add_integer(row, "step", sample->step->number);
        json_add_if_known(row, "flops", sample->step->flops ?: NONE);
        json_add_integer(row, "weight", sample->weight);
    }
    arrfree(samples.all);
}

static void add_process_json(cJSON *process, const struct profile *profile)
{
    struct efficiency efficiency = efficiency_of(profile);
    struct class_times classes = class_times_of(profile);
    struct roofline roofline = roofline_of(profile, every_node);
    json_add_if_known(process, "rank", profile->process.rank);
    json_add_if_known(process, "pid", profile->process.pid);
    caveats_add_json(process, profile);
    columns_json(cJSON_AddObjectToObject(process, "efficiency"), efficiency_columns, &efficiency);
    json_add_text(process, "why_unknown", efficiency_why_unknown(profile, &efficiency).text);
    add_samples(process, profile);
    efficiency_add_classes_json(process, &classes);
    roofline_add_totals_json(process, &roofline);
    columns_json_list(process, "nodes", roofline_node_columns, ALL_ROWS(roofline.nodes));
    columns_json_list(process, "without_formula", uncovered_kernel_columns,
                      ALL_ROWS(roofline.uncovered));
    roofline_free(&roofline);
}

static void print_json(const struct input *input)
{
    cJSON *document = cJSON_CreateObject();
    cJSON *processes = cJSON_AddArrayToObject(document, "processes");
    array_for_each (profile, input->processes)
        add_process_json(json_append_object(processes), *profile);
    json_print(document);
}

static void add_csv_rows(struct csv *csv, const struct profile *profile)
{
    struct roofline roofline = roofline_of(profile, every_node);
    array_for_each (node, roofline.nodes) {
        CSV_IF_KNOWN(csv, profile->process.rank, profile->process.pid);
        columns_csv(csv, roofline_node_columns, node);
        csv_end_row(csv);
    }
    if (!roofline.nodes) {
        struct efficiency efficiency = efficiency_of(profile);
        text_line(stderr, "%s", efficiency_why_unknown(profile, &efficiency).text);
    }
    roofline_free(&roofline);
    caveats_print_aside(profile);
}

static void print_csv(const struct input *input)
{
    struct csv csv = {.out = stdout};
    CSV_TEXTS(&csv, "rank", "pid");
    columns_csv_heading(&csv, "", roofline_node_columns);
    csv_end_row(&csv);
    array_for_each (profile, input->processes)
        add_csv_rows(&csv, *profile);
}

static void print_text(const struct profile *profile, bool shows_all)
{
    struct efficiency efficiency = efficiency_of(profile);
    struct class_times classes = class_times_of(profile);
    struct roofline roofline = roofline_of(profile, chosen_folding);
    struct label why_unknown = efficiency_why_unknown(profile, &efficiency);
    caveats_print_heading(stdout, "", profile);
    efficiency_print_rates(stdout, &efficiency);
    if (*why_unknown.text)
        text_line(stdout, "%s", why_unknown.text);
    efficiency_print_classes(stdout, &classes);
    roofline_print(stdout, &roofline, shows_all);
    caveats_print_losses(stdout, profile);
    roofline_free(&roofline);
}

static int show_efficiency(struct options *options, struct input *input)
{
    if (!folding_settle(options, false) || !command_load(options, input))
        return EXIT_BAD_USAGE;
    if (options->json)
        print_json(input);
    else if (options->csv)
        print_csv(input);
    else
        print_text(command_one_process(input), options->all);
    NEXT(options, &advise_command, NULL);
    return EXIT_DONE;
}

const struct command efficiency_command = {
    "efficiency",
    "MFU, and which ops use the GPU poorly",
    "Usage: steptape efficiency [--all] [--unfold] [--depth N] [--json|--csv] [--rank N]\n"
    "                           [--pid N] [INPUT...]\n\n"
    "Shows MFU (model FLOPs utilization), FLOP/s, and GPU time by class of work. For each node "
    "(an\n"
    "op within its module), it says whether compute or memory bandwidth limits it, how near it\n"
    "comes to that limit, and how much time it would save at the limit.\n"
    "--all lists every node and layer. A trace needs record_shapes=True.\n" INPUT_HELP "\n"
    "  steptape efficiency out\n"
    "  steptape efficiency --depth 3 trace.json.gz\n"
    "  steptape efficiency --peak-tflops 989 --peak-gbps 3350 out\n",
    .analyse = show_efficiency,
    .options = OPTION_TABLE(JSON_OPTION, CSV_OPTION, INPUT_OPTIONS, ALL_OPTION, FOLDING_OPTIONS,
                            PEAK_OPTIONS),
};
