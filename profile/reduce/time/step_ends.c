#include "profile/reduce/time/step_ends.h"

/* A first kernel that starts later than this after its launch had unrecorded work before it. */
#define LONGEST_FIRST_LATENCY_NS 1000000

/* CUDA spreads a graph over streams of its own, yet what follows its launch waits for all of it.
 * So all its work counts under the lowest of those streams. */
static struct map streams_of_graphs(const struct slice *slice)
{
    struct map streams = {0};
    for (int64_t i = 0; slice->has_graph_launches && i < arrlen(slice->detail.work); i++) {
        const struct work *work = &slice->detail.work[i];
        if (work->call != NONE && slice->detail.calls[work->call].kind == TAPE_CALL_GRAPH)
            map_put(&streams, work->call,
                    MIN(map_get(&streams, work->call, INT64_MAX), work->stream));
    }
    return streams;
}

void step_ends_add(struct step_ends *ends, struct names *names, const struct slice *slice)
{
    const struct detail *detail = &slice->detail;
    struct map graph_streams = streams_of_graphs(slice);
    array_for_each (work, detail->work) {
        if (work->call == NONE)
            continue;
        int64_t stream = map_get(&graph_streams, work->call, work->stream);
        struct stream_use *use =
            array_at_key(ends->streams, &ends->stream_indexes, pair_key(work->device, stream),
                         (struct stream_use){work->device, .stream = stream});
        bool computes = part_of_work(names, detail, work) == PART_COMPUTE;
        use->optimizer_kernels +=
            computes && detail_exec(detail, work->exec)->traits & EXEC_OPTIMIZER;
        use->kernels += computes;
        use->events++;
        use->last_end = MAX(use->last_end, work->end);
    }
    map_free(&graph_streams);
}

static int by_claim(const void *a, const void *b)
{
    const struct stream_use *x = a, *y = b;
    int order = ORDER(x->device, y->device) ?: ORDER(y->optimizer_kernels, x->optimizer_kernels);
    order = order ?: ORDER(y->kernels, x->kernels) ?: ORDER(y->events, x->events);
    return order ?: ORDER(x->stream, y->stream);
}

/* The main stream is the optimizer's for as long as that has kernels, or else the one with most.
 * A period that only copies or communicates leaves the choice as it was. */
static int64_t choose_main_stream(struct step_ends *ends, const struct stream_use *best)
{
    struct main_stream choice = {best->device, best->stream, best->optimizer_kernels > 0};
    struct main_stream *known =
        array_find_or_add(each, ends->main_streams, each->device == best->device, choice);
    bool stays_ahead = !best->kernels;
    array_for_each (use, ends->streams) {
        if (use->device == known->device && use->stream == known->stream && use->kernels)
            stays_ahead |= known->is_optimizers || use->kernels == best->kernels;
    }
    if (choice.is_optimizers || !stays_ahead)
        *known = choice;
    return known->stream;
}

int64_t step_ends_close(struct step_ends *ends, int64_t mark, bool lacks_kernels, bool is_step)
{
    int64_t end = MAX(mark, ends->last.time), main_stream = 0;
    array_sort(ends->streams, by_claim);
    array_for_each (use, ends->streams) {
        if (use == ends->streams || use[-1].device != use->device)
            main_stream = choose_main_stream(ends, use);
        if (use->stream == main_stream)
            end = MAX(end, use->last_end);
    }
    /* Later work that has run shows that missing kernels are done too. */
    ends->last.is_unknown = lacks_kernels || (ends->last.is_unknown && !ends->streams && !is_step);
    ends->last.time = end;
    arrfree(ends->streams);
    map_free(&ends->stream_indexes);
    return end;
}

/* Finds when a GPU finished what was launched before the trace began. The records of that work
 * raise `seen`. `inferred` is lowered to the start of its first work if that is late, or to 0. */
static void find_backlog(const struct main_stream *main_stream, const struct detail *detail,
                         int64_t *seen, int64_t *inferred)
{
    const struct work *first = NULL;
    int64_t first_on_main = INT64_MAX, end = 0;
    array_for_each (work, detail->work) {
        if (work->device != main_stream->device || work->call == NONE)
            continue;
        first = !first || work->start < first->start ? work : first;
        first_on_main =
            work->stream == main_stream->stream ? MIN(first_on_main, work->start) : first_on_main;
    }
    if (!first)
        return;
    /* Work without a launch was launched before the trace began. */
    array_for_each (work, detail->work) {
        if (work->device == main_stream->device && work->stream == main_stream->stream &&
            work->call == NONE && work->end <= first_on_main && first_on_main != INT64_MAX)
            end = MAX(end, work->end);
    }
    int64_t latency = first->start - MAX(detail->calls[first->call].end, end);
    bool has_waited =
        latency > MAX(LONGEST_FIRST_LATENCY_NS, (first->start - detail->header.start) / 10);
    *seen = MAX(*seen, end);
    *inferred = MIN(*inferred, has_waited ? first->start : 0);
}

/* A GPU that alone starts late may have waited for another, as in a model that spans several. */
int64_t step_ends_backlog(const struct step_ends *ends, const struct detail *detail)
{
    int64_t seen = 0, inferred = INT64_MAX;
    array_for_each (main_stream, ends->main_streams)
        find_backlog(main_stream, detail, &seen, &inferred);
    return inferred == INT64_MAX ? seen : MAX(seen, inferred);
}

void step_ends_save(const struct step_ends *ends, struct state_row **rows)
{
    state_put(rows, STATE_LAST_END, ends->last);
    array_for_each (main_stream, ends->main_streams)
        state_put(rows, STATE_MAIN_STREAM, *main_stream);
}

void step_ends_restore(struct step_ends *ends, const struct state_row *row)
{
    struct main_stream main_stream;
    (void)state_get(row, STATE_LAST_END, &ends->last);
    if (state_get(row, STATE_MAIN_STREAM, &main_stream))
        arrput(ends->main_streams, main_stream);
}

void step_ends_free(struct step_ends *ends)
{
    arrfree(ends->main_streams);
    arrfree(ends->streams);
    map_free(&ends->stream_indexes);
}
