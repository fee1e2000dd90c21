#include "profile/analysis/fitting/remedies.h"

#include "profile/analysis/fitting/planned_memory.h"
#include "profile/analysis/fitting/trial.h"
#include "profile/base/overflow.h"
#include "profile/frameworks/framework.h"

/* The two guesses must be this close for their middle to be an estimate. */
#define WIDEST_ESTIMATE 1.12
/* An estimate is at least this share of the real peak. */
#define LOWEST_ESTIMATE 0.9
/* A bound is lowered by this factor, for small tensors that a change frees unforeseen. */
#define BOUND_FACTOR 0.98

#define TOGETHER "Do these together."

enum remedy_group {
    /* If such a kind applies, the others are left out: how far memory would grow is unknown. */
    ENDS_GROWTH,
    SHRINKS_BATCH,
    SHRINKS_MODEL,
};

static const struct remedy_kind {
    const char *key;
    bool (*plan)(struct trial *trial);
    enum remedy_group group;
    bool joins_others; /* it is part of the combination that is tried if none is enough */
} kinds[] = {
    {"collect_garbage", plan_collecting, ENDS_GROWTH, false},
    {"offload_outputs", plan_offloading, ENDS_GROWTH, false},
    {"stop_growth", plan_stopping_growth, ENDS_GROWTH, false},
    {"release_rounds", plan_releasing_rounds, ENDS_GROWTH, false},
    {"checkpointing", plan_checkpointing, SHRINKS_BATCH, true},
    {"chunked_loss", plan_chunked_loss, SHRINKS_BATCH, true},
    {"half_weights", plan_half_weights, SHRINKS_MODEL, true},
    {"sharded_optimizer", plan_sharded_state, SHRINKS_MODEL, false},
    {"smaller_optimizer", plan_smaller_state, SHRINKS_MODEL, true},
    {"fused_optimizer", plan_fused_optimizer, SHRINKS_BATCH, false},
    /* This comes last, so that in a combination the batch is cut no more than it has to be. */
    {"micro_batch", plan_smaller_batch, SHRINKS_BATCH, true},
};
_Static_assert(COUNT_OF(kinds) + 4 <= MOST_REMEDIES,
               "with no_grad, autocast, allocator and combination");

static int64_t whole_bytes(double bytes)
{
    return (int64_t)MIN(MAX(bytes, 0), (double)MAX_AMOUNT);
}

static int64_t asked_bytes(const struct need *need)
{
    return need->failure->allocated + need->failure->requested;
}

static struct prediction predict(const struct trial *trial)
{
    double low = peak_of(trial, GUESS_LOW), high = MAX(peak_of(trial, GUESS_HIGH), low);
    int64_t middle = whole_bytes((low + high) / 2);
    if (need_is_whole(trial->need, &trial->changes) && !trial->changes.skips_autograd &&
        !trial->need->cache.bytes && high <= WIDEST_ESTIMATE * low)
        return (struct prediction){middle, false, middle};
    return (struct prediction){whole_bytes(BOUND_FACTOR * low), true, whole_bytes(high)};
}

/* A saving can be proved only where the new peak is known from above. */
static int64_t least_saving(const struct trial *trial)
{
    if (trial->remedy.peak.is_lower_bound)
        return NONE;
    double before = BOUND_FACTOR * peak_of(&(struct trial){.need = trial->need}, GUESS_LOW);
    double after = (double)trial->remedy.peak.bytes / LOWEST_ESTIMATE;
    return whole_bytes(MAX(before, (double)asked_bytes(trial->need)) - after) ?: NONE;
}

static enum fit fit_of(const struct trial *trial)
{
    struct prediction peak = trial->remedy.peak;
    if ((double)peak.bytes > trial->room.limit)
        return FIT_NO;
    if ((double)peak.guess > trial->room.limit)
        return FIT_DOUBTFUL;
    /* Nothing says how many tokens were still to come. */
    if (!is_roomy(trial) || trial->need->cache.bytes || trial->need->has_begun_cache)
        return FIT_UNKNOWN;
    struct trial doubting = *trial;
    doubting.changes.doubts_batch = true;
    bool is_safe = peak_of(&doubting, GUESS_HIGH) <= USABLE_SHARE * trial->room.safe;
    return is_safe && !peak.is_lower_bound ? FIT_YES : FIT_LIKELY;
}

/* Fills in the remedy's figures, and lists it if it is likely to save enough. */
static bool add_if_worthwhile(struct remedies *remedies, struct trial *trial)
{
    struct remedy *remedy = &trial->remedy;
    remedy->peak = predict(trial);
    remedy->saving = remedy->saving > 0 ? remedy->saving : least_saving(trial);
    remedy->fit = fit_of(trial);
    /* A bound above the job's own would read as if the change cost memory. */
    if (remedy->peak.is_lower_bound)
        remedy->peak.bytes = MIN(remedy->peak.bytes, remedies->need.bytes);
    remedy->rank = remedies->need.guess - remedy->peak.guess;
    /* What a growing cache would have come to is unknown, so any saving on it counts. */
    if (!trial->need->cache.bytes && !is_lower(&(struct trial){.need = trial->need}, trial))
        return false;
    remedies->all[remedies->count++] = *remedy;
    return true;
}

static bool add_kind(struct remedies *remedies, struct trial trial, const char *key,
                     bool (*plan)(struct trial *trial))
{
    trial.remedy.kind = key;
    return plan(&trial) && add_if_worthwhile(remedies, &trial);
}

static void add_group(struct remedies *remedies, const struct trial *start, enum remedy_group group)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i].group == group)
            add_kind(remedies, *start, kinds[i].key, kinds[i].plan);
    }
}

static bool has_enough(const struct remedies *remedies)
{
    for (int64_t i = 0; i < remedies->count; i++) {
        if (remedies->all[i].fit == FIT_YES || remedies->all[i].fit == FIT_LIKELY)
            return true;
    }
    return false;
}

/* `all` may have one change already. A change that saves nothing alone may do so once another has
 * lowered the peak. */
static void add_combination(struct remedies *remedies, struct trial all)
{
    int64_t count = *all.remedy.action.text != 0;
    struct label action = text_label(TOGETHER "%s%s", count ? " " : "", all.remedy.action.text);
    bool is_in[COUNT_OF(kinds)] = {0};
    for (size_t turn = 0; turn < 2 * COUNT_OF(kinds) && !is_roomy(&all); turn++) {
        size_t i = turn % COUNT_OF(kinds);
        struct trial more = all;
        if (is_in[i] || !kinds[i].joins_others || !kinds[i].plan(&more) || !is_lower(&all, &more))
            continue;
        all = more;
        is_in[i] = true;
        action = text_label("%s %s", action.text, all.remedy.action.text);
        count++;
    }
    all.remedy = (struct remedy){"combination", action, .factor = NONE};
    if (count > 1)
        add_if_worthwhile(remedies, &all);
}

/* Any remedy that leaves an idle graph or a leak alive only puts the failure off. */
static void add_ends_of_growth(struct remedies *remedies, const struct trial *start)
{
    const struct need *need = start->need;
    if (need->idle_graph == IDLE_GRAPH_SURE &&
        add_kind(remedies, *start, "no_grad", plan_no_grad)) {
        struct trial without_graph = *start;
        if (!has_enough(remedies) && plan_no_grad(&without_graph))
            add_combination(remedies, without_graph);
        remedies->all->rank = INT64_MAX;
    } else if (add_kind(remedies, *start, "shorter_sequences", plan_shorter_sequences)) {
        add_kind(remedies, *start, "micro_batch", plan_smaller_batch);
        remedies->all->rank = INT64_MAX;
    } else {
        add_group(remedies, start, ENDS_GROWTH);
    }
}

/* Without the roles of blocks, nothing is known to go with the batch. What the rest of a set-up or
 * a save needs is unknown too. */
static bool can_project(const struct need *need)
{
    return need->has_parameters && need->phase != DURING_SAVE && need->phase != DURING_SET_UP;
}

/* Lists the trial's change together with a smaller batch, if that is enough. */
static bool add_with_smaller_batch(struct remedies *remedies, struct trial trial)
{
    struct label first = trial.remedy.action;
    if (!plan_smaller_batch(&trial) || !is_roomy(&trial))
        return false;
    struct label action = text_label(TOGETHER " %s %s", first.text, trial.remedy.action.text);
    trial.remedy = (struct remedy){"combination", action, .factor = NONE};
    return add_if_worthwhile(remedies, &trial);
}

/* A call outside autocast is most likely an oversight, so mending that leads the list. Where it is
 * not enough, what has to be added comes next. Returns whether there is such a combination. */
static bool add_autocast(struct remedies *remedies, const struct trial *start)
{
    struct trial with_autocast = *start;
    int64_t first = remedies->count;
    if (start->is_model_too_large || !add_kind(remedies, *start, "autocast", plan_autocast))
        return false;
    if (!has_enough(remedies) && plan_autocast(&with_autocast) &&
        !add_with_smaller_batch(remedies, with_autocast))
        add_combination(remedies, with_autocast);
    for (int64_t i = first; i < remedies->count; i++)
        remedies->all[i].rank = INT64_MAX - 2 - (i - first);
    return remedies->count > first + 1;
}

static void add_reductions(struct remedies *remedies, const struct trial *start)
{
    bool has_combination = add_autocast(remedies, start);
    if (!start->is_model_too_large)
        add_group(remedies, start, SHRINKS_BATCH);
    add_group(remedies, start, SHRINKS_MODEL);
    if (!has_enough(remedies) && !has_combination)
        add_combination(remedies, *start);
    if (start->need->idle_graph != IDLE_GRAPH_POSSIBLE)
        return;
    /* The others leave the graph alive, and are enough only if a backward pass frees it. */
    for (int64_t i = 0; i < remedies->count; i++)
        remedies->all[i].fit =
            remedies->all[i].fit == FIT_LIKELY ? FIT_UNKNOWN : remedies->all[i].fit;
    if (add_kind(remedies, *start, "no_grad", plan_no_grad))
        remedies->all[remedies->count - 1].rank = INT64_MAX;
}

/* Almost any full allocator has a small request's worth cached. That is the cause only if the job
 * would have fitted in one piece, and this setting then leads the list. It leaves the tensors as
 * they are. */
static void add_allocator_setting(struct remedies *remedies, const struct trial *start)
{
    const struct need *need = start->need;
    int64_t cached = memory_cached(need->failure);
    bool is_cause = remedies->cause == CAUSE_FRAGMENTATION;
    bool could_do = (double)remedies->need.guess <= start->room.limit;
    if (can_project(need) ? !could_do || (!is_cause && cached < need->failure->reserved / 10)
                          : !is_cause || cached < need->failure->reserved / 5) {
        remedies->cause = is_cause ? CAUSE_LIVE_TENSORS : remedies->cause;
        return;
    }
    struct trial trial = *start;
    trial.remedy = (struct remedy){
        "allocator",
        text_label("Set %s, so that free memory is not left in small pieces.",
                   framework_of(need->profile)->fragmentation_remedy),
        .factor = NONE,
        .saving = NONE,
        .peak = remedies->need,
        .rank = is_cause ? INT64_MAX - 1 : cached,
    };
    trial.remedy.fit = can_project(need) && !need->idle_graph ? fit_of(&trial) : FIT_UNKNOWN;
    remedies->all[remedies->count++] = trial.remedy;
}

static int best_first(const void *a, const void *b)
{
    const struct remedy *x = a, *y = b;
    return ORDER(y->rank, x->rank) ?: strcmp(x->kind, y->kind);
}

static void describe_model(struct remedies *remedies, const struct trial *start)
{
    const struct need *need = start->need;
    bool is_sure = need_model_bytes(need, GUESS_LOW) > start->room.limit;
    /* An optimizer that is known to keep less than Adam has no one figure. */
    if (!is_sure && need->is_state_known)
        return;
    remedies->model_bytes = whole_bytes(need_model_bytes(need, is_sure ? GUESS_LOW : GUESS_HIGH));
    remedies->assumes_adam = !is_sure;
}

static void add_remedies(struct remedies *remedies, const struct need *need, struct room room)
{
    struct trial start = {need, room, .remedy.factor = NONE};
    remedies->room = whole_bytes(room.likely);
    remedies->is_room_lower_bound = room.is_lower_bound;
    /* Nothing says how far memory would have grown. */
    int64_t asked = asked_bytes(need);
    remedies->need = (struct prediction){asked, true, asked};
    add_ends_of_growth(remedies, &start);
    remedies->ends_growth = remedies->count > 0;
    if (remedies->ends_growth) {
        remedies->cause =
            remedies->cause == CAUSE_FRAGMENTATION ? CAUSE_LIVE_TENSORS : remedies->cause;
        return;
    }
    struct prediction whole = predict(&start);
    remedies->need = (struct prediction){
        MAX(whole.bytes, asked), whole.is_lower_bound || need->gatherings, MAX(whole.guess, asked)};
    if (can_project(need)) {
        if (need->is_training && !need->idle_graph &&
            need_model_bytes(need, GUESS_HIGH) > start.room.limit)
            describe_model(remedies, &start);
        start.is_model_too_large = remedies->model_bytes > 0;
        add_reductions(remedies, &start);
        remedies->died_before_peak =
            remedies->need.is_lower_bound && !need_is_whole(need, &start.changes);
        if (!need->is_state_known)
            remedies->adam_bytes = whole_bytes(need->state[GUESS_HIGH] - need->state[GUESS_LOW]);
    }
    add_allocator_setting(remedies, &start);
}

struct remedies remedies_of(const struct profile *profile, const struct snapshot *failure)
{
    struct room room = room_at(profile, failure);
    struct remedies remedies = {failure_phase(profile, failure), room.cause,
                                .need = {NONE, true, NONE}, .room = NONE};
    if (framework_of(profile)->memory_remedies && planned_memory_has_leaked(profile, failure))
        remedies.cause = CAUSE_LIVE_TENSORS;
    if (failure->device == HOST_DEVICE || !failure->request.phase)
        return remedies;
    struct need need = need_of(profile, failure);
    array_for_each (gathering, need.gatherings) {
        if (remedies.gathering_count < MOST_GATHERINGS &&
            gathering->live_bytes >= need.gatherings->live_bytes / 100 * LEAST_SAVING_PERCENT)
            remedies.gatherings[remedies.gathering_count++] = *gathering;
    }
    remedies.cache = need.cache;
    remedies.has_begun_cache = need.has_begun_cache;
    remedies.batch_change = need.batch_change;
    remedies.dtype_change = need.dtype_change;
    remedies.is_unlike_earlier = need.is_unlike_earlier;
    add_remedies(&remedies, &need, room);
    qsort(remedies.all, remedies.count, sizeof(*remedies.all), best_first);
    need_free(&need);
    return remedies;
}
