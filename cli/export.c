#include "cli/command.h"
#include "cli/exporters/tfprof.h"
#include "cli/render/caveats.h"
#include "cli/render/text.h"

#include <inttypes.h>

static void report(const struct options *options, const struct profile *profile, int64_t *steps)
{
    if (options->json) {
        cJSON *document = cJSON_CreateObject();
        cJSON *numbers = cJSON_AddArrayToObject(document, "steps");
        array_for_each (step, steps)
            cJSON_AddItemToArray(numbers, json_integer(*step));
        caveats_add_json(document, profile);
        json_print(document);
        return;
    }
    caveats_print_heading(stdout, "", profile);
    if (arrlen(profile->steps))
        text_line(stdout, "Wrote %td of the %td steps to %s", arrlen(steps), arrlen(profile->steps),
                  options->output);
    else
        text_line(stdout, "Wrote the whole recording, as step 0, to %s", options->output);
    caveats_print_losses(stdout, profile);
}

static int write_export(const struct options *options, const struct profile *profile)
{
    const struct detail *only = NULL;
    if (options->step != NONE && !command_find_step(profile, options->step, &only))
        return EXIT_BAD_USAGE;
    if (only && only->header.is_partial)
        return command_fail("step %" PRId64 " is too large to keep whole, so it cannot be exported",
                            options->step);
    int64_t *steps = NULL;
    struct error error;
    int status = tfprof_write(options->output, profile, only, &steps, &error);
    if (!status)
        report(options, profile, steps);
    arrfree(steps);
    return status ? command_fail("%s", error.text) : EXIT_DONE;
}

static int export(const struct options *options)
{
    if (!options->format || strcmp(options->format, "tfprof") != 0)
        return command_fail("export needs a format, and this version has one: --format tfprof");
    if (!options->output)
        return command_fail("export needs -o FILE");
    struct input input;
    if (!command_load(options, &input))
        return EXIT_BAD_USAGE;
    int status = write_export(options, command_one_process(&input));
    input_free(&input);
    return status;
}

const struct command export_command = {
    "export",
    "The data in another tool's format",
    "Usage: steptape export --format tfprof [--step N] [--json] [--rank N] [--pid N]\n"
    "                       -o FILE [INPUT...]\n\n"
    "Writes a ProfileProto for TensorFlow's tfprof: the kept steps, or the one step "
    "given.\n" INPUT_HELP "\n"
    "  steptape export --format tfprof -o profile.pb out\n",
    OPTIONS_OF_READERS | OPTION_STEP | OPTION_OUTPUT | OPTION_FORMAT,
    export,
};
