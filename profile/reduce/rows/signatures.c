#include "profile/reduce/rows/signatures.h"

enum {
    MOST_WORK_KEYS = 4096,
    MEAN_MAGNITUDE_PARTS = 4, /* A mean magnitude is counted in quarters. */
};

static int magnitude_of(int64_t amount)
{
    return amount > 0 ? MAGNITUDE_COUNT - __builtin_clzll(amount) : 0;
}

static void add_detail(struct signature_period *period, const struct profile *profile,
                       const struct detail *detail)
{
    array_for_each (exec, detail->execs) {
        period->trains |= (exec->traits & EXEC_BACKWARD) != 0;
        if (!exec->is_scope)
            map_put(&period->ops, pair_key(exec->module, profile->nodes[exec->node].op), true);
    }
    array_for_each (work, detail->work)
        period->work_key += (uint64_t)mixed_key(work->name, 0);
    period->work_key += detail->work ? 0 : arrlen(detail->blocks);
    if (period->trains)
        return;
    array_for_each (block, detail->blocks) {
        if (block->level != LEVEL_DRIVER && block->bytes > 0) {
            period->allocations++;
            period->magnitudes += magnitude_of(block->bytes);
        }
        /* What an op frees again does not count, since a workspace has one size for any input. */
        const struct exec *exec = detail_exec(detail, block->exec);
        bool is_temporary = block->bytes < 0 && !exec->is_scope && block->time <= exec->end;
        if (block->level == LEVEL_DRIVER || (block->bytes <= 0 && !is_temporary))
            continue;
        int source =
            (block->device == HOST_DEVICE ? ON_HOST_IN_MODULE : ON_GPU_IN_MODULE) + !exec->module;
        period->blocks[source][magnitude_of(llabs(block->bytes))] += is_temporary ? -1 : 1;
    }
    /* A collective's time is mostly that of other ranks. */
    array_for_each (work, detail->work) {
        if (work->exec != NONE && !profile->nodes[detail->execs[work->exec].node].is_collective)
            period->work_ns += work->end - work->start;
    }
}

static void join_sets(struct signatures *signatures, int64_t op, int64_t sets)
{
    map_put(&signatures->sets_of_ops, op, map_get(&signatures->sets_of_ops, op, 0) | sets);
    for (int set = 0; set < MOST_OP_SETS; set++)
        signatures->set_sizes[set] += sets >> set & 1;
}

/* Sets count from 1. It is 0 if the ops fit none, and there is no room for another. */
static int op_set_of(struct signatures *signatures)
{
    struct map_entry *ops = map_entries(&signatures->period.ops);
    int64_t shared[MOST_OP_SETS] = {0};
    array_for_each (op, ops) {
        for (uint8_t sets = map_get(&signatures->sets_of_ops, op->key, 0); sets; sets &= sets - 1)
            shared[__builtin_ctz(sets)]++;
    }
    int set = 0;
    const int64_t *sizes = signatures->set_sizes;
    while (set < MOST_OP_SETS && sizes[set] &&
           2 * shared[set] < sizes[set] + arrlen(ops) - shared[set])
        set++;
    bool has_set = ops && set < MOST_OP_SETS;
    if (has_set && !sizes[set]) {
        array_for_each (op, ops)
            join_sets(signatures, op->key, 1 << set);
    }
    arrfree(ops);
    return has_set ? set + 1 : 0;
}

/* The median follows the number of tokens in the step. A sum would also follow a growing cache. */
static int median_magnitude(const int64_t counts[MAGNITUDE_COUNT])
{
    int64_t all = 0;
    for (int magnitude = 0; magnitude < MAGNITUDE_COUNT; magnitude++)
        all += counts[magnitude];
    int median = 0;
    for (int64_t seen = 0; 2 * seen < all && median < MAGNITUDE_COUNT - 1; seen += counts[median])
        median++;
    return median;
}

/* A step that replays a graph allocates only its inputs and outputs, which say nothing. */
static int tensor_magnitude(const struct signature_period *period)
{
    int magnitude = 0, end = period->work_ns ? ON_HOST_IN_MODULE : BLOCK_SOURCE_COUNT;
    for (int source = 0; !magnitude && !period->replays && source < end; source++)
        magnitude = median_magnitude(period->blocks[source]);
    return magnitude;
}

static int op_set_of_any(struct signatures *signatures)
{
    struct map *sets = &signatures->sets_by_work;
    int64_t key = (int64_t)signatures->period.work_key;
    if (signatures->period.lacks_ops)
        return (int)(uint8_t)map_get(sets, key, 0);
    if (map_size(sets) >= MOST_WORK_KEYS)
        map_free(sets);
    int set = op_set_of(signatures);
    map_put(sets, key, set);
    return set;
}

/* Without ops, nothing tells a tensor from a workspace. */
static int tensor_magnitude_of_any(struct signatures *signatures)
{
    const struct signature_period *period = &signatures->period;
    int64_t mean = period->magnitudes * MEAN_MAGNITUDE_PARTS / MAX(period->allocations, 1);
    if (!period->lacks_ops) {
        int magnitude = tensor_magnitude(period);
        map_put(&signatures->tensors_by_blocks, mean, magnitude);
        return magnitude;
    }
    for (int64_t i = 0; mean && i < (int64_t)2 * MAGNITUDE_COUNT * MEAN_MAGNITUDE_PARTS; i++) {
        int64_t offset = i % 2 ? -(i + 1) / 2 : i / 2;
        int64_t known = map_get(&signatures->tensors_by_blocks, mean + offset, NONE);
        if (known != NONE)
            return (uint8_t)known ? (int)MIN(MAX((uint8_t)known - offset / MEAN_MAGNITUDE_PARTS, 1),
                                             MAGNITUDE_COUNT - 1)
                                  : 0;
    }
    return 0;
}

static int64_t signature_of(struct signatures *signatures, const struct profile *profile,
                            const struct slice *last)
{
    const struct signature_period *period = &signatures->period;
    struct step_signature signature = {.op_set = op_set_of_any(signatures)};
    if (!period->trains && last->cut.rule != RULE_OPTIMIZER &&
        last->cut.rule != RULE_TRAINING_CALLS) {
        signature.magnitudes[OF_TENSORS] = tensor_magnitude_of_any(signatures);
        signature.magnitudes[OF_WORK] =
            slice_lacks_kernels(last, profile) ? 0 : magnitude_of(period->work_ns);
    }
    return step_signature_pack(signature);
}

int64_t signatures_add(struct signatures *signatures, const struct profile *profile,
                       const struct slice *slice)
{
    if (slice->cut.retracts_steps) {
        map_free(&signatures->sets_of_ops);
        map_free(&signatures->sets_by_work);
        memset(signatures->set_sizes, 0, sizeof(signatures->set_sizes));
    }
    add_detail(&signatures->period, profile, &slice->detail);
    signatures->period.lacks_ops |= slice->lacks_ops || slice->has_gap;
    signatures->period.replays |= slice->has_graph_launches;
    if (!slice->ends_period)
        return 0;
    /* Step 0 has the set-up, and a window of time has whatever fell into it. */
    bool has_signature = slice->cut.is_step && slice->cut.number && slice->cut.rule != RULE_WINDOWS;
    int64_t signature = has_signature ? signature_of(signatures, profile, slice) : 0;
    map_free(&signatures->period.ops);
    signatures->period = (struct signature_period){0};
    return signature;
}

void signatures_save(const struct signatures *signatures, struct state_row **rows)
{
    state_put_map(rows, STATE_OP_SETS, &signatures->sets_of_ops);
    state_put_map(rows, STATE_OP_SET_OF_WORK, &signatures->sets_by_work);
    state_put_map(rows, STATE_TENSOR_MAGNITUDE, &signatures->tensors_by_blocks);
}

void signatures_restore(struct signatures *signatures, const struct state_row *row)
{
    struct map_entry op;
    if (state_get(row, STATE_OP_SETS, &op))
        join_sets(signatures, op.key, op.value);
    state_get_map(row, STATE_OP_SET_OF_WORK, &signatures->sets_by_work);
    state_get_map(row, STATE_TENSOR_MAGNITUDE, &signatures->tensors_by_blocks);
}

void signatures_free(struct signatures *signatures)
{
    map_free(&signatures->sets_of_ops);
    map_free(&signatures->sets_by_work);
    map_free(&signatures->tensors_by_blocks);
    map_free(&signatures->period.ops);
}
