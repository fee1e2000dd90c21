/* Packs a timeline for page/drawing.js: as JSON in columns, deflated and in base64.
 *
 * If that is too large, neighbouring short slices are joined into one. They are never just left
 * out, since a stretch of short kernels would then look idle. */
#pragma once

#include "cli/report/page_canvas.h"

/* A packed slice takes about this much, with its share of flows and memory. */
enum {
    PACKED_SLICE_BYTES = 8
};

/* Returns an object with `packed`, and with `joinedBelow`: 0, or the time under which slices were
 * joined. Its bytes are taken from `*room`. It is NULL if it cannot be made to fit. */
cJSON *packing_of(const struct page_canvas *page, int64_t *room);
