/* `diff` pairs the processes of two runs, compares each pair, and reports on the one that fared
 * worst. With --fail-above, that pair also decides the exit status. */
#include "cli/commands/command.h"
#include "cli/commands/folding_options.h"
#include "cli/commands/next.h"
#include "cli/views/caveats.h"
#include "cli/views/comparison.h"
#include "profile/analysis/memory.h"
#include "profile/analysis/pairing.h"

#include <inttypes.h>
#include <math.h>

struct pair {
    const struct profile *before, *after;
    struct comparison comparison;
};

struct diff {
    const char *fail_above; /* the command's own option */
    double limit;           /* that option as a share, or infinity without it */
    const struct input *before, *after;
    struct pair *pairs;
    const struct pair *worst;
    struct label failure; /* why the check fails, or "" */
};

static bool parse_share(const char *text, double *share)
{
    char *end;
    double percent = strtod(text, &end);
    *share = percent / 100;
    return end != text && strcmp(end, "%") == 0 && isfinite(percent) && percent >= 0;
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

/* A death ranks highest, then a rise above the limit, and then a death that has been fixed. */
static int importance_of(const struct pair *pair, double limit)
{
    return has_fatal_end(pair)           ? 3 + memory_ran_out(pair->after)
           : worst_rise_of(pair) > limit ? 2
                                         : pair->comparison.fate == FIXED;
}

static const struct pair *find_worst(const struct pair *pairs, double limit)
{
    const struct pair *best = pairs;
    array_for_each (pair, pairs) {
        int order = ORDER(importance_of(pair, limit), importance_of(best, limit));
        best = order > 0 || (!order && worst_rise_of(pair) > worst_rise_of(best)) ? pair : best;
    }
    return best;
}

/* Returns why the check fails, or "". A run that broke off must not pass as a fast one. */
static struct label judge(const struct diff *diff, bool lacks_processes)
{
    const struct pair *worst = diff->worst;
    if (has_fatal_end(worst))
        return text_label("the second run did not end well");
    if (worst_rise_of(worst) > diff->limit)
        return text_label("%s rose by more than %s",
                          comparison_time_rise(&worst->comparison) > diff->limit ? "step time"
                                                                                 : "peak memory",
                          diff->fail_above);
    if (lacks_processes)
        return text_label("the second run lacks %s that the first has",
                          worst->before->process.rank == NONE ? "processes" : "ranks");
    return (struct label){""};
}

/* Where only one rank evaluates or saves, it is the others whose steps get longer. */
static struct label verdict_of(const struct diff *diff)
{
    const struct pair *worst = diff->worst;
    struct label verdict = comparison_verdict(
        &worst->comparison, (struct compared_process){worst->before, diff->before->processes},
        (struct compared_process){worst->after, diff->after->processes}, diff->limit);
    if (*diff->failure.text && !has_fatal_end(worst) && worst_rise_of(worst) <= diff->limit)
        verdict = text_label("Incomplete: %s. %s", diff->failure.text, verdict.text);
    int64_t old_ranks = MAX(worst->before->process.world_size, 1);
    int64_t new_ranks = MAX(worst->after->process.world_size, 1);
    if (old_ranks != new_ranks)
        verdict =
            text_label("%s The runs have %" PRId64 " and %" PRId64 " ranks, so a step may not "
                       "train on as many samples.",
                       verdict.text, old_ranks, new_ranks);
    if (*comparison_non_step_sentences(&worst->comparison).text)
        return verdict;
    array_for_each (pair, diff->pairs) {
        struct label news = comparison_non_step_sentences(&pair->comparison);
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

static void print_json(const struct diff *diff)
{
    cJSON *document = cJSON_CreateObject();
    cJSON_AddStringToObject(document, "verdict", verdict_of(diff).text);
    cJSON_AddBoolToObject(document, "failed", *diff->failure.text != '\0');
    json_add_text(document, "failure", diff->failure.text);
    cJSON *list = cJSON_AddArrayToObject(document, "processes");
    array_for_each (pair, diff->pairs) {
        cJSON *object = json_append_object(list);
        json_add_if_known(object, "rank", pair->after->process.rank);
        comparison_add_json(object, &pair->comparison);
        add_side(object, "before", pair->before);
        add_side(object, "after", pair->after);
    }
    json_print(document);
}

static void print_csv(const struct diff *diff)
{
    struct csv csv = {.out = stdout};
    comparison_csv_heading(&csv);
    array_for_each (pair, diff->pairs) {
        comparison_csv(&csv, &pair->after->process, &pair->comparison);
        caveats_print_aside(pair->before);
        caveats_print_aside(pair->after);
    }
    if (*diff->failure.text)
        text_styled_line(stderr, STYLE_BAD, "FAILED: %s.", diff->failure.text);
}

static void print_text(const struct diff *diff, bool shows_all)
{
    const struct pair *worst = diff->worst;
    const struct comparison *comparison = &worst->comparison;
    const struct change *time = comparison_reported_time(comparison);
    text_styled_line(stdout,
                     *diff->failure.text || has_fatal_end(worst) ||
                             (time->is_beyond_noise && time->by > 0)
                         ? STYLE_BAD
                     : comparison->fate == FIXED || time->is_beyond_noise ? STYLE_GOOD
                                                                          : STYLE_STRONG,
                     "%s", verdict_of(diff).text);
    comparison_print(stdout, comparison, shows_all);
    caveats_print_heading(stdout, "before: ", worst->before);
    caveats_print_losses(stdout, worst->before);
    caveats_print_heading(stdout, "after: ", worst->after);
    caveats_print_losses(stdout, worst->after);
    if (arrlen(diff->pairs) > 1)
        text_line(stdout, "Of %td %s.", arrlen(diff->pairs),
                  worst->after->process.rank == NONE
                      ? "processes, this one fared worst; --json has all"
                      : "ranks, this one fared worst; --rank picks another");
    if (*diff->failure.text)
        text_styled_line(stdout, STYLE_BAD, "FAILED: %s.", diff->failure.text);
    else if (diff->fail_above && comparison->fate == FIXED)
        text_styled_line(stdout, STYLE_GOOD, "Passed: the second run no longer dies.");
    else if (diff->fail_above)
        text_styled_line(
            stdout, comparison->fate == BOTH_DIE ? STYLE_WARNING : STYLE_GOOD,
            "Passed%s: neither step time nor peak memory rose by more than %s and the noise.",
            comparison->fate == BOTH_DIE ? ", although both runs died" : "", diff->fail_above);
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
                   const struct input *after)
{
    struct diff *diff = options->own;
    diff->before = before;
    diff->after = after;
    diff->pairs = pair_up(before, after);
    diff->worst = find_worst(diff->pairs, diff->limit);
    int status = EXIT_DONE;
    array_for_each (pair, diff->pairs) {
        if (!status && !has_fatal_end(diff->worst) && incomparable(pair))
            status = command_fail("%s has no steps after its set-up, so the two cannot be compared",
                                  incomparable(pair)->origin);
    }
    ptrdiff_t count = arrlen(diff->pairs);
    if (diff->fail_above)
        diff->failure = judge(diff, count < arrlen(before->processes));
    if (count < MAX(arrlen(before->processes), arrlen(after->processes)))
        text_line(stderr,
                  "steptape: the runs have %td and %td processes, of which %td are compared",
                  arrlen(before->processes), arrlen(after->processes), count);
    if (status)
        return status;
    if (options->json)
        print_json(diff);
    else if (options->csv)
        print_csv(diff);
    else
        print_text(diff, options->all);
    NEXT(options, &advise_command, NULL);
    return *diff->failure.text ? EXIT_CHECK_FAILED : EXIT_DONE;
}

static int diff_runs(struct options *options, struct input *before)
{
    struct diff *diff = options->own;
    if (options->operand_count != 2)
        return command_fail("diff needs two inputs: the run before, and the run after");
    if (!folding_settle(options, false))
        return EXIT_BAD_USAGE;
    diff->limit = INFINITY;
    if (diff->fail_above && !parse_share(diff->fail_above, &diff->limit))
        return command_fail("--fail-above takes a percentage such as 5%%, not \"%s\"",
                            diff->fail_above);
    options->operand_count = 1;
    if (!command_load(options, before))
        return EXIT_BAD_USAGE;
    options->operands++;
    struct input after;
    int status = command_load(options, &after) ? compare(options, before, &after) : EXIT_BAD_USAGE;
    array_for_each (pair, diff->pairs)
        comparison_free(&pair->comparison);
    arrfree(diff->pairs);
    input_free(&after);
    return status;
}

const struct command diff_command = {
    "diff",
    "Whether a change helped",
    "Usage: steptape diff [--fail-above P%] [--all] [--unfold] [--depth N] [--json|--csv]\n"
    "                     [--rank N] BEFORE AFTER\n\n"
    "Compares step time, its parts, evaluations, saves, peak memory, nodes and kernels, beside\n"
    "the noise from step to step. With --fail-above it exits with 1 if step time or peak memory\n"
    "rose by more than that and the noise, or if the second run now dies. Each input is a run\n"
    "folder, a trace, or a folder of traces or of tfprof's files.\n\n"
    "  steptape diff main-run branch-run\n"
    "  steptape diff --fail-above 5% main-run branch-run\n",
    .analyse = diff_runs,
    .options =
        OPTION_TABLE(JSON_OPTION, CSV_OPTION, PROCESS_OPTIONS, STEP_MARKER_OPTION, ALL_OPTION,
                     FOLDING_OPTIONS, PEAK_OPTIONS, OWN_OPTION("fail-above", diff, fail_above)),
};
