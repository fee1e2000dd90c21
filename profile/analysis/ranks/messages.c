/* Pairs each send with its receive. The nth send from one rank to another in a group goes with
 * the nth receive there.
 *
 * NCCL names a peer by its rank within the group. PyTorch orders a group by global rank, so peers
 * are worked out from who uses the group, and are given up if they contradict what happened. */
#include "profile/analysis/ranks/ranks.h"

/* A group has the ranks that use it for messages. */
struct group {
    int64_t *members; /* These are indexes into ranks.all, in order. */
    int64_t *peers;   /* These are the ranks within the group that they name, sorted and unique. */
    bool is_refuted;
};

static void add_once(int64_t **sorted, int64_t value)
{
    int64_t at = bisect(i, arrlen(*sorted), (*sorted)[i] < value);
    if (at == arrlen(*sorted) || (*sorted)[at] != value)
        arrins(*sorted, at, value);
}

struct pairing {
    struct ranks *ranks;
    struct group *groups;
    struct map group_indexes, rank_indexes;
};

static struct group *group_of(struct pairing *pairing, const struct channel *channel)
{
    return array_at_key(pairing->groups, &pairing->group_indexes, channel->group,
                        (struct group){0});
}

static int64_t find_peer(struct pairing *pairing, const struct rank *rank,
                         const struct channel *channel)
{
    const struct group *group = group_of(pairing, channel);
    int64_t own = rank - pairing->ranks->all, named = channel->peer_in_group;
    if (named == NONE)
        return arrlen(group->members) == 2 ? group->members[group->members[0] == own] : NONE;
    if (process_input(&rank->process)->has_every_collective && channel->group &&
        arrlen(group->peers) == arrlen(group->members))
        return group->members[bisect(i, arrlen(group->peers), group->peers[i] < named)];
    /* A trace gives global ranks, and so does the default group. */
    return map_get(&pairing->rank_indexes, named, NONE);
}

const struct channel *ranks_other_end(const struct ranks *ranks, const struct rank *rank,
                                      const struct channel *channel)
{
    return array_find(other, ranks->all[channel->peer].channels,
                      other->peer == rank - ranks->all && other->group == channel->group &&
                          other->direction != channel->direction);
}

static bool is_impossible(const struct ranks *ranks, const struct rank *rank,
                          const struct channel *channel)
{
    return channel->peer == rank - ranks->all ||
           (channel->peer != NONE && channel->direction == DIRECTION_RECEIVE && channel->has_run &&
            !ranks_other_end(ranks, rank, channel));
}

static void find_peers(struct ranks *ranks)
{
    struct pairing pairing = {.ranks = ranks};
    array_for_each (rank, ranks->all) {
        map_put(&pairing.rank_indexes, rank->process.rank, rank - ranks->all);
        array_for_each (channel, rank->channels) {
            struct group *group = group_of(&pairing, channel);
            add_once(&group->members, rank - ranks->all);
            add_once(&group->peers, channel->peer_in_group);
        }
    }
    array_for_each (rank, ranks->all) {
        array_for_each (channel, rank->channels)
            channel->peer = find_peer(&pairing, rank, channel);
    }
    array_for_each (rank, ranks->all) {
        array_for_each (channel, rank->channels) {
            if (process_input(&rank->process)->has_every_collective &&
                is_impossible(ranks, rank, channel))
                group_of(&pairing, channel)->is_refuted = true;
        }
    }
    array_for_each (rank, ranks->all) {
        array_for_each (channel, rank->channels)
            channel->peer = group_of(&pairing, channel)->is_refuted ? NONE : channel->peer;
    }
    array_for_each (group, pairing.groups) {
        arrfree(group->members);
        arrfree(group->peers);
    }
    arrfree(pairing.groups);
    map_free(&pairing.group_indexes);
    map_free(&pairing.rank_indexes);
}

/* The key is equal for both ends. All messages whose peer is unknown share the key 0. */
static int64_t pair_key_of(const struct ranks *ranks, const struct rank *rank,
                           const struct message *message)
{
    const struct channel *channel = &rank->channels[message->channel];
    int64_t own = rank - ranks->all;
    if (channel->peer == NONE || channel->peer == own)
        return 0;
    return collective_key("message", channel->group,
                          channel->direction == DIRECTION_SEND ? pair_key(own, channel->peer)
                                                               : pair_key(channel->peer, own),
                          message->key);
}

void ranks_pair_messages(struct ranks *ranks)
{
    find_peers(ranks);
    array_for_each (rank, ranks->all) {
        array_for_each (message, rank->messages) {
            int64_t key = pair_key_of(ranks, rank, message);
            struct shared_collective *shared =
                array_at_key(ranks->collectives, &ranks->collective_indexes, key,
                             (struct shared_collective){INT64_MAX, INT64_MAX, .is_message = true,
                                                        .is_by_order = message->is_by_order,
                                                        .has_unknown_peer = !key});
            struct rank_collective *own = &rank->collectives[message->collective];
            own->shared = (int32_t)(shared - ranks->collectives);
            ranks_add_duration(shared, own->ns);
        }
        arrfree(rank->messages);
    }
}
