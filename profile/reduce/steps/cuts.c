#include "profile/reduce/steps/cuts.h"

void cuts_add(struct cuts *cuts, struct cut cut)
{
    cut.retracts_steps = cuts->must_retract;
    cuts->must_retract = false;
    cuts->waiting += cut.is_waiting;
    arrput(cuts->queue, cut);
    cuts->period_start = cut.time;
    cuts->last_end = MAX(cuts->last_end, cut.time);
}

void cuts_note_gap(struct cuts *cuts, int64_t time, bool is_total)
{
    if (arrlen(cuts->gaps) && !arrlast(cuts->gaps).counted_at)
        arrlast(cuts->gaps).is_total |= is_total;
    else
        arrput(cuts->gaps, ((struct gap){time, is_total, 0, 0}));
}

void cuts_note_count(struct cuts *cuts, int64_t time, int64_t steps)
{
    if (!arrlen(cuts->gaps) || arrlast(cuts->gaps).counted_at)
        return;
    arrlast(cuts->gaps).counted_at = time;
    arrlast(cuts->gaps).steps = steps;
}

/* Drops the gaps before `time`, and skips the numbers of any steps that they hid. Returns whether
 * they may have hidden some. */
static bool pass_gaps(struct cuts *cuts, int64_t time)
{
    bool hid_steps = false;
    for (struct gap *gaps = cuts->gaps; arrlen(gaps) && gaps->time < time; arrdel(gaps, 0)) {
        bool is_counted = gaps->counted_at && gaps->counted_at <= time;
        hid_steps |= is_counted ? gaps->steps - 1 > cuts->next_number : gaps->is_total;
        if (is_counted)
            cuts->next_number = MAX(cuts->next_number, gaps->steps - 1);
    }
    return hid_steps;
}

static void cut_non_step(struct cuts *cuts, enum non_step_kind kind, int64_t end)
{
    end = MAX(end, cuts->forced_at);
    if (end > cuts->period_start)
        cuts_add(cuts, (struct cut){.time = end,
                                    .non_step = kind,
                                    .number = cuts->next_number - 1,
                                    .step_end = end});
}

static void cut_step(struct cuts *cuts, int64_t time, enum step_rule rule)
{
    time = MAX(time, MAX(cuts->period_start, cuts->forced_at));
    int64_t first = cuts->next_number;
    bool is_one_step = !pass_gaps(cuts, time);
    int64_t lost_steps = cuts->next_number > first ? cuts->next_number - first + 1 : 0;
    if (rule == RULE_OPTIMIZER && cuts->updates->is_by_calls)
        rule = RULE_TRAINING_CALLS;
    cuts_add(cuts, (struct cut){.time = time,
                                .is_step = is_one_step,
                                .number = cuts->next_number++,
                                .rule = rule,
                                .step_end = time,
                                .lost_steps = lost_steps});
}

/* A baseline is an evaluation before any training. The set-up comes before it, and step 0 after it.
 * TensorFlow's set-up calls graphs too, but each only once. */
static void cut_baseline(struct cuts *cuts, int64_t count)
{
    const struct non_step *found = cuts->non_steps->found, *first = NULL, *last = NULL;
    for (int64_t i = 0; i < count && !found[i].last_training; i++) {
        if (found[i].kind == NON_STEP_EVALUATION && found[i].is_occasional &&
            (!found[i].is_graph_call || found[i].repeats || cuts->must_retract)) {
            last = &found[i];
            first = first ? first : last;
        }
    }
    if (!last)
        return;
    int64_t start = MAX(first->start, cuts->forced_at);
    if (!cuts->must_retract && start >= last->last_op)
        return;
    if (!cuts->must_retract && start > cuts->period_start)
        cuts_add(cuts, (struct cut){.time = start});
    /* Retracted steps may have all of it already. */
    cut_non_step(cuts, NON_STEP_EVALUATION, MAX(last->last_op, cuts->period_start + 1));
}

/* Cuts the occasional candidates in [first, count). Neighbours of one kind make one non-step. */
static void cut_occasional(struct cuts *cuts, int64_t first, int64_t count)
{
    const struct non_step *found = cuts->non_steps->found, *last = NULL;
    for (int64_t i = first; i < count; i++) {
        if (!found[i].is_occasional)
            continue;
        if (last && last->kind != found[i].kind)
            cut_non_step(cuts, last->kind, last->end);
        last = &found[i];
    }
    if (last)
        cut_non_step(cuts, last->kind, last->end);
}

/* Of the first `count` candidates, cuts those that follow the last cut with no training between. */
static void cut_leading(struct cuts *cuts, int64_t count)
{
    struct non_step *found = cuts->non_steps->found;
    if (!cuts->next_number) {
        cut_baseline(cuts, count);
        return;
    }
    int64_t end = 0;
    /* A job that has never trained does not evaluate: that is its work. */
    for (; end < count && found[end].last_training <= cuts->period_start; end++)
        found[end].is_occasional &= found[end].last_training || found[end].kind == NON_STEP_SAVE;
    cut_occasional(cuts, 0, end);
}

/* A job may evaluate before it marks a step's end. The step then ends before the evaluation. */
static void cut_marked(struct cuts *cuts, const struct uncut_step *end, int64_t count)
{
    struct non_step *found = cuts->non_steps->found;
    int64_t trailing = count;
    while (trailing && found[trailing - 1].start > end->last_training)
        trailing--;
    cut_leading(cuts, trailing);
    while (trailing < count &&
           (!found[trailing].is_occasional || found[trailing].start < cuts->forced_at))
        trailing++;
    cut_step(cuts, trailing < count ? found[trailing].start : end->time, end->rule);
    if (trailing < count && found[count - 1].is_occasional)
        found[count - 1].end = end->time;
    cut_occasional(cuts, trailing, count);
}

/* Returns false if the oldest uncut step has to wait for later iterations. */
static bool cut_oldest(struct cuts *cuts, enum judging how)
{
    struct non_steps *non_steps = cuts->non_steps;
    struct uncut_step end = cuts->uncut[0];
    int64_t count = non_steps_before(non_steps, end.time);
    if (arrlen(cuts->uncut) > RECURRENCE_WINDOW)
        how = MUST_DECIDE;
    if (!non_steps_judge(non_steps, count, how))
        return false;
    /* Where only one iteration had its ops, nothing shows what the others do. */
    bool is_judged = non_steps->recurrence.iterations > 1 || !cuts->updates->ops_were_off;
    if (is_judged && end.last_training) {
        cut_marked(cuts, &end, count);
    } else {
        cut_leading(cuts, is_judged ? count : 0);
        cut_step(cuts, end.time, end.rule);
    }
    non_steps_drop(non_steps, count);
    arrdel(cuts->uncut, 0);
    return true;
}

static void pass_switches(struct cuts *cuts, int64_t time)
{
    for (; arrlen(cuts->ops_switches) && cuts->ops_switches->time <= time;
         arrdel(cuts->ops_switches, 0))
        cuts->starts_with_ops_off = !cuts->ops_switches->on;
}

/* Whether an evaluation would have been seen in the iteration that ends at this time. Ops are
 * switched between iterations. Glances and TensorFlow's calls are seen while they are off. */
static bool was_watched(struct cuts *cuts, int64_t end)
{
    pass_switches(cuts, cuts->last_end + (end - cuts->last_end) / 2);
    return !cuts->starts_with_ops_off || cuts->updates->is_by_calls || cuts->updates->has_glances ||
           non_steps_before(cuts->non_steps, end) >
               non_steps_before(cuts->non_steps, cuts->last_end);
}

static void add_end(struct cuts *cuts, struct uncut_step end, bool is_iteration)
{
    if (was_watched(cuts, end.time) && is_iteration)
        non_steps_count(cuts->non_steps, end.time, true);
    cuts->last_end = end.time;
    arrput(cuts->uncut, end);
    while (arrlen(cuts->uncut) && cut_oldest(cuts, MAY_WAIT))
        continue;
}

void cuts_end_step(struct cuts *cuts, int64_t time, enum step_rule rule, bool is_provisional)
{
    if (!is_provisional) {
        add_end(cuts, (struct uncut_step){.time = time, .rule = rule}, true);
        return;
    }
    cut_step(cuts, time, rule);
    pass_switches(cuts, time);
    /* Only a baseline evaluation could still be set apart, once a stronger rule takes over. It
     * would take in the retracted steps, so its last parts are enough. */
    struct non_steps *non_steps = cuts->non_steps;
    non_steps_drop_from(non_steps, non_steps_before_training(non_steps));
    non_steps_drop(non_steps, MAX(arrlen(non_steps->found) - 2, 0));
}

/* Nothing is set apart from a marked step that has no training in it. */
void cuts_end_marked_step(struct cuts *cuts, int64_t time, uint32_t thread, enum step_rule rule)
{
    struct non_steps *non_steps = cuts->non_steps;
    bool has_trained = non_steps->last_training > cuts->last_end;
    non_steps_end(non_steps, time);
    non_steps_note_iteration(non_steps, thread, cuts->last_end, time);
    non_steps->last_fetch = 0;
    if (!has_trained)
        non_steps_drop_from(non_steps, non_steps_before(non_steps, cuts->last_end));
    add_end(cuts, (struct uncut_step){time, rule, has_trained ? non_steps->last_training : 0},
            has_trained);
}

static void begin_range(struct cuts *cuts, struct step_range *range, bool keeps_numbers)
{
    int64_t first = cuts->next_number;
    pass_gaps(cuts, range->start);
    /* Where ranges overlap, the one before has already been cut at this start. */
    if (cuts->period_start < range->start || !first)
        cuts_add(cuts, (struct cut){.time = MAX(range->start, cuts->period_start),
                                    .lost_steps = cuts->next_number - first});
    pass_switches(cuts, range->start);
    cuts->next_number = keeps_numbers ? range->number : MAX(range->number, cuts->next_number);
    non_steps_drop(cuts->non_steps, arrlen(cuts->non_steps->found));
    range->is_begun = true;
}

static void end_range(struct cuts *cuts, const struct step_range *range, int64_t time)
{
    cuts_add(cuts, (struct cut){.time = time,
                                .is_step = true,
                                .number = cuts->next_number,
                                .rule = RULE_PROFILER_STEP,
                                .step_end = range->end,
                                .is_waiting = range->end == INT64_MAX,
                                .range = range->id});
    cuts->next_number += cuts->next_number < INT64_MAX;
}

void cuts_take_ranges(struct cuts *cuts, struct step_range *ranges, bool keeps_numbers,
                      bool is_last_a_step)
{
    int64_t taken = 0, count = arrlen(ranges);
    for (; taken < count; taken++) {
        struct step_range *range = &ranges[taken];
        if (!range->is_begun)
            begin_range(cuts, range, keeps_numbers);
        bool is_last = taken == count - 1;
        if (is_last && (range->end == INT64_MAX || !is_last_a_step))
            break;
        if (!range->is_lost)
            end_range(cuts, range, is_last ? range->end : MIN(range->end, range[1].start));
    }
    if (taken)
        arrdeln(ranges, 0, taken);
}

void cuts_settle_waiting(struct cuts *cuts, const int64_t *range, int64_t end)
{
    for (int64_t i = cuts->taken; cuts->waiting && i < arrlen(cuts->queue); i++) {
        struct cut *cut = &cuts->queue[i];
        if (cut->is_waiting && (!range || cut->range == *range)) {
            cut->is_waiting = false;
            cut->step_end = end ? end : cut->time;
            cuts->waiting--;
        }
    }
}

void cuts_retract(struct cuts *cuts, int64_t decided_until)
{
    cuts->forced_at = MAX(cuts->forced_at, decided_until);
    while (arrlen(cuts->queue) > cuts->taken && arrlast(cuts->queue).time > cuts->forced_at)
        cuts->must_retract |= arrpop(cuts->queue).retracts_steps;
    int64_t last_cut = cuts_next(cuts) ? arrlast(cuts->queue).time : cuts->taken_until;
    cuts->must_retract |= last_cut != 0;
    cuts->period_start = cuts->last_end = last_cut ? last_cut : cuts->first_time;
    cuts->next_number = 0;
}

void cuts_force(struct cuts *cuts, bool is_training, bool is_final)
{
    struct non_steps *non_steps = cuts->non_steps;
    cuts_settle_waiting(cuts, NULL, 0);
    if (is_training)
        non_steps_count(non_steps, INT64_MAX, false);
    while (arrlen(cuts->uncut))
        cut_oldest(cuts, MUST_DECIDE);

    /* A long evaluation stays one: those since the last training are kept until it resumes. */
    int64_t count = arrlen(non_steps->found);
    while (count && !is_final &&
           non_steps->found[count - 1].last_training == non_steps->last_training)
        count--;
    if (is_training && cuts->next_number) {
        non_steps_judge(non_steps, count, is_final ? AFTER_THE_LOOP : MUST_DECIDE);
        cut_leading(cuts, count);
    }
    non_steps_drop(non_steps, count);
}

int64_t cuts_undecided_from(const struct cuts *cuts, bool is_provisional)
{
    const struct non_steps *non_steps = cuts->non_steps;
    if (is_provisional) {
        int64_t count = non_steps_before_training(non_steps);
        bool may_end_baseline = count && non_steps->found[count - 1].last_op >= cuts->forced_at;
        return may_end_baseline ? non_steps->found[count - 1].last_op : INT64_MAX;
    }
    int64_t from = non_steps_undecided_from(non_steps);
    return arrlen(cuts->uncut) ? MIN(from, cuts->uncut[0].time) : from;
}

const struct cut *cuts_next(const struct cuts *cuts)
{
    return cuts->taken < arrlen(cuts->queue) ? &cuts->queue[cuts->taken] : NULL;
}

void cuts_take(struct cuts *cuts)
{
    cuts->taken_until = cuts->queue[cuts->taken].time;
    if (++cuts->taken * 2 >= arrlen(cuts->queue)) {
        arrdeln(cuts->queue, 0, cuts->taken);
        cuts->taken = 0;
    }
}

void cuts_free(struct cuts *cuts)
{
    arrfree(cuts->gaps);
    arrfree(cuts->ops_switches);
    arrfree(cuts->uncut);
    arrfree(cuts->queue);
}
