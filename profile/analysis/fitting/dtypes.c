/* Finds whether the failing pass ran in another dtype than earlier ones, as a call outside autocast
 * does. Ops are matched by their place in the model, whichever line called that. */
#include "profile/analysis/fitting/need.h"

#include "profile/frameworks/names.h"

/* The largest tensor that an op has made in the failing pass, and in an earlier one. */
struct op_results {
    struct shape now, before;
    bool is_product;
};

static bool is_result(const struct need_block *block)
{
    enum memory_phase phase = block->held.request.phase;
    return (block->held.kind == KIND_ACTIVATIONS || block->held.kind == KIND_UNKNOWN) &&
           (phase == DURING_FORWARD || phase == DURING_EVALUATION) && !block->is_converted &&
           shape_bytes(&block->held.request.shape);
}

static int64_t op_key(const struct need *need, const struct need_block *block)
{
    return pair_key(site_of(need, block)->node, site_of(need, block)->op);
}

static bool is_retyped(const struct op_results *op)
{
    return op->now.rank && op->before.rank &&
           tape_dtype(op->now.dtype).bytes != tape_dtype(op->before.dtype).bytes;
}

/* Autocast copies float32 weights, and the inputs of products, in the model's own modules. */
static bool had_autocast(const struct need *need, int64_t dtype)
{
    array_for_each (moment, need->moments) {
        if (moment->is_earlier &&
            array_find(block, moment->blocks,
                       block->is_converted && block->held.module &&
                           block->held.kind == KIND_ACTIVATIONS && block->held.request.shape.rank &&
                           block->held.request.shape.dtype == dtype))
            return true;
    }
    return false;
}

/* `example` is an op whose dtype has changed. */
static struct dtype_change change_of(const struct need *need, const struct op_results *ops,
                                     const struct op_results *example)
{
    struct dtype_change change = {true, .now = example->now.dtype, .before = example->before.dtype};
    change.is_throughout =
        !array_find(op, ops, op->now.rank && op->now.dtype == change.before && op->before.rank);
    change.has_left_autocast = change.is_throughout && tape_dtype(change.now).bytes == 4 &&
                               tape_dtype(change.before).bytes == 2 &&
                               had_autocast(need, change.before);
    return change;
}

void need_compare_dtypes(struct need *need)
{
    struct names names = {.profile = need->profile};
    struct op_results *ops = NULL;
    struct map indexes = {0};
    array_for_each (moment, need->moments) {
        array_for_each (block, moment->blocks) {
            bool is_now = moment == need->moments && is_of_period(moment, block);
            if (!is_result(block) || !(is_now || moment->is_earlier))
                continue;
            struct op_results *op =
                array_at_key(ops, &indexes, op_key(need, block), (struct op_results){0});
            struct shape *largest = is_now ? &op->now : &op->before;
            op->is_product = name_has(&names, site_of(need, block)->op, NAME_BLAS);
            if (shape_elements(&block->held.request.shape) > shape_elements(largest))
                *largest = block->held.request.shape;
        }
    }
    /* Products are what autocast is for, so they are the best example. */
    const struct op_results *example = array_find(op, ops, is_retyped(op) && op->is_product)
                                           ?: array_find(op, ops, is_retyped(op));
    if (example)
        need->dtype_change = change_of(need, ops, example);
    array_for_each (moment, need->moments) {
        array_for_each (block, moment->blocks) {
            int64_t index = map_get(&indexes, op_key(need, block), NONE);
            block->is_retyped = ops && index != NONE && is_retyped(&ops[index]);
        }
    }
    arrfree(ops);
    map_free(&indexes);
    names_free(&names);
}
