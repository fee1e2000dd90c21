#include "profile/analysis/dependencies.h"

static int by_stream(const void *a, const void *b, void *work)
{
    int64_t i = *(const int64_t *)a, j = *(const int64_t *)b;
    const struct work *x = (const struct work *)work + i, *y = (const struct work *)work + j;
    if (x->device != y->device)
        return ORDER(x->device, y->device);
    if (x->stream != y->stream)
        return ORDER(x->stream, y->stream);
    return x->start != y->start ? ORDER(x->start, y->start) : ORDER(i, j);
}

static int by_end(const void *a, const void *b, void *work)
{
    int64_t i = *(const int64_t *)a, j = *(const int64_t *)b;
    const struct work *x = (const struct work *)work + i, *y = (const struct work *)work + j;
    return x->end != y->end ? ORDER(x->end, y->end) : ORDER(i, j);
}

static void order_work(struct dependencies *found, const struct detail *detail)
{
    int64_t count = arrlen(detail->work), *order = found->by_end;
    for (int64_t i = 0; i < count; i++) {
        order[i] = i;
        found->awaited[i] = NONE;
    }
    qsort_r(order, count, sizeof(*order), by_stream, detail->work);
    for (int64_t i = 0; i < count; i++) {
        const struct work *work = &detail->work[order[i]];
        const struct work *before = i ? &detail->work[order[i - 1]] : NULL;
        bool follows = before && before->device == work->device && before->stream == work->stream;
        found->previous[order[i]] = follows ? order[i - 1] : NONE;
    }
    qsort_r(order, count, sizeof(*order), by_end, detail->work);
}

/* Plays the step's calls, in the order in which they were made. */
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

/* What has to end before the stream's next item can start. */
static int64_t front_of(const struct replay *replay, int64_t stream)
{
    return later_of(replay->detail, map_get(&replay->last_work, stream, NONE),
                    map_get(&replay->awaited, stream, NONE));
}

/* Work is in launch order. */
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
                                 .awaited = must_calloc(count, sizeof(int64_t)),
                                 .by_end = must_calloc(count, sizeof(int64_t))};
    order_work(&found, detail);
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

int64_t dependencies_last_ended(const struct dependencies *dependencies,
                                const struct detail *detail, int64_t time, int64_t launched_before)
{
    const int64_t *in_order = dependencies->by_end;
    int64_t ended = bisect(i, arrlen(detail->work), detail->work[in_order[i]].end <= time);
    while (ended--) {
        const struct work *work = &detail->work[in_order[ended]];
        if (work->call == NONE || detail->calls[work->call].start < launched_before)
            return in_order[ended];
    }
    return NONE;
}

void dependencies_free(struct dependencies *dependencies)
{
    free(dependencies->previous);
    free(dependencies->awaited);
    free(dependencies->by_end);
    map_free(&dependencies->host_waits);
    arrfree(dependencies->edges);
}
