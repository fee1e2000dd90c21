#include "cli/commands/command.h"
#include "cli/commands/next.h"
#include "cli/views/caveats.h"
#include "cli/views/comparison.h"
#include "profile/analysis/memory.h"
#include "profile/analysis/pairing.h"

#include <inttypes.h>
#include <math.h>

struct diff_options {
    const char *fail_above;
};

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

static struct pair *pair_up(const struct input *before, const struct input *after)
{
    struct pair *pairs = NULL;
    int64_t *partners = pair_processes(before->processes, after->processes);
    array_for_each (old, before->processes) {
        int64_t partner = partners[old - before->processes];
        if (partner != NONE)
            arrput(pairs, ((struct pair){*old, after->processes[partner],
                                         comparison_of(*old, after->processes[partner])}));
    }
    arrfree(partners);
    return pairs;
}

static double worst_rise_of(const struct pair *pair)
{
    return fmax(comparison_time_rise(&pair->comparison), comparison_memory_rise(&pair->comparison));
}

/* Two runs that a time limit ends can still be compared, but not two that end too soon for that. */
static bool has_fatal_end(const struct pair *pair)
{
    const struct comparison *comparison = &pair->comparison;
    return comparison->fate == NOW_DIES ||
           (comparison->fate == BOTH_DIE &&
            (!comparison->has_times || memory_ran_out(pair->after)));
}

/* Higher for the pair that is more of the news. */
static int rank_of_news(const struct pair *pair, double limit)
{
    return has_fatal_end(pair)           ? 3 + memory_ran_out(pair->after)
           : worst_rise_of(pair) > limit ? 2
                                         : pair->comparison.fate == FIXED;
}

static const struct pair *most_telling(const struct pair *pairs, double limit)
{
    const struct pair *best = pairs;
    array_for_each (pair, pairs) {
        int order = ORDER(rank_of_news(pair, limit), rank_of_news(best, limit));
        best = order > 0 || (!order && worst_rise_of(pair) > worst_rise_of(best)) ? pair : best;
    }
    return best;
}

/* Why the check fails, or "". A run that broke off must not pass as a fast one. */
static struct label judge(const char *fail_above, const struct pair *worst, bool lacks_processes,
                          double limit)
{
    if (!fail_above)
        return (struct label){""};
    if (has_fatal_end(worst))
        return text_label("the second run did not end well");
    if (worst_rise_of(worst) > limit)
        return text_label("%s rose by more than %s",
                          comparison_time_rise(&worst->comparison) > limit ? "step time"
                                                                           : "peak memory",
                          fail_above);
    if (lacks_processes)
        return text_label("the second run lacks %s that the first has",
                          worst->before->process.rank == NONE ? "processes" : "ranks");
    return (struct label){""};
}

/* Where only one rank evaluates or saves, it is the others whose steps get longer. */
static struct label verdict_of(const struct pair *pairs, const struct pair *worst)
{
    struct label verdict = comparison_verdict(&worst->comparison, worst->before, worst->after);
    if (*comparison_non_step_news(&worst->comparison).text)
        return verdict;
    array_for_each (pair, pairs) {
        struct label news = comparison_non_step_news(&pair->comparison);
        if (*news.text && pair->after->process.rank != NONE)
            return text_label("%s On rank %" PRId64 ":%s", verdict.text, pair->after->process.rank,
                              news.text);
    }
    return verdict;
}

static void add_side(cJSON *object, const char *key, const struct profile *profile)
{
    cJSON *side = cJSON_AddObjectToObject(object, key);
    json_add_if_known(side, "pid", profile->process.pid);
    caveats_add_json(side, profile);
}

static void print_json(const struct pair *pairs, const struct pair *worst, const char *failure)
{
    cJSON *document = cJSON_CreateObject();
    cJSON_AddStringToObject(document, "verdict", verdict_of(pairs, worst).text);
    cJSON_AddBoolToObject(document, "failed", *failure != '\0');
    json_add_text(document, "failure", failure);
    cJSON *list = cJSON_AddArrayToObject(document, "processes");
    array_for_each (pair, pairs) {
        cJSON *object = json_append_object(list);
        json_add_if_known(object, "rank", pair->after->process.rank);
        comparison_add_json(object, &pair->comparison);
        add_side(object, "before", pair->before);
        add_side(object, "after", pair->after);
    }
    json_print(document);
}

static void print_csv(const struct pair *pairs, const char *failure)
{
    struct csv csv = {.out = stdout};
    comparison_csv_heading(&csv);
    array_for_each (pair, pairs) {
        comparison_csv(&csv, &pair->after->process, &pair->comparison);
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
    const struct diff_options *own = options->own;
    const struct comparison *comparison = &worst->comparison;
    const struct change *time = comparison_telling_time(comparison);
    text_styled_line(stdout,
                     has_fatal_end(worst) || (time->is_beyond_noise && time->by > 0) ? STYLE_BAD
                     : comparison->fate == FIXED || time->is_beyond_noise            ? STYLE_GOOD
                                                                                     : STYLE_STRONG,
                     "%s", verdict_of(pairs, worst).text);
    comparison_print(stdout, comparison, options->all);
    print_side("before: ", worst->before);
    print_side("after: ", worst->after);
    if (arrlen(pairs) > 1)
        text_line(stdout, "Of %td %s.", arrlen(pairs),
                  worst->after->process.rank == NONE
                      ? "processes, this one fared worst; --json has all"
                      : "ranks, this one fared worst; --rank picks another");
    if (*failure)
        text_styled_line(stdout, STYLE_BAD, "FAILED: %s.", failure);
    else if (own->fail_above && comparison->fate == FIXED)
        text_styled_line(stdout, STYLE_GOOD, "Passed: the second run no longer dies.");
    else if (own->fail_above)
        text_styled_line(
            stdout, comparison->fate == BOTH_DIE ? STYLE_WARNING : STYLE_GOOD,
            "Passed%s: neither step time nor peak memory rose by more than %s and the noise.",
            comparison->fate == BOTH_DIE ? ", although both runs died" : "", own->fail_above);
    struct options of_after = *options;
    of_after.operands++;
    of_after.operand_count = 1;
    NEXT(&of_after, &advise_command, NULL);
}

/* A whole recording, or a step 0 with its set-up, is not the same thing as a step. */
static const struct profile *incomparable(const struct pair *pair)
{
    bool has_steps = comparison_has_steps(pair->after);
    if (comparison_has_steps(pair->before) == has_steps || has_fatal_end(pair) ||
        (pair->comparison.fate == FIXED && has_steps))
        return NULL;
    return has_steps ? pair->before : pair->after;
}

static int compare(const struct options *options, const struct input *before,
                   const struct input *after, double limit)
{
    const struct diff_options *own = options->own;
    struct pair *pairs = pair_up(before, after);
    const struct pair *worst = most_telling(pairs, own->fail_above ? limit : INFINITY);
    int status = EXIT_DONE;
    array_for_each (pair, pairs) {
        if (!status && !has_fatal_end(worst) && incomparable(pair))
            status = command_fail("%s has no steps after its set-up, so the two cannot be compared",
                                  incomparable(pair)->origin);
    }
    struct label failure =
        judge(own->fail_above, worst, arrlen(pairs) < arrlen(before->processes), limit);
    if (arrlen(pairs) < MAX(arrlen(before->processes), arrlen(after->processes)))
        text_line(stderr,
                  "steptape: the runs have %td and %td processes, of which %td are compared",
                  arrlen(before->processes), arrlen(after->processes), arrlen(pairs));
    if (!status && options->json)
        print_json(pairs, worst, failure.text);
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
    const struct diff_options *own = options->own;
    if (options->operand_count != 2)
        return command_fail("diff needs two inputs: the run before, and the run after");
    double limit = own->fail_above ? parse_share(own->fail_above) : 0;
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
    "Compares step time, its parts, evaluations, saves, peak memory, nodes and kernels, beside\n"
    "the noise from step to step. With --fail-above it exits with 1 if step time or peak memory\n"
    "rose by more than that and the noise, or if the second run now dies. Each input is a run\n"
    "folder, a trace, or a folder of traces or of tfprof's files.\n\n"
    "  steptape diff main-run branch-run\n"
    "  steptape diff --fail-above 5% main-run branch-run\n",
    .run = diff,
    .options = OPTION_TABLE(JSON_OPTION, CSV_OPTION, PROCESS_OPTIONS, STEP_MARKER_OPTION,
                            ALL_OPTION, OWN_OPTION("fail-above", diff_options, fail_above)),
    .own_size = sizeof(struct diff_options),
};
