#include "cli/views/verdict.h"

#include "cli/views/ending.h"
#include "cli/views/ranks.h"

#include <inttypes.h>

enum {
    SHOWN_IDLE_GPUS = 3
};

struct label verdict_device(const struct findings *findings, int64_t rank, int64_t device)
{
    if (rank == NONE || arrlen(findings->ranks.all) == 1)
        return text_label("%s", text_device(device).text);
    return text_label("%s of rank %" PRId64, text_device(device).text, rank);
}

static struct label moment_of_failure(const struct finding *death)
{
    int64_t traits = death->request.traits;
    const char *pass = traits & EXEC_OPTIMIZER                      ? "optimizer step"
                       : traits & (EXEC_BACKWARD | EXEC_RECOMPUTED) ? "backward pass"
                       : traits & EXEC_FORWARD                      ? "forward pass"
                                                                    : NULL;
    if (death->request.is_in_step)
        return text_label("in %s%s%sstep %" PRId64, pass ? "the " : "", pass ? pass : "",
                          pass ? " of " : "", death->step);
    if (death->step != NONE)
        return text_label("%s%s%safter step %" PRId64, pass ? "in the " : "", pass ? pass : "",
                          pass ? " " : "", death->step);
    return pass ? text_label("in the first step's %s", pass) : text_label("before the first step");
}

struct label verdict_death(const struct findings *findings, const struct finding *death)
{
    if (death->kind == FINDING_OUT_OF_MEMORY)
        return text_label("Out of memory on %s %s.",
                          verdict_device(findings, death->rank, death->device).text,
                          moment_of_failure(death).text);
    const struct ranks *ranks = &findings->ranks;
    const struct rank *rank = findings_rank(findings, death->process);
    struct label when = death->step == NONE ? text_label("before its first step ended")
                                            : text_label("after step %" PRId64, death->step);
    return text_label(
        "Died: %s %s %s.", arrlen(ranks->all) > 1 ? rank_name(ranks, rank).text : "the job",
        ending_phrase(&rank->process, ranks_text(ranks, rank->process.exception)).text, when.text);
}

static const char *whole_of(const struct judgement *judgement)
{
    return judgement->steps ? "a step" : "the recording";
}

struct label verdict_one_offs(const struct judgement *judgement)
{
    const struct usual_step *usual = &judgement->usual;
    if (!judgement->steps)
        return text_label("%s", usual->stall_ns ? "start-up and single stalls" : "");
    struct label warm_up = {""}, stall = {""};
    if (usual->last_warm_up_step != NONE)
        warm_up =
            text_label("the warm-up %s step %" PRId64,
                       usual->last_warm_up_step > 1 ? "until" : "in", usual->last_warm_up_step);
    if (usual->stalled_step != NONE)
        stall = text_label("the stall in step %" PRId64, usual->stalled_step);
    return text_label("%s%s%s", warm_up.text, *warm_up.text && *stall.text ? " and " : "",
                      stall.text);
}

/* Such as "computes for 60.0% of a step (97.0% without the stall in step 12)". The first figure is
 * the one in the time split's table. */
static struct label share_phrase(const struct judgement *judgement, int category)
{
    struct label left_out = verdict_one_offs(judgement), usual = {""};
    if (*left_out.text)
        usual = text_label(
            " (%s without %s)",
            text_percent(judgement->usual.categories[category], judgement->usual.wall_ns).text,
            left_out.text);
    return text_label(
        "%s for %s of %s%s", category_words[category].loss,
        text_percent(judgement->mean.categories[category], judgement->mean.wall_ns).text,
        whole_of(judgement), usual.text);
}

/* Such as ", mostly in the DataLoader"; empty if no place has most of it. */
static struct label place_phrase(const struct findings *findings, const struct finding *loss)
{
    struct label place = activity_place(&findings->ranks, &loss->place);
    return *place.text && loss->place.ns > loss->ns / 2 ? text_label(", mostly %s", place.text)
                                                        : (struct label){""};
}

static struct label loss_phrase(const struct findings *findings, const struct finding *loss)
{
    const struct judgement *judgement = &findings->judgements[loss->process];
    if (loss->kind == FINDING_IMBALANCE)
        return text_label("waits for other ranks, which are late by turns, for %s of %s",
                          text_percent(loss->saving, loss->whole).text, whole_of(judgement));
    return text_label("%s%s", share_phrase(judgement, loss->kind).text,
                      place_phrase(findings, loss).text);
}

static struct label gpu_bound_sentence(const struct judgement *speaker, const char *computing)
{
    const struct mean_step *mean = &speaker->mean;
    if (!finding_is_worthwhile(mean->categories[CATEGORY_PROFILER], mean->wall_ns))
        return text_label("GPU-bound: %s.", computing);
    return text_label("GPU-bound: %s, and the profiler's own overhead takes %s.", computing,
                      text_percent(mean->categories[CATEGORY_PROFILER], mean->wall_ns).text);
}

static struct label unclear_sentence(const struct findings *findings, const char *computing)
{
    const struct judgement *speaker = findings->speaker;
    const int64_t *times = speaker->usual.categories;
    if (!findings->unexplained_ns)
        return text_label("Unclear: %s, but no one cause keeps costing %d%%.", computing,
                          LEAST_SAVING_PERCENT);
    int category = times[CATEGORY_OTHER_STREAM] > times[CATEGORY_UNEXPLAINED]
                       ? CATEGORY_OTHER_STREAM
                       : CATEGORY_UNEXPLAINED;
    return text_label("Unclear: %s, and %s for %s.", computing, category_words[category].loss,
                      text_percent(speaker->mean.categories[category], speaker->mean.wall_ns).text);
}

const char *verdict_lack(const struct findings *findings)
{
    static const char *const missing[] = {
        [VERDICT_FEW_STEPS] = "too few steps were recorded after the set-up",
        [VERDICT_START_UP] = "the trace has no loop, and is mostly start-up or a single stall",
        [VERDICT_MISSING_KERNELS] = "device records are missing",
        [VERDICT_UNKNOWN_DEVICE] = "device events of an unknown kind were passed over",
        [VERDICT_IDLE_STEPS] = "the steps ran nothing on a GPU",
        [VERDICT_NO_GPU_WORK] = "nothing ran on a GPU",
        [VERDICT_NO_TIMES] = "this input has no times",
    };
    return missing[findings->speaker->verdict];
}

static struct label time_sentence(const struct findings *findings)
{
    const struct judgement *speaker = findings->speaker;
    const struct finding *loss = findings->loss;
    struct label device = verdict_device(findings, speaker->rank, speaker->device);
    if (loss && loss->kind == FINDING_IMBALANCE && speaker->verdict != VERDICT_GPU_BOUND &&
        speaker->verdict != VERDICT_UNCLEAR)
        return text_label("Uneven work: a typical rank %s.", loss_phrase(findings, loss).text);
    if (speaker->verdict >= VERDICT_FEW_STEPS)
        return text_label("No verdict: %s.", verdict_lack(findings));
    if (loss && speaker->verdict == VERDICT_LOSS)
        return text_label("%s: %s %s.", category_words[loss->kind].title, device.text,
                          loss_phrase(findings, loss).text);
    struct label computing =
        text_label("%s %s", device.text, share_phrase(speaker, CATEGORY_COMPUTE).text);
    struct label sentence = speaker->verdict == VERDICT_UNCLEAR
                                ? unclear_sentence(findings, computing.text)
                                : gpu_bound_sentence(speaker, computing.text);
    return loss ? text_label("%s It %s.", sentence.text, loss_phrase(findings, loss).text)
                : sentence;
}

/* How the job ran, whether or not it then died. */
static struct label running_sentence(const struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    if (ranks->hangs)
        return ranks_hang_sentence(ranks, ranks->hangs);
    if (findings_find(findings, FINDING_STRAGGLER))
        return ranks_late_sentence(ranks);
    const struct finding *growth = findings_find(findings, FINDING_GROWTH);
    if (!growth || (findings->loss && findings->loss < growth) ||
        !finding_is_worthwhile(growth->saving, growth->whole))
        return time_sentence(findings);
    return text_label("Memory growth: %s holds %s more with each step. %s",
                      verdict_device(findings, growth->rank, growth->device).text,
                      text_bytes(growth->place.ns).text,
                      findings_judge_time(findings) ? time_sentence(findings).text : "");
}

struct label verdict_text(const struct findings *findings)
{
    const struct finding *top = arrlen(findings->all) ? findings->all : NULL;
    struct label text = running_sentence(findings);
    if (top && top->kind >= FINDING_CRASH) {
        bool goes_on = top->kind == FINDING_CRASH &&
                       (findings_judge_time(findings) || arrlen(findings->all) > 1);
        text = text_label("%s %s", verdict_death(findings, top).text, goes_on ? text.text : "");
    }
    size_t length = strlen(text.text);
    if (length && text.text[length - 1] == ' ')
        text.text[length - 1] = '\0';
    return text;
}

static const char *bound_of(const struct findings *findings)
{
    const struct finding *loss = findings->loss;
    enum time_verdict verdict = findings->speaker->verdict;
    if (findings_find(findings, FINDING_HANG))
        return "hang";
    if (findings_find(findings, FINDING_STRAGGLER))
        return "straggler";
    if (verdict == VERDICT_GPU_BOUND)
        return "gpu";
    if (!loss || verdict == VERDICT_UNCLEAR)
        return "";
    return loss->kind == FINDING_IMBALANCE ? "imbalance" : category_words[loss->kind].key;
}

void verdict_add_json(cJSON *object, const struct findings *findings)
{
    cJSON_AddStringToObject(object, "verdict", verdict_text(findings).text);
    json_add_text(object, "bound", bound_of(findings));
}

struct label verdict_idle_gpu(const struct findings *findings, const struct finding *idle)
{
    return text_label(
        "%s %s for %s of %s%s. It is not the busiest GPU%s.",
        verdict_device(findings, idle->rank, idle->device).text, category_words[idle->kind].loss,
        text_percent(idle->ns, idle->whole).text, whole_of(&findings->judgements[idle->process]),
        place_phrase(findings, idle).text,
        findings->speaker->verdict == VERDICT_GPU_BOUND ? ", so that saves no time" : "");
}

struct label verdict_between_steps(const struct findings *findings,
                                   const struct between_steps *between)
{
    bool is_save = between->phase == PHASE_SAVES;
    struct label rank = {""};
    if (between->rank != NONE && arrlen(findings->ranks.all) > 1)
        rank = text_label(" on rank %" PRId64, between->rank);
    return text_label("Between the first step and the last, %" PRId64
                      " %s of %s each take %s of the training loop%s. %s",
                      between->count, is_save ? "checkpoint saves" : "evaluations",
                      text_time(between->mean_ns).text,
                      text_percent(between->ns, between->loop_ns).text, rank.text,
                      is_save ? "Save less often, or in the background."
                              : "Evaluate less often, or on fewer samples.");
}

void verdict_print_notes(FILE *out, const struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    if (findings_find(findings, FINDING_OUT_OF_MEMORY))
        return;
    if (ranks->late && (ranks->hangs || !findings_find(findings, FINDING_STRAGGLER)))
        text_line(out, "%s", ranks_late_sentence(ranks).text);
    if (ranks->late_start.rank)
        text_line(out, "%s", ranks_late_start_sentence(ranks).text);
    array_for_each (between, findings->between_steps)
        text_line(out, "%s", verdict_between_steps(findings, between).text);
    for (int64_t i = 0; i < MIN(arrlen(findings->idle_gpus), SHOWN_IDLE_GPUS); i++)
        text_line(out, "%s", verdict_idle_gpu(findings, &findings->idle_gpus[i]).text);
    if (arrlen(findings->idle_gpus) > SHOWN_IDLE_GPUS)
        text_line(out, "(%td more such GPUs; `steptape advise --json` lists them)",
                  arrlen(findings->idle_gpus) - SHOWN_IDLE_GPUS);
}

void verdict_print(FILE *out, const struct findings *findings)
{
    bool is_bad = arrlen(findings->all) && findings->all->kind >= FINDING_HANG;
    text_styled_line(out, is_bad ? STYLE_BAD : STYLE_STRONG, "%s", verdict_text(findings).text);
    verdict_print_notes(out, findings);
}
