#include "profile/reduce/device/graph_nodes.h"

enum {
    MOST_LASTING = 1 << 22,
    MOST_RECENT = 1 << 16,
};

struct saved_capture {
    int64_t graph_node;
    struct capture capture;
};

static int64_t index_of(const struct graph_nodes *nodes, int64_t id)
{
    int64_t index = map_get(&nodes->lasting, id, NONE);
    return index != NONE ? index : map_get(&nodes->recent, id, map_get(&nodes->earlier, id, NONE));
}

static int64_t add_capture(struct graph_nodes *nodes, struct priced_ops *priced_ops,
                           struct slice *slice, int64_t index)
{
    int64_t exec = slice->detail.calls[index].exec;
    struct capture capture = capture_of(detail_exec(&slice->detail, exec),
                                        exec == NONE ? NONE : slice->first_exec + exec);
    capture.priced_op = priced_ops_capture(priced_ops, slice, index);
    arrput(nodes->captures, capture);
    return arrlen(nodes->captures) - 1;
}

void graph_nodes_add(struct graph_nodes *nodes, struct priced_ops *priced_ops, int64_t id,
                     struct slice *slice, int64_t index, int64_t compiled_op)
{
    if (map_size(&nodes->lasting) >= MOST_LASTING) {
        graph_nodes_free(nodes);
        arrfree(priced_ops->captured);
    }
    if (!compiled_op) {
        map_put(&nodes->lasting, id, add_capture(nodes, priced_ops, slice, index));
        return;
    }
    if (map_size(&nodes->recent) >= MOST_RECENT) {
        map_free(&nodes->earlier);
        nodes->earlier = nodes->recent;
        nodes->recent = (struct map){0};
    }
    int64_t capture = map_get(&nodes->by_compiled_op, compiled_op, NONE);
    if (capture == NONE)
        map_put(&nodes->by_compiled_op, compiled_op,
                capture = add_capture(nodes, priced_ops, slice, index));
    map_put(&nodes->recent, id, capture);
}

/* A child graph's nodes are cloned within the call that adds it, which else stands for them. */
void graph_nodes_add_clone(struct graph_nodes *nodes, int64_t id, int64_t original)
{
    int64_t index = index_of(nodes, original);
    index = index != NONE ? index : index_of(nodes, id);
    if (index != NONE && map_size(&nodes->lasting) < MOST_LASTING)
        map_put(&nodes->lasting, id, index);
}

struct capture graph_nodes_find(const struct graph_nodes *nodes, int64_t id)
{
    int64_t index = id ? index_of(nodes, id) : NONE;
    return index == NONE ? (struct capture){.node = NONE} : nodes->captures[index];
}

/* XLA makes a graph's nodes and instantiates it in one call, which no checkpoint divides. */
void graph_nodes_save(const struct graph_nodes *nodes, struct state_row **rows)
{
    struct map_entry *entries = map_entries(&nodes->lasting);
    array_for_each (entry, entries) {
        struct saved_capture saved = {entry->key, nodes->captures[entry->value]};
        state_put(rows, STATE_CAPTURE, saved);
    }
    arrfree(entries);
}

bool graph_nodes_restore(struct graph_nodes *nodes, const struct profile *profile,
                         const struct state_row *row)
{
    struct saved_capture saved;
    if (!state_get(row, STATE_CAPTURE, &saved))
        return true;
    map_put(&nodes->lasting, saved.graph_node, arrlen(nodes->captures));
    arrput(nodes->captures, saved.capture);
    return IS_INDEX(saved.capture.node, profile->nodes);
}

void graph_nodes_free(struct graph_nodes *nodes)
{
    arrfree(nodes->captures);
    map_free(&nodes->lasting);
    map_free(&nodes->recent);
    map_free(&nodes->earlier);
    map_free(&nodes->by_compiled_op);
}
