/* What a Session.run is for. */
#pragma once

#include "agent/tensorflow/api.h"
#include "tape/records.h"

struct session_run {
    const struct tensorflow_api *tf;
    const struct tf_port *feeds, *fetches;
    void *const *targets;
    int feed_count, fetch_count, target_count;
};

/* Gives a span's name, kind and object. The first call for each set of feeds, fetches and
 * targets walks the graph, and allocates. */
struct tape_span_begin sessions_describe(const struct session_run *run);
