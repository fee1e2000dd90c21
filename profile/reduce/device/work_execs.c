#include "profile/reduce/device/work_execs.h"

#include "profile/frameworks/framework.h"

#define UNMAPPED_GRAPH "(graph, op unknown)"

struct resolver {
    struct nodes *nodes;
    struct slice *slice;
    struct map communicating; /* by origin_of(); filled in when it is first needed */
    int64_t call;             /* the call whose work is being resolved */
    struct map execs;         /* made for that call: by captured exec, or by negated node */
    struct capture origin;    /* of the next exec that is made */
    bool is_call_charged;
    /* The arrays that were put on a GPU, and have no copy yet: each size has a queue. */
    struct map first_puts, last_puts, next_puts;
    bool has_queued_puts;
};

/* The call's host time goes to the first exec made for it, unless an op already has that time. */
static int64_t exec_for(struct resolver *resolver, int64_t key, int64_t node)
{
    struct detail *detail = &resolver->slice->detail;
    int64_t exec = map_get(&resolver->execs, key, NONE);
    if (exec != NONE)
        return exec;
    const struct call *call = &detail->calls[resolver->call];
    int64_t host_ns = resolver->is_call_charged ? 0 : call->end - call->start;
    resolver->is_call_charged = true;
    map_put(&resolver->execs, key, exec = arrlen(detail->execs));
    arrput(detail->execs, ((struct exec){.node = node,
                                         .start = call->start,
                                         .end = call->end,
                                         .host_ns = host_ns,
                                         .source = resolver->origin.source,
                                         .traits = resolver->origin.traits}));
    return exec;
}

static int64_t exec_named_by_work(struct resolver *resolver, int64_t scope, const struct work *work,
                                  bool is_collective)
{
    int64_t node = nodes_of_work(resolver->nodes, scope, work);
    resolver->nodes->profile->nodes[node].is_collective |= is_collective;
    return exec_for(resolver, -1 - node, node);
}

static bool communicates_by_name(struct nodes *nodes, const struct work *work)
{
    return work->kind == TAPE_KERNEL &&
           name_has(&nodes->names, work->name, NAME_COMMUNICATION_KERNEL);
}

/* The serial of the exec that launched or captured a piece of work, or NONE. */
static int64_t origin_of(const struct slice *slice, const struct work *work)
{
    if (work->call == NONE)
        return NONE;
    const struct call *call = &slice->detail.calls[work->call];
    const struct capture *capture = &slice->captures[work - slice->detail.work];
    if (call->kind == TAPE_CALL_GRAPH)
        return capture->node == NONE ? NONE : capture->exec;
    return call->exec == NONE ? NONE : slice->first_exec + call->exec;
}

/* A collective op may also copy or divide. Such a kernel gets a node of its own, so that the
 * collective's time is all communication. A kernel of an unknown library is taken for the
 * collective itself, unless the op launched one that is known to communicate. */
static bool is_helper(struct resolver *resolver, const struct work *work)
{
    if (work->kind != TAPE_KERNEL)
        return false;
    name_traits kind = name_has(&resolver->nodes->names, work->name, NAME_KERNELS);
    if (kind)
        return kind != NAME_COMMUNICATION_KERNEL;
    const struct slice *slice = resolver->slice;
    if (!map_size(&resolver->communicating)) {
        array_for_each (other, slice->detail.work) {
            if (communicates_by_name(resolver->nodes, other))
                map_put(&resolver->communicating, origin_of(slice, other), true);
        }
        map_put(&resolver->communicating, NONE, false);
    }
    return map_get(&resolver->communicating, origin_of(slice, work), false);
}

static void queue_puts(struct resolver *resolver)
{
    const struct block_event *blocks = resolver->slice->detail.blocks;
    const struct node *nodes = resolver->nodes->profile->nodes;
    resolver->has_queued_puts = true;
    for (int64_t i = 0; i < arrlen(blocks); i++) {
        const struct block_event *block = &blocks[i];
        if (block->bytes <= 0 || block->exec == NONE || block->node == NONE ||
            !name_has(&resolver->nodes->names, nodes[block->node].op, NAME_TRANSFER))
            continue;
        int64_t size = mixed_key(block->bytes, block->device);
        if (map_get_or_put(&resolver->first_puts, size, i) != i)
            map_put(&resolver->next_puts, map_get(&resolver->last_puts, size, NONE), i);
        map_put(&resolver->last_puts, size, i);
    }
}

/* XLA copies arrays from the host on threads of its own, in the order in which they were put.
 * Returns the exec that has put this copy's array, or NONE. */
static int64_t exec_of_put(struct resolver *resolver, const struct work *work)
{
    const struct detail *detail = &resolver->slice->detail;
    if (!resolver->has_queued_puts)
        queue_puts(resolver);
    int64_t size = mixed_key(work->bytes, work->device);
    int64_t block = map_get(&resolver->first_puts, size, NONE);
    /* The block's own record comes when the put returns, which may be after the copy. */
    if (block == NONE || detail->execs[detail->blocks[block].exec].start > work->end)
        return NONE;
    int64_t next = map_get(&resolver->next_puts, block, NONE);
    if (next == NONE)
        map_take(&resolver->first_puts, size, NONE);
    else
        map_put(&resolver->first_puts, size, next);
    return detail->blocks[block].exec;
}

/* Returns the exec of a piece of work. `owner` is where it was captured, if it is a replay. */
static int64_t resolve(struct resolver *resolver, const struct work *work, struct capture owner)
{
    struct profile *profile = resolver->nodes->profile;
    const struct call *call = &resolver->slice->detail.calls[work->call];
    struct capture caller = capture_of(detail_exec(&resolver->slice->detail, call->exec), NONE);
    int64_t scope = caller.is_scope ? caller.node : profile->nodes[caller.node].scope;
    bool is_collective = communicates_by_name(resolver->nodes, work);
    bool is_replay = call->kind == TAPE_CALL_GRAPH;

    if (work->kind == TAPE_COPY && call->exec == NONE && framework_of(profile)->names_holders &&
        strstr(profile_text(profile, work->name), "HtoD")) {
        int64_t put = exec_of_put(resolver, work);
        if (put != NONE)
            return put;
    }
    resolver->origin = caller;
    if (is_replay && !resolver->is_call_charged) {
        int64_t node = nodes_child(resolver->nodes, scope, call->name);
        exec_for(resolver, -1 - node, node);
    }
    if (is_replay && owner.node == NONE) {
        profile->totals.unmapped_graph_work++;
        scope = nodes_child_named(resolver->nodes, caller.node, UNMAPPED_GRAPH);
        return exec_named_by_work(resolver, scope, work, is_collective);
    }
    if (!is_replay)
        owner = caller;
    resolver->origin = owner;
    if (owner.is_scope)
        return exec_named_by_work(resolver, owner.node, work, is_collective);
    if (is_collective && !profile->nodes[owner.node].is_collective)
        return exec_named_by_work(resolver, profile->nodes[owner.node].scope, work, true);
    if (profile->nodes[owner.node].is_collective && is_helper(resolver, work))
        return exec_named_by_work(resolver, owner.node, work, false);
    return is_replay ? exec_for(resolver, owner.exec, owner.node) : call->exec;
}

static int by_launch(const void *a, const void *b, void *all_work)
{
    const struct work *x = (const struct work *)all_work + *(const int64_t *)a;
    const struct work *y = (const struct work *)all_work + *(const int64_t *)b;
    int order = ORDER(x->call, y->call) ?: ORDER(x->start, y->start) ?: ORDER(x->device, y->device);
    return order ?: ORDER(x->stream, y->stream) ?: ORDER(x->end, y->end);
}

/* The indexes of the work, in the order of by_launch(). Most calls have one piece, so counting
 * them by call leaves little to compare. */
static int64_t *order_of_work(const struct detail *detail)
{
    int64_t calls = arrlen(detail->calls);
    /* Work with no call comes first, so a call has the place after its index. */
    int64_t *ends = must_calloc(calls + 2, sizeof(*ends));
    int64_t *order = must_calloc(arrlen(detail->work), sizeof(*order));
    array_for_each (work, detail->work)
        ends[work->call + 2]++;
    for (int64_t place = 1; place <= calls; place++)
        ends[place] += ends[place - 1];
    array_for_each (work, detail->work)
        order[ends[work->call + 1]++] = work - detail->work;
    for (int64_t place = 0, start = 0; place <= calls; start = ends[place++]) {
        if (ends[place] - start > 1)
            qsort_r(order + start, ends[place] - start, sizeof(*order), by_launch, detail->work);
    }
    free(ends);
    return order;
}

void work_execs_assign(struct nodes *nodes, struct slice *slice)
{
    struct detail *detail = &slice->detail;
    int64_t count = arrlen(detail->work), *order = order_of_work(detail);
    struct resolver resolver = {.nodes = nodes, .slice = slice, .call = NONE};
    struct work *sorted = NULL;
    arrsetcap(sorted, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        struct work work = detail->work[order[i]];
        if (work.call != resolver.call) {
            resolver.call = work.call;
            resolver.is_call_charged =
                !detail_exec(detail, detail->calls[work.call].exec)->is_scope;
            map_clear(&resolver.execs);
        }
        if (work.call != NONE)
            work.exec = resolve(&resolver, &detail->work[order[i]], slice->captures[order[i]]);
        arrput(sorted, work);
    }
    arrfree(detail->work);
    detail->work = sorted;
    map_free(&resolver.execs);
    map_free(&resolver.first_puts);
    map_free(&resolver.last_puts);
    map_free(&resolver.next_puts);
    map_free(&resolver.communicating);
    free(order);
}
