/* `memory` shows each device's peak and its holders. A digest has only the peak, so --at and
 * --history reduce the input a second time. */
#include "cli/views/memory.h"
#include "cli/commands/command.h"
#include "cli/commands/folding_options.h"
#include "cli/commands/next.h"
#include "cli/commands/suggestion.h"
#include "cli/format/text.h"
#include "cli/views/caveats.h"
#include "profile/base/decimal.h"
#include "profile/frameworks/framework.h"
#include "profile/model/step_rows.h"

#include <inttypes.h>

enum {
    TOP_HOLDERS = 10,
    TOP_BLOCKS = 5,
    TOP_BLOCKS_IN_JSON = 20,
    ROWS_ON_A_SCREEN = 25
};

/* The command's own options come first, and the rest is worked out from them. */
struct request {
    const char *at, *by;
    bool nodes, history;
    int grouping;             /* NONE without --by */
    int64_t at_step, at_time; /* NONE if not given; the time counts from the start of the run */
    bool shows_all;
    cJSON *devices; /* NULL without --json */
    struct csv csv; /* its `out` is NULL without --csv */
};

static bool parse_grouping(const char *text, int *grouping)
{
    static const char *const names[] = {
        [BY_HOLDER] = "node", [BY_MODULE] = "module", [BY_SOURCE] = "source", [BY_KIND] = "kind"};
    for (*grouping = 0; *grouping < (int)COUNT_OF(names); ++*grouping) {
        if (strcmp(text, names[*grouping]) == 0)
            return true;
    }
    command_fail("--by takes node, module, source or kind, not \"%s\"%s", text,
                 suggestion_among(text, names, COUNT_OF(names)).text);
    return false;
}

static bool parse_moment(const char *text, struct request *request)
{
    static const struct {
        const char *name;
        int digits;
    } units[] = {{"s", 9}, {"ms", 6}, {"us", 3}, {"ns", 0}};
    size_t length = strspn(text, "0123456789.");
    if (!text[length] && !strchr(text, '.') && decimal_parse(text, length, 0, &request->at_step))
        return true;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(text + length, units[i].name) == 0 &&
            decimal_parse(text, length, units[i].digits, &request->at_time))
            return true;
    }
    command_fail("--at takes a step, or a time into the run such as 2.5s or 80ms, not \"%s\"",
                 text);
    return false;
}

static void print_block(void *steps, const struct profile *profile, const struct memory *memory,
                        const struct held_block *block)
{
    cJSON *row = memory_block_json(profile, steps, block);
    json_add_if_known(row, "rank", profile->process.rank);
    json_add_integer(row, "device", memory->device);
    cJSON_AddStringToObject(row, "level", memory_level_key(memory->level));
    json_write(stdout, row);
    putchar('\n');
}

static int print_histories(const struct options *options, const struct input *input)
{
    array_for_each (profile, input->processes) {
        struct reduce_options asked = {
            .asked_step = NONE, .on_block = print_block, .context = *profile};
        struct input again;
        if (!command_read_again(options, input, *profile, asked, &again))
            return EXIT_BAD_USAGE;
        input_free(&again);
        caveats_print_heading(stderr, "steptape: ", *profile);
        caveats_print_losses(stderr, *profile);
    }
    return EXIT_DONE;
}

static void print_device(const struct request *request, const struct profile *profile,
                         const struct memory *memory, const struct snapshot *snapshot,
                         const struct detail *step)
{
    int64_t limit = request->shows_all ? INT32_MAX : ROWS_ON_A_SCREEN;
    if (request->nodes) {
        memory_print_nodes(stdout, profile, step, memory->device, limit);
        return;
    }
    if (!snapshot && memory->peak_allocated != NONE && request->at)
        text_title(stdout, "Nothing had been allocated on %s by then.",
                   text_device(memory->device).text);
    if (!snapshot)
        return;
    memory_print_levels(stdout, profile, snapshot);
    if (request->grouping != NONE) {
        memory_print_holders(stdout, profile, snapshot, request->grouping, limit);
        return;
    }
    if (profile->process.framework)
        memory_print_holders(stdout, profile, snapshot, BY_KIND, limit);
    memory_print_holders(stdout, profile, snapshot, BY_HOLDER,
                         request->shows_all ? limit : TOP_HOLDERS);
    memory_print_blocks(stdout, profile, snapshot, request->shows_all ? limit : TOP_BLOCKS);
    memory_print_growth(stdout, profile, memory);
}

static enum holder_grouping csv_grouping(const struct request *request)
{
    return request->grouping == NONE ? BY_HOLDER : request->grouping;
}

static const char *why_no_memory(const struct profile *profile)
{
    if (profile_loss(profile, "unknown_allocators"))
        return "Memory is unknown, because not every block of TensorFlow's allocator could be "
               "seen.";
    if (profile_input(profile)->promises_kernels && profile->process.kernels_off_since)
        return "Memory is unknown, because CUPTI was off for some or all of the run.";
    if (profile_input(profile)->starts_with_job)
        return "No memory was allocated.";
    return framework_of(profile)->why_no_memory;
}

/* Lists the main memory of each GPU, and then of the host. The caller frees the array. */
static const struct memory **shown_memories(const struct profile *profile)
{
    const struct memory **shown = NULL;
    for (int is_host = 0; is_host <= 1; is_host++) {
        array_for_each (memory, profile->memory) {
            if ((memory->device == HOST_DEVICE) == is_host &&
                profile_is_main_memory(profile, memory))
                arrput(shown, memory);
        }
    }
    return shown;
}

static void report(struct request *request, const struct profile *profile)
{
    const struct detail *step =
        request->at_step == NONE ? NULL : profile_kept_step(profile, request->at_step);
    bool is_text = !request->devices && !request->csv.out;
    const struct memory **shown = shown_memories(profile);
    if (is_text) {
        caveats_print_heading(stdout, "", profile);
        memory_print_remedies(stdout, profile);
        array_for_each (memory, shown)
            memory_print_headlines(stdout, profile, *memory);
        if (!profile->memory)
            text_line(stdout, "%s", why_no_memory(profile));
        caveats_print_losses(stdout, profile);
    }
    array_for_each (each, shown) {
        const struct memory *memory = *each;
        const struct snapshot *snapshot =
            profile_snapshot(profile, memory, request->at ? SNAPSHOT_ASKED : SNAPSHOT_PEAK);
        if (request->devices)
            cJSON_AddItemToArray(
                request->devices,
                memory_device_json(profile, memory, snapshot, step,
                                   request->shows_all ? INT64_MAX : TOP_BLOCKS_IN_JSON));
        else if (is_text)
            print_device(request, profile, memory, snapshot, step);
        else if (request->nodes)
            memory_csv_nodes(&request->csv, profile, step, memory->device);
        else if (snapshot)
            memory_csv_holders(&request->csv, profile, snapshot, csv_grouping(request));
    }
    arrfree(shown);
    if (request->csv.out)
        caveats_print_aside(profile);
    if (is_text)
        memory_print_fatal_requests(stdout, profile);
}

static bool report_at(const struct options *options, const struct input *input,
                      const struct profile *profile)
{
    struct request *request = options->own;
    struct reduce_options asked = {.asked_step = request->at_step};
    int64_t length = profile->process.last_time - profile->process.first_time;
    if (request->at_step != NONE) {
        const struct step *step = profile_find_step(profile, request->at_step);
        if (!step) {
            command_fail(profile_has_merged_step(profile, request->at_step)
                             ? "the detail of step %" PRId64
                               " is gone, to save space; `steptape steps` has the mean of it and "
                               "its neighbours"
                             : "there is no step %" PRId64 "; `steptape steps` lists them",
                         request->at_step);
            return false;
        }
        asked.at_start = step->start;
        asked.at_end = step->end;
    } else if (!command_has_times(profile, "--at with a time")) {
        return false;
    } else if (request->at_time > length) {
        command_fail("the recording ends after %s", text_time(length).text);
        return false;
    } else {
        asked.at_start = asked.at_end = profile->process.first_time + request->at_time;
    }
    asked.at_start = MAX(asked.at_start, 1);
    struct input again;
    if (!command_read_again(options, input, profile, asked, &again))
        return false;
    report(request, again.processes[0]);
    input_free(&again);
    return true;
}

static int memory(struct options *options, struct input *input)
{
    struct request *request = options->own;
    request->grouping = request->at_step = request->at_time = NONE;
    if ((request->by && !parse_grouping(request->by, &request->grouping)) ||
        (request->at && !parse_moment(request->at, request)))
        return EXIT_BAD_USAGE;
    if (request->nodes && request->at_time != NONE)
        return command_fail("with --nodes, --at takes a step number and not a time");
    if (request->history && options->csv)
        return command_fail("--history prints lines of JSON, so it does not go with --csv");
    if (chosen_folding.depth && !request->by && !request->nodes)
        request->grouping = BY_MODULE;
    if (chosen_folding.depth && (request->grouping == BY_SOURCE || request->grouping == BY_KIND))
        return command_fail("--depth adds up by module, so it needs --by module or --by node");
    if (!folding_settle(options, request->grouping == BY_MODULE && !request->nodes) ||
        !command_load(options, input))
        return EXIT_BAD_USAGE;
    if (request->history)
        return print_histories(options, input);

    cJSON *document = cJSON_CreateObject();
    request->shows_all = options->all;
    request->devices = options->json ? cJSON_AddArrayToObject(document, "devices") : NULL;
    request->csv.out = options->csv ? stdout : NULL;
    if (options->csv && request->nodes)
        memory_csv_nodes_heading(&request->csv);
    else if (options->csv)
        memory_csv_holders_heading(&request->csv, csv_grouping(request));
    bool is_sound = true;
    for (int64_t i = 0; is_sound && i < arrlen(input->processes); i++) {
        if (i && !options->json && !options->csv)
            putchar('\n');
        if (request->at)
            is_sound = report_at(options, input, input->processes[i]);
        else
            report(request, input->processes[i]);
    }
    if (is_sound && options->json)
        json_print(document);
    else
        cJSON_Delete(document);
    if (!is_sound)
        return EXIT_BAD_USAGE;
    /* The suggestions lead from the holders to their modules, and then to each node's bytes. */
    if (!input->processes[0]->memory || request->nodes)
        NEXT(options, &advise_command, NULL);
    else if (request->grouping != NONE)
        NEXT(options, &memory_command, "--nodes");
    else
        NEXT(options, &memory_command, "--by", "module", request->at ? "--at" : NULL, request->at);
    return EXIT_DONE;
}

const struct command memory_command = {
    "memory",
    "Who holds GPU memory, at the peak or an out-of-memory error",
    "Usage: steptape memory [--by GROUP] [--at STEP|TIME] [--nodes] [--history] [--all]\n"
    "                       [--unfold] [--depth N] [--json|--csv] [--rank N] [--pid N] "
    "[INPUT...]\n\n"
    "Shows each GPU's peak memory and the code that held it, memory that grows with each step, "
    "and\n"
    "after an out-of-memory error what would make the job fit. A node is an op within its module,\n"
    "such as Model/layers/0/aten::linear.\n" INPUT_HELP "\n"
    "  --by GROUP  Only the holders, by node, module, source or kind.\n"
    "  --at STEP   The peak of that step, or with a unit (2.5s, 80ms) that time into the run.\n"
    "  --nodes     The bytes that each node allocated, freed again and kept.\n"
    "  --history   Every block, as a line of JSON.\n"
    "  --all       Every row and block, not only the largest, and each layer apart.\n\n"
    "  steptape memory out\n"
    "  steptape memory --by module --depth 3 out\n"
    "  steptape memory --by module --at 7 out\n",
    .analyse = memory,
    .options =
        OPTION_TABLE(JSON_OPTION, CSV_OPTION, INPUT_OPTIONS, ALL_OPTION, FOLDING_OPTIONS,
                     OWN_OPTION("at", request, at), OWN_OPTION("by", request, by),
                     OWN_OPTION("nodes", request, nodes), OWN_OPTION("history", request, history)),
};
