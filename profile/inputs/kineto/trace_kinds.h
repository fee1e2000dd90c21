/* Tells what an event of a Chrome trace is, from its category, and from the first such events which
 * profiler wrote the file. Callers test ranges of categories, so their order matters. */
#pragma once

#include "profile/inputs/kineto/trace_json.h"

enum category {
    CATEGORY_UNKNOWN,
    CATEGORY_IGNORED,      /* known to be no work */
    CATEGORY_FOREIGN_CALL, /* to an accelerator that is neither CUDA's nor ROCm's */
    CATEGORY_GRAPH_OP,     /* of TensorFlow's timeline */
    /* The rest are what steptape reads of PyTorch's traces. */
    CATEGORY_OVERHEAD,
    CATEGORY_WAIT,
    CATEGORY_OP,
    CATEGORY_ANNOTATION,
    CATEGORY_PYTHON_CALL,
    CATEGORY_CALL,
    CATEGORY_KERNEL,
    CATEGORY_COPY,
    CATEGORY_MEMSET
};

enum category trace_category_of(const struct trace_object *event);

/* If the event names a process of TensorFlow's timeline, returns its device, which the caller
 * frees. Otherwise NULL. */
char *trace_tensorflow_device(const struct trace_object *event);

/* What the start of a file says. */
struct trace_peek {
    enum {
        TRACE_OF_NEITHER,
        TRACE_OF_PYTORCH,
        TRACE_OF_TENSORFLOW
    } writer;
    int64_t pid, rank; /* NONE if unknown; a rank may still follow the events */
};

/* Reads no further than the first event that shows the writer. */
struct trace_peek trace_peek(const char *path);
