#include "cli/exporters/timeline.h"
#include "cli/command.h"
#include "cli/render/caveats.h"
#include "cli/render/text.h"

#include <inttypes.h>

static void report(const struct options *options, const struct profile *profile,
                   const struct detail *step, const struct timeline_counts *counts)
{
    int64_t number = profile_detail_number(profile, step);
    if (options->json) {
        cJSON *document = cJSON_CreateObject();
        json_add_integer(document, "step", number);
        json_add_integer(document, "slices", counts->slices);
        json_add_integer(document, "flows", counts->flows);
        json_add_integer(document, "counter_values", counts->counter_values);
        cJSON_AddBoolToObject(document, "partial", step->header.is_partial != 0);
        caveats_add_json(document, profile);
        json_print(document);
        return;
    }
    caveats_print_heading(stdout, "", profile);
    text_line(stdout, "Wrote %s%s to %s; open it in https://ui.perfetto.dev",
              arrlen(profile->steps) ? "step " : "the whole recording",
              arrlen(profile->steps) ? text_count(number).text : "", options->output);
    if (step->header.is_partial)
        puts("That step is too large to keep whole, so this is its last part.");
    caveats_print_losses(stdout, profile);
}

static int write_timeline(const struct options *options, const struct profile *profile)
{
    const struct detail *step = profile_kept_for(profile, KEEP_TYPICAL);
    if (options->step != NONE && !command_find_step(profile, options->step, &step))
        return EXIT_BAD_USAGE;
    if (!step)
        return command_fail("%s has no events to draw", profile->origin);
    struct timeline_counts counts;
    struct error error;
    if (timeline_write(options->output, profile, step, &counts, &error))
        return command_fail("%s", error.text);
    report(options, profile, step, &counts);
    return EXIT_DONE;
}

static int timeline(const struct options *options)
{
    if (!options->output)
        return command_fail("timeline needs -o FILE");
    struct input input;
    if (!command_load(options, &input))
        return EXIT_BAD_USAGE;
    int status = write_timeline(options, command_one_process(&input));
    input_free(&input);
    return status;
}

const struct command timeline_command = {
    "timeline",
    "One step as a timeline for Perfetto",
    "Usage: steptape timeline [--step N] [--json] [--rank N] [--pid N] -o FILE [INPUT...]\n\n"
    "Writes Chrome trace JSON, gzipped if FILE ends in .gz. The default is a typical "
    "step.\n" INPUT_HELP "\n"
    "  steptape timeline --step 7 -o step7.json out\n",
    OPTIONS_OF_READERS | OPTION_STEP | OPTION_OUTPUT,
    timeline,
};
