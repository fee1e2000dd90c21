/* This tells which of TensorFlow's profiler protos a file holds. It goes by the start of the
 * content and never by the name, so a file that is broken further on still has its kind. */
#ifndef TFPROF_READERS_TFPROF_KINDS_H
#define TFPROF_READERS_TFPROF_KINDS_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* A guess between two of these goes to the earlier. */
enum tfprof_kind {
    TFPROF_PROFILE,
    TFPROF_RUN_METADATA,
    TFPROF_STEP_STATS,
    TFPROF_OP_LOG,
    TFPROF_GRAPH,
    TFPROF_NO_KIND,
};

struct tfprof_form {
    enum tfprof_kind kind;
    bool is_text;
    size_t start;     /* of a text, after other output */
    bool is_timeline; /* StepStats, but drawn as a Chrome trace */
};

static inline bool tfprof_has_steps(enum tfprof_kind kind)
{
    return kind == TFPROF_RUN_METADATA || kind == TFPROF_STEP_STATS;
}

struct tfprof_form tfprof_form_of(const char *path);

const ProtobufCMessageDescriptor *tfprof_type_of(enum tfprof_kind kind);

#endif
