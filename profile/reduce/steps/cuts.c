#include "profile/reduce/steps/cuts.h"

void cuts_add(struct step_finder *finder, struct cut cut)
{
    cut.retracts_steps = finder->must_retract;
    finder->must_retract = false;
    finder->waiting_cuts += cut.is_waiting;
    arrput(finder->cuts, cut);
    finder->period_start = cut.time;
    finder->last_end = MAX(finder->last_end, cut.time);
}

static void cut_non_step(struct step_finder *finder, enum non_step_kind kind, int64_t end)
{
    end = MAX(end, finder->forced_at);
    if (end > finder->period_start)
        cuts_add(finder, (struct cut){.time = end,
                                      .non_step = kind,
                                      .number = finder->next_number - 1,
                                      .step_end = end});
}

static void cut_step(struct step_finder *finder, int64_t time, enum step_rule rule)
{
    time = MAX(time, MAX(finder->period_start, finder->forced_at));
    int64_t first = finder->next_number;
    bool is_one_step = !gaps_pass(finder->gaps, time, &finder->next_number);
    int64_t lost_steps = finder->next_number > first ? finder->next_number - first + 1 : 0;
    if (rule == RULE_OPTIMIZER && finder->updates.are_calls)
        rule = RULE_TRAINING_CALLS;
    cuts_add(finder, (struct cut){.time = time,
                                  .is_step = is_one_step,
                                  .number = finder->next_number++,
                                  .rule = rule,
                                  .step_end = time,
                                  .lost_steps = lost_steps});
}

/* An evaluation before any training has the set-up before it, and step 0 after it. TensorFlow's
 * set-up calls graphs too, but each only once. */
static void cut_baseline(struct step_finder *finder, int64_t count)
{
    const struct non_step *found = finder->non_steps.found, *first = NULL, *last = NULL;
    for (int64_t i = 0; i < count && !found[i].last_training; i++) {
        if (found[i].kind == NON_STEP_EVALUATION && found[i].is_occasional &&
            (!found[i].is_graph_call || found[i].repeats || finder->must_retract)) {
            last = &found[i];
            first = first ? first : last;
        }
    }
    if (!last)
        return;
    int64_t start = MAX(first->start, finder->forced_at);
    if (!finder->must_retract && start >= last->last_op)
        return;
    if (!finder->must_retract && start > finder->period_start)
        cuts_add(finder, (struct cut){.time = start});
    /* Retracted steps may have all of it already. */
    cut_non_step(finder, NON_STEP_EVALUATION, MAX(last->last_op, finder->period_start + 1));
}

/* Cuts after each run of one kind among the occasional ones from `first` to before `count`. */
static void cut_occasional(struct step_finder *finder, int64_t first, int64_t count)
{
    const struct non_step *found = finder->non_steps.found, *last = NULL;
    for (int64_t i = first; i < count; i++) {
        if (!found[i].is_occasional)
            continue;
        if (last && last->kind != found[i].kind)
            cut_non_step(finder, last->kind, last->end);
        last = &found[i];
    }
    if (last)
        cut_non_step(finder, last->kind, last->end);
}

/* Of the first `count`, those that come straight after a step, with no training between. */
static int64_t count_leading(const struct step_finder *finder, int64_t count)
{
    const struct non_step *found = finder->non_steps.found;
    int64_t leading = 0;
    while (leading < count && found[leading].last_training <= finder->period_start)
        leading++;
    return leading;
}

static void cut_leading(struct step_finder *finder, int64_t count)
{
    struct non_step *found = finder->non_steps.found;
    if (!finder->next_number) {
        cut_baseline(finder, count);
        return;
    }
    count = count_leading(finder, count);
    /* A job that has never trained does not evaluate: that is its work. */
    for (int64_t i = 0; i < count; i++)
        found[i].is_occasional &= found[i].last_training || found[i].kind == NON_STEP_SAVE;
    cut_occasional(finder, 0, count);
}

/* The user's mark may come after an evaluation, which then follows the step that it ends. */
static void cut_marked(struct step_finder *finder, const struct step_end *end, int64_t count)
{
    struct non_step *found = finder->non_steps.found;
    int64_t trailing = count;
    while (trailing && found[trailing - 1].start > end->last_training)
        trailing--;
    cut_leading(finder, trailing);
    while (trailing < count &&
           (!found[trailing].is_occasional || found[trailing].start < finder->forced_at))
        trailing++;
    cut_step(finder, trailing < count ? found[trailing].start : end->time, end->rule);
    if (trailing < count && found[count - 1].is_occasional)
        found[count - 1].end = end->time;
    cut_occasional(finder, trailing, count);
}

/* Returns false if the oldest uncut step has to wait for later iterations. */
static bool cut_oldest(struct step_finder *finder, enum judging how)
{
    struct non_steps *non_steps = &finder->non_steps;
    struct step_end end = finder->uncut[0];
    int64_t count = non_steps_before(non_steps, end.time);
    if (arrlen(finder->uncut) > RECURRENCE_WINDOW)
        how = MUST_DECIDE;
    if (!non_steps_judge(non_steps, count, how))
        return false;
    /* Where only one iteration had its ops, nothing shows what the others do. */
    bool is_judged = non_steps->recurrence.iterations > 1 || !finder->updates.has_lost_ops;
    if (is_judged && end.last_training) {
        cut_marked(finder, &end, count);
    } else {
        cut_leading(finder, is_judged ? count : 0);
        cut_step(finder, end.time, end.rule);
    }
    non_steps_drop(non_steps, count);
    arrdel(finder->uncut, 0);
    return true;
}

static void pass_switches(struct step_finder *finder, int64_t time)
{
    for (; arrlen(finder->ops_switches) && finder->ops_switches->time <= time;
         arrdel(finder->ops_switches, 0))
        finder->had_ops_off = !finder->ops_switches->on;
}

/* Whether an evaluation would have been seen in the iteration that ends at this time. Ops are
 * switched between iterations, and TensorFlow's calls are seen while they are off. */
static bool was_watched(struct step_finder *finder, int64_t end)
{
    pass_switches(finder, finder->last_end + (end - finder->last_end) / 2);
    return !finder->had_ops_off || finder->updates.are_calls ||
           non_steps_before(&finder->non_steps, end) >
               non_steps_before(&finder->non_steps, finder->last_end);
}

static void add_end(struct step_finder *finder, struct step_end end, bool is_iteration)
{
    if (was_watched(finder, end.time) && is_iteration)
        non_steps_count(&finder->non_steps, end.time, true);
    finder->last_end = end.time;
    arrput(finder->uncut, end);
    while (arrlen(finder->uncut) && cut_oldest(finder, MAY_WAIT)) {
    }
}

void cuts_end_step(struct step_finder *finder, int64_t time, enum step_rule rule)
{
    if (!step_rule_numbered(rule)->is_provisional) {
        add_end(finder, (struct step_end){.time = time, .rule = rule}, true);
        return;
    }
    cut_step(finder, time, rule);
    pass_switches(finder, time);
    /* Only a baseline evaluation could still be set apart, once a stronger rule takes over. It
     * would take in the retracted steps, so its last parts are enough. */
    struct non_steps *non_steps = &finder->non_steps;
    non_steps_drop_from(non_steps, non_steps_before_training(non_steps));
    non_steps_drop(non_steps, MAX(arrlen(non_steps->found) - 2, 0));
}

/* What is marked as a step and holds no training stays whole. */
void cuts_end_marked_step(struct step_finder *finder, uint32_t thread, enum step_rule rule)
{
    struct non_steps *non_steps = &finder->non_steps;
    bool has_trained = non_steps->last_training > finder->last_end;
    non_steps_end(non_steps, finder->now);
    non_steps_note_iteration(non_steps, thread, finder->last_end, finder->now);
    non_steps->last_fetch = 0;
    if (!has_trained)
        non_steps_drop_from(non_steps, non_steps_before(non_steps, finder->last_end));
    add_end(finder,
            (struct step_end){finder->now, rule, has_trained ? non_steps->last_training : 0},
            has_trained);
}

static void begin_range(struct step_finder *finder, struct step_range *range)
{
    int64_t first = finder->next_number;
    gaps_pass(finder->gaps, range->start, &finder->next_number);
    /* Where ranges overlap, the one before has been cut here. */
    if (finder->period_start < range->start || !first)
        cuts_add(finder, (struct cut){.time = MAX(range->start, finder->period_start),
                                      .lost_steps = finder->next_number - first});
    pass_switches(finder, range->start);
    finder->next_number =
        finder->takes_given_steps ? range->sequence : MAX(range->sequence, finder->next_number);
    non_steps_drop(&finder->non_steps, arrlen(finder->non_steps.found));
    range->is_begun = true;
}

static void end_range(struct step_finder *finder, const struct step_range *range, int64_t time)
{
    cuts_add(finder, (struct cut){.time = time,
                                  .is_step = true,
                                  .number = finder->next_number,
                                  .rule = RULE_PROFILER_STEP,
                                  .step_end = range->end,
                                  .is_waiting = range->end == INT64_MAX,
                                  .range = range->id});
    finder->next_number += finder->next_number < INT64_MAX;
}

void cuts_take_ranges(struct step_finder *finder, bool is_last_a_step)
{
    struct step_range *held = finder->ranges.held;
    int64_t taken = 0, count = arrlen(held);
    for (; taken < count; taken++) {
        struct step_range *range = &held[taken];
        if (!range->is_begun)
            begin_range(finder, range);
        bool is_last = taken == count - 1;
        if (is_last && (range->end == INT64_MAX || !is_last_a_step))
            break;
        if (!range->is_lost)
            end_range(finder, range, is_last ? range->end : MIN(range->end, range[1].start));
    }
    if (taken)
        arrdeln(finder->ranges.held, 0, taken);
}

void cuts_settle_waiting(struct step_finder *finder, const int64_t *range, int64_t end)
{
    for (int64_t i = finder->cuts_taken; finder->waiting_cuts && i < arrlen(finder->cuts); i++) {
        struct cut *cut = &finder->cuts[i];
        if (cut->is_waiting && (!range || cut->range == *range)) {
            cut->is_waiting = false;
            cut->step_end = end ? end : cut->time;
            finder->waiting_cuts--;
        }
    }
}

void cuts_retract(struct step_finder *finder)
{
    finder->forced_at = MAX(finder->forced_at, finder->decided_until);
    while (arrlen(finder->cuts) > finder->cuts_taken &&
           arrlast(finder->cuts).time > finder->forced_at)
        finder->must_retract |= arrpop(finder->cuts).retracts_steps;
    int64_t last_cut = step_finder_next(finder) ? arrlast(finder->cuts).time : finder->taken_until;
    finder->must_retract |= last_cut != 0;
    finder->period_start = finder->last_end = last_cut ? last_cut : finder->first_time;
    finder->next_number = 0;
}

void cuts_force(struct step_finder *finder, bool is_final)
{
    struct non_steps *non_steps = &finder->non_steps;
    cuts_settle_waiting(finder, NULL, 0);
    bool is_training = finder->rule && !finder->rule->is_provisional && !finder->takes_given_steps;
    if (is_training)
        non_steps_count(non_steps, INT64_MAX, false);
    while (arrlen(finder->uncut))
        cut_oldest(finder, MUST_DECIDE);

    /* A long evaluation stays one: those since the last training are kept until it resumes. */
    int64_t count = arrlen(non_steps->found);
    while (count && !is_final &&
           non_steps->found[count - 1].last_training == non_steps->last_training)
        count--;
    if (is_training && finder->next_number) {
        non_steps_judge(non_steps, count, is_final ? AFTER_THE_LOOP : MUST_DECIDE);
        cut_leading(finder, count);
    }
    non_steps_drop(non_steps, count);
}

int64_t cuts_undecided_from(const struct step_finder *finder)
{
    const struct non_steps *non_steps = &finder->non_steps;
    if (finder->takes_given_steps)
        return INT64_MAX;
    if (finder->rule->is_provisional) {
        int64_t count = non_steps_before_training(non_steps);
        bool may_end_baseline = count && non_steps->found[count - 1].last_op >= finder->forced_at;
        return may_end_baseline ? non_steps->found[count - 1].last_op : INT64_MAX;
    }
    int64_t from = non_steps_undecided_from(non_steps);
    return arrlen(finder->uncut) ? MIN(from, finder->uncut[0].time) : from;
}

const struct cut *step_finder_next(const struct step_finder *finder)
{
    return finder->cuts_taken < arrlen(finder->cuts) ? &finder->cuts[finder->cuts_taken] : NULL;
}

void step_finder_take(struct step_finder *finder)
{
    finder->taken_until = finder->cuts[finder->cuts_taken].time;
    if (++finder->cuts_taken * 2 >= arrlen(finder->cuts)) {
        arrdeln(finder->cuts, 0, finder->cuts_taken);
        finder->cuts_taken = 0;
    }
}
