/* Finds which tensors of a pass have no batch dimension, as a mask of [T, T] or a position bias of
 * [1, heads, T, T] has none. A smaller batch leaves those as they are.
 *
 * A linear layer flattens [B, T, width] to [B * T, width], so such a pair of tensors gives the
 * batch size and the length. */
#include "profile/analysis/fitting/need.h"

#include "profile/frameworks/pytorch_memory.h"

/* What the tensors of one moment show. */
struct layout {
    struct map weight_sizes; /* has each size of a matrix of parameters, paired with its module */
    struct map widths;       /* has those sizes alone */
    struct map rows;         /* has the first size of each matrix that is likely to hold data */
    struct map outputs;      /* has both sizes of each matrix that a module's weights made */
    struct map site_blocks;  /* how many blocks each site has */
    int64_t batch, length;   /* 0 if unknown */
};

static bool is_of_pass(const struct moment *moment, const struct need_block *block)
{
    enum memory_phase phase = block->held.request.phase;
    return (phase == DURING_FORWARD || phase == DURING_EVALUATION) &&
           block->held.kind != KIND_PARAMETERS && is_of_period(moment, block);
}

static void note_matrix(struct layout *layout, const struct need_block *block)
{
    int64_t rows = block->held.request.shape.sizes[0], width = block->held.request.shape.sizes[1];
    bool is_output = map_get(&layout->weight_sizes, pair_key(block->held.module, width), false);
    if (is_output)
        map_put(&layout->outputs, pair_key(rows, width), true);
    if (is_output || rows != width)
        map_put(&layout->rows, rows, true);
}

static struct layout layout_of(const struct need *need, const struct moment *moment)
{
    struct layout layout = {0};
    array_for_each (block, moment->blocks) {
        const struct shape *shape = &block->held.request.shape;
        for (int i = 0; i < 2 && block->held.kind == KIND_PARAMETERS && shape->rank == 2; i++) {
            map_put(&layout.weight_sizes, pair_key(block->held.module, shape->sizes[i]), true);
            map_put(&layout.widths, shape->sizes[i], true);
        }
    }
    array_for_each (block, moment->blocks) {
        if (!is_of_pass(moment, block))
            continue;
        map_add(&layout.site_blocks, block->held.site, 1);
        if (block->held.request.shape.rank == 2 &&
            !op_is_cast(profile_text(need->profile, site_of(need, block)->op)))
            note_matrix(&layout, block);
    }
    array_for_each (block, moment->blocks) {
        const struct shape *shape = &block->held.request.shape;
        if (!is_of_pass(moment, block) || shape->rank != 3 || !shape_bytes(shape))
            continue;
        int64_t tokens = shape->sizes[0] * shape->sizes[1], most = layout.batch * layout.length;
        if (map_get(&layout.rows, tokens, false) &&
            (tokens > most || (tokens == most && shape->sizes[0] < layout.batch))) {
            layout.batch = shape->sizes[0];
            layout.length = shape->sizes[1];
        }
    }
    return layout;
}

/* Whether the shape is [T, width], or begins with 1 to be broadcast over the batch. */
static bool has_only_length(const struct layout *layout, const struct shape *shape, bool is_square)
{
    bool has_length = false;
    for (int64_t i = 0; i < shape->rank - 1; i++) {
        int64_t size = shape->sizes[i];
        /* A bias may have as many heads as the batch has rows. */
        if (size % (layout->batch * layout->length) == 0 || (size == layout->batch && !is_square))
            return false;
        has_length |= size == layout->length;
    }
    return has_length && (shape->rank == 2 || shape->sizes[0] == 1);
}

static enum batch_dimension dimension_of(const struct layout *layout,
                                         const struct need_block *block)
{
    const struct shape *shape = &block->held.request.shape;
    if (shape->rank < 2 || !shape_bytes(shape))
        return block->held.bytes < TAPE_SMALLEST_SHAPED_BYTES ? BATCH_PRESENT : BATCH_ASSUMED;
    int64_t first = shape->sizes[0], last = shape->sizes[shape->rank - 1];
    bool is_square = shape->sizes[shape->rank - 2] == last;
    /* A loop over the samples makes as many such tensors as the batch has rows. */
    if (layout->batch > 1 && has_only_length(layout, shape, is_square))
        return map_get(&layout->site_blocks, block->held.site, 0) < layout->batch &&
                       layout->batch != layout->length
                   ? BATCH_ABSENT
                   : BATCH_UNLIKELY;
    if (shape->rank == 2 && map_get(&layout->outputs, pair_key(first, last), false))
        return BATCH_PRESENT;
    bool is_of_data = map_get(&layout->rows, first, false);
    if (is_square && (shape->rank == 2 ? !is_of_data : first == 1 && layout->batch != 1))
        return BATCH_UNLIKELY;
    if (!layout->batch)
        return shape->rank > 3 || (shape->rank == 2 && is_of_data) ? BATCH_PRESENT : BATCH_ASSUMED;
    int64_t tokens = layout->batch * layout->length;
    /* [heads, T, T] cannot be told from [B, T, T] or [B * heads, T, T]. */
    if (shape->rank == 3 && is_square && !map_get(&layout->widths, last, false))
        return BATCH_ASSUMED;
    return first == layout->batch || first == tokens ? BATCH_PRESENT : BATCH_ASSUMED;
}

static bool is_kept(const struct moment *moment, const struct need_block *block)
{
    return block->held.kind == KIND_PERSISTENT || !is_of_period(moment, block);
}

/* A model that keeps [n, T, T] from step to step is likely to have n heads. */
static bool replaces_kept_square(const struct need *need, const struct need_block *block)
{
    const struct shape *shape = &block->held.request.shape;
    if (shape->rank != 3 || shape->sizes[1] != shape->sizes[2])
        return false;
    array_for_each (moment, need->moments) {
        if (moment->is_earlier &&
            array_find(old, moment->blocks,
                       old->held.site == block->held.site && is_kept(moment, old)))
            return true;
    }
    return false;
}

void need_find_batch_dimensions(struct need *need)
{
    array_for_each (moment, need->moments) {
        struct layout layout = layout_of(need, moment);
        array_for_each (block, moment->blocks) {
            if (is_of_pass(moment, block))
                block->batch_dimension = dimension_of(&layout, block);
            if (moment == need->moments && block->batch_dimension == BATCH_ASSUMED &&
                replaces_kept_square(need, block))
                block->batch_dimension = BATCH_UNLIKELY;
        }
        map_free(&layout.weight_sizes);
        map_free(&layout.widths);
        map_free(&layout.rows);
        map_free(&layout.outputs);
        map_free(&layout.site_blocks);
    }
}

/* A mask that the model kept from an earlier step has been replaced by the new one. One that the
 * moment does not show may have been there too. */
static void carry_to(struct moment *earlier, const struct need_block *new, int64_t own_count)
{
    struct need_block copy = {new->held,
                              new->bytes,
                              USE_FIXED,
                              .layer = NONE,
                              .batch_ratio[GUESS_HIGH] = 1,
                              .autocast_ratio[GUESS_HIGH] = 1};
    for (struct need_block *old = earlier->blocks; old < earlier->blocks + own_count; old++) {
        if (old->held.site != new->held.site)
            continue;
        /* It has the ratio of its site. */
        if (old->use == USE_BATCH && is_of_period(earlier, old) && old->held.request.shape.rank)
            return;
        if (old->bytes < new->bytes && is_kept(earlier, old)) {
            copy.batch_ratio[GUESS_LOW] = copy.autocast_ratio[GUESS_LOW] =
                new->batch_dimension == BATCH_ABSENT;
            *old = copy;
            return;
        }
    }
    if (earlier->phase != DURING_OPTIMIZER)
        arrput(earlier->blocks, copy);
}

void need_carry_unbatched(struct need *need)
{
    array_for_each (moment, need->moments) {
        if (!moment->is_earlier)
            continue;
        int64_t own_count = arrlen(moment->blocks);
        array_for_each (block, need->moments->blocks) {
            if (block->use == USE_BATCH && block->batch_dimension >= BATCH_UNLIKELY)
                carry_to(moment, block, own_count);
        }
    }
}
