/* Finds the graph launches and copies whose device records have not all come.
 *
 * A kernel launch has exactly one record, so launches.c knows when that is missing. A graph has as
 * many as it has nodes, which only its other launches show, and an empty graph or copy has none.
 * But CUPTI holds back whole buffers, which it fills in the order of the calls. So a call without
 * records is judged with its silence: the calls around it that have none either. */
#pragma once

#include "profile/base/map.h"
#include "profile/reduce/slices.h"

struct missing_work {
    const struct slices *slices;
    bool is_cut_short;      /* the tape has ended, and CUPTI was not emptied before it did */
    struct map last_counts; /* by graph: the records of its last whole launch */
    struct map times_seen;  /* by graph and number of records */
    int64_t silence_end;    /* the serial after the silence that was judged last */
    bool is_silence_missing;
};

/* Call it for the open slices in order; it does nothing the second time. A graph launch that lacks
 * records becomes awaited. */
void missing_work_find(struct missing_work *missing, struct slice *slice);

void missing_work_free(struct missing_work *missing);
