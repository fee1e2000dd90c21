/* Names nodes, and knows what the name of an op or kernel implies. */
#ifndef PROFILE_REDUCE_HOST_NODES_H
#define PROFILE_REDUCE_HOST_NODES_H

#include "profile/frameworks/kernel_names.h"
#include "profile/model/profile.h"

enum name_trait {
    TRAIT_KNOWN = 1 << 0,
    TRAIT_REAL_OP = 1 << 1,  /* an operator or built-in backward function, never a wrapper */
    TRAIT_WRAPPER = 1 << 2,  /* a scope, even if it holds no op */
    TRAIT_EVALUATE = 1 << 3, /* autograd's frame around one backward function */
    TRAIT_COLLECTIVE = 1 << 4,
    TRAIT_COLLECTIVE_NOTE = 1 << 5, /* describes the collective inside it */
    TRAIT_BARE_ALLOCATION = 1 << 6, /* every tensor is born in one, so it explains nothing */
    TRAIT_OPTIMIZER_STEP = 1 << 7,
    TRAIT_TRANSPARENT = 1 << 8, /* a wrapper that adds nothing to a path */
    TRAIT_UNSHARDING = 1 << 9,
    TRAIT_COMPILED = 1 << 11,
    TRAIT_BLAS = 1 << 12,
    TRAIT_CONCATENATION = 1 << 13,
    TRAIT_GRADIENT = 1 << 14, /* of a graph node or call */
    TRAIT_UPDATE = 1 << 15,   /* of an optimizer's graph node, or of its op type */
};

struct nodes {
    struct profile *profile;
    struct map by_scope_and_op, by_name;
    struct map gradient_scopes, short_kernel_names, kernel_purposes, joined_names;
    struct map label_names, label_variants, counted_variants;
    uint32_t *traits; /* by string id */
};

void nodes_init(struct nodes *nodes, struct profile *profile);
void nodes_free(struct nodes *nodes);

unsigned nodes_traits(struct nodes *nodes, string_id name);
enum kernel_purpose nodes_kernel_purpose(struct nodes *nodes, string_id name);

/* Whether a span is an optimizer's step, or a graph node that is part of one. */
bool nodes_is_update(struct nodes *nodes, const struct tape_span_begin *span);

int64_t nodes_child(struct nodes *nodes, int64_t scope, string_id op);

/* The same for a range, whose name may hold a counter or repeat that of the range around it. */
int64_t nodes_label(struct nodes *nodes, int64_t scope, string_id name);

/* What a name that the job made up is called in paths: itself, or itself with N for some numbers.
 */
string_id nodes_label_op(struct nodes *nodes, string_id name);

int64_t nodes_child_named(struct nodes *nodes, int64_t scope, const char *op);

/* A node that its framework has named. Without a type, the name serves as that too. */
int64_t nodes_of_graph(struct nodes *nodes, string_id name, string_id type);

/* gradients/<forward>_grad, or just gradients if `forward` is NONE. */
int64_t nodes_gradient_scope(struct nodes *nodes, int64_t forward);

/* The node of work that no op launched. */
int64_t nodes_of_work(struct nodes *nodes, int64_t scope, const struct work *work);

/* The separator is a colon or a slash. */
string_id nodes_joined_name(struct nodes *nodes, string_id first, char separator, string_id second);

#endif
