#include "cli/command.h"
#include "cli/next.h"
#include "cli/render/caveats.h"
#include "cli/render/comparison.h"
#include "cli/render/text.h"

#include <math.h>

struct pair {
    const struct profile *before, *after;
    struct comparison comparison;
};

/* Negative after printing why. */
static double parse_share(const char *text)
{
    char *end;
    double percent = strtod(text, &end);
    if (end != text && strcmp(end, "%") == 0 && isfinite(percent) && percent >= 0)
        return percent / 100;
    command_fail("--fail-above takes a percentage such as 5%%, not \"%s\"", text);
    return -1;
}

static bool load_side(const struct options *given, int side, struct input *input)
{
    struct options options = *given;
    options.operands += side;
    options.operand_count = 1;
    return command_load(&options, input);
}

/* Rank with rank; if they have none in common, the first with the first. */
static struct pair *pair_up(const struct input *before, const struct input *after)
{
    struct pair *pairs = NULL;
    struct map by_rank = {0};
    for (int64_t i = arrlen(after->processes) - 1; i >= 0; i--)
        map_put(&by_rank, after->processes[i]->process.rank, i);
    array_for_each (old, before->processes) {
        int64_t index = map_get(&by_rank, (*old)->process.rank, NONE);
        map_remove(&by_rank, (*old)->process.rank);
        if (index != NONE)
            arrput(pairs, ((struct pair){*old, .after = after->processes[index]}));
    }
    if (!pairs)
        arrput(pairs, ((struct pair){before->processes[0], .after = after->processes[0]}));
    map_free(&by_rank);
    return pairs;
}

/* As a share; 0 within the noise. */
static double rise_of(const struct change *change)
{
    return change_is_beyond_noise(change)
               ? (double)(change->after - change->before) / (double)MAX(change->before, 1)
               : 0;
}

static double memory_rise_of(const struct comparison *comparison)
{
    return comparison->has_memory ? rise_of(&comparison->peak_memory) : 0;
}

static double worst_rise_of(const struct pair *pair)
{
    return fmax(rise_of(&pair->comparison.step_time), memory_rise_of(&pair->comparison));
}

/* Why the check fails, or "". A run that broke off must not pass as a fast one. */
static struct label judge(const struct options *options, const struct pair *pairs,
                          int64_t ranks_before, double limit)
{
    if (!options->fail_above)
        return (struct label){""};
    array_for_each (pair, pairs) {
        if (process_has_failed(&pair->after->process) &&
            !process_has_failed(&pair->before->process))
            return text_label("the second run did not end well");
        if (worst_rise_of(pair) > limit)
            return text_label("%s rose by more than %s",
                              rise_of(&pair->comparison.step_time) > limit ? "step time"
                                                                           : "peak memory",
                              options->fail_above);
    }
    return arrlen(pairs) < ranks_before
               ? text_label("the second run lacks ranks that the first has")
               : (struct label){""};
}

static void print_json(const struct pair *pairs, const char *failure)
{
    cJSON *document = cJSON_CreateObject();
    cJSON_AddBoolToObject(document, "failed", *failure != '\0');
    json_add_text(document, "failure", failure);
    cJSON *list = cJSON_AddArrayToObject(document, "processes");
    array_for_each (pair, pairs) {
        cJSON *object = json_append_object(list);
        json_add_if_known(object, "rank", pair->after->process.rank);
        comparison_add_json(object, &pair->comparison);
        caveats_add_json(cJSON_AddObjectToObject(object, "before"), pair->before);
        caveats_add_json(cJSON_AddObjectToObject(object, "after"), pair->after);
    }
    json_print(document);
}

static void print_csv(const struct pair *pairs, const char *failure)
{
    struct csv csv = {.out = stdout};
    comparison_csv_heading(&csv);
    array_for_each (pair, pairs) {
        comparison_csv(&csv, pair->after->process.rank, &pair->comparison);
        caveats_print_aside(pair->before);
        caveats_print_aside(pair->after);
    }
    if (*failure)
        text_styled_line(stderr, STYLE_BAD, "FAILED: %s.", failure);
}

static void print_side(const char *prefix, const struct profile *profile)
{
    caveats_print_heading(stdout, prefix, profile);
    caveats_print_losses(stdout, profile);
}

static void print_text(const struct options *options, const struct pair *pairs,
                       const struct pair *worst, const char *failure)
{
    comparison_print(stdout, &worst->comparison, options->all);
    print_side("before: ", worst->before);
    print_side("after: ", worst->after);
    if (arrlen(pairs) > 1)
        text_line(stdout, "Of %td ranks, this one fared worst; --rank picks another.",
                  arrlen(pairs));
    if (*failure)
        text_styled_line(stdout, STYLE_BAD, "FAILED: %s.", failure);
    else if (options->fail_above)
        text_styled_line(
            stdout, STYLE_GOOD,
            "Passed: neither step time nor peak memory rose by more than %s and the noise.",
            options->fail_above);
    struct options of_after = *options;
    of_after.operands++;
    of_after.operand_count = 1;
    NEXT(&of_after, &advise_command, NULL);
}

/* A whole recording, or a step 0 with its set-up, is not the same thing as a step. */
static bool has_steady_steps(const struct profile *profile)
{
    return profile_averaged_class(profile) < CLASS_WARM_UP;
}

static int compare(const struct options *options, const struct input *before,
                   const struct input *after, double limit)
{
    struct pair *pairs = pair_up(before, after), *worst = pairs;
    int status = EXIT_DONE;
    array_for_each (pair, pairs) {
        if (!status && has_steady_steps(pair->before) != has_steady_steps(pair->after))
            status =
                command_fail("%s has no steps after its set-up, so the two cannot be compared",
                             (has_steady_steps(pair->before) ? pair->after : pair->before)->origin);
        pair->comparison = comparison_of(pair->before, pair->after);
        worst = worst_rise_of(pair) > worst_rise_of(worst) ? pair : worst;
    }
    int64_t ranks_before = command_has_ranks(before) ? arrlen(before->processes) : 1;
    struct label failure = judge(options, pairs, ranks_before, limit);
    if (arrlen(pairs) < MAX(arrlen(before->processes), arrlen(after->processes)))
        text_line(stderr,
                  "steptape: the runs have %td and %td processes, of which %td are compared",
                  arrlen(before->processes), arrlen(after->processes), arrlen(pairs));
    if (!status && options->json)
        print_json(pairs, failure.text);
    else if (!status && options->csv)
        print_csv(pairs, failure.text);
    else if (!status)
        print_text(options, pairs, worst, failure.text);
    array_for_each (pair, pairs)
        comparison_free(&pair->comparison);
    arrfree(pairs);
    return status ? status : *failure.text ? EXIT_CHECK_FAILED : EXIT_DONE;
}

static int diff(const struct options *options)
{
    if (options->operand_count != 2)
        return command_fail("diff needs two inputs: the run before, and the run after");
    double limit = options->fail_above ? parse_share(options->fail_above) : 0;
    struct input before, after;
    if (limit < 0 || !load_side(options, 0, &before))
        return EXIT_BAD_USAGE;
    int status = EXIT_BAD_USAGE;
    if (load_side(options, 1, &after)) {
        status = compare(options, &before, &after, limit);
        input_free(&after);
    }
    input_free(&before);
    return status;
}

const struct command diff_command = {
    "diff",
    "Whether a change helped",
    "Usage: steptape diff [--fail-above P%] [--all] [--json|--csv] [--rank N] BEFORE AFTER\n\n"
    "Compares step time, idle causes, peak memory, nodes and kernels, beside the noise from\n"
    "step to step. With --fail-above it exits with 1 if step time or peak memory rose by more\n"
    "than that and the noise. Each input is a run folder, a trace, or a folder of traces or\n"
    "of tfprof's files.\n\n"
    "  steptape diff main-run branch-run\n"
    "  steptape diff --fail-above 5% main-run branch-run\n",
    OPTION_JSON | OPTION_PROCESS | OPTION_STEP_MARKER | OPTION_ALL | OPTION_FAIL_ABOVE | OPTION_CSV,
    diff,
};
