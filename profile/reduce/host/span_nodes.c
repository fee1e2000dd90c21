#include "profile/reduce/host/span_nodes.h"

#define RECOMPUTED_SCOPE "recomputed"

static bool is_backward(const struct open_span *span)
{
    return span->traits & EXEC_BACKWARD && !(span->traits & EXEC_RECOMPUTED);
}

/* What a new span inherits: a copy of the one around it. */
static struct open_span inherited_from(const struct open_span *parent)
{
    return parent ? *parent : (struct open_span){.scope = ROOT_NODE, .exec = NONE};
}

/* Backward work has no line of its own, and keeps that of its forward op. */
static string_id source_for(const struct host *host, const struct host_thread *thread,
                            const struct open_span *span)
{
    return is_backward(span) ? detail_exec(current_detail(host), span->exec)->source
                             : thread->context.source;
}

/* Moves a span's scope into the module that its thread is in. */
static void enter_module(struct host *host, const struct host_thread *thread,
                         struct open_span *span)
{
    string_id module = thread->context.module;
    span->traits |= thread->context.is_compiled ? EXEC_COMPILED : 0;
    span->traits |= thread->context.starts_loader ? EXEC_STARTS_LOADER : 0;
    span->traits = (span->traits & ~(EXEC_EVALUATING | EXEC_SAVING)) | thread->context.mode;
    if (!module || is_backward(span))
        return;
    span->scope = nodes_enter_module(host->nodes, span->scope, span->module, module);
    span->module = module;
    span->traits |= EXEC_FORWARD;
}

/* The path that a scope would have if no optimizer's step lay around it. */
static int64_t without_optimizer(struct host *host, int64_t scope)
{
    string_id *ops = NULL;
    for (const struct node *nodes = host->nodes->profile->nodes; scope > nodes[scope].scope;
         scope = nodes[scope].scope) {
        if (!name_has(&host->nodes->names, nodes[scope].op, NAME_OPTIMIZER_STEP))
            arrput(ops, nodes[scope].op);
    }
    while (arrlen(ops))
        scope = nodes_child(host->nodes, scope, arrpop(ops));
    arrfree(ops);
    return scope;
}

/* Takes a span out of the optimizer's step around it, if it is the work of that step's closure. */
static void leave_optimizer(struct host *host, const struct host_thread *thread,
                            struct open_span *span, struct closure_clue clue)
{
    if (!(span->traits & EXEC_OPTIMIZER) || span->is_in_node)
        return;
    clue.thread = thread->id;
    clue.is_in_module = thread->context.module && thread->context.module != span->module;
    if (closures_claim(&host->closures, clue)) {
        span->scope = without_optimizer(host, span->scope);
        span->traits &= ~EXEC_OPTIMIZER;
    }
}

/* A user who has listed steps sees plainly which have no ops. */
static struct routine_op unrecorded_op(const struct host *host, const struct host_thread *thread)
{
    bool is_by_budget = host->has_ops_off && host->ops_reason > TAPE_OPS_AS_ASKED;
    return routine_op_at(&host->routine, is_by_budget ? thread->context.site : 0);
}

/* Returns the node that stands for the op which the thread is in while ops are off. */
static int64_t enter_unrecorded_op(struct host *host, const struct host_thread *thread,
                                   struct open_span *span)
{
    struct routine_op op = unrecorded_op(host, thread);
    if (op.name && op.has_gradient && !thread->context.lacks_gradients)
        span->traits |= EXEC_FORWARD | EXEC_WITH_GRAD;
    if (op.name && thread->purpose != THREAD_IS_AUTOGRADS)
        return nodes_child(host->nodes, span->scope, op.name);
    span->traits |= EXEC_UNSEEN;
    if (thread->purpose == THREAD_IS_AUTOGRADS && span->scope == ROOT_NODE)
        span->scope = nodes_gradient_scope(host->nodes, NONE);
    return nodes_child_named(host->nodes, span->scope, TAPE_UNRECORDED_OP);
}

/* What happens outside any op still has a module and a line. */
static int64_t exec_in_context(struct host *host, struct host_thread *thread)
{
    struct open_span span = inherited_from(innermost_span(thread));
    if (span.is_in_node || span.role == ROLE_UNDECIDED || span.role == ROLE_RANGE ||
        !(thread->context.module || thread->context.source || host->has_ops_off))
        return span.exec;
    const struct slice *slice = slices_current(host->slices);
    if (thread->context_exec == NONE || thread->context_slice != slice->number) {
        thread->context_slice = slice->number;
        leave_optimizer(host, thread, &span, (struct closure_clue){.sequence = NONE});
        enter_module(host, thread, &span);
        struct exec exec = {.node = host->has_ops_off ? enter_unrecorded_op(host, thread, &span)
                                                      : span.scope,
                            .start = MAX(thread->charged_until, slice->detail.header.start),
                            .is_scope = true,
                            .source = source_for(host, thread, &span)};
        thread->context_exec = add_exec(host, &span, exec);
    }
    return thread->context_exec;
}

struct place span_nodes_place(struct host *host, struct host_thread *thread, bool allocates)
{
    const struct nccl_call *adopted = &thread->adopted;
    if (adopted->thread && !arrlen(thread->open) && !thread->context.source &&
        adopted->slice == slices_current(host->slices)->number)
        return (struct place){
            .exec = adopted->exec, .op = adopted->name, .working_op = adopted->name};
    struct place place = {.exec = exec_in_context(host, thread)};
    for (int64_t i = arrlen(thread->open) - 1; i >= 0; i--) {
        struct open_span *span = &thread->open[i];
        if (span->is_waiting)
            continue;
        if (!place.op)
            place.op = place.working_op = span->op_type ?: span->name;
        if (!name_has(&host->nodes->names, span->name, NAME_BARE_ALLOCATION)) {
            place.working_op = span->op_type ?: span->name;
            place.follows_allocation = span->has_allocated;
            span->has_allocated |= allocates;
            break;
        }
    }
    const struct open_span *span = innermost_span(thread);
    if (host->has_ops_off && !(span && span->is_in_node))
        place.working_op = unrecorded_op(host, thread).name ?: place.working_op;
    return place;
}

struct place span_nodes_place_block(struct host *host, struct host_thread *thread, int64_t bytes,
                                    bool has_failed)
{
    enum {
        SMALLEST_BYTES = 1 << 20 /* An exec for each smaller block would slow the reducer. */
    };
    const struct routine_launch *next = routine_next_launch(&host->routine);
    if (!host->has_ops_off || host->ops_reason <= TAPE_OPS_AS_ASKED || !next ||
        thread->purpose != THREAD_IS_AUTOGRADS || arrlen(thread->open) || thread->context.site ||
        (bytes < SMALLEST_BYTES && !has_failed) || !(next->traits & EXEC_BACKWARD))
        return span_nodes_place(host, thread, bytes > 0);
    struct open_span span = {.module = next->module, .traits = EXEC_BACKWARD};
    struct exec exec = {next->node, MAX(thread->charged_until, current_detail(host)->header.start),
                        .is_scope = true, .source = next->source};
    return (struct place){.exec = add_exec(host, &span, exec)};
}

static enum node_role role_of(const struct host *host, int64_t kind, name_traits traits)
{
    if (kind == TAPE_SPAN_RANGE && !host->has_framework)
        return ROLE_RANGE;
    if (traits & NAME_BACKWARD_FRAME)
        return ROLE_EVALUATE;
    if (kind == TAPE_SPAN_RANGE || kind == TAPE_SPAN_LABEL || tape_is_graph_call(kind) ||
        traits & NAME_WRAPPER)
        return ROLE_SCOPE;
    return kind == TAPE_SPAN_API_OP || traits & NAME_OP ? ROLE_NODE : ROLE_UNDECIDED;
}

/* A collective is a node of its own wherever it is, and all its layers fold into the outermost. */
static void open_collective(struct host *host, const struct host_thread *thread,
                            struct open_span *span, int64_t time)
{
    struct node **nodes = &host->nodes->profile->nodes;
    if (!span->is_in_collective) {
        enter_module(host, thread, span);
        struct exec exec = {.node = nodes_child(host->nodes, span->scope, span->name),
                            .start = time,
                            .source = source_for(host, thread, span)};
        span->role = ROLE_NODE;
        span->exec = add_exec(host, span, exec);
        span->is_in_node = span->is_in_collective = true;
    }
    struct exec *exec = &current_detail(host)->execs[span->exec];
    if (name_has(&host->nodes->names, (*nodes)[exec->node].op, NAME_COLLECTIVE_NOTE))
        exec->node = nodes_child(host->nodes, span->scope, span->name);
    (*nodes)[exec->node].is_collective = true;
    /* Each send and receive of a batch has its own peer, so they must not fold into one. */
    if (name_has(&host->nodes->names, span->name, NAME_MESSAGE_BATCH))
        span->is_in_collective = false;
}

/* Eager ops have no scope in their names, so they go by the call around them. */
static int64_t traits_of_graph_node(const struct host *host, const struct open_span *span,
                                    const struct tape_span_begin *begin)
{
    if (name_has(&host->nodes->names, begin->name, NAME_GRADIENT) ||
        (!span->is_in_node && span->traits & EXEC_BACKWARD))
        return EXEC_BACKWARD;
    return nodes_is_update(host->nodes, begin) ? EXEC_OPTIMIZER : 0;
}

/* A function's nodes may run inside the op that calls it, and are nodes all the same. */
static void open_graph_node(struct host *host, const struct host_thread *thread,
                            struct open_span *span, const struct tape_record *record)
{
    const struct tape_span_begin *begin = &record->span_begin;
    struct exec exec = {.node = nodes_of_graph(host->nodes, begin->name, begin->domain),
                        .start = record->time,
                        .is_scope = begin->kind == TAPE_SPAN_GRAPH_HOLDER,
                        .source = thread->context.source};
    span->op_type = begin->domain;
    span->traits = traits_of_graph_node(host, span, begin);
    span->role = ROLE_NODE;
    span->exec = add_exec(host, span, exec);
    span->is_in_node = true;
}

void span_nodes_describe(struct host *host, struct host_thread *thread,
                         const struct tape_compiled_op *op)
{
    struct open_span *span = innermost_span(thread);
    if (!span || !(span->kind == TAPE_SPAN_GRAPH_NODE || tape_is_graph_call(span->kind)))
        return;
    struct exec *exec = &current_detail(host)->execs[span->exec];
    span->compiled_op = op->id;
    exec->source = op->stack ?: exec->source;
    exec->traits = span->traits =
        EXEC_COMPILED | (op->pass == TAPE_BACKWARD_PASS   ? EXEC_BACKWARD
                         : op->pass == TAPE_RECOMPUTATION ? EXEC_BACKWARD | EXEC_RECOMPUTED
                                                          : 0);
    span->is_in_collective = host->nodes->profile->nodes[exec->node].is_collective;
}

/* Puts a span under the gradients of its forward op, if it has one. Returns that op's source. */
static string_id enter_backward(struct host *host, const struct host_thread *thread,
                                struct open_span *span, const struct tape_span_begin *begin)
{
    uint32_t forward_thread;
    const struct forward_op *forward =
        span->role == ROLE_EVALUATE ? NULL
                                    : forward_ops_find(&host->forward_ops, begin, &forward_thread);
    span->gradient_link = forward ? pair_key(forward_thread, begin->sequence) : 0;
    span->scope = nodes_gradient_scope(host->nodes, forward ? forward->node : NONE);
    span->module = forward ? forward->module : 0;
    span->traits = EXEC_BACKWARD;
    closures_note_backward(&host->closures);
    span->backward_site = thread->context.site;
    return forward ? forward->source : 0;
}

/* Opens a span that lies in no node, and so becomes a node or a scope. */
/* Ops may have gone on in the middle of one, so that an inner op passes for the outermost. */
static string_id outermost_name(const struct host *host, const struct host_thread *thread,
                                const struct open_span *span)
{
    bool may_be_inner = slices_current(host->slices)->lacks_ops && !(span->traits & EXEC_BACKWARD);
    string_id known = may_be_inner ? routine_op_at(&host->routine, thread->context.site).name : 0;
    return known ? known : span->name;
}

static void open_outermost(struct host *host, const struct host_thread *thread,
                           struct open_span *span, const struct tape_record *record)
{
    const struct tape_span_begin *begin = &record->span_begin;
    name_traits traits = name_has(&host->nodes->names, span->name,
                                  NAME_NODE_KINDS | NAME_TRANSPARENT | NAME_OPTIMIZER_STEP |
                                      NAME_UNSHARDING | NAME_COMPILED);
    struct open_span *parent = innermost_span(thread);
    struct exec exec = {.start = record->time, .source = source_for(host, thread, span)};
    span->role = role_of(host, begin->kind, traits);
    if (span->role == ROLE_EVALUATE || begin->kind == TAPE_SPAN_BACKWARD)
        exec.source = enter_backward(host, thread, span, begin);
    else if (!(traits & NAME_TRANSPARENT))
        enter_module(host, thread, span);

    /* What autograd does after the function, such as adding up gradients, belongs with it. */
    if (begin->kind == TAPE_SPAN_BACKWARD && parent && parent->role == ROLE_EVALUATE) {
        struct exec *frame = &current_detail(host)->execs[parent->exec];
        frame->node = parent->scope = span->scope;
        frame->module = parent->module = span->module;
        frame->source = exec.source;
    }
    if (traits & NAME_OPTIMIZER_STEP)
        closures_begin_step(&host->closures, thread->id, span->name);
    span->traits |=
        (traits & NAME_OPTIMIZER_STEP ? EXEC_OPTIMIZER : 0) |
        (traits & NAME_UNSHARDING ? EXEC_UNSHARDING : 0) |
        (traits & NAME_COMPILED ? EXEC_COMPILED : 0) |
        (traits & NAME_GRADIENT && tape_is_graph_call(begin->kind) ? EXEC_BACKWARD : 0) |
        (begin->kind == TAPE_SPAN_OP && begin->sequence >= 0 ? EXEC_FORWARD | EXEC_WITH_GRAD : 0);
    if (span->role == ROLE_EVALUATE || traits & NAME_TRANSPARENT)
        exec.node = span->scope;
    else if (span->role == ROLE_SCOPE || span->role == ROLE_RANGE)
        exec.node = nodes_label(host->nodes, span->scope, span->name);
    else if (begin->kind == TAPE_SPAN_API_OP)
        exec.node = nodes_child(host->nodes, span->scope, nodes_label_op(host->nodes, span->name));
    else
        exec.node = nodes_child(host->nodes, span->scope, outermost_name(host, thread, span));
    exec.is_scope = span->role == ROLE_SCOPE || span->role == ROLE_EVALUATE;
    span->exec = add_exec(host, span, exec);
    span->is_in_node = span->role == ROLE_NODE;
    if (span->is_in_node && thread->context.site && !(span->traits & EXEC_BACKWARD) &&
        !slices_current(host->slices)->lacks_ops)
        routine_note_op(&host->routine, thread->context.site,
                        (struct routine_op){span->name, begin->sequence >= 0});
    if (!span->is_in_node)
        span->scope = exec.node;
}

/* Python that runs inside a backward function, and calls a module or builds a graph, is a
 * checkpointed forward. Hooks do neither. */
static bool is_recomputation(const struct host_thread *thread, const struct open_span *span,
                             const struct tape_span_begin *begin)
{
    const struct context *context = &thread->context;
    return is_backward(span) && begin->kind == TAPE_SPAN_OP && context->site &&
           context->site != span->backward_site && !context->is_compiled &&
           (context->module || begin->sequence >= 0);
}

/* Lifts a span out of the op around it, if it is a recomputation or in another module. */
static void leave_enclosing_op(struct host *host, const struct host_thread *thread,
                               struct open_span *span, const struct tape_span_begin *begin)
{
    if (span->is_in_collective || name_has(&host->nodes->names, span->name, NAME_BACKWARD_FRAME))
        return;
    if (is_recomputation(thread, span, begin)) {
        span->scope = nodes_child_named(host->nodes, ROOT_NODE, RECOMPUTED_SCOPE);
        span->module = 0;
        span->traits |= EXEC_RECOMPUTED;
        span->is_in_node = false;
    } else if (thread->context.module && thread->context.module != span->module &&
               !(span->traits & EXEC_BACKWARD)) {
        span->is_in_node = false;
    }
}

/* The gradients of a recomputed op go by the name that it had in the forward pass. */
static void remember_forward(struct host *host, struct open_span *span,
                             const struct tape_record *record)
{
    const struct exec *exec = &current_detail(host)->execs[span->exec];
    int64_t node = exec->node;
    if (exec->traits & EXEC_RECOMPUTED) {
        int64_t scope = nodes_enter_module(host->nodes, ROOT_NODE, 0, exec->module);
        node = nodes_child(host->nodes, scope, host->nodes->profile->nodes[node].op);
    }
    span->gradient_link = pair_key(record->thread, record->span_begin.sequence);
    forward_ops_add(
        &host->forward_ops, record,
        (struct forward_op){0, (int32_t)node, (int32_t)exec->source, (int32_t)exec->module});
}

struct open_span span_nodes_open(struct host *host, const struct host_thread *thread,
                                 const struct tape_record *record)
{
    const struct tape_span_begin *begin = &record->span_begin;
    struct open_span *parent = innermost_span(thread), span = inherited_from(parent);
    span.id = begin->id;
    span.kind = begin->kind;
    span.began = record->time;
    span.op_type = span.gradient_link = span.compiled_op = 0;
    span.name = begin->domain && !tape_is_graph_node(begin->kind)
                    ? nodes_joined_name(host->nodes, begin->domain, ':', begin->name)
                    : begin->name;
    span.role = ROLE_FOLDED;
    span.has_allocated = false;
    if (parent && parent->role == ROLE_UNDECIDED) {
        parent->role = ROLE_SCOPE;
        current_detail(host)->execs[parent->exec].is_scope = true;
    }
    leave_enclosing_op(host, thread, &span, begin);
    if (span.traits & EXEC_OPTIMIZER && begin->kind != TAPE_SPAN_BACKWARD)
        leave_optimizer(
            host, thread, &span,
            (struct closure_clue){
                .clears_gradients = name_has(&host->nodes->names, span.name, NAME_ZERO_GRAD),
                .sequence = begin->kind == TAPE_SPAN_OP ? begin->sequence : NONE});
    if (tape_is_graph_node(begin->kind))
        open_graph_node(host, thread, &span, record);
    else if (begin->kind == TAPE_SPAN_COLLECTIVE ||
             name_has(&host->nodes->names, span.name, NAME_COLLECTIVE))
        open_collective(host, thread, &span, record->time);
    else if (!span.is_in_node)
        open_outermost(host, thread, &span, record);
    if (begin->kind == TAPE_SPAN_OP && begin->sequence >= 0 && span.role != ROLE_EVALUATE)
        remember_forward(host, &span, record);
    return span;
}
