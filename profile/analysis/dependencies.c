#include "profile/analysis/dependencies.h"

static int by_stream_and_start(const void *a, const void *b)
{
    const struct work *x = *(const struct work *const *)a, *y = *(const struct work *const *)b;
    int by_stream = ORDER(x->device, y->device) ?: ORDER(x->stream, y->stream);
    return by_stream ?: ORDER(x->start, y->start) ?: ORDER(x, y);
}

static void find_previous(int64_t *previous, const struct detail *detail)
{
    const struct work **order = NULL, *before = NULL;
    array_for_each (work, detail->work)
        arrput(order, work);
    array_sort(order, by_stream_and_start);
    for (int64_t i = 0; i < arrlen(order); before = order[i++]) {
        const struct work *work = order[i];
        bool follows = before && before->device == work->device && before->stream == work->stream;
        previous[work - detail->work] = follows ? before - detail->work : NONE;
    }
    arrfree(order);
}

/* A replay goes through the calls in order. An edge is open until its stream's next launch. */
struct replay {
    const struct detail *detail;
    struct dependencies *found;
    struct map last_work, awaited, first_open_edge; /* by stream */
    struct map event_work, event_calls;             /* by event */
    int64_t *next_open_edge;                        /* by edge */
    int64_t next_work;
};

static int64_t later_of(const struct detail *detail, int64_t a, int64_t b)
{
    return a == NONE || (b != NONE && detail->work[b].end >= detail->work[a].end) ? b : a;
}

/* Returns the work that has to end before the stream's next can start. */
static int64_t front_of(const struct replay *replay, int64_t stream)
{
    return later_of(replay->detail, map_get(&replay->last_work, stream, NONE),
                    map_get(&replay->awaited, stream, NONE));
}

/* Launches the work of all calls before that one. A detail has its work in launch order. */
static void launch_until(struct replay *replay, int64_t call)
{
    const struct work *all = replay->detail->work;
    for (int64_t *i = &replay->next_work; *i < arrlen(all) && all[*i].call < call; ++*i) {
        int64_t stream = all[*i].stream;
        replay->found->awaited[*i] = map_get(&replay->awaited, stream, NONE);
        for (int64_t edge = map_get(&replay->first_open_edge, stream, NONE); edge != NONE;
             edge = replay->next_open_edge[edge])
            replay->found->edges[edge].to_work = *i;
        map_remove(&replay->first_open_edge, stream);
        map_remove(&replay->awaited, stream);
        map_put(&replay->last_work, stream, *i);
    }
}

static void play_order(struct replay *replay, const struct order *order)
{
    int64_t event_work = map_get(&replay->event_work, order->event, NONE);
    int64_t record_call = map_get(&replay->event_calls, order->event, NONE);
    if (order->role == TAPE_RECORDS_EVENT) {
        map_put(&replay->event_work, order->event, front_of(replay, order->stream));
        map_put(&replay->event_calls, order->event, order->call);
    } else if (order->role == TAPE_HOST_WAITS) {
        map_put(&replay->found->host_waits, order->call,
                order->event ? event_work : front_of(replay, order->stream));
    } else if (order->role == TAPE_STREAM_WAITS && record_call != NONE) {
        map_put(
            &replay->awaited, order->stream,
            later_of(replay->detail, map_get(&replay->awaited, order->stream, NONE), event_work));
        arrput(replay->next_open_edge, map_get(&replay->first_open_edge, order->stream, NONE));
        map_put(&replay->first_open_edge, order->stream, arrlen(replay->found->edges));
        arrput(replay->found->edges,
               ((struct event_edge){record_call, order->call, event_work, NONE}));
    }
}

struct dependencies dependencies_of(const struct detail *detail)
{
    size_t count = arrlenu(detail->work);
    struct dependencies found = {.previous = must_calloc(count, sizeof(int64_t)),
                                 .awaited = must_calloc(count, sizeof(int64_t))};
    find_previous(found.previous, detail);
    struct replay replay = {.detail = detail, .found = &found};
    array_for_each (order, detail->orders) {
        launch_until(&replay, order->call);
        play_order(&replay, order);
    }
    launch_until(&replay, INT64_MAX);
    map_free(&replay.last_work);
    map_free(&replay.awaited);
    map_free(&replay.first_open_edge);
    map_free(&replay.event_work);
    map_free(&replay.event_calls);
    arrfree(replay.next_open_edge);
    return found;
}

void dependencies_free(struct dependencies *dependencies)
{
    free(dependencies->previous);
    free(dependencies->awaited);
    map_free(&dependencies->host_waits);
    arrfree(dependencies->edges);
}
