#include "cli/report/packing.h"

#include "profile/base/labels.h"
#include "profile/model/values.h"

#include <inttypes.h>
#include <resolv.h>
#include <zlib.h>

enum {
    MOST_SLICES = 400000, /* A browser unpacks so many in a few tenths of a second. */
    LEAST_SLICES = 200,
    ENVELOPE_BYTES = 64,
    FAST_COMPRESSION = 4,
};

/* This is one try at packing. It stores only the texts and arguments that its slices use. */
struct packing {
    const struct page_canvas *page;
    int64_t joined_below;
    struct packed_slice {
        struct page_slice slice;
        int64_t count; /* of the short slices that it stands for; 0 if it is itself */
    } * slices;
    int64_t *indexes; /* in `slices`, of each of the page's; NONE if it is short */
    cJSON *texts, *args;
    struct map text_indexes, args_indexes;
};

struct lane_state {
    int64_t *open_ends;
    int64_t run; /* 1 more than the index of the run of short slices that may go on, or 0 */
};

/* A run stays inside one parent, and bridges no gap that would be long enough to be drawn. */
static void join_short_slices(struct packing *packing)
{
    const struct page_canvas *page = packing->page;
    struct lane_state *lanes = must_calloc(arrlen(page->lanes), sizeof(*lanes));
    array_for_each (slice, page->slices) {
        struct lane_state *lane = &lanes[slice->lane];
        for (; arrlen(lane->open_ends) && arrlast(lane->open_ends) <= slice->start; lane->run = 0)
            (void)arrpop(lane->open_ends);
        bool is_short = slice->end - slice->start < packing->joined_below;
        arrput(packing->indexes, is_short ? NONE : arrlen(packing->slices));
        struct packed_slice *run = lane->run ? &packing->slices[lane->run - 1] : NULL;
        if (is_short && run && slice->start - run->slice.end < packing->joined_below) {
            run->slice.end = MAX(run->slice.end, slice->end);
            run->count++;
            continue;
        }
        arrput(packing->slices, ((struct packed_slice){*slice, is_short}));
        lane->run = is_short ? arrlen(packing->slices) : 0;
        if (!is_short)
            arrput(lane->open_ends, slice->end);
    }
    for (int64_t i = 0; i < arrlen(page->lanes); i++)
        arrfree(lanes[i].open_ends);
    free(lanes);
}

/* A negative `id` stands for the name of a run of that many slices. */
static int64_t text_index(struct packing *packing, string_id id)
{
    int64_t count = map_size(&packing->text_indexes);
    int64_t index = map_get_or_put(&packing->text_indexes, id, count);
    if (index == count)
        json_append_text(packing->texts, id < 0 ? text_label("(%" PRId64 " short slices)", -id).text
                                                : strings_get(&packing->page->texts, id));
    return index;
}

static int64_t args_index(struct packing *packing, int64_t own)
{
    int64_t count = map_size(&packing->args_indexes);
    int64_t index = map_get_or_put(&packing->args_indexes, own, count);
    if (index == count) {
        struct numbers pairs = {0};
        array_for_each (text, packing->page->args[own])
            numbers_add(&pairs, text_index(packing, *text));
        cJSON_AddItemToArray(packing->args, numbers_take(&pairs));
    }
    return index;
}

static void add_lanes(cJSON *object, struct packing *packing)
{
    struct numbers groups = {0}, lanes = {0};
    array_for_each (title, packing->page->groups)
        numbers_add(&groups, text_index(packing, *title));
    array_for_each (lane, packing->page->lanes) {
        numbers_add(&lanes, lane->group);
        numbers_add(&lanes, lane->tid);
        numbers_add(&lanes, text_index(packing, lane->name));
    }
    json_add(object, "groups", numbers_take(&groups));
    json_add(object, "lanes", numbers_take(&lanes));
}

/* A slice's start counts from that of the one before it. */
static void add_slices(cJSON *object, struct packing *packing)
{
    struct numbers lanes = {0}, starts = {0}, lengths = {0}, categories = {0}, names = {0},
                   args = {0};
    int64_t previous = 0;
    array_for_each (each, packing->slices) {
        const struct page_slice *slice = &each->slice;
        bool is_run = each->count > 1;
        numbers_add(&lanes, slice->lane);
        numbers_add(&starts, slice->start - previous);
        numbers_add(&lengths, slice->end - slice->start);
        numbers_add(&categories, text_index(packing, is_run ? 0 : slice->category));
        numbers_add(&names, text_index(packing, is_run ? -each->count : slice->name));
        numbers_add(&args, args_index(packing, is_run ? 0 : slice->args));
        previous = slice->start;
    }
    json_add(object, "lane", numbers_take(&lanes));
    json_add(object, "start", numbers_take(&starts));
    json_add(object, "length", numbers_take(&lengths));
    json_add(object, "category", numbers_take(&categories));
    json_add(object, "name", numbers_take(&names));
    json_add(object, "args", numbers_take(&args));
}

/* Each end of a flow counts from that of the flow before it. */
static void add_flows(cJSON *object, struct packing *packing)
{
    struct numbers flows = {0};
    int64_t last_from = 0, last_to = 0;
    array_for_each (flow, packing->page->flows) {
        int64_t from = packing->indexes[flow->from], to = packing->indexes[flow->to];
        if (from == NONE || to == NONE)
            continue;
        numbers_add(&flows, text_index(packing, flow->name));
        numbers_add(&flows, from - last_from);
        numbers_add(&flows, to - last_to);
        last_from = from;
        last_to = to;
    }
    json_add(object, "flows", numbers_take(&flows));
}

/* Each stretch of `joined_below` gives its highest value and its last, so every point is real. */
static cJSON *points_json(const struct page_point *all, int64_t joined_below)
{
    struct numbers numbers = {0};
    struct page_point previous = {0};
    for (int64_t first = 0, last; first < arrlen(all); first = last + 1) {
        int64_t highest = last = first;
        while (joined_below && last + 1 < arrlen(all) &&
               all[last + 1].time - all[first].time < joined_below)
            highest = all[++last].value > all[highest].value ? last : highest;
        for (int64_t i = highest; i <= last; i = MAX(i + 1, last)) {
            numbers_add(&numbers, all[i].time - previous.time);
            numbers_add(&numbers, all[i].value - previous.value);
            previous = all[i];
        }
    }
    return numbers_take(&numbers);
}

static void add_series(cJSON *object, struct packing *packing)
{
    cJSON *list = cJSON_AddArrayToObject(object, "series");
    array_for_each (series, packing->page->series) {
        cJSON *item = json_append_object(list);
        json_add_integer(item, "group", series->group);
        json_add_integer(item, "name", text_index(packing, series->name));
        json_add(item, "points", points_json(series->points, packing->joined_below));
    }
}

static char *deflated_base64(const char *text)
{
    uLongf length = strlen(text), size = compressBound(length);
    unsigned char *bytes = must_malloc(size);
    /* With that much room, zlib can fail only for lack of memory. */
    must_have(compress2(bytes, &size, (const Bytef *)text, length, FAST_COMPRESSION) ? NULL
                                                                                     : bytes);
    size_t room = size / 3 * 4 + 8;
    char *encoded = must_malloc(room);
    b64_ntop(bytes, size, encoded, room);
    free(bytes);
    return encoded;
}

/* Returns NULL at once if it has more than `most` slices. The caller frees the text. */
static char *pack(const struct page_canvas *page, int64_t joined_below, int64_t most)
{
    struct packing packing = {page, .joined_below = joined_below};
    join_short_slices(&packing);
    char *packed = NULL;
    if (arrlen(packing.slices) <= most) {
        cJSON *object = cJSON_CreateObject();
        packing.texts = cJSON_AddArrayToObject(object, "texts");
        packing.args = cJSON_AddArrayToObject(object, "argSets");
        add_lanes(object, &packing);
        add_slices(object, &packing);
        add_flows(object, &packing);
        add_series(object, &packing);
        char *text = json_to_line(object);
        packed = deflated_base64(text);
        free(text);
    }
    arrfree(packing.slices);
    arrfree(packing.indexes);
    map_free(&packing.text_indexes);
    map_free(&packing.args_indexes);
    return packed;
}

cJSON *packing_of(const struct page_canvas *page, int64_t *room)
{
    int64_t length = 0,
            most = MIN(MAX(*room / (PACKED_SLICE_BYTES / 2), LEAST_SLICES), MOST_SLICES);
    array_for_each (slice, page->slices)
        length = MAX(length, slice->end);
    for (int64_t below = 0; below <= length / LEAST_SLICES && *room > ENVELOPE_BYTES;
         below = MAX(2 * below, length / MOST_SLICES + 1)) {
        char *packed = pack(page, below, most);
        int64_t size = packed ? (int64_t)strlen(packed) + ENVELOPE_BYTES : INT64_MAX;
        cJSON *drawing = size <= *room ? cJSON_CreateObject() : NULL;
        if (drawing) {
            cJSON_AddStringToObject(drawing, "packed", packed);
            json_add_integer(drawing, "joinedBelow", below);
            *room -= size;
        }
        free(packed);
        if (drawing)
            return drawing;
    }
    return NULL;
}
