#include "profile/reducer/host.h"

enum {
    FORWARD_OP_SLOTS = 1 << 18,
    MAX_OPEN_SPANS = 4096
};

/* The node that last started with a sequence number is the one that made its backward function. */
struct forward_op {
    uint32_t sequence_plus_one;
    int32_t node;
};

static struct detail *current(const struct host *host)
{
    return &slices_current(host->slices)->detail;
}

struct host_thread *host_thread(struct host *host, uint32_t id)
{
    if (host->recent && host->recent->id == id)
        return host->recent;
    int64_t index = map_get(&host->thread_indexes, id, NONE);
    if (index == NONE) {
        struct host_thread *thread = must_calloc(1, sizeof(*thread));
        *thread = (struct host_thread){.id = id, .open_call = NONE};
        map_put(&host->thread_indexes, id, index = arrlen(host->threads));
        arrput(host->threads, thread);
    }
    return host->recent = host->threads[index];
}

static struct open_span *innermost(const struct host_thread *thread)
{
    for (int64_t i = arrlen(thread->open) - 1; i >= 0; i--) {
        if (!thread->open[i].is_detached)
            return &thread->open[i];
    }
    return NULL;
}

struct place host_place(struct host *host, const struct host_thread *thread)
{
    const struct open_span *span = innermost(thread);
    struct place place = {.run = span ? span->run : NONE};
    if (arrlen(thread->open))
        place.op = place.working_op = arrlast(thread->open).name;
    for (int64_t i = arrlen(thread->open) - 1; i >= 0; i--) {
        if (!(nodes_traits(host->nodes, thread->open[i].name) & TRAIT_BARE_ALLOCATION)) {
            place.working_op = thread->open[i].name;
            break;
        }
    }
    return place;
}

/* Each moment of a thread is charged to one run, so no time counts twice. */
static void charge(struct host *host, struct host_thread *thread, int64_t time)
{
    const struct open_span *span = innermost(thread);
    if (span && span->run != NONE)
        current(host)->runs[span->run].host_ns += time - thread->charged_until;
    thread->charged_until = time;
}

static void remember_forward(struct host_thread *thread, const struct tape_span_begin *op,
                             int64_t node)
{
    if (!thread->forward_ops)
        thread->forward_ops = must_calloc(FORWARD_OP_SLOTS, sizeof(*thread->forward_ops));
    thread->forward_ops[op->sequence % FORWARD_OP_SLOTS] =
        (struct forward_op){(uint32_t)op->sequence + 1, (int32_t)node};
    if (op->framework_thread)
        thread->framework_id = op->framework_thread;
}

static int64_t forward_on(const struct host_thread *thread, int64_t sequence)
{
    const struct forward_op *op =
        thread->forward_ops ? &thread->forward_ops[sequence % FORWARD_OP_SLOTS] : NULL;
    return op && op->sequence_plus_one == (uint32_t)sequence + 1 ? op->node : NONE;
}

static int64_t find_forward(struct host *host, const struct tape_span_begin *backward)
{
    if (backward->sequence < 0 || !backward->framework_thread)
        return NONE;
    /* Traces do not say which thread has which framework id, but a unique match does. */
    struct host_thread *match = NULL;
    int matches = 0;
    array_for_each (thread, host->threads) {
        if ((*thread)->framework_id == backward->framework_thread)
            return forward_on(*thread, backward->sequence);
        if (!(*thread)->framework_id && forward_on(*thread, backward->sequence) != NONE) {
            match = *thread;
            matches++;
        }
    }
    if (matches != 1)
        return NONE;
    match->framework_id = backward->framework_thread;
    return forward_on(match, backward->sequence);
}

static int64_t add_run(struct host *host, int64_t node, int64_t time, bool is_scope)
{
    arrput(current(host)->runs,
           ((struct run){.node = node, .start = time, .end = time, .is_scope = is_scope}));
    return arrlen(current(host)->runs) - 1;
}

static enum span_role role_of(const struct host *host, int64_t kind, unsigned traits)
{
    if (kind == TAPE_SPAN_RANGE && !host->has_framework)
        return ROLE_RANGE;
    if (traits & TRAIT_EVALUATE)
        return ROLE_EVALUATE;
    if (kind == TAPE_SPAN_RANGE || kind == TAPE_SPAN_LABEL || traits & TRAIT_WRAPPER)
        return ROLE_SCOPE;
    return kind == TAPE_SPAN_API_OP || traits & TRAIT_REAL_OP ? ROLE_NODE : ROLE_UNDECIDED;
}

/* A collective is a node of its own wherever it is, and all its layers fold into the outermost. */
static void open_collective(struct host *host, struct open_span *span, int64_t time)
{
    struct node **nodes = &host->nodes->profile->nodes;
    if (!span->is_in_collective) {
        span->role = ROLE_NODE;
        span->run = add_run(host, nodes_child(host->nodes, span->scope, span->name), time, false);
        span->is_in_node = span->is_in_collective = true;
    }
    struct run *run = &current(host)->runs[span->run];
    if (nodes_traits(host->nodes, (*nodes)[run->node].op) & TRAIT_COLLECTIVE_NOTE)
        run->node = nodes_child(host->nodes, span->scope, span->name);
    (*nodes)[run->node].is_collective = true;
}

static void open_outermost(struct host *host, struct open_span *span, struct open_span *parent,
                           const struct tape_record *record)
{
    const struct tape_span_begin *begin = &record->span_begin;
    span->role = role_of(host, begin->kind, nodes_traits(host->nodes, span->name));
    if (span->role == ROLE_EVALUATE) {
        span->scope = nodes_gradient_scope(host->nodes, NONE);
        span->run = add_run(host, span->scope, record->time, true);
        return;
    }
    if (begin->kind == TAPE_SPAN_BACKWARD) {
        span->scope = nodes_gradient_scope(host->nodes, find_forward(host, begin));
        /* What autograd does after the function, such as adding up gradients, belongs with it. */
        if (parent && parent->role == ROLE_EVALUATE)
            current(host)->runs[parent->run].node = parent->scope = span->scope;
    }
    int64_t node = nodes_child(host->nodes, span->scope, span->name);
    span->run = add_run(host, node, record->time, span->role == ROLE_SCOPE);
    span->is_in_node = span->role == ROLE_NODE;
    if (!span->is_in_node)
        span->scope = node;
}

static void close_span(struct host *host, struct host_thread *thread, int64_t index, int64_t time)
{
    charge(host, thread, time);
    const struct open_span *span = &thread->open[index];
    current(host)->spans[span->span].end = time;
    if (span->role != ROLE_FOLDED)
        current(host)->runs[span->run].end = time;
    for (int64_t i = index + 1; span->role == ROLE_NODE && i < arrlen(thread->open); i++)
        thread->open[i].is_detached |= thread->open[i].is_in_collective;
    arrdel(thread->open, index);
}

void host_begin(struct host *host, const struct tape_record *record)
{
    const struct tape_span_begin *begin = &record->span_begin;
    if (begin->kind == TAPE_SPAN_STEP)
        return;
    struct host_thread *thread = host_thread(host, record->thread);
    if (arrlen(thread->open) >= MAX_OPEN_SPANS)
        close_span(host, thread, 0, record->time);
    charge(host, thread, record->time);
    host->has_framework |= begin->kind == TAPE_SPAN_OP;

    struct open_span *parent = innermost(thread);
    struct open_span span = parent ? *parent : (struct open_span){.scope = ROOT_NODE, .run = NONE};
    span.id = begin->id;
    span.name =
        begin->domain ? nodes_qualified_name(host->nodes, begin->domain, begin->name) : begin->name;
    span.role = ROLE_FOLDED;
    if (parent && parent->role == ROLE_UNDECIDED) {
        parent->role = ROLE_SCOPE;
        current(host)->runs[parent->run].is_scope = true;
    }
    if (begin->kind == TAPE_SPAN_COLLECTIVE ||
        nodes_traits(host->nodes, span.name) & TRAIT_COLLECTIVE)
        open_collective(host, &span, record->time);
    else if (!span.is_in_node)
        open_outermost(host, &span, parent, record);
    if (begin->kind == TAPE_SPAN_OP && begin->sequence >= 0 && span.role != ROLE_EVALUATE)
        remember_forward(thread, begin, current(host)->runs[span.run].node);

    span.span = arrlen(current(host)->spans);
    arrput(current(host)->spans, ((struct span){.thread = thread->id,
                                                .name = span.name,
                                                .kind = begin->kind,
                                                .start = record->time,
                                                .end = record->time,
                                                .run = span.role == ROLE_FOLDED ? NONE : span.run,
                                                .waited = begin->waited}));
    arrput(thread->open, span);
}

static int64_t index_on(const struct host_thread *thread, int64_t id)
{
    int64_t index = arrlen(thread->open) - 1;
    while (index >= 0 && thread->open[index].id != id)
        index--;
    return index;
}

/* Spans can end out of order, and on another thread. Returns NULL if this one is not open. */
static struct host_thread *find_open(struct host *host, uint32_t likely, int64_t id, int64_t *index)
{
    struct host_thread *own = host_thread(host, likely);
    if ((*index = index_on(own, id)) >= 0)
        return own;
    array_for_each (thread, host->threads) {
        if ((*index = index_on(*thread, id)) >= 0)
            return *thread;
    }
    return NULL;
}

void host_end(struct host *host, const struct tape_record *record)
{
    int64_t index;
    struct host_thread *thread = find_open(host, record->thread, record->span_end.id, &index);
    if (thread)
        close_span(host, thread, index, record->time);
}

void host_phase(struct host *host, const struct tape_record *record)
{
    int64_t index;
    struct host_thread *thread = find_open(host, record->thread, record->span_phase.id, &index);
    struct span *span = thread ? &current(host)->spans[thread->open[index].span] : NULL;
    if (span && record->span_phase.phase == TAPE_COMPUTE_STARTED)
        span->compute_start = record->time;
    else if (span && record->span_phase.phase == TAPE_COMPUTE_ENDED)
        span->compute_end = record->time;
}

void host_collective(struct host *host, const struct tape_record *record, bool count_sequence)
{
    const struct open_span *span = innermost(host_thread(host, record->thread));
    if (!span || !span->is_in_collective)
        return;
    struct tape_collective transfer = record->collective;
    if (count_sequence && transfer.group && transfer.sequence < 0) {
        transfer.sequence = map_get(&host->sequences_by_group, transfer.group, 0) + 1;
        map_put(&host->sequences_by_group, transfer.group, transfer.sequence);
    }
    struct run *run = &current(host)->runs[span->run];
    if (run->has_transfer) {
        /* Grouped calls are one collective, known by the first. */
        run->bytes = run->bytes < 0 || transfer.bytes < 0 ? NONE : run->bytes + transfer.bytes;
        return;
    }
    run->has_transfer = true;
    run->group = transfer.group;
    run->sequence = transfer.sequence;
    run->bytes = transfer.bytes;
}

void host_abandon(struct host *host, uint32_t id, int64_t time)
{
    array_for_each (thread, host->threads) {
        while ((!id || (*thread)->id == id) && arrlen((*thread)->open))
            close_span(host, *thread, arrlen((*thread)->open) - 1, time);
    }
}

static void carry_over(struct host *host, struct host_thread *thread, struct detail *old,
                       int64_t time)
{
    struct map new_runs = {0};
    array_for_each (open, thread->open) {
        int64_t run = map_get(&new_runs, open->run, NONE);
        if (run == NONE) {
            struct run *before = &old->runs[open->run];
            before->end = open->role == ROLE_FOLDED ? before->end : time;
            run = add_run(host, before->node, time, before->is_scope);
            current(host)->runs[run].is_continued = true;
            map_put(&new_runs, open->run, run);
        }
        struct span *before = &old->spans[open->span];
        before->end = time;
        open->run = run;
        open->span = arrlen(current(host)->spans);
        arrput(current(host)->spans, ((struct span){.thread = thread->id,
                                                    .name = before->name,
                                                    .kind = before->kind,
                                                    .start = time,
                                                    .end = time,
                                                    .run = before->run == NONE ? NONE : run}));
    }
    map_free(&new_runs);
}

void host_next_slice(struct host *host, int64_t time)
{
    array_for_each (thread, host->threads)
        charge(host, *thread, time);
    struct detail *old = current(host);
    slices_open(host->slices, time);
    array_for_each (thread, host->threads)
        carry_over(host, *thread, old, time);
}

void host_free(struct host *host)
{
    array_for_each (thread, host->threads) {
        arrfree((*thread)->open);
        free((*thread)->forward_ops);
        free(*thread);
    }
    arrfree(host->threads);
    map_free(&host->thread_indexes);
    map_free(&host->sequences_by_group);
}
