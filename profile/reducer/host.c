#include "profile/reducer/host.h"

#define RECOMPUTED_SCOPE "recomputed"

enum {
    MAX_OPEN_SPANS = 4096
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
        *thread = (struct host_thread){.id = id, .open_call = NONE, .context_run = NONE};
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

static struct open_span inherited_by(const struct host_thread *thread)
{
    const struct open_span *parent = innermost(thread);
    return parent ? *parent : (struct open_span){.scope = ROOT_NODE, .run = NONE};
}

static int64_t add_run(struct host *host, const struct open_span *span, struct run run)
{
    run.end = run.start;
    run.module = span->module;
    run.traits = span->traits;
    arrput(current(host)->runs, run);
    return arrlen(current(host)->runs) - 1;
}

/* Backward work has no line of its own, and keeps that of its forward op. */
static string_id source_for(const struct host *host, const struct host_thread *thread,
                            const struct open_span *span)
{
    if (span->traits & RUN_BACKWARD && !(span->traits & RUN_RECOMPUTED))
        return span->run == NONE ? 0 : current(host)->runs[span->run].source;
    return thread->context.source;
}

/* Moves a span's scope into the module that its thread is in. */
static void enter_module(struct host *host, const struct host_thread *thread,
                         struct open_span *span)
{
    string_id module = thread->context.module;
    span->traits |= thread->context.is_compiled ? RUN_COMPILED : 0;
    if (!module || (span->traits & RUN_BACKWARD && !(span->traits & RUN_RECOMPUTED)))
        return;
    span->scope = contexts_enter(&host->contexts, span->scope, span->module, module);
    span->module = module;
    span->traits |= RUN_FORWARD;
}

/* What happens outside any op still has a module and a line. */
static int64_t run_in_context(struct host *host, struct host_thread *thread)
{
    struct open_span span = inherited_by(thread);
    if (span.is_in_node || span.role == ROLE_UNDECIDED || span.role == ROLE_RANGE ||
        !(thread->context.module || thread->context.source || host->has_ops_off))
        return span.run;
    const struct slice *slice = slices_current(host->slices);
    if (thread->context_run == NONE || thread->context_slice != slice->number) {
        thread->context_slice = slice->number;
        enter_module(host, thread, &span);
        span.traits |= host->has_ops_off ? RUN_UNSEEN : 0;
        struct run run = {.node = host->has_ops_off
                                      ? nodes_child_named(host->nodes, span.scope, OPS_OFF_NAME)
                                      : span.scope,
                          .start = MAX(thread->charged_until, slice->detail.header.start),
                          .is_scope = true,
                          .source = source_for(host, thread, &span)};
        thread->context_run = add_run(host, &span, run);
    }
    return thread->context_run;
}

struct place host_place(struct host *host, struct host_thread *thread, bool allocates)
{
    struct place place = {.run = run_in_context(host, thread)};
    for (int64_t i = arrlen(thread->open) - 1; i >= 0; i--) {
        struct open_span *span = &thread->open[i];
        if (span->is_waiting)
            continue;
        if (!place.op)
            place.op = place.working_op = span->op_type ? span->op_type : span->name;
        if (!(nodes_traits(host->nodes, span->name) & TRAIT_BARE_ALLOCATION)) {
            place.working_op = span->op_type ? span->op_type : span->name;
            place.follows_allocation = span->has_allocated;
            span->has_allocated |= allocates;
            break;
        }
    }
    return place;
}

/* The time of a calling node is that of its function's nodes, wherever they run. */
static void add_time(struct host *host, const struct open_span *span, int64_t elapsed)
{
    if (span->run != NONE && span->kind != TAPE_SPAN_CALLING_NODE)
        current(host)->runs[span->run].host_ns += elapsed;
}

/* Each moment of a thread's work is charged to one run, so no time counts twice. Nodes that wait
 * have the moments in which it works for no other. */
static void charge(struct host *host, struct host_thread *thread, int64_t time)
{
    const struct open_span *span = innermost(thread);
    if (span)
        add_time(host, span, time - thread->charged_until);
    if (thread->waiting && (!span || !span->is_in_node || span->kind == TAPE_SPAN_CALLING_NODE)) {
        array_for_each (other, thread->open) {
            if (other->is_waiting)
                add_time(host, other, time - thread->charged_until);
        }
    }
    thread->charged_until = time;
    thread->context_run = NONE;
}

void host_context(struct host *host, const struct tape_record *record)
{
    struct host_thread *thread = host_thread(host, record->thread);
    charge(host, thread, record->time);
    thread->context = contexts_resolve(&host->contexts, &record->context);
}

void host_shapes(struct host *host, const struct tape_record *record)
{
    const struct host_thread *thread = host_thread(host, record->thread);
    if (arrlen(thread->open))
        current(host)->spans[arrlast(thread->open).span].shapes = record->text.text;
}

static enum node_role role_of(const struct host *host, int64_t kind, unsigned traits)
{
    if (kind == TAPE_SPAN_RANGE && !host->has_framework)
        return ROLE_RANGE;
    if (traits & TRAIT_EVALUATE)
        return ROLE_EVALUATE;
    if (kind == TAPE_SPAN_RANGE || kind == TAPE_SPAN_LABEL || tape_is_graph_call(kind) ||
        traits & TRAIT_WRAPPER)
        return ROLE_SCOPE;
    return kind == TAPE_SPAN_API_OP || traits & TRAIT_REAL_OP ? ROLE_NODE : ROLE_UNDECIDED;
}

/* A collective is a node of its own wherever it is, and all its layers fold into the outermost. */
static void open_collective(struct host *host, const struct host_thread *thread,
                            struct open_span *span, int64_t time)
{
    struct node **nodes = &host->nodes->profile->nodes;
    if (!span->is_in_collective) {
        enter_module(host, thread, span);
        struct run run = {.node = nodes_child(host->nodes, span->scope, span->name),
                          .start = time,
                          .source = source_for(host, thread, span)};
        span->role = ROLE_NODE;
        span->run = add_run(host, span, run);
        span->is_in_node = span->is_in_collective = true;
    }
    struct run *run = &current(host)->runs[span->run];
    if (nodes_traits(host->nodes, (*nodes)[run->node].op) & TRAIT_COLLECTIVE_NOTE)
        run->node = nodes_child(host->nodes, span->scope, span->name);
    (*nodes)[run->node].is_collective = true;
}

/* Eager ops have no scope in their names, so they go by the call around them. */
static int64_t traits_of_graph_node(const struct host *host, const struct open_span *span,
                                    const struct tape_span_begin *begin)
{
    if (nodes_traits(host->nodes, begin->name) & TRAIT_GRADIENT ||
        (!span->is_in_node && span->traits & RUN_BACKWARD))
        return RUN_BACKWARD;
    return nodes_is_update(host->nodes, begin) ? RUN_OPTIMIZER : 0;
}

/* A function's nodes may run inside the op that calls it, and are nodes all the same. */
static void open_graph_node(struct host *host, struct open_span *span,
                            const struct tape_record *record)
{
    const struct tape_span_begin *begin = &record->span_begin;
    struct run run = {.node = nodes_of_graph(host->nodes, begin->name, begin->domain),
                      .start = record->time,
                      .is_scope = begin->kind == TAPE_SPAN_GRAPH_HOLDER};
    span->op_type = begin->domain;
    span->traits = traits_of_graph_node(host, span, begin);
    span->role = ROLE_NODE;
    span->run = add_run(host, span, run);
    span->is_in_node = true;
}

static const struct forward_op *link_backward(struct host *host, struct open_span *span,
                                              const struct tape_span_begin *begin)
{
    uint32_t thread;
    const struct forward_op *forward = forward_ops_find(&host->forward_ops, begin, &thread);
    span->gradient_link = forward ? pair_key(thread, begin->sequence) : 0;
    return forward;
}

/* Returns the forward op's source. */
static string_id enter_backward(struct host *host, const struct host_thread *thread,
                                struct open_span *span, const struct forward_op *forward)
{
    span->scope = nodes_gradient_scope(host->nodes, forward ? forward->node : NONE);
    span->module = forward ? forward->module : 0;
    span->traits = RUN_BACKWARD;
    span->backward_site = thread->context.site;
    return forward ? forward->source : 0;
}

static void open_outermost(struct host *host, const struct host_thread *thread,
                           struct open_span *span, const struct tape_record *record)
{
    const struct tape_span_begin *begin = &record->span_begin;
    unsigned traits = nodes_traits(host->nodes, span->name);
    struct open_span *parent = innermost(thread);
    struct run run = {.start = record->time, .source = source_for(host, thread, span)};
    span->role = role_of(host, begin->kind, traits);
    if (span->role == ROLE_EVALUATE)
        run.source = enter_backward(host, thread, span, NULL);
    else if (begin->kind == TAPE_SPAN_BACKWARD)
        run.source = enter_backward(host, thread, span, link_backward(host, span, begin));
    else if (!(traits & TRAIT_TRANSPARENT))
        enter_module(host, thread, span);

    /* What autograd does after the function, such as adding up gradients, belongs with it. */
    if (begin->kind == TAPE_SPAN_BACKWARD && parent && parent->role == ROLE_EVALUATE) {
        struct run *frame = &current(host)->runs[parent->run];
        frame->node = parent->scope = span->scope;
        frame->module = parent->module = span->module;
        frame->source = run.source;
    }
    span->traits |=
        (traits & TRAIT_OPTIMIZER_STEP ? RUN_OPTIMIZER : 0) |
        (traits & TRAIT_UNSHARDING ? RUN_UNSHARDING : 0) |
        (traits & TRAIT_COMPILED ? RUN_COMPILED : 0) |
        (traits & TRAIT_GRADIENT && tape_is_graph_call(begin->kind) ? RUN_BACKWARD : 0) |
        (begin->kind == TAPE_SPAN_OP && begin->sequence >= 0 ? RUN_FORWARD : 0);
    run.node = span->role == ROLE_EVALUATE || traits & TRAIT_TRANSPARENT ? span->scope
               : span->role == ROLE_SCOPE || span->role == ROLE_RANGE
                   ? nodes_label(host->nodes, span->scope, span->name)
                   : nodes_child(host->nodes, span->scope, span->name);
    run.is_scope = span->role == ROLE_SCOPE || span->role == ROLE_EVALUATE;
    span->run = add_run(host, span, run);
    span->is_in_node = span->role == ROLE_NODE;
    if (!span->is_in_node)
        span->scope = run.node;
}

/* Python that runs inside a backward function, and calls a module or builds a graph, is a
 * checkpointed forward. Hooks do neither. */
static bool is_recomputation(const struct host_thread *thread, const struct open_span *span,
                             const struct tape_span_begin *begin)
{
    const struct context *context = &thread->context;
    return span->traits & RUN_BACKWARD && !(span->traits & RUN_RECOMPUTED) &&
           begin->kind == TAPE_SPAN_OP && context->site && context->site != span->backward_site &&
           !context->is_compiled && (context->module || begin->sequence >= 0);
}

/* Lifts a span out of the op around it, if it is a recomputation or in another module. */
static void leave_enclosing_op(struct host *host, const struct host_thread *thread,
                               struct open_span *span, const struct tape_span_begin *begin)
{
    if (span->is_in_collective || nodes_traits(host->nodes, span->name) & TRAIT_EVALUATE)
        return;
    if (is_recomputation(thread, span, begin)) {
        span->scope = nodes_child_named(host->nodes, ROOT_NODE, RECOMPUTED_SCOPE);
        span->module = 0;
        span->traits |= RUN_RECOMPUTED;
        span->is_in_node = false;
    } else if (thread->context.module && thread->context.module != span->module &&
               !(span->traits & RUN_BACKWARD)) {
        span->is_in_node = false;
    }
}

/* The gradients of a recomputed op go by the name of its first run. */
static void remember_forward(struct host *host, struct open_span *span,
                             const struct tape_record *record)
{
    const struct run *run = &current(host)->runs[span->run];
    int64_t node = run->node;
    if (run->traits & RUN_RECOMPUTED) {
        int64_t scope = contexts_enter(&host->contexts, ROOT_NODE, 0, run->module);
        node = nodes_child(host->nodes, scope, host->nodes->profile->nodes[node].op);
    }
    span->gradient_link = pair_key(record->thread, record->span_begin.sequence);
    forward_ops_add(
        &host->forward_ops, record,
        (struct forward_op){0, (int32_t)node, (int32_t)run->source, (int32_t)run->module});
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
    thread->waiting -= span->is_waiting;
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

    struct open_span *parent = innermost(thread), span = inherited_by(thread);
    span.id = begin->id;
    span.kind = begin->kind;
    span.began = record->time;
    span.op_type = span.gradient_link = 0;
    span.name = begin->domain && !tape_is_graph_node(begin->kind)
                    ? nodes_joined_name(host->nodes, begin->domain, ':', begin->name)
                    : begin->name;
    span.role = ROLE_FOLDED;
    span.has_allocated = false;
    if (parent && parent->role == ROLE_UNDECIDED) {
        parent->role = ROLE_SCOPE;
        current(host)->runs[parent->run].is_scope = true;
    }
    leave_enclosing_op(host, thread, &span, begin);
    if (tape_is_graph_node(begin->kind))
        open_graph_node(host, &span, record);
    else if (begin->kind == TAPE_SPAN_COLLECTIVE ||
             nodes_traits(host->nodes, span.name) & TRAIT_COLLECTIVE)
        open_collective(host, thread, &span, record->time);
    else if (!span.is_in_node)
        open_outermost(host, thread, &span, record);
    if (begin->kind == TAPE_SPAN_OP && begin->sequence >= 0 && span.role != ROLE_EVALUATE)
        remember_forward(host, &span, record);

    span.span = arrlen(current(host)->spans);
    arrput(current(host)->spans, ((struct span){.thread = thread->id,
                                                .name = span.name,
                                                .kind = begin->kind,
                                                .start = record->time,
                                                .end = record->time,
                                                .run = span.role == ROLE_FOLDED ? NONE : span.run,
                                                .waited = begin->waited,
                                                .gradient_link = span.gradient_link}));
    arrput(thread->open, span);
    if (!thread->is_busy)
        arrput(host->busy, thread);
    thread->is_busy = true;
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
    array_for_each (thread, host->busy) {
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

static void begin_waiting(struct host *host, struct host_thread *thread, struct open_span *span,
                          int64_t time)
{
    charge(host, thread, time);
    thread->waiting += !span->is_waiting;
    span->is_waiting = span->is_detached = true;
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
    else if (span && record->span_phase.phase == TAPE_RETURNED)
        begin_waiting(host, thread, &thread->open[index], record->time);
}

void host_collective(struct host *host, const struct tape_record *record, bool count_sequence)
{
    const struct open_span *span = innermost(host_thread(host, record->thread));
    if (!span || !span->is_in_collective)
        return;
    struct tape_collective transfer = record->collective;
    /* Ranks share only their collectives, not their sends and receives. */
    if (count_sequence && !host->has_gaps &&
        !(nodes_traits(host->nodes, span->name) & TRAIT_POINT_TO_POINT) && transfer.group &&
        transfer.sequence < 0) {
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
    host->has_gaps = true;
    array_for_each (thread, host->threads) {
        if (id && (*thread)->id != id)
            continue;
        while (arrlen((*thread)->open))
            close_span(host, *thread, arrlen((*thread)->open) - 1, time);
        (*thread)->context = (struct context){0};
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
            run = add_run(host, open,
                          (struct run){.node = before->node,
                                       .start = time,
                                       .is_scope = before->is_scope,
                                       .is_continued = true,
                                       .source = before->source});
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
    int64_t still_busy = 0;
    array_for_each (thread, host->busy) {
        charge(host, *thread, time);
        (*thread)->is_busy = arrlen((*thread)->open) > 0;
        if ((*thread)->is_busy)
            host->busy[still_busy++] = *thread;
    }
    arrsetlen(host->busy, (size_t)still_busy);
    struct detail *old = current(host);
    slices_open(host->slices, time);
    array_for_each (thread, host->busy)
        carry_over(host, *thread, old, time);
}

void host_free(struct host *host)
{
    array_for_each (thread, host->threads) {
        arrfree((*thread)->open);
        free(*thread);
    }
    arrfree(host->threads);
    arrfree(host->busy);
    contexts_free(&host->contexts);
    forward_ops_free(&host->forward_ops);
    map_free(&host->thread_indexes);
    map_free(&host->sequences_by_group);
}
