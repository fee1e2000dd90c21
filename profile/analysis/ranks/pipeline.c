/* Finds the slow stage of a pipeline. Every stage of a healthy one waits while it fills and drains,
 * and the first stage always finishes last, so who waits for whom says nothing here. A slow stage
 * is one that spends more of each step on its own work than the others do. */
#include "profile/analysis/ranks/ranks.h"
#include "profile/base/statistics.h"
#include "profile/model/step_rows.h"

enum {
    UNEVEN_PERCENT = 15,    /* Layers seldom divide more evenly than this. */
    BUBBLE_PERCENT = 3,     /* of a step, which some stage spends in messages */
    SLACK_PERCENT = 2,      /* A stage has slack if its first receive waits this much of a step. */
    WORK_GAP_DIVISOR = 4,   /* A gap is work if it is a quarter of the mean work for a message. */
    LEAST_WORK_PERCENT = 4, /* of a step. On an idle rank, mere launches would pass for work. */
};

/* These are the collectives and messages of one step, in the order of their starts. */
struct exchanges {
    const struct collective *first, *end;
    const struct match *matches;
};

struct stage_series {
    int64_t *work, *tail, *first_wait, *messages, *collectives;
    int64_t one_way_steps;
};

/* Returns the length of the union of their times on the host. */
static int64_t blocked_on_host(struct exchanges step)
{
    int64_t blocked = 0, until = INT64_MIN;
    for (const struct collective *row = step.first; row < step.end; row++) {
        int64_t end = row->host_start + row->host_ns;
        blocked += MAX(end - MAX(row->host_start, until), 0);
        until = row->host_ns ? MAX(until, end) : until;
    }
    return blocked;
}

/* A round is a run of messages with no work between them. Ranks that swap tensors both send and
 * receive in every round. A stage has rounds that go one way, as the pipeline fills and drains. */
static bool has_one_way_round(struct exchanges step, int64_t work)
{
    int64_t messages = 0, until = 0;
    for (const struct collective *row = step.first; row < step.end; row++)
        messages += step.matches[row - step.first].direction != DIRECTION_NONE;
    bool sends = false, receives = false;
    for (const struct collective *row = step.first; row < step.end; row++) {
        enum direction direction = step.matches[row - step.first].direction;
        if (!direction || collective_duration(row) == NONE)
            continue;
        int64_t gap = collective_end(row) - collective_duration(row) - until;
        if (gap > work / MAX(messages, 1) / WORK_GAP_DIVISOR) {
            if (sends != receives)
                return true;
            sends = receives = false;
        }
        *(direction == DIRECTION_SEND ? &sends : &receives) = true;
        until = MAX(until, collective_end(row));
    }
    return sends != receives;
}

static void add_step(struct stage_series *series, const struct profile *profile, int64_t device,
                     const struct step *step, struct exchanges exchanges)
{
    const struct collective *first_message = NULL;
    int64_t last_end = step->start, messages_ns = 0, collectives_ns = 0;
    for (const struct collective *row = exchanges.first; row < exchanges.end; row++) {
        if (collective_duration(row) == NONE)
            continue;
        last_end = MAX(last_end, collective_end(row));
        bool is_message = exchanges.matches[row - exchanges.first].direction;
        if (!first_message && is_message)
            first_message = row;
        if (row->batch != BATCH_LATER && row->batch != BATCH_LAUNCH)
            *(is_message ? &messages_ns : &collectives_ns) += collective_duration(row);
    }
    if (!first_message || (step->lacks_kernels && first_message->device_events))
        return;
    int64_t work = step->end - step->start - blocked_on_host(exchanges), idle = work;
    if (first_message->device_events) {
        struct step_device on = profile_step_device(profile, step, device);
        idle = time_idle(on.parts);
        work = time_busy(on.parts) - on.parts[PART_COMMUNICATION] + idle;
    }
    bool receives =
        exchanges.matches[first_message - exchanges.first].direction == DIRECTION_RECEIVE;
    int64_t least_work = (step->end - step->start) / 100 * LEAST_WORK_PERCENT;
    series->one_way_steps += has_one_way_round(exchanges, MAX(work, least_work));
    arrput(series->work, work);
    arrput(series->messages, messages_ns);
    arrput(series->collectives, collectives_ns);
    arrput(series->tail, MAX(MIN(step->ends_at - last_end, idle), 0));
    arrput(series->first_wait, receives ? collective_duration(first_message) : 0);
}

struct stage ranks_measure_stage(const struct profile *profile, const struct match *matches,
                                 int64_t device)
{
    struct stage_series series = {0};
    const struct collective *rows = profile->collectives;
    for (int64_t first = 0, end = 0; first < arrlen(rows); first = end) {
        while (end < arrlen(rows) && rows[end].step == rows[first].step)
            end++;
        const struct step *step = profile_find_step(profile, rows[first].step);
        if (step && profile_is_timed(profile, step))
            add_step(&series, profile, device, step,
                     (struct exchanges){rows + first, rows + end, matches + first});
    }
    struct stage stage = {arrlen(series.work),        median_of(series.work),
                          median_of(series.tail),     median_of(series.first_wait),
                          median_of(series.messages), median_of(series.collectives),
                          series.one_way_steps};
    arrfree(series.messages);
    arrfree(series.collectives);
    arrfree(series.work);
    arrfree(series.tail);
    arrfree(series.first_wait);
    return stage;
}

static bool is_stage(const struct rank *rank)
{
    return rank->stage.steps && 2 * rank->stage.steps >= rank->covered_steps;
}

/* Some stage of a pipeline waits in messages while it fills and drains. Where that time is both
 * short and less than the collectives take, it is those that keep the ranks in step. */
static bool waits_in_messages(const struct ranks *ranks)
{
    int64_t messages_ns = 0, collectives_ns = 0;
    array_for_each (rank, ranks->all) {
        if (!is_stage(rank))
            continue;
        if (rank->stage.messages_ns >= rank->median_step_ns / 100 * BUBBLE_PERCENT)
            return true;
        messages_ns += rank->stage.messages_ns;
        collectives_ns += rank->stage.collectives_ns;
    }
    return messages_ns >= collectives_ns;
}

static bool sends_and_receives(const struct rank *rank)
{
    return array_find(channel, rank->channels, channel->direction != rank->channels->direction);
}

/* Whether all ranks meet in a collective that makes each wait for every other, in most steps. */
static bool all_ranks_meet(const struct ranks *ranks)
{
    int64_t meetings = 0;
    array_for_each (shared, ranks->collectives)
        meetings += ranks_is_matched(ranks, shared) && !shared->is_message &&
                    !shared->is_one_sided && shared->ranks == arrlen(ranks->all);
    return meetings > ranks->all->covered_steps / 2;
}

/* In training, gradients come back the way that activations went. If messages go only one way, as
 * results do to rank 0, and all ranks meet anyway, then the ranks work side by side. So do ranks
 * that only swap tensors. */
static bool has_stages(const struct ranks *ranks)
{
    bool meet = all_ranks_meet(ranks);
    return waits_in_messages(ranks) &&
           array_find(rank, ranks->all,
                      2 * rank->stage.one_way_steps > rank->stage.steps &&
                          (sends_and_receives(rank) || !meet));
}

/* A stage that has to wait for its first input delays nobody by idling before that. */
static int64_t work_of(const struct rank *rank, int64_t shortest_tail)
{
    const struct stage *stage = &rank->stage;
    bool has_slack = stage->first_wait_ns > rank->median_step_ns / 100 * SLACK_PERCENT;
    return stage->work_ns - (has_slack ? stage->tail_ns - shortest_tail : 0);
}

void ranks_find_slow_stage(struct ranks *ranks)
{
    if (!has_stages(ranks))
        return;
    int64_t shortest_tail = INT64_MAX, *others = NULL;
    array_for_each (rank, ranks->all)
        shortest_tail = is_stage(rank) ? MIN(shortest_tail, rank->stage.tail_ns) : shortest_tail;
    const struct rank *worst = NULL;
    array_for_each (rank, ranks->all) {
        if (is_stage(rank) &&
            (!worst || work_of(rank, shortest_tail) > work_of(worst, shortest_tail)))
            worst = rank;
    }
    array_for_each (rank, ranks->all) {
        if (is_stage(rank) && rank != worst)
            arrput(others, work_of(rank, shortest_tail));
    }
    ranks->is_pipeline = others != NULL;
    if (!ranks->is_pipeline)
        return;
    int64_t usual = median_of(others), excess = work_of(worst, shortest_tail) - usual;
    arrfree(others);
    if (excess <= MAX(usual / 100 * UNEVEN_PERCENT, worst->median_step_ns / 100 * LATE_PERCENT))
        return;
    array_for_each (rank, ranks->all) {
        int64_t own = is_stage(rank) ? work_of(rank, shortest_tail) - usual : 0;
        rank->is_late = own > excess / 4 * 3;
        rank->lateness_ns = rank->is_late ? own : 0;
        ranks->late_count += rank->is_late;
    }
    ranks->late = worst;
    ranks->late_ns = excess;
}
