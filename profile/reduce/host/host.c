#include "profile/reduce/host/host.h"

#include "profile/frameworks/nccl.h"

/* Linux gives a thread's id to another, but not sooner than this. */
#define THREAD_ID_REUSE_NS INT64_C(2000000000)
#define LONGEST_NCCL_SET_UP_NS INT64_C(60000000000)

enum {
    MAX_OPEN_SPANS = 4096
};

struct host_thread *host_thread(struct host *host, uint32_t id)
{
    if (host->recent && host->recent->id == id)
        return host->recent;
    int64_t index = map_get_or_put(&host->thread_indexes, id, arrlen(host->threads));
    if (index == arrlen(host->threads)) {
        struct host_thread *thread = must_malloc(sizeof(*thread));
        *thread = (struct host_thread){.id = id, .open_call = NONE, .context_exec = NONE};
        arrput(host->threads, thread);
    }
    return host->recent = host->threads[index];
}

/* The time of a calling node is that of its function's nodes, wherever they run. */
static void add_time(struct host *host, const struct open_span *span, int64_t elapsed)
{
    if (span->exec != NONE && span->kind != TAPE_SPAN_CALLING_NODE)
        current_detail(host)->execs[span->exec].host_ns += elapsed;
}

/* Each moment of a thread's work is charged to one exec, so no time counts twice. Nodes that wait
 * get the moments in which it works for no other node. */
static void charge(struct host *host, struct host_thread *thread, int64_t time)
{
    const struct open_span *span = innermost_span(thread);
    if (span)
        add_time(host, span, time - thread->charged_until);
    if (thread->waiting && (!span || !span->is_in_node || span->kind == TAPE_SPAN_CALLING_NODE)) {
        array_for_each (other, thread->open) {
            if (other->is_waiting)
                add_time(host, other, time - thread->charged_until);
        }
    }
    thread->charged_until = time;
    thread->context_exec = NONE;
}

void host_context(struct host *host, const struct tape_record *record)
{
    struct host_thread *thread = host_thread(host, record->thread);
    charge(host, thread, record->time);
    const struct tape_context *context = &record->context;
    thread->context = (struct context){.module = host_module_path(host, context->module),
                                       .site = context->site,
                                       .is_compiled = context->flags & TAPE_IN_COMPILED_CODE};
    thread->context.starts_loader = context->flags & TAPE_STARTS_LOADER;
    thread->context.lacks_gradients = context->flags & TAPE_WITHOUT_GRADIENTS;
    thread->context.mode = context->flags & (TAPE_IN_SAVE | TAPE_IN_STATE_DICT) ? EXEC_SAVING
                           : context->flags & TAPE_IN_EVALUATION                ? EXEC_EVALUATING
                                                                                : 0;
    if (context->stack)
        thread->context.source = context->stack;
    else if (context->file && context->line > 0)
        thread->context.source = nodes_source_name(host->nodes, context->file, context->line);
}

static void count_time_with_ops(struct host *host, int64_t time)
{
    struct slice *slice = slices_current(host->slices);
    int64_t ns = time - MAX(host->ops_counted_until, slice->detail.header.start);
    slice->with_ops_ns += host->has_ops_off ? 0 : ns;
    slice->at_random_ns += host->ops_reason == TAPE_OPS_AT_RANDOM ? ns : 0;
    host->ops_counted_until = time;
}

void host_switch_ops(struct host *host, const struct tape_record *record)
{
    struct recording *recording = &host->nodes->profile->recording;
    count_time_with_ops(host, record->time);
    recording->selects_steps = true;
    recording->has_glances = record->ops.reason != TAPE_OPS_UNEXPLAINED;
    host->has_ops_off = !record->ops.on;
    host->ops_reason = record->ops.reason;
    slices_current(host->slices)->lacks_ops |= host->has_ops_off;
}

void host_shapes(struct host *host, const struct tape_record *record)
{
    const struct host_thread *thread = host_thread(host, record->thread);
    if (arrlen(thread->open))
        current_detail(host)->spans[arrlast(thread->open).span].shapes = record->text.text;
}

static void close_span(struct host *host, struct host_thread *thread, int64_t index, int64_t time)
{
    charge(host, thread, time);
    const struct open_span *span = &thread->open[index];
    current_detail(host)->spans[span->span].end = time;
    if (span->role != ROLE_FOLDED)
        current_detail(host)->execs[span->exec].end = time;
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
    struct profile *profile = host->nodes->profile;
    struct host_thread *thread = host_thread(host, record->thread);
    if (arrlen(thread->open) >= MAX_OPEN_SPANS) {
        /* A job may never close its ranges, but every op of a file has an end. */
        profile_add_loss(profile, "ops_nested_too_deep", profile_input(profile)->ends_every_span);
        close_span(host, thread, 0, record->time);
    }
    charge(host, thread, record->time);
    host->has_framework |= begin->kind == TAPE_SPAN_OP;
    if (thread->purpose == THREAD_IS_NEW)
        thread->purpose = !thread->context.site &&
                                  (begin->kind == TAPE_SPAN_BACKWARD ||
                                   name_has(&host->nodes->names, begin->name, NAME_BACKWARD_FRAME))
                              ? THREAD_IS_AUTOGRADS
                              : THREAD_IS_OTHER;

    struct open_span span = span_nodes_open(host, thread, record);
    span.span = arrlen(current_detail(host)->spans);
    arrput(current_detail(host)->spans,
           ((struct span){.thread = thread->id,
                          .name = span.name,
                          .kind = begin->kind,
                          .start = record->time,
                          .end = record->time,
                          .exec = span.role == ROLE_FOLDED ? NONE : span.exec,
                          .waited = begin->waited,
                          .gradient_link = span.gradient_link}));
    arrput(thread->open, span);
    if (begin->kind == TAPE_SPAN_COLLECTIVE && profile_input(profile)->has_every_collective)
        host->unlaunched = (struct nccl_call){thread->id, slices_current(host->slices)->number,
                                              span.exec, span.name, record->time};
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

static void drop_idle_threads(struct host *host)
{
    array_for_each (thread, host->busy)
        (*thread)->is_busy = arrlen((*thread)->open) > 0;
    array_keep_if(thread, host->busy, (*thread)->is_busy);
}

/* Spans can end out of order, and on another thread. Returns NULL if this one is not open. */
static struct host_thread *find_open(struct host *host, uint32_t likely, int64_t id, int64_t *index)
{
    struct host_thread *own = host_thread(host, likely);
    if ((*index = index_on(own, id)) >= 0)
        return own;
    drop_idle_threads(host);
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
    if (!thread)
        return;
    struct span *span = &current_detail(host)->spans[thread->open[index].span];
    if (record->span_phase.phase == TAPE_COMPUTE_STARTED)
        span->compute_start = record->time;
    else if (record->span_phase.phase == TAPE_COMPUTE_ENDED)
        span->compute_end = record->time;
    else if (record->span_phase.phase == TAPE_RETURNED)
        begin_waiting(host, thread, &thread->open[index], record->time);
}

void host_collective(struct host *host, const struct tape_record *record)
{
    const struct open_span *span = innermost_span(host_thread(host, record->thread));
    if (!span || !span->is_in_collective)
        return;
    struct tape_collective transfer = record->collective;
    struct exec *exec = &current_detail(host)->execs[span->exec];
    const struct profile *profile = host->nodes->profile;
    enum direction direction = direction_of(profile_text(profile, profile->nodes[exec->node].op));
    /* The sends and receives of an all-to-all differ between ranks, but it is one call on each. */
    bool is_counted =
        direction ? transfer.peer != 0 : transfer.group && !(transfer.peer && exec->has_transfer);
    /* Where every call of a group is seen, counting gives the sequence number. */
    if (profile_input(profile)->has_every_collective && is_counted && !host->has_gaps &&
        transfer.sequence < 0)
        transfer.sequence = map_add(
            &host->sequences_by_group,
            direction ? channel_key(transfer.group, transfer.peer, direction) : transfer.group, 1);
    int64_t form = form_of_call(profile_text(profile, span->name));
    if (exec->has_transfer) {
        exec->form = exec->form == form && exec->group == transfer.group ? form : FORM_MIXED;
        /* Grouped calls are one collective, known by the first. */
        exec->bytes = exec->bytes < 0 || transfer.bytes < 0 ? NONE : exec->bytes + transfer.bytes;
        return;
    }
    exec->has_transfer = true;
    exec->group = transfer.group;
    exec->sequence = transfer.sequence;
    exec->bytes = transfer.bytes;
    exec->group_size = transfer.group_size;
    exec->form = form;
    exec->peer = direction ? transfer.peer : 0;
}

void host_note_call(struct host *host, const struct tape_record *record)
{
    struct host_thread *thread = host_thread(host, record->thread);
    int64_t last_seen = MAX(thread->charged_until, thread->call.start);
    if (!arrlen(thread->open) && (!last_seen || record->time - last_seen > THREAD_ID_REUSE_NS)) {
        bool is_recent = record->time - host->unlaunched.began < LONGEST_NCCL_SET_UP_NS;
        thread->adopted = is_recent ? host->unlaunched : (struct nccl_call){0};
    }
    if (record->call.kind == TAPE_CALL_LAUNCH && (record->thread == host->unlaunched.thread ||
                                                  thread->adopted.began == host->unlaunched.began))
        host->unlaunched = (struct nccl_call){0};
}

static void abandon(struct host *host, struct host_thread *thread, int64_t time)
{
    while (arrlen(thread->open))
        close_span(host, thread, arrlen(thread->open) - 1, time);
    thread->context = (struct context){0};
    thread->awaited_name = 0;
}

void host_abandon(struct host *host, uint32_t id, int64_t time)
{
    host->has_gaps = true;
    if (id) {
        abandon(host, host_thread(host, id), time);
        return;
    }
    array_for_each (thread, host->threads)
        abandon(host, *thread, time);
}

void host_end_thread(struct host *host, uint32_t id)
{
    int64_t index = map_get(&host->thread_indexes, id, NONE);
    struct host_thread *thread = index == NONE ? NULL : host->threads[index];
    if (!thread || arrlen(thread->open) || thread->open_call != NONE)
        return;
    if (thread->is_busy)
        array_keep_if(busy, host->busy, *busy != thread);
    map_put(&host->thread_indexes, arrlast(host->threads)->id, index);
    map_remove(&host->thread_indexes, id);
    arrdelswap(host->threads, index);
    host->recent = NULL;
    arrfree(thread->open);
    free(thread->operands);
    free(thread);
}

static void carry_over(struct host *host, struct host_thread *thread, struct slice *ended,
                       int64_t time)
{
    struct detail *old = &ended->detail;
    struct map new_execs = {0};
    array_for_each (open, thread->open) {
        int64_t exec = map_get(&new_execs, open->exec, NONE);
        if (exec == NONE) {
            struct exec *before = &old->execs[open->exec];
            before->end = open->role == ROLE_FOLDED ? before->end : time;
            exec = add_exec(host, open,
                            (struct exec){.node = before->node,
                                          .start = time,
                                          .is_scope = before->is_scope,
                                          .is_continued = true,
                                          .source = before->source});
            map_put(&new_execs, open->exec, exec);
        }
        struct span *before = &old->spans[open->span];
        before->end = time;
        if (open->priced_op)
            ended->priced_ops[open->priced_op - 1].is_void = true;
        open->priced_op = 0;
        open->exec = exec;
        open->span = arrlen(current_detail(host)->spans);
        arrput(current_detail(host)->spans,
               ((struct span){.thread = thread->id,
                              .name = before->name,
                              .kind = before->kind,
                              .start = time,
                              .end = time,
                              .exec = before->exec == NONE ? NONE : exec}));
    }
    map_free(&new_execs);
}

void host_next_slice(struct host *host, int64_t time)
{
    array_for_each (thread, host->busy)
        charge(host, *thread, time);
    drop_idle_threads(host);
    struct slice *ended = slices_current(host->slices);
    count_time_with_ops(host, time);
    routine_end_slice(&host->routine, ended);
    slices_open(host->slices, time);
    slices_current(host->slices)->first_node = arrlen(host->nodes->profile->nodes);
    array_for_each (thread, host->busy)
        carry_over(host, *thread, ended, time);
}

void host_free(struct host *host)
{
    array_for_each (thread, host->threads) {
        arrfree((*thread)->open);
        free((*thread)->operands);
        free(*thread);
    }
    arrfree(host->threads);
    arrfree(host->busy);
    map_free(&host->module_paths);
    forward_ops_free(&host->forward_ops);
    routine_free(&host->routine);
    map_free(&host->closures.optimizers);
    map_free(&host->thread_indexes);
    map_free(&host->sequences_by_group);
}

void host_list_open(struct host *host)
{
    struct profile *profile = host->nodes->profile;
    array_for_each (thread, host->threads) {
        array_for_each (span, (*thread)->open) {
            const struct exec *exec = detail_exec(current_detail(host), span->exec);
            struct unended row = {.thread = (*thread)->id,
                                  .name = span->name,
                                  .start = span->began,
                                  .node = exec->node,
                                  .source = exec->source};
            arrput(profile->open_spans, row);
        }
        /* Once CUPTI is off, the end of a call cannot be seen. */
        if ((*thread)->open_call != NONE && !profile_kernels_off_from(profile))
            arrput(profile->open_spans, (*thread)->call);
    }
}

void host_save(const struct host *host, struct state_row **rows)
{
    state_put(rows, STATE_OPS_REASON, host->ops_reason);
    routine_save(&host->routine, rows);
    state_put_map(rows, STATE_CLOSURE, &host->closures.optimizers);
    state_put_map(rows, STATE_MODULE, &host->module_paths);
    state_put_map(rows, STATE_GROUP_SEQUENCE, &host->sequences_by_group);
    array_for_each (thread, host->busy) {
        array_for_each (span, (*thread)->open) {
            struct saved_span saved = {.thread = (*thread)->id,
                                       .id = span->id,
                                       .name = span->name,
                                       .kind = span->kind,
                                       .began = span->began,
                                       .domain = span->op_type,
                                       .is_waiting = span->is_waiting};
            state_put(rows, STATE_OPEN_SPAN, saved);
        }
    }
}

void host_restore(struct host *host, const struct state_row *row, int64_t time)
{
    if (row->kind == STATE_OPS_REASON)
        host->ops_reason = row->field[0];
    routine_restore(&host->routine, host->nodes->profile, row);
    state_get_map(row, STATE_CLOSURE, &host->closures.optimizers);
    state_get_map(row, STATE_MODULE, &host->module_paths);
    state_get_map(row, STATE_GROUP_SEQUENCE, &host->sequences_by_group);
    struct saved_span saved;
    if (!state_get(row, STATE_OPEN_SPAN, &saved) || saved.kind == TAPE_SPAN_STEP)
        return;
    struct tape_record begin = saved_span_record(&saved, time);
    host_begin(host, &begin);
    struct host_thread *thread = host_thread(host, begin.thread);
    struct open_span *span = &arrlast(thread->open);
    span->began = saved.began;
    if (saved.is_waiting)
        begin_waiting(host, thread, span, time);
    current_detail(host)->execs[span->exec].is_continued = true;
}
