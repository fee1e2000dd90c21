#include "profile/reduce/host/priced_ops.h"

#include "profile/base/overflow.h"

enum {
    /* Names are kept for the whole run, and sizes may never repeat. */
    MOST_SHAPE_TEXTS = 4096
};

static const struct op_formula *formula_of(struct priced_ops *ops, string_id name)
{
    return op_formula_of(&ops->formulas, &ops->host->nodes->profile->strings, name);
}

static void note_activity(const struct host *host)
{
    struct slice *slice = slices_current(host->slices);
    slice->has_shapes |= host->has_shapes;
    slice->lacks_shapes |= !host->has_shapes;
}

static void await_operands(struct priced_ops *ops, struct host_thread *thread, string_id name)
{
    thread->awaited_name = ops->host->has_shapes && formula_of(ops, name) ? name : 0;
    if (!thread->awaited_name)
        return;
    thread->operands = thread->operands ?: must_malloc(sizeof(*thread->operands));
    for (int i = 0; i < TAPE_MAX_OPERANDS; i++)
        thread->operands->at[i].kind = 0;
}

void priced_ops_begin_span(struct priced_ops *ops, const struct tape_record *record)
{
    bool is_op = record->span_begin.kind == TAPE_SPAN_OP;
    if (is_op)
        note_activity(ops->host);
    await_operands(ops, host_thread(ops->host, record->thread),
                   is_op ? record->span_begin.name : 0);
}

static string_id text_of(struct priced_ops *ops, const struct operands *operands)
{
    int64_t key = 0;
    for (int i = 0; i < TAPE_MAX_OPERANDS; i++) {
        const struct tape_operand *operand = &operands->at[i];
        if (operand->kind != TAPE_OPERAND_TENSOR)
            continue;
        key = mixed_key(mixed_key(key, operand->dtype), operand->rank);
        for (int64_t j = 0; j < operand->rank; j++)
            key = mixed_key(key, operand->sizes[j]);
    }
    string_id text = map_get(&ops->shape_texts, key, NONE);
    if (text == NONE && map_size(&ops->shape_texts) < MOST_SHAPE_TEXTS) {
        text = strings_add_text(&ops->host->nodes->profile->strings, operands_text(operands).text);
        map_put(&ops->shape_texts, key, text);
    }
    return MAX(text, 0);
}

/* `op` has its name and place. Returns its `priced_op`, or its parent's if it has no cost. */
static int64_t price(struct priced_ops *ops, struct priced_op op, const struct operands *operands)
{
    struct slice *slice = slices_current(ops->host->slices);
    if (!op_cost_of(formula_of(ops, op.op), operands, &op.cost))
        return op.parent;
    op.shapes = text_of(ops, operands);
    if (op.cost.roles & OP_IS_PASS_OF_PARENT) {
        if (!op.parent)
            return 0;
        op.cost = slice->priced_ops[op.parent - 1].cost;
        op.shapes = slice->priced_ops[op.parent - 1].shapes;
    }
    for (int64_t outer = op.parent; outer && work_class_multiplies(op.cost.work_class);
         outer = slice->priced_ops[outer - 1].parent)
        slice->priced_ops[outer - 1].is_void = true;
    arrput(slice->priced_ops, op);
    return arrlen(slice->priced_ops);
}

void priced_ops_add_operand(struct priced_ops *ops, const struct tape_record *record)
{
    struct host_thread *thread = host_thread(ops->host, record->thread);
    if (!thread->awaited_name)
        return;
    thread->operands->at[record->operand.position] = record->operand;
    if (!(record->operand.traits & TAPE_IS_LAST_OPERAND))
        return;
    struct slice *slice = slices_current(ops->host->slices);
    struct priced_op op = {thread->awaited_name, .exec = NONE};
    thread->awaited_name = 0;
    int64_t call = thread->open_call - slice->first_call;
    if (call >= 0 && slice->call_states[call].kernel == op.op) {
        slice->call_states[call].priced_op = (int32_t)price(ops, op, thread->operands);
    } else if (arrlen(thread->open) && arrlast(thread->open).name == op.op) {
        struct open_span *span = &arrlast(thread->open);
        op.parent = span->priced_op;
        op.exec = span->exec;
        span->priced_op = price(ops, op, thread->operands);
    }
}

void priced_ops_add_compiled(struct priced_ops *ops, const struct tape_record *record)
{
    const struct tape_compiled_op *given = &record->compiled_op;
    struct slice *slice = slices_current(ops->host->slices);
    struct open_span *span = innermost_span(host_thread(ops->host, record->thread));
    if (span && tape_is_graph_call(span->kind)) {
        slice->other_flops = MIN(slice->other_flops + given->flops, MAX_SUM_OF_FIGURES);
        slice->lacks_shapes |= given->hides_nodes != 0;
    }
    if (!span || span->kind != TAPE_SPAN_GRAPH_NODE || !(given->flops || given->bytes))
        return;
    arrput(slice->priced_ops, ((struct priced_op){span->op_type, given->shapes, .exec = span->exec,
                                                  .cost = op_cost_of_compiled(given)}));
    span->priced_op = arrlen(slice->priced_ops);
}

void priced_ops_begin_call(struct priced_ops *ops, struct host_thread *thread,
                           struct call_state *state)
{
    const struct open_span *span = innermost_span(thread);
    if (state->is_awaited || state->is_unanswered)
        note_activity(ops->host);
    state->has_shapes = ops->host->has_shapes;
    state->priced_op = span ? (int32_t)span->priced_op : 0;
    await_operands(ops, thread, state->kernel);
}

int64_t priced_ops_capture(struct priced_ops *ops, struct slice *slice, int64_t call)
{
    int64_t own = slice->call_states[call].priced_op;
    if (!own)
        return 0;
    int64_t index = map_get_or_put(&slice->copied_ops, pair_key(NONE, own), arrlen(ops->captured));
    if (index == arrlen(ops->captured))
        arrput(ops->captured, slice->priced_ops[own - 1]);
    return index + 1;
}

int64_t priced_ops_of_work(struct priced_ops *ops, struct slice *slice, int64_t call,
                           const struct capture *capture)
{
    const struct call_state *state = &slice->call_states[call];
    if (slice->detail.calls[call].kind != TAPE_CALL_GRAPH)
        return state->priced_op;
    if (!state->has_shapes || capture->priced_op <= 0 || capture->priced_op > arrlen(ops->captured))
        return 0;
    int64_t index = map_get_or_put(&slice->copied_ops, pair_key(call, capture->priced_op),
                                   arrlen(slice->priced_ops));
    if (index == arrlen(slice->priced_ops)) {
        arrput(slice->priced_ops, ops->captured[capture->priced_op - 1]);
        arrlast(slice->priced_ops).parent = 0;
        arrlast(slice->priced_ops).exec = NONE;
    }
    return index + 1;
}

void priced_ops_save(const struct priced_ops *ops, struct state_row **rows)
{
    array_for_each (op, ops->captured)
        state_put(rows, STATE_CAPTURED_OP, *op);
}

bool priced_ops_restore(struct priced_ops *ops, const struct state_row *row)
{
    struct priced_op op;
    if (!state_get(row, STATE_CAPTURED_OP, &op))
        return true;
    arrput(ops->captured, op);
    const struct op_cost *cost = &op.cost;
    uint64_t names = strings_count(&ops->host->nodes->profile->strings);
    return (uint64_t)op.op <= names && (uint64_t)op.shapes <= names &&
           (uint64_t)cost->work_class < WORK_CLASS_COUNT &&
           (uint64_t)cost->precision < PRECISION_COUNT &&
           (uint64_t)(cost->flops | cost->least_flops | cost->bytes) < MAX_SUM_OF_FIGURES;
}

void priced_ops_free(struct priced_ops *ops)
{
    op_formulas_free(&ops->formulas);
    map_free(&ops->shape_texts);
    arrfree(ops->captured);
}

void priced_ops_close_slice(struct slice *slice)
{
    struct exec *execs = slice->detail.execs;
    array_for_each (op, slice->priced_ops) {
        if (IS_INDEX(op->exec, execs) && !execs[op->exec].shapes)
            execs[op->exec].shapes = op->shapes;
    }
}
