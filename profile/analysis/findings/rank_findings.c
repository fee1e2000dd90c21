/* These findings come from comparing the ranks of a job: one is always late, they are late by
 * turns, or one never arrives at a collective. A whole job that stands still is a hang too. */
#include "profile/analysis/findings/collector_findings.h"
#include "profile/analysis/findings/findings.h"
#include "profile/analysis/findings/health_findings.h"
#include "profile/analysis/findings/phrases.h"
#include "profile/analysis/findings/python_causes.h"
#include "profile/base/statistics.h"

#include <inttypes.h>

/* These are medians over the ranks that are not late, in a mean step. */
struct prompt_ranks {
    int64_t wall_ns, not_computing_ns, waiting_ns;
};

static struct prompt_ranks prompt_ranks_of(const struct ranks *ranks)
{
    int64_t *walls = NULL, *not_computing = NULL, *waits = NULL;
    array_for_each (rank, ranks->all) {
        int64_t wall = rank->has_split ? rank->mean.wall_ns : rank->median_step_ns;
        if (rank->is_late || !rank->matched)
            continue;
        int64_t spared =
            rank->matched_steps >= STEPS_TO_SPARE_ONE ? rank->judged.most_waiting_ns : 0;
        arrput(walls, wall);
        arrput(not_computing, wall - rank->mean.parts[PART_COMPUTE]);
        arrput(waits, (rank->judged.waiting_ns - spared) / rank->matched_steps);
    }
    struct prompt_ranks prompt = {median_of(walls), median_of(not_computing), median_of(waits)};
    arrfree(walls);
    arrfree(not_computing);
    arrfree(waits);
    return prompt;
}

/* Waits that compute hides cost nothing, here and for a straggler. */
static void detect_imbalance(const struct detection *detection)
{
    const struct ranks *ranks = &detection->findings->ranks;
    struct prompt_ranks prompt = prompt_ranks_of(ranks);
    int64_t saving =
        MIN(prompt.waiting_ns, prompt.not_computing_ns) - ranks->late_ns - ranks->collector_wait_ns;
    if (!is_worth_saving(saving, prompt.wall_ns))
        return;
    struct finding *finding = findings_put(detection, detection->rank);
    finding->rank = NONE;
    finding->saving = saving;
    finding->whole = prompt.wall_ns;
}

static void describe_imbalance(struct description *text)
{
    text->evidence = text_label(
        "Ranks wait for each other in collectives, and a different one is late each time.");
    text->clause = text_label("waits for whichever rank is late for %s of %s",
                              text_percent(text->finding->saving, text->finding->whole).text,
                              timing_whole(text->timing));
    text->verdict = text_label("Uneven work: a typical rank %s.", text->clause.text);
}

static void detect_straggler(const struct detection *detection)
{
    const struct ranks *ranks = &detection->findings->ranks;
    struct prompt_ranks prompt = prompt_ranks_of(ranks);
    int64_t saving = MIN(ranks->late_ns, prompt.not_computing_ns);
    if (!ranks->late || !is_worth_saving(saving, prompt.wall_ns))
        return;
    struct finding *finding = findings_put(detection, ranks->late);
    finding->device = ranks->late->device;
    finding->saving = saving;
    finding->whole = prompt.wall_ns;
    if (ranks->late_excess)
        finding->place = ranks->late_excess[0];
}

static void describe_straggler(struct description *text)
{
    const struct ranks *ranks = text->ranks;
    struct label how = text_label("is the slowest stage of the pipeline"), why = {""}, also = {""};
    if (!ranks->is_pipeline)
        how = text_label("arrives last in %" PRId64 " of %" PRId64 " collectives",
                         ranks->late->judged.arrived_last, ranks->late->matched);
    if (ranks->late_excess)
        why = text_label(", and %s%s", text->finding->place.part < PART_COUNT ? "its GPU " : "",
                         timed_place_excess(ranks, &text->finding->place).text);
    if (ranks->late_count > 1)
        also = text_label("; about as late: %s", ranks_also_late(ranks).text);
    text->evidence =
        text_label("%s %s%s%s.", rank_name(ranks, ranks->late).text, how.text, why.text, also.text);
    text->place = (struct label){""}; /* The evidence has it. */
    text->verdict = ranks_late_sentence(ranks);
    const struct timed_place *place = &text->finding->place;
    if (place->is_sampled &&
        (place->part != PART_INPUT || stack_parse(ranks_text(ranks, place->source)).count > 1)) {
        const char *source = ranks_text(ranks, place->source);
        text->verdict =
            text_label("%s It is %s in %s.", text->verdict.text,
                       activity_words[place->activity].doing, stack_named_text(source).text);
        text->remedy = python_remedy(text->timing->framework, source, place->activity,
                                     time_category_of(place->part, 0));
    }
    if (text->finding->place.part == PART_COLLECTOR)
        text->remedy = text_label("The others wait while it collects garbage. %s",
                                  collector_remedy(ranks->late->requests_collections, true));
    if (text->finding->place.part == COMPARED_EVALUATIONS)
        text->remedy = text_label("The others wait while it evaluates. Give each rank a share of "
                                  "the evaluation (DistributedSampler), or evaluate less often.");
    if (text->finding->place.part == COMPARED_SAVES)
        text->remedy =
            text_label("The others wait while it saves. Save in the background "
                       "(in PyTorch, torch.distributed.checkpoint.async_save), or less often.");
}

/* As with a pause, it must last ten steps. Any error but Ctrl-C shows that the job was going on. */
static bool stands_still(const struct ranks *ranks, const struct rank *rank)
{
    enum {
        LEAST_MEDIAN_STEPS = 10
    };
    const char *error = ranks_text(ranks, rank->process.exception);
    return rank->still_ns > 0 && rank->still_ns / LEAST_MEDIAN_STEPS > rank->median_step_ns &&
           (*error ? strcmp(error, "KeyboardInterrupt") == 0
                   : rank->process.ending != ENDING_EXITED);
}

static void detect_hang(const struct detection *detection)
{
    const struct ranks *ranks = &detection->findings->ranks;
    if (!ranks->hangs && array_find(rank, ranks->all, !stands_still(ranks, rank)))
        return;
    const struct rank *absent =
        &ranks->all[ranks->hangs && ranks->hangs->absent ? *ranks->hangs->absent : 0];
    findings_put(detection, absent)->place = absent->open;
}

static struct label standstill_sentence(const struct description *text)
{
    const struct rank *rank = findings_rank(text->findings, text->finding->process);
    bool is_running = rank->process.ending == ENDING_RUNNING;
    struct label where = {""};
    if (*text->place.text)
        where = text_label(", and %s %s%s%s", is_running ? "is" : "was",
                           rank->open.is_sampled ? activity_words[rank->open.activity].doing : "",
                           rank->open.is_sampled ? " " : "", text->place.text);
    return text_label("Hang or pause: %s %s no op or kernel for %s%s%s.",
                      arrlen(text->ranks->all) > 1 ? rank_name(text->ranks, rank).text : "the job",
                      is_running ? "has started" : "started", is_running ? "" : "its last ",
                      text_time(rank->still_ns).text, where.text);
}

static void describe_hang(struct description *text)
{
    const struct hang *hang = text->ranks->hangs;
    text->verdict = text->evidence =
        hang ? ranks_hang_sentence(text->ranks, hang) : standstill_sentence(text);
    if (!hang || text->finding->place.is_sampled)
        text->remedy = text_label("Find what that code is waiting for. `steptape summary%s` shows "
                                  "the stack of each Python thread.",
                                  arrlen(text->ranks->all) > 1 ? " --all" : "");
}

const struct finding_kind rank_findings[] = {
    {"imbalance", "Uneven work", .detect_in_job = detect_imbalance, .describe = describe_imbalance,
     .bound = "imbalance", .next_command = "ranks",
     .remedy = "Give each rank batches of equal cost, such as of equal length, and pause for "
               "garbage collection or logging in the same step on all."},
    {"straggler", "Straggler", .detect_in_job = detect_straggler, .describe = describe_straggler,
     .refine = refine_with_late_gpu, .priority = PRIORITY_LATE_RANK, .bound = "straggler",
     .next_command = "ranks",
     .remedy = "Give the late rank the same work as the others, or check its host and GPU. "
               "`steptape ranks` compares it with them."},
    {"hang", "Hang", .detect_in_job = detect_hang, .describe = describe_hang,
     .refine = refine_with_xids, .priority = PRIORITY_HANG, .bound = "hang",
     .next_command = "ranks",
     .remedy = "Every rank must make the same collective calls in the same order. `steptape ranks` "
               "shows where the rank that never arrived is."},
    {0},
};
