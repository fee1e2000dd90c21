/* The tables in which a framework describes its known patterns. signs.h looks them up. */
#pragma once

#include "profile/model/clues.h"

/* What the name of a node or kernel can say about a pattern. */
enum sign {
    SIGN_BACKWARD = 1 << 0,
    SIGN_OPTIMIZER = 1 << 1,
    SIGN_NAN_TEST = 1 << 2,     /* an op of the kinds with which anomaly detection tests */
    SIGN_ANOMALY_MODE = 1 << 3, /* one of those that hardly anything else runs in backward */
    SIGN_BROADCAST = 1 << 4,
    SIGN_PACKING = 1 << 5, /* of many tensors into one, for a collective */
    SIGN_UNPACKING = 1 << 6,
    SIGN_COPY = 1 << 7,
    SIGN_UNUSED_SEARCH = 1 << 8, /* DDP's search for unused parameters */
    SIGN_UNUSED_SINK = 1 << 9,   /* the function that DDP then adds to the model's outputs */
    SIGN_ELEMENT_ACCESS = 1 << 10,
    SIGN_COMPILED_FUNCTION = 1 << 11, /* within a function that torch.compile has rewritten */
    SIGN_COMPILED_GRAPH = 1 << 12,    /* within a graph that a backend has compiled */
    SIGN_LAYOUT_CONVERSION = 1 << 13,
    SIGN_DDP_REDUCER = 1 << 14,
    SIGN_FUSED_OPTIMIZER = 1 << 15,
    SIGN_FUSABLE_OPTIMIZER = 1 << 16, /* It takes fused=True. */
};

struct sign_rule {
    enum {
        IS_OP,       /* the last part of a node's path */
        STARTS_NAME, /* of a node or kernel */
        IN_NAME,
    } match;
    const char *text;
    uint64_t signs;
};

/* A well-known place at which a library waits for the GPU. */
struct library_check {
    const char *file;          /* the end of its path */
    const char *function, *op; /* patterns of fnmatch() with FNM_EXTMATCH */
    const char *remedy;
};

struct compiler_remedy {
    enum clue_kind kind;
    const char *reason; /* a pattern of fnmatch() with FNM_EXTMATCH; the first match wins */
    const char *remedy;
};
