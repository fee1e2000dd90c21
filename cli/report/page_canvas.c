#include "cli/report/page_canvas.h"

#include "profile/base/labels.h"
#include "profile/model/values.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t hash_of(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* Nearly every text has come before, and its hash finds it without a copy. */
static string_id text_id(struct page_canvas *page, const char *text)
{
    int64_t key = (int64_t)(hash_of(text, 0) >> 1);
    string_id id = map_get(&page->text_ids, key, NONE);
    if (id == NONE) {
        id = strings_add(&page->texts, text, strnlen(text, sizeof(struct label) - 1));
        map_put(&page->text_ids, key, id);
    }
    return id;
}

static void add_process(struct canvas *canvas, int pid, const char *title)
{
    struct page_canvas *page = (struct page_canvas *)canvas;
    *array_at(page->groups, pid - 1) = text_id(page, title);
}

static void add_lane(struct canvas *canvas, struct lane lane, const char *name)
{
    struct page_canvas *page = (struct page_canvas *)canvas;
    map_put(&page->lane_indexes, pair_key(lane.pid, lane.tid), arrlen(page->lanes));
    int64_t tid = lane.tid < FIRST_OWN_TID ? lane.tid : 0;
    arrput(page->lanes, ((struct page_lane){lane.pid - 1, tid, text_id(page, name)}));
}

/* A value is a text, the digits of a number, or true. */
static const char *value_of(const cJSON *argument)
{
    return argument->valuestring ?: "yes";
}

static int64_t args_index(struct page_canvas *page, const cJSON *args)
{
    if (!args || !args->child)
        return 0;
    uint64_t hash = 0;
    for (const cJSON *each = args->child; each; each = each->next)
        hash = hash_of(value_of(each), hash_of(each->string, hash));
    int64_t index = map_get_or_put(&page->args_indexes, (int64_t)(hash >> 1), arrlen(page->args));
    if (index < arrlen(page->args))
        return index;
    string_id *pairs = NULL;
    for (const cJSON *each = args->child; each; each = each->next) {
        arrput(pairs, text_id(page, each->string));
        arrput(pairs, text_id(page, value_of(each)));
    }
    arrput(page->args, pairs);
    return index;
}

static void add_slice(struct canvas *canvas, struct lane lane, const char *category,
                      const char *name, int64_t start, int64_t end, cJSON *args)
{
    struct page_canvas *page = (struct page_canvas *)canvas;
    struct page_slice slice = {
        start,
        end,
        (int32_t)map_get(&page->lane_indexes, pair_key(lane.pid, lane.tid), 0),
        (int32_t)text_id(page, category),
        (int32_t)text_id(page, name),
        (int32_t)args_index(page, args)};
    arrput(page->slices, slice);
    cJSON_Delete(args);
}

/* The page draws a flow between the starts of its slices, and so needs no times. */
static void add_flow(struct canvas *canvas, const char *name, struct lane from, int64_t from_time,
                     struct lane to, int64_t to_time)
{
    (void)from_time;
    (void)to_time;
    struct page_canvas *page = (struct page_canvas *)canvas;
    struct page_flow flow = {(int32_t)text_id(page, name), (int32_t)from.slice, (int32_t)to.slice};
    arrput(page->flows, flow);
}

static void add_value(struct canvas *canvas, int pid, const char *name, const char *series,
                      int64_t time, int64_t value)
{
    (void)name;
    struct page_canvas *page = (struct page_canvas *)canvas;
    string_id id = text_id(page, series);
    struct page_series *own = array_at_key(page->series, &page->series_indexes, pair_key(pid, id),
                                           (struct page_series){pid - 1, .name = id});
    arrput(own->points, ((struct page_point){time, value}));
}

void page_canvas_init(struct page_canvas *page, int64_t origin)
{
    static const struct canvas_form form = {add_process, add_lane,  add_slice,
                                            add_flow,    add_value, .lacks_holders = true};
    *page = (struct page_canvas){.canvas = {&form, .origin = origin}};
    arrput(page->args, NULL);
}

void page_canvas_free(struct page_canvas *page)
{
    array_for_each (pairs, page->args)
        arrfree(*pairs);
    array_for_each (series, page->series)
        arrfree(series->points);
    strings_free(&page->texts);
    arrfree(page->groups);
    arrfree(page->lanes);
    arrfree(page->slices);
    arrfree(page->args);
    arrfree(page->flows);
    arrfree(page->series);
    map_free(&page->text_ids);
    map_free(&page->lane_indexes);
    map_free(&page->args_indexes);
    map_free(&page->series_indexes);
}
