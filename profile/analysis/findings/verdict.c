/* The verdict joins what the top findings say of themselves to a sentence on where the time goes,
 * so it cannot disagree with their list. */
#include "profile/analysis/findings/findings.h"
#include "profile/analysis/findings/phrases.h"

static struct label gpu_bound_sentence(const struct mean_step *mean, const char *computing)
{
    if (!is_worth_saving(mean->categories[CATEGORY_PROFILER], mean->wall_ns))
        return text_label("GPU-bound: %s.", computing);
    return text_label("GPU-bound: %s, and the profiler's own overhead takes %s.", computing,
                      text_percent(mean->categories[CATEGORY_PROFILER], mean->wall_ns).text);
}

static struct label unclear_sentence(const struct findings *findings, const char *computing)
{
    const struct timing *timing = findings->representative;
    const int64_t *times = timing->usual.categories;
    if (!findings->unexplained_ns)
        return text_label(
            "Unclear: %s, but no single cause of idle time regularly costs %d%% or more.",
            computing, LEAST_SAVING_PERCENT);
    int category = times[CATEGORY_OTHER_STREAM] > times[CATEGORY_UNEXPLAINED]
                       ? CATEGORY_OTHER_STREAM
                       : CATEGORY_UNEXPLAINED;
    return text_label("Unclear: %s, and %s for %s.", computing, category_words[category].loss,
                      text_percent(timing->mean.categories[category], timing->mean.wall_ns).text);
}

/* A loss that comes from comparing ranks is known even where no GPU's time could be judged. */
static bool is_bound_by_loss(const struct findings *findings)
{
    return findings->loss &&
           (findings->verdict == VERDICT_LOSS || findings->verdict == VERDICT_NONE);
}

/* On an H100, torch.profiler made steps 1.2 to 2.1 times as long, and a GPU-bound job launch-bound.
 * It did so even where ops that do no work were as fast as ever. */
static const char *profiler_doubt(const struct findings *findings)
{
    const struct finding *loss = findings->loss;
    enum time_category category = loss->category ?: loss->kind->category;
    bool is_of_host = category == CATEGORY_LAUNCHES || category == CATEGORY_HOST;
    return is_of_host && findings->timings[loss->process].may_be_slowed_by_profiler
               ? " torch.profiler slows the host, so its own cost may be the cause; compare with "
                 "the step time without it."
               : "";
}

static struct label with_loss(struct label sentence, const struct description *loss, const char *it)
{
    return *loss->clause.text ? text_label("%s %s %s.", sentence.text, it, loss->clause.text)
                              : text_label("%s %s", sentence.text, loss->evidence.text);
}

/* The largest cause of idle time and the largest saving of kernels have different remedies, so
 * neither hides the other. A smaller saving of kernels can wait, though. */
static struct label with_other_loss(const struct findings *findings, struct label sentence)
{
    const struct finding *top = findings->loss;
    const struct finding *other =
        array_find(each, findings->all,
                   each > top && !each->kind->saves_memory &&
                       each->kind->saves_compute != top->kind->saves_compute);
    if (!other || (other->kind->saves_compute && other->saving <= top->saving))
        return sentence;
    struct description text = findings_describe(findings, other);
    return with_loss(sentence, &text, "Besides, it");
}

static struct label time_sentence(const struct findings *findings)
{
    const struct timing *timing = findings->representative;
    struct description loss = {0};
    if (findings->loss)
        loss = findings_describe(findings, findings->loss);
    if (is_bound_by_loss(findings))
        return with_other_loss(
            findings, *loss.verdict.text
                          ? text_label("%s%s", loss.verdict.text, profiler_doubt(findings))
                          : text_label("%s: %s", findings->loss->kind->title, loss.evidence.text));
    if (timing->lack)
        return text_label("No verdict: %s.", timing_lack(timing));
    const struct rank *rank = findings_representative_rank(findings);
    struct label computing =
        text_label("%s %s", device_name(&findings->ranks, rank, timing->device).text,
                   timing_share(timing, CATEGORY_COMPUTE).text);
    struct label sentence = findings->verdict == VERDICT_GPU_BOUND
                                ? gpu_bound_sentence(&timing->mean, computing.text)
                                : unclear_sentence(findings, computing.text);
    if (!findings->loss)
        return sentence;
    return with_other_loss(findings, with_loss(sentence, &loss, "It"));
}

/* The verdict is built from its end: the time, then each finding that outranks the loss. */
struct label verdict_text(const struct findings *findings)
{
    struct label verdict = time_sentence(findings);
    for (int64_t i = findings->loss ? findings->loss - findings->all : arrlen(findings->all);
         i-- > 0;) {
        struct description text = findings_describe(findings, &findings->all[i]);
        if (*text.verdict.text)
            verdict = text.verdict_goes_on ? text_label("%s %s", text.verdict.text, verdict.text)
                                           : text.verdict;
    }
    /* A verdict that was cut for its length may end in a space. */
    size_t length = strlen(verdict.text);
    if (length && verdict.text[length - 1] == ' ')
        verdict.text[length - 1] = '\0';
    return verdict;
}

const char *verdict_bound(const struct findings *findings)
{
    array_for_each (finding, findings->all) {
        if (finding->kind->priority > PRIORITY_SAVING && finding->kind->bound)
            return finding->kind->bound;
    }
    if (!is_bound_by_loss(findings))
        return findings->verdict == VERDICT_GPU_BOUND ? "gpu" : "";
    const struct finding_kind *kind = findings->loss->kind;
    enum time_category category = findings->loss->category ?: kind->category;
    return kind->bound ?: category ? category_words[category].key : kind->key;
}
