#include "profile/reduce/host/host_activity.h"

#include "profile/reduce/host/worker_start.h"

#define SHORTEST_COMPILATION_NS 5000000

enum {
    BULK_COPY_BYTES = 64 << 10
};

static name_traits activity_of(struct names *names, string_id name)
{
    return name_has(names, name, NAME_ACTIVITIES);
}

enum time_part part_of_work(struct names *names, const struct detail *detail,
                            const struct work *work)
{
    if (work->kind != TAPE_KERNEL)
        return PART_COPIES;
    name_traits kind = name_has(names, work->name, NAME_KERNELS);
    if (kind == NAME_COMMUNICATION_KERNEL)
        return PART_COMMUNICATION;
    /* Work gets its exec only when its slice closes. */
    int64_t exec =
        work->exec == NONE && work->call != NONE ? detail->calls[work->call].exec : work->exec;
    if (!names->profile->nodes[detail_exec(detail, exec)->node].is_collective)
        return PART_COMPUTE;
    /* The activity is asked for last, because its patterns are slow on a kernel's long name. */
    return kind && !activity_of(names, work->name) ? PART_COMPUTE : PART_COMMUNICATION;
}

static bool is_pageable(name_traits activity)
{
    return activity & (NAME_FROM_PAGEABLE | NAME_TO_PAGEABLE);
}

bool is_bulk_pageable(struct names *names, const struct work *work)
{
    return work->kind == TAPE_COPY && work->bytes >= BULK_COPY_BYTES &&
           is_pageable(activity_of(names, work->name));
}

struct builder {
    struct names *names;
    const struct detail *detail;
    struct host_activity activity;
    struct map copies;        /* by call: the name traits of its copy */
    struct map copying_execs; /* for each exec that copies: how many bulk pageable copies */
};

static struct thread_activity *thread_of(struct host_activity *activity, int64_t thread)
{
    return array_at_key(activity->threads, &activity->thread_indexes, thread,
                        (struct thread_activity){.thread = thread});
}

/* Each moment goes to the innermost of the open stretches. */
static void advance(struct thread_activity *thread, int64_t time)
{
    while (arrlen(thread->open)) {
        struct stretch piece = arrlast(thread->open);
        bool has_ended = piece.end <= time;
        piece.start = MAX(piece.start, thread->done_until);
        piece.end = MIN(piece.end, time);
        if (piece.start < piece.end) {
            arrput(thread->stretches, piece);
            thread->done_until = piece.end;
        }
        if (!has_ended)
            return;
        (void)arrpop(thread->open);
    }
}

/* Fetching, compiling and communicating stay what they are, whatever they call, except for the
 * profiler's time. Returns whether the stretch opened. */
static bool open_stretch(struct thread_activity *thread, struct stretch stretch)
{
    advance(thread, stretch.start);
    const struct stretch *outer = arrlen(thread->open) ? &arrlast(thread->open) : NULL;
    if (outer && stretch.reason != REASON_PROFILER && stretch.reason != REASON_WORKER_START &&
        (outer->part == PART_INPUT || outer->reason == REASON_COMPILATION ||
         outer->reason == REASON_HOST_COLLECTIVE))
        return false;
    if (outer && stretch.exec == NONE)
        stretch.exec = outer->exec;
    arrput(thread->open, stretch);
    return true;
}

/* Recent PyTorch labels compiling only for its own profiler. But compiled code follows its cache
 * look-up at once, unless it had to be compiled first. Returns when compiling ended, or 0. */
static int64_t compilation_after(struct names *names, const struct detail *detail,
                                 const struct span *lookup)
{
    const struct span *last = &arrlast(detail->spans);
    for (const struct span *span = lookup + 1; span <= last; span++) {
        name_traits activity = span->thread == lookup->thread ? activity_of(names, span->name) : 0;
        if (activity == NAME_CACHE_LOOKUP)
            return 0;
        if (activity == NAME_COMPILED_CODE)
            return span->start - lookup->end > SHORTEST_COMPILATION_NS ? span->start : 0;
    }
    return 0;
}

bool host_activity_compiles(struct names *names, const struct detail *detail)
{
    array_for_each (span, detail->spans) {
        name_traits activity = activity_of(names, span->name);
        if (activity == NAME_COMPILING ||
            (activity == NAME_CACHE_LOOKUP && compilation_after(names, detail, span)))
            return true;
    }
    return false;
}

static void add_span(struct builder *builder, const struct span *span)
{
    const struct exec *exec = span->exec == NONE ? NULL : &builder->detail->execs[span->exec];
    bool is_of_graph = exec && tape_is_graph_node(span->kind);
    name_traits activity = activity_of(
        builder->names, is_of_graph ? builder->names->profile->nodes[exec->node].op : span->name);
    int64_t compiled_at = activity == NAME_CACHE_LOOKUP
                              ? compilation_after(builder->names, builder->detail, span)
                              : 0;
    activity = compiled_at ? NAME_COMPILING : activity;
    /* The call of a compiled function only launches. One of TensorFlow's waits for its nodes. */
    bool launches = exec && tape_is_graph_call(span->kind) && exec->traits & EXEC_COMPILED;
    bool is_node = launches || (exec && !exec->is_scope && span->kind != TAPE_SPAN_CALLING_NODE);
    if (!is_node && activity != NAME_INPUT && activity != NAME_COMPILING)
        return;
    struct thread_activity *thread = thread_of(&builder->activity, span->thread);
    thread->runs_graph_nodes |= is_of_graph || launches;
    thread->communicates |= activity == NAME_HOST_COLLECTIVE;
    struct stretch stretch = {
        span->start, MAX(span->end, compiled_at), PART_IN_NODE, REASON_NONE, span->exec, NONE};
    const struct span *first_fetch = exec && exec->traits & EXEC_STARTS_LOADER
                                         ? worker_start_fetch(builder->names, builder->detail, span)
                                         : NULL;
    if (first_fetch) {
        stretch = (struct stretch){worker_start_time(builder->detail, span),
                                   first_fetch->end,
                                   PART_INPUT,
                                   REASON_WORKER_START,
                                   first_fetch->exec,
                                   NONE};
    } else if (activity == NAME_INPUT) {
        stretch.part = PART_INPUT;
    } else if (activity == NAME_SCALAR_READ &&
               map_get(&builder->copying_execs, span->exec, NONE) != NONE) {
        stretch.part = PART_SYNC;
    } else if (activity == NAME_COMPILING) {
        stretch.reason = REASON_COMPILATION;
    } else if (activity == NAME_HOST_COLLECTIVE) {
        stretch.part = PART_OTHER_STREAM;
        stretch.reason = REASON_HOST_COLLECTIVE;
    }
    open_stretch(thread, stretch);
}

static void add_call(struct builder *builder, int64_t index)
{
    const struct call *call = &builder->detail->calls[index];
    struct thread_activity *thread = thread_of(&builder->activity, call->thread);
    name_traits activity = activity_of(builder->names, call->name);
    name_traits copy = map_get(&builder->copies, index, 0);
    /* A copy to pageable memory returns only when it is done, whatever its name says. */
    bool waits = activity == NAME_HOST_WAIT || activity == NAME_FREEING || copy == NAME_TO_PAGEABLE;
    struct stretch stretch = {call->start, call->end,  waits ? PART_SYNC : PART_IN_NODE,
                              REASON_NONE, call->exec, index};
    if (activity == NAME_PROFILING)
        stretch.reason = REASON_PROFILER;
    else if (activity == NAME_ALLOCATING || activity == NAME_FREEING)
        stretch.reason = REASON_ALLOCATOR;
    else if ((waits || is_pageable(copy)) && map_get(&builder->copying_execs, call->exec, false))
        stretch.reason = REASON_PAGEABLE;
    bool is_notable = waits || stretch.reason || activity == NAME_GRAPH_BUILDING;
    if (is_notable && open_stretch(thread, stretch) && waits)
        arrput(builder->activity.waits, stretch);
}

struct host_activity host_activity_of(struct names *names, const struct detail *detail)
{
    struct builder builder = {names, detail, .activity = {0}};
    array_for_each (work, detail->work) {
        if (work->kind != TAPE_COPY || work->call == NONE)
            continue;
        map_put(&builder.copies, work->call, (int64_t)activity_of(names, work->name));
        map_add(&builder.copying_execs, detail->calls[work->call].exec,
                is_bulk_pageable(names, work));
    }
    /* Both arrays are in order of beginning. */
    int64_t call = 0;
    array_for_each (span, detail->spans) {
        while (call < arrlen(detail->calls) && detail->calls[call].start < span->start)
            add_call(&builder, call++);
        add_span(&builder, span);
    }
    while (call < arrlen(detail->calls))
        add_call(&builder, call++);
    array_for_each (thread, builder.activity.threads) {
        advance(thread, INT64_MAX);
        arrfree(thread->open);
    }
    map_free(&builder.copies);
    map_free(&builder.copying_execs);
    return builder.activity;
}

void host_activity_free(struct host_activity *activity)
{
    array_for_each (thread, activity->threads)
        arrfree(thread->stretches);
    arrfree(activity->threads);
    arrfree(activity->waits);
    map_free(&activity->thread_indexes);
}
