/* ranks_add() copies what the comparison needs from one profile: the time of each collective, how
 * far the rank has got, what it still waits in, and the places that take most of its time. */
#include "profile/analysis/health/reconciliation.h"
#include "profile/analysis/rankings.h"
#include "profile/analysis/ranks/ranks.h"
#include "profile/frameworks/names.h"
#include "profile/model/step_rows.h"

#include <math.h>

enum {
    MAX_PENDING = 4096,
    MAX_MARGINS = 1024,
    KEPT_PLACES = 24,
    LAST_SITE = (1 << SITE_BITS) - 1,
    STEP_SHIFT = 24, /* In rank.progress, the step lies above a count of this many bits. */
};

static string_id copy_text(struct ranks *ranks, const struct profile *profile, string_id id)
{
    return strings_add_text(&ranks->strings, profile_text(profile, id));
}

struct reading {
    struct ranks *ranks;
    struct rank *rank;
    const struct profile *profile;
    struct map groups, compared_groups, channels, sites;
    const struct collective *end_of_rows;
    int64_t last_end; /* This is the end of the last step before the current row. */
};

static string_id group_of(struct reading *reading, const struct collective *row)
{
    string_id group = map_get(&reading->groups, row->group, NONE);
    if (group == NONE) {
        group = copy_text(reading->ranks, reading->profile, row->group);
        map_put(&reading->groups, row->group, group);
    }
    return group;
}

static struct channel *channel_of(struct reading *reading, const struct collective *row,
                                  enum direction direction)
{
    string_id group = group_of(reading, row);
    return array_at_key(reading->rank->channels, &reading->channels,
                        channel_key(group, row->peer, direction),
                        (struct channel){group, direction, row->peer - 1, .peer = NONE});
}

/* Counting from the last step's end keeps ranks comparable that have set up different groups. Steps
 * that were only guessed at would not be the same on each. */
static void advance_progress(struct reading *reading, const struct collective *row)
{
    const struct step *step = profile_step_before(reading->profile, row->host_start);
    if (step && step->end > reading->last_end) {
        reading->last_end = step->end;
        if (step_is_of_a_loop(step))
            reading->rank->progress = (int64_t)((uint64_t)(step->number + 1) << STEP_SHIFT);
    }
    reading->rank->progress++;
}

static void note_progress(struct reading *reading, const struct collective *row,
                          const struct match *match)
{
    struct rank *rank = reading->rank;
    const struct profile *profile = reading->profile;
    struct pending_collective pending = {group_of(reading, row), .sequence = row->sequence,
                                         .direction = match->direction,
                                         .issued_at = row->host_start + profile->process.base_time};
    rank->has_lost_count |= row->sequence < 0 && (match->direction ? row->peer : row->group);
    if (match->direction) {
        struct channel *channel = channel_of(reading, row, match->direction);
        channel->last_sequence = MAX(channel->last_sequence, row->sequence);
        channel->has_run |= row->device_events > 0;
        pending.channel = channel - rank->channels;
    } else {
        advance_progress(reading, row);
        pending.progress = rank->progress;
        if (pending.group && row->sequence >= 0)
            map_put(&rank->last_sequences, pending.group, row->sequence);
    }
    if (row->device_events)
        return;
    if (arrlen(rank->pending) == MAX_PENDING)
        arrdeln(rank->pending, 0, MAX_PENDING / 2);
    pending.node = copy_text(reading->ranks, profile, profile->nodes[row->node].name);
    pending.age_ns = rank->seen_until - pending.issued_at;
    arrput(rank->pending, pending);
}

static bool is_in_pause(const struct profile *profile, const struct collective *row)
{
    if (collective_duration(row) < SHORTEST_STALL_NS / 2)
        return false;
    const struct step *step = profile_find_step(profile, row->step);
    int64_t pause = step ? step_pauses(profile, step) : 0;
    return pause && collective_duration(row) > pause / 2;
}

/* Adds the row to the collective that all ranks share, and returns the index of that. */
static int32_t add_shared(struct reading *reading, const struct collective *row,
                          const struct match *match, bool is_non_step)
{
    struct ranks *ranks = reading->ranks;
    string_id group = group_of(reading, row);
    if (map_add(&reading->compared_groups, group, 1) == 1)
        map_add(&ranks->group_sizes, group, 1);
    struct shared_collective *shared =
        array_at_key(ranks->collectives, &ranks->collective_indexes, match->key,
                     (struct shared_collective){INT64_MAX, INT64_MAX, .group = group,
                                                .is_by_order = match->is_by_order});
    shared->is_one_sided |= match->is_one_sided;
    shared->non_step_ranks += is_non_step;
    shared->is_in_pause |= is_in_pause(reading->profile, row);
    ranks_add_duration(shared, collective_duration(row));
    ranks_note_load(ranks, reading->profile, shared - ranks->collectives,
                    collective_load_of(row, reading->end_of_rows));
    return (int32_t)(shared - ranks->collectives);
}

/* A recording without steps counts as one step. */
static struct margins margins_of(const struct profile *profile, const struct collective *row)
{
    const struct step *step = profile_find_step(profile, row->step);
    if (!step && profile->merging.until)
        return (struct margins){0, 0};
    int64_t end = collective_end(row);
    return (struct margins){end - (step ? step->start : profile->process.first_time),
                            (step ? step->end : profile->process.last_time) - end};
}

/* A batch's time is at the op that ends it and launches its kernel. */
static uint32_t site_of(struct reading *reading, const struct collective *row)
{
    while (row->batch && row->batch != BATCH_LAUNCH && row + 1 < reading->end_of_rows)
        row++;
    struct rank *rank = reading->rank;
    int64_t count = arrlen(rank->sites);
    int64_t index =
        map_get_or_put(&reading->sites, pair_key(row->node, row->source), MIN(count, LAST_SITE));
    if (index < count)
        return (uint32_t)index;
    struct collective_site site = {0};
    if (index < LAST_SITE) {
        site.node =
            copy_text(reading->ranks, reading->profile, reading->profile->nodes[row->node].name);
        site.source = copy_text(reading->ranks, reading->profile, row->source);
    }
    arrput(rank->sites, site);
    return (uint32_t)index;
}

static void add_duration(struct reading *reading, const struct collective *row,
                         const struct match *match, bool is_non_step)
{
    struct rank *rank = reading->rank;
    struct rank_collective own = {.step = (int32_t)row->step,
                                  .site = row->batch == BATCH_LATER ? 0 : site_of(reading, row),
                                  .is_non_step = is_non_step,
                                  .ns = collective_duration(row),
                                  .shares_kernel = row->batch == BATCH_LATER};
    if (match->direction) {
        int64_t channel = channel_of(reading, row, match->direction) - rank->channels;
        arrput(rank->messages,
               ((struct message){match->message_key, (int32_t)arrlen(rank->collectives),
                                 (int32_t)channel, match->is_by_order}));
    } else {
        own.shared = add_shared(reading, row, match, is_non_step);
    }
    arrput(rank->collectives, own);
    if (arrlen(rank->margins) < MAX_MARGINS)
        arrput(rank->margins, margins_of(reading->profile, row));
}

/* The steps of a merged row are taken to be evenly spread over its numbers. */
static int64_t steps_since(const struct step *step, int64_t number)
{
    if (step->number >= number)
        return step_weight(step);
    if (!step->merged_count || step->last_number < number)
        return 0;
    double later = (double)step->last_number - (double)number + 1;
    return llround((double)step->merged_count * later /
                   ((double)step->last_number - (double)step->number + 1));
}

/* Counts the timed steps. Once collectives have been dropped, it counts from the oldest left. */
static int64_t covered_steps(const struct profile *profile)
{
    int64_t oldest = NONE, steps = 0;
    if (arrlen(profile->collectives) >= collectives_kept(profile)) {
        array_for_each (row, profile->collectives)
            oldest = oldest == NONE ? row->step : oldest;
    }
    array_for_each (step, profile->steps)
        steps += profile_is_timed(profile, step) ? steps_since(step, oldest) : 0;
    return steps;
}

/* Returns a copy of the collectives, in which those between two steps have the later one's number,
 * as they do on a rank that does not evaluate or save. The caller frees it. */
static struct collective *rows_by_iteration(const struct profile *profile)
{
    struct collective *rows = NULL;
    arrsetcap(rows, arrlenu(profile->collectives));
    array_for_each (row, profile->collectives) {
        arrput(rows, *row);
        if (row->step != NONE)
            continue;
        const struct step *before = profile_step_before(profile, row->host_start);
        int64_t next = before && before->number < INT64_MAX ? before->number + 1 : NONE;
        if (profile_find_step(profile, next))
            arrlast(rows).step = next;
    }
    return rows;
}

static void add_collectives(struct ranks *ranks, struct rank *rank, const struct profile *profile)
{
    struct reading reading = {.ranks = ranks, .rank = rank, .profile = profile};
    struct collective *rows = rows_by_iteration(profile);
    struct match *matches = collectives_match(profile, rows);
    reading.end_of_rows = rows ? rows + arrlen(rows) : NULL;
    arrsetcap(rank->collectives, arrlenu(profile->collectives));
    array_for_each (row, rows) {
        const struct match *match = &matches[row - rows];
        bool is_non_step = row->step != profile->collectives[row - rows].step;
        if (row->device_events)
            rank->last_finished_issued_at = row->host_start + profile->process.base_time;
        /* Only NCCL's calls on a tape have a size, and are all seen. */
        if (profile_input(profile)->has_every_collective && row->bytes >= 0)
            note_progress(&reading, row, match);
        if ((match->key || (match->direction && !is_non_step)) &&
            collective_duration(row) != NONE && collective_is_compared(profile, row))
            add_duration(&reading, row, match, is_non_step);
    }
    rank->has_kernels = profile->process.cupti_path && !profile_kernels_off_from(profile);
    rank->covered_steps = covered_steps(profile);
    if (rank->messages)
        rank->stage = ranks_measure_stage(profile, matches, rank->device);
    map_free(&reading.groups);
    map_free(&reading.compared_groups);
    map_free(&reading.channels);
    map_free(&reading.sites);
    arrfree(matches);
    arrfree(rows);
}

static string_id copy_name(struct ranks *ranks, const struct profile *profile, int64_t node)
{
    return node == ROOT_NODE ? 0 : copy_text(ranks, profile, profile->nodes[node].name);
}

struct timed_place ranks_place(struct ranks *ranks, const struct profile *profile,
                               const struct time_total *total, int64_t steps)
{
    return (struct timed_place){total->part,
                                copy_name(ranks, profile, total->node),
                                copy_text(ranks, profile, total->source),
                                copy_text(ranks, profile, total->call),
                                .ns = total->ns / steps,
                                .is_sampled = total->part != PART_SYNC &&
                                              time_total_sampled(total) > total->ns / 2,
                                .activity = longest_activity(total->sampled_ns, NONE)};
}

/* All ranks make the same synchronising call, so it is the Python after it that tells them apart.
 */
static struct timed_place compared_place(struct ranks *ranks, const struct time_split *split,
                                         struct time_total total)
{
    bool is_behind = total.part == PART_SYNC && time_total_sampled(&total) > total.ns / 2;
    if (is_behind) {
        total.node = total.behind.node;
        total.source = total.behind.source;
        total.call = 0;
    }
    struct timed_place place = ranks_place(ranks, split->profile, &total, split->steps);
    place.is_sampled |= is_behind;
    return place;
}

static void add_split(struct ranks *ranks, struct rank *rank, const struct time_split *split)
{
    const struct profile *profile = split->profile;
    rank->has_split = true;
    rank->mean = split->mean;
    ranks_add_collections(ranks, rank, split);
    array_for_each (place, split->places) {
        if (place->part > PART_COMMUNICATION && arrlen(rank->places) < KEPT_PLACES)
            arrput(rank->places, compared_place(ranks, split, *place));
    }
    struct ranked_node *nodes = ranked_nodes(profile, NULL);
    for (int64_t i = 0; i < MIN(arrlen(nodes), KEPT_PLACES); i++) {
        const struct node_figures *figures = &nodes[i].figures;
        if (!profile->nodes[figures->node].is_collective)
            arrput(rank->places,
                   ((struct timed_place){PART_COMPUTE, copy_name(ranks, profile, figures->node),
                                         .ns = figures->accelerator_ns}));
    }
    arrfree(nodes);
}

static int64_t busiest_device(const struct profile *profile)
{
    struct device busiest = {NONE, .busy_ns = NONE};
    array_for_each (device, profile->devices)
        busiest = device->events && device->busy_ns > busiest.busy_ns ? *device : busiest;
    return busiest.device;
}

/* A notebook that starts no op waits for its user, or runs a cell that does something else. */
static bool is_notebook(const struct profile *profile)
{
    return array_find(
        thread, profile->thread_stacks,
        stack_has(profile_text(profile, thread->source), "ipykernel/iostream.py", NULL));
}

/* Notes where the rank was at the end: in the open span that began last, or in Python. */
static void note_open(struct ranks *ranks, struct rank *rank, const struct profile *profile)
{
    const struct unended *newest = NULL;
    array_for_each (open, profile->open_spans)
        newest = !newest || open->start >= newest->start ? open : newest;
    const struct thread_stack *thread = array_find(own, profile->thread_stacks, own->sampled);
    bool is_in_op =
        newest && (newest->is_call || name_text_has(profile_text(profile, newest->name),
                                                    NAME_OP | NAME_INPUT | NAME_COLLECTIVE));
    if (arrlen(profile->thread_stacks) && (is_in_op || !is_notebook(profile)))
        rank->still_ns =
            rank->seen_until - profile->process.base_time - profile->thread_stacks->since;
    if (thread && !is_in_op)
        rank->open = (struct timed_place){PART_BETWEEN_OPS,
                                          strings_add_text(&ranks->strings, PYTHON_NAME),
                                          copy_text(ranks, profile, thread->sampled),
                                          .ns = rank->still_ns,
                                          .is_sampled = true,
                                          .activity = thread->activity};
    else if (newest)
        rank->open = (struct timed_place){
            PART_IN_NODE, copy_name(ranks, profile, newest->node),
            copy_text(ranks, profile, newest->source),
            newest->is_call ? copy_text(ranks, profile, newest->name) : 0,
            .ns = rank->seen_until - profile->process.base_time - newest->start};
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
    int64_t active_until = profile->collector.last_other_time ?: process->last_time;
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
        .quiet_ns = MAX(profile->recording.seen_until - active_until, 0),
        .device = busiest_device(profile),
        .steps = died_in_set_up(profile) ? 0 : run.steps,
        .last_step =
            profile->steps && !died_in_set_up(profile) ? arrlast(profile->steps).number : NONE,
        .median_step_ns = run.median_ns,
        .loop = run.loop,
        .peak_bytes = profile_peak_memory(profile),
        .efficiency = efficiency_of(profile),
        .health = gpu_health_of(profile),
    };
    array_for_each (xid, profile->xids)
        arrput(rank.xids, *xid);
    const struct snapshot *failure =
        array_find(own, profile->snapshots, own->purpose == SNAPSHOT_FAILURE && own->is_fatal);
    rank.crowding_bytes = failure ? crowding_bytes_at_failure(profile, failure) : 0;
    array_for_each (loss, profile->losses)
        arrput(rank.losses, ((struct loss){.cause = copy_text(ranks, profile, loss->cause),
                                           .count = loss->count}));
    if (splits)
        add_split(ranks, &rank, splits);
    add_collectives(ranks, &rank, profile_with_steps(profile));
    note_open(ranks, &rank, profile);
    arrput(ranks->all, rank);
}
