/* Remembers which op made each node of a CUDA graph, so that a replay's work goes to that op.
 *
 * A node is captured from a call or added by one, and is then cloned into an executable graph. The
 * records of work have the clone's id. */
#pragma once

#include "profile/reduce/host/priced_ops.h"

struct graph_nodes {
    struct capture *captures;
    struct map lasting; /* from node ids to indexes of `captures`, as the next two are */
    /* XLA captures a library's call again for each new address, only to update a graph from it. So
     * the nodes that its ops make are kept just for a while, and each op has one capture. */
    struct map recent, earlier;
    struct map by_compiled_op;
};

/* For a node that the call at `index` of the slice has made. `compiled_op` is as in struct
 * open_span. */
void graph_nodes_add(struct graph_nodes *nodes, struct priced_ops *priced_ops, int64_t id,
                     struct slice *slice, int64_t index, int64_t compiled_op);
void graph_nodes_add_clone(struct graph_nodes *nodes, int64_t id, int64_t original);

/* Its `node` is NONE if the id is not known. */
struct capture graph_nodes_find(const struct graph_nodes *nodes, int64_t id);

void graph_nodes_save(const struct graph_nodes *nodes, struct state_row **rows);

/* Returns false if the row is unsound. */
bool graph_nodes_restore(struct graph_nodes *nodes, const struct profile *profile,
                         const struct state_row *row);

void graph_nodes_free(struct graph_nodes *nodes);
