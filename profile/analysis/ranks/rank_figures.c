/* What `ranks` keeps of one profile. */
#include "profile/analysis/rankings.h"
#include "profile/analysis/ranks/ranks.h"
#include "profile/base/statistics.h"
#include "profile/model/step_times.h"

enum {
    KEPT_ACTIVITIES = 24
};

static string_id copy_text(struct ranks *ranks, const struct profile *profile, string_id id)
{
    return strings_add_text(&ranks->strings, profile_text(profile, id));
}

static string_id copy_name(struct ranks *ranks, const struct profile *profile, int64_t node)
{
    return node == ROOT_NODE ? 0 : copy_text(ranks, profile, profile->nodes[node].name);
}

struct activity ranks_activity(struct ranks *ranks, const struct profile *profile,
                               const struct time_total *total, int64_t steps)
{
    return (struct activity){total->part, copy_name(ranks, profile, total->node),
                             copy_text(ranks, profile, total->source),
                             copy_text(ranks, profile, total->call), total->ns / steps};
}

static void add_activities(struct ranks *ranks, struct rank *rank, const struct profile *profile,
                           const struct time_split *split)
{
    array_for_each (place, split->places) {
        if (place->part > PART_COMMUNICATION && arrlen(rank->activities) < KEPT_ACTIVITIES)
            arrput(rank->activities, ranks_activity(ranks, profile, place, split->steps));
    }
    struct ranked_node *nodes = ranked_nodes(profile, NULL);
    for (int64_t i = 0; i < MIN(arrlen(nodes), KEPT_ACTIVITIES); i++) {
        const struct node_figures *figures = &nodes[i].figures;
        if (!profile->nodes[figures->node].is_collective)
            arrput(rank->activities,
                   ((struct activity){PART_COMPUTE, copy_name(ranks, profile, figures->node),
                                      .ns = figures->accelerator_ns}));
    }
    arrfree(nodes);
}

static void add_device(struct ranks *ranks, struct rank *rank, const struct profile *profile,
                       const struct time_split *splits)
{
    int64_t busy = NONE;
    array_for_each (device, profile->devices) {
        if (device->events && device->busy_ns > busy) {
            rank->device = device->device;
            busy = device->busy_ns;
        }
    }
    if ((rank->has_split = splits != NULL)) {
        rank->mean = splits->mean;
        add_activities(ranks, rank, splits->profile, splits);
    }
}

/* The innermost span of the thread that began one last. */
static void note_open(struct ranks *ranks, struct rank *rank, const struct profile *profile)
{
    const struct unended *newest = NULL;
    array_for_each (open, profile->open_spans)
        newest = !newest || open->start >= newest->start ? open : newest;
    if (newest)
        rank->open =
            (struct activity){PART_IN_NODE, copy_name(ranks, profile, newest->node),
                              copy_text(ranks, profile, newest->source),
                              newest->is_call ? copy_text(ranks, profile, newest->name) : 0,
                              rank->seen_until - profile->process.base_time - newest->start};
}

struct rank_means rank_means_of(const struct rank *rank)
{
    int64_t steps = rank->matched_steps;
    return rank->matched ? (struct rank_means){rank->waiting_ns / steps, rank->transfer_ns / steps,
                                               rank->caused_ns / steps, rank->arrived_last}
                         : (struct rank_means){NONE, NONE, NONE, NONE};
}

void ranks_add(struct ranks *ranks, const struct profile *profile, const struct time_split *splits)
{
    const struct process *process = &profile->process;
    struct run_times run = run_times_of(profile_with_steps(profile));
    struct rank rank = {
        .process = {.pid = process->pid,
                    .rank = process->rank,
                    .host = copy_text(ranks, profile, process->host),
                    .first_time = process->first_time,
                    .last_time = process->last_time,
                    .input_kind = process->input_kind,
                    .ending = process->ending,
                    .exit_status = process->exit_status,
                    .signal = process->signal,
                    .exception = copy_text(ranks, profile, process->exception),
                    .world_size = process->world_size},
        .origin = strings_add_text(&ranks->strings, profile->origin),
        .serial = arrlen(ranks->all),
        .is_simulated = profile_is_simulated(profile),
        .seen_until = MAX(profile->recording.seen_until, process->last_time) + process->base_time,
        .quiet_ns = MAX(profile->recording.seen_until - process->last_time, 0),
        .device = NONE,
        .steps = died_in_set_up(profile) ? 0 : run.steps,
        .last_step =
            profile->steps && !died_in_set_up(profile) ? arrlast(profile->steps).number : NONE,
        .median_step_ns = run.median_ns,
        .loop = run.loop,
        .peak_bytes = profile_peak_memory(profile),
    };
    array_for_each (loss, profile->losses)
        arrput(rank.losses, ((struct loss){.cause = copy_text(ranks, profile, loss->cause),
                                           .count = loss->count}));
    add_device(ranks, &rank, profile, splits);
    ranks_add_collectives(ranks, &rank, profile_with_steps(profile));
    note_open(ranks, &rank, profile);
    arrput(ranks->all, rank);
}
