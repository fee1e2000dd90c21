#include "profile/reducer/cuts.h"

void cuts_add(struct step_finder *finder, struct cut cut)
{
    arrput(finder->cuts, cut);
    finder->period_start = cut.time;
}

static void cut_interlude(struct step_finder *finder, enum interlude_kind kind, int64_t end)
{
    end = MAX(end, finder->forced_at);
    if (end > finder->period_start)
        cuts_add(finder, (struct cut){.time = end,
                                      .interlude = kind,
                                      .number = finder->next_number - 1,
                                      .step_end = end});
}

static int64_t interludes_before(const struct step_finder *finder, int64_t time)
{
    int64_t count = 0;
    while (count < arrlen(finder->interludes.found) && finder->interludes.found[count].start < time)
        count++;
    return count;
}

/* Those that come straight after a step, with no training between. Step 0 keeps its set-up. */
static bool follows_step(const struct step_finder *finder, const struct interlude *interlude)
{
    return finder->next_number && interlude->last_training <= finder->period_start &&
           (interlude->last_training || interlude->kind == INTERLUDE_SAVE);
}

void cuts_add_leading_interludes(struct step_finder *finder, int64_t count)
{
    const struct interlude *found = finder->interludes.found;
    for (int64_t i = 0; i < count && follows_step(finder, &found[i]); i++)
        cut_interlude(finder, found[i].kind, found[i].end);
}

static void cut_step(struct step_finder *finder, int64_t time, enum step_rule rule)
{
    bool is_one_step = !gaps_pass(finder->gaps, time, &finder->next_number);
    finder->rule = rule;
    /* They are treated as optimizer steps in all but name. */
    if (rule == RULE_OPTIMIZER && finder->updates.are_calls)
        rule = RULE_TRAINING_CALLS;
    cuts_add(finder, (struct cut){.time = time,
                                  .is_step = is_one_step,
                                  .number = finder->next_number++,
                                  .rule = rule,
                                  .step_end = time});
}

void cuts_end_step(struct step_finder *finder, int64_t time, enum step_rule rule)
{
    int64_t count = interludes_before(finder, time);
    if (rule == RULE_OPTIMIZER)
        cuts_add_leading_interludes(finder, count);
    interludes_drop(&finder->interludes, count);
    cut_step(finder, time, rule);
}

/* The user's mark may come after an evaluation, which then follows the step that it ends. What is
 * marked as a step and holds no training stays whole. */
void cuts_end_marked_step(struct step_finder *finder, uint32_t thread, enum step_rule rule)
{
    struct interludes *interludes = &finder->interludes;
    int64_t count = arrlen(interludes->found), trailing = count;
    interludes_end(interludes, finder->now);
    interludes_note_iteration(interludes, thread, finder->last_mark, finder->now);
    finder->last_mark = finder->now;
    if (interludes->last_training > finder->period_start) {
        while (trailing && interludes->found[trailing - 1].start > interludes->last_training)
            trailing--;
        cuts_add_leading_interludes(finder, trailing);
    }
    while (trailing < count && interludes->found[trailing].start < finder->forced_at)
        trailing++;
    cut_step(finder, trailing < count ? interludes->found[trailing].start : finder->now, rule);
    for (int64_t i = trailing; i < count; i++)
        cut_interlude(finder, interludes->found[i].kind,
                      i + 1 < count ? interludes->found[i].end : finder->now);
    interludes_drop(interludes, count);
    interludes->last_fetch = 0;
}

void cuts_adopt(struct step_finder *finder, int64_t **ends, enum step_rule rule)
{
    array_for_each (end, *ends)
        cuts_end_step(finder, *end, rule);
    arrfree(*ends);
}

void cuts_settle_waiting(struct step_finder *finder, const int64_t *range, int64_t end)
{
    for (int64_t i = finder->cuts_taken; i < arrlen(finder->cuts); i++) {
        struct cut *cut = &finder->cuts[i];
        if (cut->is_waiting && (!range || cut->range == *range)) {
            cut->is_waiting = false;
            cut->step_end = end ? end : cut->time;
        }
    }
}

const struct cut *step_finder_next(const struct step_finder *finder)
{
    return finder->cuts_taken < arrlen(finder->cuts) ? &finder->cuts[finder->cuts_taken] : NULL;
}

void step_finder_take(struct step_finder *finder)
{
    if (++finder->cuts_taken * 2 >= arrlen(finder->cuts)) {
        arrdeln(finder->cuts, 0, finder->cuts_taken);
        finder->cuts_taken = 0;
    }
}
