/* A canvas that collects a timeline in memory, for packing.h to put into the page. Initialise it,
 * draw on `canvas`, and free it. Each text and each set of arguments is held once. */
#pragma once

#include "cli/export/canvas.h"
#include "profile/base/map.h"
#include "profile/base/strings.h"

struct page_canvas {
    struct canvas canvas;
    struct strings texts;
    string_id *groups; /* The title of each process. */
    struct page_lane {
        int64_t group, tid;
        string_id name;
    } * lanes;
    struct page_slice {
        int64_t start, end;
        int32_t lane, category, name, args; /* The middle two are texts. */
    } * slices;
    string_id **args; /* Each distinct set has its keys and values by turns. The first is empty. */
    struct page_flow {
        int32_t name, from, to;
    } * flows;
    struct page_series {
        int64_t group;
        string_id name;
        struct page_point {
            int64_t time, value;
        } * points;
    } * series;
    struct map text_ids, lane_indexes, args_indexes, series_indexes;
};

void page_canvas_init(struct page_canvas *page, int64_t origin);

void page_canvas_free(struct page_canvas *page);
