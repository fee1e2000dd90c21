#include "profile/analysis/findings/findings.h"

#include "profile/analysis/efficiency/waste_survey.h"
#include "profile/analysis/findings/phrases.h"

#include <inttypes.h>

/* Findings that could save the same share are ranked in the order of these tables. Patterns claim
 * their time, so they come before the general losses. */
static const struct finding_kind *const subjects[] = {
    pattern_findings, compiler_findings,      product_findings, layout_findings,
    fusion_findings,  checkpointing_findings, time_findings,    rank_findings,
    memory_findings,  collector_findings,     death_findings,   health_findings};

static void detect_all_kinds(struct detection detection)
{
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        for (const struct finding_kind *kind = subjects[i]; kind->key; kind++) {
            void (*detect)(const struct detection *) =
                detection.profile ? kind->detect : kind->detect_in_job;
            detection.kind = kind;
            if (detect)
                detect(&detection);
            detection.kind_index++;
        }
    }
}

struct finding *findings_put(const struct detection *detection, const struct rank *rank)
{
    struct finding finding = {.kind = detection->kind,
                              .kind_index = detection->kind_index,
                              .process = rank->serial,
                              .rank = rank->process.rank,
                              .device = NONE,
                              .saving = NONE,
                              .whole = NONE};
    arrput(detection->findings->all, finding);
    return &arrlast(detection->findings->all);
}

static bool is_of_host_time(const struct finding_kind *kind)
{
    return kind->category == CATEGORY_LAUNCHES || kind->category == CATEGORY_HOST;
}

/* Where a profiler has slowed every op, a general loss of host time may be mostly its doing. A
 * pattern is there without it too, and so ranks first. `first` is the process's first finding. */
static void doubt_host_times(struct findings *findings, int64_t first)
{
    int64_t pattern_saving = 0;
    for (int64_t i = first; i < arrlen(findings->all); i++) {
        struct finding *finding = &findings->all[i];
        if (is_of_host_time(finding->kind) && finding->kind->pattern)
            pattern_saving = MAX(pattern_saving, finding->saving);
        else if (is_of_host_time(finding->kind))
            finding->ranked_saving = MIN(pattern_saving, finding->saving);
    }
}

void findings_add(struct findings *findings, const struct profile *profile)
{
    struct time_split *splits = time_splits(profile);
    ranks_add(&findings->ranks, profile, splits);
    struct timing timing = timing_of(&findings->ranks, profile, splits);
    arrput(findings->timings, timing);
    notes_add(findings, &timing, splits);
    compiler_reasons_add(findings, profile);
    int64_t first = arrlen(findings->all);
    struct waste_survey survey = {0};
    if (!timing.lack)
        survey = waste_survey_of(profile, splits, &timing.usual);
    detect_all_kinds((struct detection){findings, .rank = &arrlast(findings->ranks.all), profile,
                                        splits, &timing, &survey});
    waste_survey_free(&survey);
    if (timing.inflation_ns != NONE)
        doubt_host_times(findings, first);
    time_splits_free(splits);
}

static bool is_loss(const struct finding *finding)
{
    return finding->kind->priority == PRIORITY_SAVING && !finding->kind->saves_memory;
}

/* Each rank has such a finding of its own, and one of those then stands for the job. */
static bool is_loss_of_one_process(const struct finding *finding)
{
    return is_loss(finding) && finding->kind->detect;
}

/* When one rank dies, the others usually follow it. An error is a rank's last record, but one that
 * is killed may have been waiting for long. */
static int64_t time_of_death(const struct findings *findings, const struct finding *finding)
{
    const struct rank *rank = findings_rank(findings, finding->process);
    return rank->seen_until - (rank->process.exception ? rank->quiet_ns : 0);
}

static int by_precedence(const void *a, const void *b, void *findings)
{
    const struct finding *x = a, *y = b;
    if (x->kind->priority != y->kind->priority)
        return ORDER(y->kind->priority, x->kind->priority);
    if (x->kind->priority >= PRIORITY_DEATH)
        return ORDER(time_of_death(findings, x), time_of_death(findings, y));
    if (x->is_urgent != y->is_urgent)
        return ORDER(y->is_urgent, x->is_urgent);
    if (x->follows_losses != y->follows_losses)
        return ORDER(x->follows_losses, y->follows_losses);
    double x_share = (double)(x->ranked_saving ?: x->saving) / (double)MAX(x->whole, 1);
    double y_share = (double)(y->ranked_saving ?: y->saving) / (double)MAX(y->whole, 1);
    int order = ORDER(y_share, x_share) ?: ORDER(x->kind_index, y->kind_index);
    return order ?: ORDER(x->rank, y->rank);
}

static bool can_represent_job(const struct findings *findings, const struct rank *rank)
{
    return !findings->timings[rank->serial].lack && !rank->is_late;
}

/* Ranks that wait for each other gain only what most of them do, so the middle one's loss is kept.
 * What delays a late rank is told by the finding that it is late. After running out of memory, only
 * memory matters. */
static void keep_one_of_each_kind(struct findings *findings)
{
    int64_t peers = 0, *seen = NULL;
    array_for_each (rank, findings->ranks.all)
        peers += can_represent_job(findings, rank);
    int64_t middle = findings->ranks.matched ? MAX(peers - 1, 0) / 2 : 0;
    bool ran_out = findings_ran_out_of_memory(findings);
    size_t kept = 0;
    array_for_each (finding, findings->all) {
        bool is_own = is_loss_of_one_process(finding);
        bool counts =
            !is_own ||
            (!findings_rank(findings, finding->process)->is_late &&
             (finding->kind->saves_compute || is_worth_saving(finding->saving, finding->whole)));
        bool matters = !ran_out || !kept || finding->kind->saves_memory;
        int64_t *earlier = array_at(seen, finding->kind_index);
        if (counts && matters && *earlier == (is_own ? middle : 0))
            findings->all[kept++] = *finding;
        else
            free(finding->details);
        *earlier += counts;
    }
    arrsetlen(findings->all, kept);
    arrfree(seen);
}

static void set_latent_aside(struct findings *findings)
{
    array_for_each (finding, findings->all) {
        if (finding->is_latent)
            arrput(findings->latent, *finding);
    }
    array_keep_if(finding, findings->all, !finding->is_latent);
}

static void keep_representatives_latent(struct findings *findings)
{
    size_t kept = 0;
    array_for_each (finding, findings->latent) {
        if (findings->verdict != VERDICT_NONE &&
            &findings->timings[finding->process] == findings->representative &&
            !array_find(other, findings->all, other->kind == finding->kind))
            findings->latent[kept++] = *finding;
        else
            free(finding->details);
    }
    arrsetlen(findings->latent, kept);
}

static double computing_share(const struct timing *timing)
{
    return (double)timing->usual.categories[CATEGORY_COMPUTE] /
           (double)MAX(timing->usual.wall_ns, 1);
}

static int least_computing_first(const void *a, const void *b)
{
    const struct timing *x = *(const struct timing *const *)a;
    const struct timing *y = *(const struct timing *const *)b;
    return ORDER(computing_share(x), computing_share(y)) ?: ORDER(x->rank, y->rank);
}

/* The job is represented by the process of the largest loss, or else by the middle one. If none
 * could be judged, it is the one that lacks least. */
static const struct timing *choose_representative(const struct findings *findings)
{
    if (findings->loss && is_loss_of_one_process(findings->loss))
        return &findings->timings[findings->loss->process];
    const struct timing **candidates = NULL;
    const struct timing *chosen = &findings->timings[findings->ranks.all->serial];
    array_for_each (rank, findings->ranks.all) {
        const struct timing *own = &findings->timings[rank->serial];
        chosen = own->lack < chosen->lack ? own : chosen;
        if (can_represent_job(findings, rank))
            arrput(candidates, own);
    }
    array_sort(candidates, least_computing_first);
    chosen = candidates ? candidates[(arrlen(candidates) - 1) / 2] : chosen;
    arrfree(candidates);
    return chosen;
}

/* Waiting on another stream is unexplained unless a finding says why. */
static enum time_verdict judge_time(struct findings *findings)
{
    const struct usual_step *usual = &findings->representative->usual;
    const int64_t *times = usual->categories;
    int64_t unexplained = times[CATEGORY_UNEXPLAINED];
    if (!array_find(finding, findings->all, finding->kind->category == CATEGORY_OTHER_STREAM))
        unexplained += times[CATEGORY_OTHER_STREAM];
    if (is_worth_saving(unexplained, usual->wall_ns))
        findings->unexplained_ns = unexplained;
    if (usual_step_is_gpu_bound(usual))
        return VERDICT_GPU_BOUND;
    const struct finding *loss = findings->loss;
    if (!loss || loss->kind->saves_compute)
        return VERDICT_UNCLEAR;
    bool is_of_category = loss->kind->category && !loss->kind->pattern;
    return (is_of_category ? times[loss->kind->category] : loss->saving) > unexplained
               ? VERDICT_LOSS
               : VERDICT_UNCLEAR;
}

void findings_finish(struct findings *findings)
{
    ranks_finish(&findings->ranks);
    array_for_each (rank, findings->ranks.all)
        *array_at(findings->ranks_by_process, rank->serial) = rank;
    detect_all_kinds((struct detection){findings, .rank = findings->ranks.all});
    if (findings->all)
        qsort_r(findings->all, arrlen(findings->all), sizeof(*findings->all), by_precedence,
                findings);
    set_latent_aside(findings);
    keep_one_of_each_kind(findings);
    findings->loss = array_find(finding, findings->all, is_loss(finding));
    findings->representative = choose_representative(findings);
    if (!findings_ran_out_of_memory(findings) && !findings->representative->lack)
        findings->verdict = judge_time(findings);
    keep_representatives_latent(findings);
    notes_finish(findings);
}

struct findings findings_of(const struct profile *profile)
{
    struct findings findings = {0};
    findings_add(&findings, profile);
    findings_finish(&findings);
    /* The other ranks were not asked for, and so are not missing. */
    arrfree(findings.ranks.missing);
    return findings;
}

struct label finding_frequency(const struct description *text)
{
    const struct finding *finding = text->finding;
    if (finding->of_steps == 1)
        return (struct label){""};
    struct label left_out = timing_one_offs(text->timing);
    return text_label(", in %" PRId64 " of %" PRId64 " steps%s%s", finding->steps,
                      finding->of_steps, *left_out.text ? ", apart from " : "", left_out.text);
}

struct description findings_describe(const struct findings *findings, const struct finding *finding)
{
    const struct finding_kind *kind = finding->kind;
    const struct ranks *ranks = &findings->ranks;
    struct description text = {
        findings,
        ranks,
        finding,
        &findings->timings[finding->process],
        .device = device_name(ranks, findings_rank(findings, finding->process), finding->device),
        .pattern = kind->pattern,
        .headline = text_label("%s", kind->title),
        .place = timed_place_text(ranks, &finding->place),
        .remedy = text_label("%s", kind->remedy)};
    if (finding->saving != NONE)
        text.headline =
            text_label("%s: could save up to %s, %s of %s", kind->title,
                       (kind->saves_memory ? text_bytes : text_time)(finding->saving).text,
                       text_percent(finding->saving, finding->whole).text,
                       kind->saves_memory ? "the peak" : timing_whole(text.timing));
    kind->describe(&text);
    const char *own_remedy = framework_remedy(text.timing->framework, kind->key);
    if (own_remedy && !kind->pattern)
        text.remedy = text_label("%s", own_remedy);
    if (kind->refine)
        kind->refine(&text);
    if (text.timing->inflation_ns > 0 && is_of_host_time(kind))
        text.evidence =
            text_label("%s The profiler has inflated these host times.", text.evidence.text);
    return text;
}

bool findings_have(const struct findings *findings, enum finding_priority priority)
{
    return array_find(finding, findings->all, finding->kind->priority == priority);
}

const struct rank *findings_subject(const struct findings *findings)
{
    return findings_single_out_process(findings) ? findings_rank(findings, findings->all->process)
                                                 : findings_representative_rank(findings);
}

void findings_free(struct findings *findings)
{
    array_for_each (finding, findings->all)
        free(finding->details);
    arrfree(findings->all);
    array_for_each (finding, findings->latent)
        free(finding->details);
    arrfree(findings->latent);
    ranks_free(&findings->ranks);
    arrfree(findings->timings);
    arrfree(findings->idle_gpus);
    arrfree(findings->compiler_reasons);
    arrfree(findings->ranks_by_process);
    arrfree(findings->between_steps);
}
