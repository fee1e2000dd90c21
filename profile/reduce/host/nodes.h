/* The profile's table of nodes. A node is a path such as "Net/fc/aten::linear".
 *
 * Each function here finds a node, and adds it if it is new, so no two nodes have one name. Their
 * number is limited: labels with counters are folded together, and past the limit a new node loses
 * its scope. */
#pragma once

#include "profile/base/map.h"
#include "profile/frameworks/names.h"

struct nodes {
    struct profile *profile;
    struct names names; /* the whole reducer looks names up here */
    struct map by_scope_and_op, by_name;
    struct map gradient_scopes, short_kernel_names, joined_names, sources, relative_paths;
    struct map label_names, label_variants, counted_variants;
};

void nodes_init(struct nodes *nodes, struct profile *profile);
void nodes_free(struct nodes *nodes);

/* Whether a span is an optimizer's step, or a graph node that is part of one. */
bool nodes_is_update(struct nodes *nodes, const struct tape_span_begin *span);

/* The node called `op` inside `scope`. */
int64_t nodes_child(struct nodes *nodes, int64_t scope, string_id op);
int64_t nodes_child_named(struct nodes *nodes, int64_t scope, const char *op);

/* The node of a range, whose name may hold a counter or repeat that of the range around it. */
int64_t nodes_label(struct nodes *nodes, int64_t scope, string_id name);

/* What a label is called in paths: its own name, or that with N in place of some numbers. */
string_id nodes_label_op(struct nodes *nodes, string_id name);

/* The scope for what runs in module `to`, given a scope that lies in module `from`. */
int64_t nodes_enter_module(struct nodes *nodes, int64_t scope, string_id from, string_id to);

/* A node that its framework has named. Without a type, the name serves as that too. */
int64_t nodes_of_graph(struct nodes *nodes, string_id name, string_id type);

/* gradients/<forward>_grad, or just gradients if `forward` is NONE. */
int64_t nodes_gradient_scope(struct nodes *nodes, int64_t forward);

/* The node of work that no op launched. */
int64_t nodes_of_work(struct nodes *nodes, int64_t scope, const struct work *work);

/* These two make names, not nodes. The separator is a colon or a slash; a source is file:line. */
string_id nodes_joined_name(struct nodes *nodes, string_id first, char separator, string_id second);
string_id nodes_source_name(struct nodes *nodes, string_id file, int64_t line);
