/* A clue is a fact, other than a time, by which a known pattern of slow jobs is recognised. */
#pragma once

#include "profile/model/values.h"

enum clue_kind {
    CLUE_GUARD_FAILURE = TAPE_GUARD_FAILURE,
    CLUE_GRAPH_BREAK = TAPE_GRAPH_BREAK,
    CLUE_RECOMPILATION = TAPE_RECOMPILATION, /* `count` of them took `ns` in all. */
    /* The tape has no records of the rest. Numbers up to theirs are left for it. */
    CLUE_ANOMALY_MODE = 32, /* It was on in `count` periods, last at the time `ns`. */
    CLUE_SLOW_OPS = 33, /* A trace has `count` ops. The op `text` does no work, and takes `ns`. */
    CLUE_TRACED_PYTHON = 34, /* The profiler recorded every call of a Python function. */
    /* `count` steps launch CUDA graphs. The next three are sums over those steps. */
    CLUE_GRAPH_STEPS = 35,
    CLUE_GRAPH_LAUNCHES = 36,
    CLUE_WORK_IN_GRAPHS = 37,
    CLUE_WORK_BESIDE_GRAPHS = 38,
    CLUE_HOST_SLACK = 39, /* In `count` steps, the host had `ns` to spare in all. */
};

/* There is one row for each kind, source and text. */
struct clue {
    int64_t kind; /* enum clue_kind */
    string_id source, text;
    int64_t count, ns;
};
