/* Ranks the findings of all processes, and draws the verdict from them. */
#include "profile/analysis/findings/findings.h"

#include "profile/base/statistics.h"

enum {
    COMPUTE_BOUND_PERCENT = 85,
    BETWEEN_STEPS_PERCENT = 10,
};

/* What delays a late rank is told under that finding, and waiting for any rank is not the
 * network's fault. Returns false if nothing is left. */
static bool discount_waiting(const struct rank *rank, struct finding *finding)
{
    if (finding->kind >= CATEGORY_COUNT)
        return true;
    if (finding->kind == CATEGORY_COMMUNICATION && rank->matched)
        finding->saving -= rank_means_of(rank).waiting_ns;
    return !rank->is_late && finding_is_worthwhile(finding->saving, finding->whole);
}

/* Medians over the ranks that are not late, in a mean step. */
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

/* Waits that compute hides cost nothing. */
static void add_waiting(struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    const struct rank *late = ranks->late;
    struct prompt_ranks prompt = prompt_ranks_of(ranks);
    struct finding imbalance = {FINDING_IMBALANCE,
                                ranks->all->serial,
                                NONE,
                                NONE,
                                MIN(prompt.waiting_ns, prompt.not_computing_ns) - ranks->late_ns,
                                .whole = prompt.wall_ns};
    if (finding_is_worthwhile(imbalance.saving, imbalance.whole))
        arrput(findings->all, imbalance);
    if (!late)
        return;
    struct finding straggler = {FINDING_STRAGGLER,
                                late->serial,
                                late->process.rank,
                                late->device,
                                MIN(ranks->late_ns, prompt.not_computing_ns),
                                prompt.wall_ns,
                                .steps = late->judged.arrived_last,
                                .of_steps = late->matched};
    if (ranks->late_excess)
        straggler.place = ranks->late_excess[0];
    if (finding_is_worthwhile(straggler.saving, straggler.whole))
        arrput(findings->all, straggler);
}

static void add_hang(struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    if (!ranks->hangs)
        return;
    const struct rank *absent = &ranks->all[ranks->hangs->absent ? *ranks->hangs->absent : 0];
    arrput(findings->all, ((struct finding){FINDING_HANG, absent->serial, absent->process.rank,
                                            NONE, NONE, NONE, absent->open, .places = 1}));
}

/* One alone does not recur, and so says nothing of a longer run. */
static void note_between_steps(struct findings *findings, enum run_phase phase)
{
    struct between_steps most = {0};
    array_for_each (rank, findings->ranks.all) {
        const struct phase_time *time = &rank->loop.phases[phase];
        if (time->count > 1 && time->ns > most.ns &&
            time->ns >= rank->loop.ns / 100 * BETWEEN_STEPS_PERCENT)
            most = (struct between_steps){phase,    rank->process.rank,     time->count,
                                          time->ns, time->ns / time->count, rank->loop.ns};
    }
    if (most.count)
        arrput(findings->between_steps, most);
}

/* When one rank dies, the others usually follow it. An error is a rank's last record, but one that
 * is killed may have been waiting for long. */
static int64_t time_of_death(const struct rank *const *by_process, const struct finding *finding)
{
    const struct rank *rank = by_process[finding->process];
    return rank->seen_until - (rank->process.exception ? rank->quiet_ns : 0);
}

static int by_precedence(const void *a, const void *b, void *by_process)
{
    const struct finding *x = a, *y = b;
    if (x->kind != y->kind && MAX(x->kind, y->kind) >= FINDING_STRAGGLER)
        return ORDER(y->kind, x->kind);
    if (x->kind >= FINDING_CRASH)
        return ORDER(time_of_death(by_process, x), time_of_death(by_process, y));
    double x_share = (double)x->saving / (double)MAX(x->whole, 1);
    double y_share = (double)y->saving / (double)MAX(y->whole, 1);
    if (x_share != y_share)
        return ORDER(y_share, x_share);
    return x->kind != y->kind ? ORDER(x->kind, y->kind) : ORDER(x->rank, y->rank);
}

static bool is_judged(const struct findings *findings, const struct rank *rank)
{
    return findings->judgements[rank->serial].verdict < VERDICT_FEW_STEPS && !rank->is_late;
}

/* Ranks that wait for each other gain only what most of them do, so the middle one speaks. After
 * running out of memory, only memory matters. */
static void keep_one_of_each_kind(struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    int64_t peers = 0;
    array_for_each (rank, ranks->all)
        peers += is_judged(findings, rank);
    int64_t middle = ranks->matched ? MAX(peers - 1, 0) / 2 : 0;
    int64_t seen[FINDING_KIND_COUNT] = {0}, kept = 0;
    array_for_each (finding, findings->all) {
        bool is_beside_the_point = seen[FINDING_OUT_OF_MEMORY] && finding->kind != FINDING_GROWTH;
        if (seen[finding->kind]++ == (finding->kind < CATEGORY_COUNT ? middle : 0) &&
            !is_beside_the_point)
            findings->all[kept++] = *finding;
    }
    arrsetlen(findings->all, (size_t)kept);
}

static double computing_share(const struct judgement *judgement)
{
    return (double)judgement->usual.categories[CATEGORY_COMPUTE] /
           (double)MAX(judgement->usual.wall_ns, 1);
}

static int least_computing_first(const void *a, const void *b)
{
    const struct judgement *x = *(struct judgement *const *)a, *y = *(struct judgement *const *)b;
    return computing_share(x) != computing_share(y) ? ORDER(computing_share(x), computing_share(y))
                                                    : ORDER(x->rank, y->rank);
}

/* The process of the largest loss, or else the middle one. If none was judged, the one that came
 * nearest says why. */
static struct judgement *choose_speaker(struct findings *findings)
{
    if (findings->loss && findings->loss->kind < CATEGORY_COUNT)
        return &findings->judgements[findings->loss->process];
    struct judgement **judged = NULL, *speaker = &findings->judgements[findings->ranks.all->serial];
    array_for_each (rank, findings->ranks.all) {
        struct judgement *own = &findings->judgements[rank->serial];
        speaker = own->verdict < speaker->verdict ? own : speaker;
        if (is_judged(findings, rank))
            arrput(judged, own);
    }
    array_sort(judged, least_computing_first);
    speaker = judged ? judged[(arrlen(judged) - 1) / 2] : speaker;
    arrfree(judged);
    return speaker;
}

/* Another profiler's overhead does not count against being GPU-bound. */
static void draw_verdict(struct findings *findings)
{
    array_for_each (finding, findings->all) {
        if (!findings->loss && finding->kind <= FINDING_IMBALANCE)
            findings->loss = finding;
    }
    struct judgement *speaker = choose_speaker(findings);
    findings->speaker = speaker;
    if (!findings_judge_time(findings))
        return;
    const struct usual_step *usual = &speaker->usual;
    const int64_t *times = usual->categories;
    const struct finding *turns = findings_find(findings, CATEGORY_OTHER_STREAM);
    int64_t unexplained = times[CATEGORY_UNEXPLAINED] + (turns ? 0 : times[CATEGORY_OTHER_STREAM]);
    if (finding_is_worthwhile(unexplained, usual->wall_ns))
        findings->unexplained_ns = unexplained;
    const struct finding *loss = findings->loss;
    if (times[CATEGORY_COMPUTE] >=
        (usual->wall_ns - times[CATEGORY_PROFILER]) / 100 * COMPUTE_BOUND_PERCENT)
        speaker->verdict = VERDICT_GPU_BOUND;
    else if (loss && (loss->kind < CATEGORY_COUNT ? times[loss->kind] : loss->saving) > unexplained)
        speaker->verdict = VERDICT_LOSS;
}

void findings_finish(struct findings *findings)
{
    ranks_finish(&findings->ranks);
    const struct rank **by_process = NULL;
    array_for_each (rank, findings->ranks.all)
        *array_at(by_process, rank->serial) = rank;
    int64_t kept = 0;
    array_for_each (finding, findings->all) {
        if (discount_waiting(by_process[finding->process], finding))
            findings->all[kept++] = *finding;
    }
    arrsetlen(findings->all, (size_t)kept);
    add_waiting(findings);
    add_hang(findings);
    if (findings->all)
        qsort_r(findings->all, arrlen(findings->all), sizeof(*findings->all), by_precedence,
                (void *)by_process);
    arrfree(by_process);
    keep_one_of_each_kind(findings);
    draw_verdict(findings);
    if (!findings_find(findings, FINDING_OUT_OF_MEMORY)) {
        note_between_steps(findings, PHASE_EVALUATIONS);
        note_between_steps(findings, PHASE_SAVES);
    }
}

struct findings findings_of(const struct profile *profile)
{
    struct findings findings = {0};
    findings_add(&findings, profile);
    findings_finish(&findings);
    /* The others were not asked for, and so are not missing. */
    arrfree(findings.ranks.missing);
    return findings;
}

const struct finding *findings_find(const struct findings *findings, int kind)
{
    array_for_each (finding, findings->all) {
        if (finding->kind == kind)
            return finding;
    }
    return NULL;
}

const struct rank *findings_rank(const struct findings *findings, int64_t process)
{
    const struct rank *rank = findings->ranks.all;
    while (rank->serial != process)
        rank++;
    return rank;
}

const struct rank *findings_subject(const struct findings *findings)
{
    bool is_singled_out = arrlen(findings->all) && findings->all->kind >= FINDING_STRAGGLER;
    return findings_rank(findings, is_singled_out ? findings->all->process
                                                  : findings->speaker - findings->judgements);
}

void findings_free(struct findings *findings)
{
    ranks_free(&findings->ranks);
    arrfree(findings->all);
    arrfree(findings->judgements);
    arrfree(findings->idle_gpus);
    arrfree(findings->between_steps);
}
