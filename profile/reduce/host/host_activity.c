#include "profile/reduce/host/host_activity.h"

#include "profile/frameworks/kernel_names.h"

#include <fnmatch.h>

#define SHORTEST_COMPILATION_NS 5000000

enum {
    BULK_COPY_BYTES = 64 << 10
};

/* The first match wins, in either case. */
static const struct {
    const char *pattern;
    enum meaning meaning;
} rules[] = {
    {PROFILER_CALL_PREFIX "*", MEANS_PROFILING},
    {"enumerate[(]DataLoader[)]*", MEANS_INPUT},
    {"*([^a-z])data?([-_ ])load*", MEANS_INPUT},
    {"*dataloader_next", MEANS_INPUT}, /* Lightning's */
    {"@(Iterator|MultiDeviceIterator)GetNext*", MEANS_INPUT},
    {"QueueDequeue*", MEANS_INPUT},
    {"*[(]dynamo_timed[)]", MEANS_COMPILING},
    {"gloo:*", MEANS_HOST_COLLECTIVE},
    {"TorchDynamo Cache Lookup", MEANS_CACHE_LOOKUP},
    {"Torch-Compiled Region*", MEANS_COMPILED_CODE},
    {"aten::@(item|is_nonzero|_local_scalar_dense)", MEANS_READING},
    {"@(cu|hip)*Synchronize", MEANS_HOST_WAIT},
    {"@(cu|cuda|hip)Memcpy?(2D|3D|WithStream|[DH]to[DH])?(_v2)", MEANS_HOST_WAIT},
    {"@(cu|hip)*@(Stream|Ctx)WaitEvent", MEANS_STREAM_WAIT},
    {"@(cu|hip)*@(StreamWaitValue|StreamBatchMemOp|WaitExternalSemaphores)*", MEANS_STREAM_WAIT},
    {"@(cu|hip)*@(LaunchHostFunc|StreamAddCallback|Prefetch*Async)?(_v2)", MEANS_STREAM_WAIT},
    {"@(cu|hip)*Graph@(Instantiate*|ExecUpdate*|Upload)", MEANS_GRAPH_BUILDING},
    {"@(cu|hip)*@(HostRegister|HostUnregister|MemSetAccess)?(_v2)", MEANS_ALLOCATING},
    {"@(cudaMalloc|hipMalloc|cuMemAlloc|cuMemCreate|cuMemMap|cuMemUnmap)?(_v2)", MEANS_ALLOCATING},
    {"@(cudaHostAlloc|cudaMallocHost|hipHostMalloc)", MEANS_ALLOCATING},
    {"@(cudaFree|cudaFreeHost|hipFree|cuMemFree)?(_v2)", MEANS_FREEING},
    {"Memcpy *[(]Pageable ->*", MEANS_FROM_PAGEABLE},
    {"Memcpy *-> Pageable[)]", MEANS_TO_PAGEABLE},
};

static enum meaning find_meaning(const char *name)
{
    enum kernel_purpose purpose = kernel_purpose_of(name);
    if (purpose == KERNEL_COMMUNICATES)
        return MEANS_COMMUNICATION;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (fnmatch(rules[i].pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            return rules[i].meaning;
    }
    return purpose == KERNEL_COMPUTES ? MEANS_COMPUTING : MEANS_NOTHING;
}

enum meaning meaning_of(struct meanings *meanings, string_id name)
{
    if (name <= 0 || name > strings_count(&meanings->profile->strings))
        return MEANS_NOTHING;
    if (name >= arrlen(meanings->by_name) || !meanings->by_name[name])
        *array_at(meanings->by_name, name) = find_meaning(profile_text(meanings->profile, name));
    return meanings->by_name[name];
}

enum time_part part_of_work(struct meanings *meanings, const struct detail *detail,
                            const struct work *work)
{
    if (work->kind != TAPE_KERNEL)
        return PART_COPIES;
    enum meaning meaning = meaning_of(meanings, work->name);
    if (meaning == MEANS_COMMUNICATION || meaning == MEANS_COMPUTING)
        return meaning == MEANS_COMMUNICATION ? PART_COMMUNICATION : PART_COMPUTE;
    /* Work gets a run of its own only when its step closes. */
    int64_t exec =
        work->exec == NONE && work->call != NONE ? detail->calls[work->call].exec : work->exec;
    return meanings->profile->nodes[detail_exec(detail, exec)->node].is_collective
               ? PART_COMMUNICATION
               : PART_COMPUTE;
}

static bool is_pageable(enum meaning meaning)
{
    return meaning == MEANS_FROM_PAGEABLE || meaning == MEANS_TO_PAGEABLE;
}

bool is_bulk_pageable(struct meanings *meanings, const struct work *work)
{
    return work->kind == TAPE_COPY && work->bytes >= BULK_COPY_BYTES &&
           is_pageable(meaning_of(meanings, work->name));
}

struct builder {
    struct meanings *meanings;
    const struct detail *detail;
    struct host_activity activity;
    struct map copies;     /* by call: its pageable copy */
    struct map bulk_execs; /* those with a bulk pageable copy */
    struct map copying_execs;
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

/* Fetching, compiling and communicating stay what they are, whatever they call, except
 * for the profiler's time. Returns whether it
 * opened. */
static bool open_stretch(struct thread_activity *thread, struct stretch stretch)
{
    advance(thread, stretch.start);
    const struct stretch *outer = arrlen(thread->open) ? &arrlast(thread->open) : NULL;
    if (outer && stretch.reason != REASON_PROFILER &&
        (outer->part == PART_INPUT || outer->reason == REASON_COMPILATION ||
         outer->reason == REASON_HOST_COLLECTIVE))
        return false;
    if (outer && stretch.exec == NONE)
        stretch.exec = outer->exec;
    arrput(thread->open, stretch);
    return true;
}

/* Recent releases label compiling only for their own profiler. But compiled code follows its
 * look-up at once, unless it had to be compiled first. Returns the end of that, or 0. */
static int64_t compilation_after(struct builder *builder, const struct span *lookup)
{
    const struct span *last = &arrlast(builder->detail->spans);
    for (const struct span *span = lookup + 1; span <= last; span++) {
        enum meaning meaning = span->thread == lookup->thread
                                   ? meaning_of(builder->meanings, span->name)
                                   : MEANS_NOTHING;
        if (meaning == MEANS_CACHE_LOOKUP)
            return 0;
        if (meaning == MEANS_COMPILED_CODE)
            return span->start - lookup->end > SHORTEST_COMPILATION_NS ? span->start : 0;
    }
    return 0;
}

static void add_span(struct builder *builder, const struct span *span)
{
    const struct exec *exec = span->exec == NONE ? NULL : &builder->detail->execs[span->exec];
    bool is_of_graph = exec && tape_is_graph_node(span->kind);
    enum meaning meaning =
        meaning_of(builder->meanings,
                   is_of_graph ? builder->meanings->profile->nodes[exec->node].op : span->name);
    int64_t compiled_at = meaning == MEANS_CACHE_LOOKUP ? compilation_after(builder, span) : 0;
    meaning = compiled_at ? MEANS_COMPILING : meaning;
    bool is_node = exec && !exec->is_scope && span->kind != TAPE_SPAN_CALLING_NODE;
    if (!is_node && meaning != MEANS_INPUT && meaning != MEANS_COMPILING)
        return;
    struct thread_activity *thread = thread_of(&builder->activity, span->thread);
    thread->runs_graph_nodes |= is_of_graph;
    thread->communicates |= meaning == MEANS_HOST_COLLECTIVE;
    struct stretch stretch = {
        span->start, MAX(span->end, compiled_at), PART_IN_NODE, REASON_NONE, span->exec, NONE};
    if (meaning == MEANS_INPUT) {
        stretch.part = PART_INPUT;
    } else if (meaning == MEANS_READING && map_get(&builder->copying_execs, span->exec, false)) {
        stretch.part = PART_SYNC;
    } else if (meaning == MEANS_COMPILING) {
        stretch.reason = REASON_COMPILATION;
    } else if (meaning == MEANS_HOST_COLLECTIVE) {
        stretch.part = PART_OTHER_STREAM;
        stretch.reason = REASON_HOST_COLLECTIVE;
    }
    open_stretch(thread, stretch);
}

static void add_call(struct builder *builder, int64_t index)
{
    const struct call *call = &builder->detail->calls[index];
    struct thread_activity *thread = thread_of(&builder->activity, call->thread);
    enum meaning meaning = meaning_of(builder->meanings, call->name);
    enum meaning copy = map_get(&builder->copies, index, MEANS_NOTHING);
    /* A copy to pageable memory returns only when it is done, whatever its name says. */
    bool waits =
        meaning == MEANS_HOST_WAIT || meaning == MEANS_FREEING || copy == MEANS_TO_PAGEABLE;
    struct stretch stretch = {call->start, call->end,  waits ? PART_SYNC : PART_IN_NODE,
                              REASON_NONE, call->exec, index};
    if (meaning == MEANS_PROFILING)
        stretch.reason = REASON_PROFILER;
    else if (meaning == MEANS_ALLOCATING || meaning == MEANS_FREEING)
        stretch.reason = REASON_ALLOCATOR;
    else if ((waits || is_pageable(copy)) && map_get(&builder->bulk_execs, call->exec, false))
        stretch.reason = REASON_PAGEABLE;
    bool is_notable = waits || stretch.reason || meaning == MEANS_GRAPH_BUILDING;
    if (is_notable && open_stretch(thread, stretch) && waits)
        arrput(builder->activity.waits, stretch);
}

struct host_activity host_activity_of(struct meanings *meanings, const struct detail *detail)
{
    struct builder builder = {meanings, detail, .activity = {0}};
    array_for_each (work, detail->work) {
        if (work->kind != TAPE_COPY || work->call == NONE)
            continue;
        map_put(&builder.copies, work->call, meaning_of(meanings, work->name));
        map_put(&builder.copying_execs, detail->calls[work->call].exec, true);
        if (is_bulk_pageable(meanings, work))
            map_put(&builder.bulk_execs, detail->calls[work->call].exec, true);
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
    map_free(&builder.bulk_execs);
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
