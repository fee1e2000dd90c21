/* For whoever counts steps, which CUDA graphs take out of the framework's sight. */
#ifndef CUPTI_GRAPH_WATCHERS_H
#define CUPTI_GRAPH_WATCHERS_H

#include "tape/records.h"

#include <stdbool.h>

struct graph_watchers {
    void (*note_capture)(bool begins);
    /* Puts the record that ends a launch of `graph`. */
    void (*put_launch_end)(const struct tape_call_end *end, int64_t graph);
};

/* At load. */
void callbacks_watch_graphs(const struct graph_watchers *watchers);

#endif
