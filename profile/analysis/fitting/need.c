#include "profile/analysis/fitting/need.h"

#include "profile/frameworks/names.h"
#include "profile/frameworks/pytorch_memory.h"

enum {
    /* A vocabulary is at least this many times as large as the model is wide. */
    VOCABULARY_PER_WIDTH = 4,
    LEAST_VOCABULARY = 1000,
};

/* What is known while the blocks are sorted. */
struct sorting {
    struct need *need;
    struct names names;
    struct map layer_of_module;
    struct map parameter_sizes; /* first sizes, by count of elements, alone and with the module */
    struct map leading_sizes;   /* bytes of the forward pass's tensors, by their first size */
    struct map failing_sites;   /* has those with a block from the period of the failure */
};

enum memory_phase failure_phase(const struct profile *profile, const struct snapshot *failure)
{
    int64_t traits = profile->sites[failure->site].traits;
    if (failure->request.phase)
        return failure->request.phase;
    return traits & EXEC_OPTIMIZER                      ? DURING_OPTIMIZER
           : traits & (EXEC_BACKWARD | EXEC_RECOMPUTED) ? DURING_BACKWARD
           : traits & EXEC_FORWARD                      ? DURING_FORWARD
                                                        : DURING_UNKNOWN;
}

static int64_t last_size(const struct shape *shape)
{
    return shape->rank > 1 ? shape->sizes[shape->rank - 1] : 0;
}

/* Moments. */

static int oldest_first(const void *a, const void *b)
{
    const struct need_block *x = a, *y = b;
    return ORDER(x->held.allocated_at, y->held.allocated_at) ?: ORDER(x->held.site, y->held.site);
}

static void add_block(struct moment *moment, const struct held_block *held)
{
    int64_t bytes = shape_bytes(&held->request.shape);
    bytes = bytes && bytes < held->bytes ? bytes : held->bytes;
    moment->slack += (double)(held->bytes - bytes);
    arrput(moment->blocks, ((struct need_block){*held, (double)bytes, .layer = NONE}));
}

static void add_moment(struct need *need, const struct snapshot *snapshot, enum memory_phase phase)
{
    const struct profile *profile = need->profile;
    struct moment moment = {snapshot, phase,
                            .is_earlier = snapshot->time < need->failure->period_start};
    array_for_each (held, profile->held_blocks) {
        if (held->snapshot == snapshot - profile->snapshots)
            add_block(&moment, held);
    }
    array_sort(moment.blocks, oldest_first);
    if (snapshot == need->failure)
        add_block(&moment, &(struct held_block){.site = snapshot->site,
                                                .module = profile->sites[snapshot->site].module,
                                                .bytes = snapshot->requested,
                                                .allocated_at = snapshot->time,
                                                .freed_at = NONE,
                                                .request = snapshot->request,
                                                .traits = profile->sites[snapshot->site].traits});
    arrput(need->moments, moment);
}

static void add_moments(struct need *need)
{
    static const enum memory_phase phases[SNAPSHOT_PURPOSE_COUNT] = {
        [SNAPSHOT_FORWARD] = DURING_FORWARD,     [SNAPSHOT_EARLIER_FORWARD] = DURING_FORWARD,
        [SNAPSHOT_BACKWARD] = DURING_BACKWARD,   [SNAPSHOT_EARLIER_BACKWARD] = DURING_BACKWARD,
        [SNAPSHOT_OPTIMIZER] = DURING_OPTIMIZER, [SNAPSHOT_EVALUATION] = DURING_EVALUATION,
    };
    const struct snapshot *failure = need->failure;
    add_moment(need, failure, need->phase);
    array_for_each (snapshot, need->profile->snapshots) {
        if (snapshot->device == failure->device && snapshot->level == failure->level &&
            snapshot->time <= failure->time && (uint64_t)snapshot->purpose < COUNT_OF(phases) &&
            phases[snapshot->purpose])
            add_moment(need, snapshot, phases[snapshot->purpose]);
    }
    array_for_each (step, need->profile->steps)
        need->has_updated |= step->rule == RULE_OPTIMIZER && step->end < failure->time;
    array_for_each (moment, need->moments)
        need->has_updated |= moment->is_earlier && moment->phase == DURING_OPTIMIZER;
    need->has_trained =
        array_find(moment, need->moments,
                   moment->phase == DURING_BACKWARD || moment->phase == DURING_OPTIMIZER);
    need->has_all_grads = need->has_updated || need->phase == DURING_OPTIMIZER;
}

/* Layers and parameters. */

static int64_t find_layer(struct need *need, const char *module)
{
    for (const char *part = module; (part = strchr(part, '/'));) {
        size_t digits = strspn(++part, "0123456789");
        if (!digits || (part[digits] && part[digits] != '/'))
            continue;
        size_t length = part + digits - module;
        const struct layer *layer = array_find_or_add(
            known, need->layers,
            strlen(known->path) == length && strncmp(known->path, module, length) == 0,
            (struct layer){must_format("%.*s", (int)length, module), (int)(part - module), 0,
                           false});
        return layer - need->layers;
    }
    return NONE;
}

static int64_t layer_of(struct sorting *sorting, string_id module)
{
    int64_t layer = map_get(&sorting->layer_of_module, module, INT64_MAX);
    if (layer == INT64_MAX) {
        layer = find_layer(sorting->need, profile_text(sorting->need->profile, module));
        map_put(&sorting->layer_of_module, module, layer);
    }
    return layer;
}

static int64_t size_key(string_id module, const struct shape *shape)
{
    return pair_key(module, shape_elements(shape));
}

static void note_parameter(struct sorting *sorting, const struct need_block *block)
{
    struct need *need = sorting->need;
    const struct shape *shape = &block->held.request.shape;
    int64_t layer = layer_of(sorting, block->held.module);
    need->has_parameters = true;
    if (layer != NONE)
        need->layers[layer].parameter_bytes += block->bytes;
    if (!shape_elements(shape))
        return;
    map_put(&sorting->parameter_sizes, size_key(0, shape), shape->sizes[0]);
    map_put(&sorting->parameter_sizes, size_key(block->held.module, shape), shape->sizes[0]);
    if (module_is_of_classifier(profile_text(need->profile, block->held.module)))
        return;
    if (layer == NONE && shape->rank == 2 && shape->sizes[0] >= LEAST_VOCABULARY &&
        shape->sizes[0] / VOCABULARY_PER_WIDTH >= shape->sizes[1] &&
        shape_elements(shape) > shape_elements(&need->embedding))
        need->embedding = *shape;
}

/* The batch. */

static bool is_in_failing_pass(const struct need *need, const struct need_block *block)
{
    return block->held.request.phase ==
           (need->phase == DURING_EVALUATION ? DURING_EVALUATION : DURING_FORWARD);
}

static bool is_parameter_cast(const struct sorting *sorting, const struct need_block *block)
{
    const struct need *need = sorting->need;
    const struct shape *shape = &block->held.request.shape;
    /* A batch of 4096 tokens has as many elements as a weight of 4096 rows, but not its shape. */
    return map_get(&sorting->parameter_sizes, size_key(block->held.module, shape), NONE) ==
               shape->sizes[0] &&
           op_is_cast(profile_text(need->profile, site_of(need, block)->op));
}

/* Whether it is from an earlier period than the failure's, and not for that period alone. */
static bool is_lasting(const struct need *need, const struct need_block *block)
{
    const struct held_block *held = &block->held;
    return held->allocated_at < need->failure->period_start &&
           (held->kind == KIND_PERSISTENT || held->freed_at == NONE ||
            held->freed_at > need->failure->time);
}

/* Ops flatten the batch with other sizes, so the smallest first size that matters is taken. */
static void find_batch_rows(struct sorting *sorting)
{
    struct need *need = sorting->need;
    int64_t total = 0;
    array_for_each (moment, need->moments) {
        array_for_each (block, moment->blocks) {
            const struct shape *shape = &block->held.request.shape;
            enum block_kind kind = block->held.kind;
            /* Outputs are joined along the batch, but a model's cache is not. */
            if (shape->rank < 2 || (block->held.request.extensions && !block->held.module) ||
                !is_in_failing_pass(need, block) || is_parameter_cast(sorting, block) ||
                is_lasting(need, block) ||
                (kind != KIND_ACTIVATIONS && kind != KIND_PERSISTENT && kind != KIND_UNKNOWN))
                continue;
            bool counts = !moment->is_earlier && is_of_period(moment, block) &&
                          block->batch_dimension < BATCH_UNLIKELY;
            map_add(&sorting->leading_sizes, shape->sizes[0], counts ? block->held.bytes : 0);
            total += counts ? block->held.bytes : 0;
        }
    }
    struct map_entry *sizes = map_entries(&sorting->leading_sizes);
    array_for_each (size, sizes) {
        if (size->key > 0 && size->value > total / 25 &&
            (!need->batch_rows || size->key < need->batch_rows))
            need->batch_rows = size->key;
    }
    arrfree(sizes);
}

static enum block_use use_of_kind(enum block_kind kind)
{
    switch (kind) {
    case KIND_PARAMETERS:
    case KIND_UNSHARDED_PARAMETERS:
    case KIND_GRADIENT_BUCKETS:
        return USE_FIXED;
    case KIND_GRADIENTS:
        return USE_GRADIENT;
    case KIND_OPTIMIZER_STATE:
        return USE_STATE;
    case KIND_WORKSPACE:
        return USE_WORKSPACE;
    default:
        return USE_BATCH;
    }
}

static bool may_have_batch_size(const struct sorting *sorting, const struct shape *shape)
{
    /* The last of several sizes is that of the features. */
    for (int64_t i = 0; i < shape->rank - (shape->rank > 1); i++) {
        if (map_get(&sorting->leading_sizes, shape->sizes[i], NONE) != NONE)
            return true;
    }
    return !shape->rank || !map_size(&sorting->leading_sizes);
}

/* Whether the failing pass got past the block's site, and made no other block there. Sites are
 * numbered as they come. */
static bool is_made_once(const struct sorting *sorting, const struct need_block *block)
{
    return block->held.site < sorting->need->failure->site &&
           !map_get(&sorting->failing_sites, block->held.site, false);
}

static enum block_use use_of(struct sorting *sorting, const struct moment *moment,
                             const struct need_block *block)
{
    const struct need *need = sorting->need;
    const struct shape *shape = &block->held.request.shape;
    enum memory_phase phase = block->held.request.phase;
    enum block_use use = use_of_kind(block->held.kind);
    if (use != USE_BATCH)
        return use;
    if (phase == DURING_OPTIMIZER)
        return is_of_period(moment, block) ? USE_OPTIMIZER_SCRATCH : USE_FIXED;
    /* Flat buffers outside the model are buckets of gradients or parameters. */
    if (phase == DURING_SAVE || is_parameter_cast(sorting, block) ||
        (shape->rank == 1 && !block->held.module))
        return USE_FIXED;
    bool has_batch_rows =
        shape->rank && map_get(&sorting->leading_sizes, shape->sizes[0], NONE) != NONE;
    /* A first batch comes before the model has run. */
    if (phase == DURING_SET_UP && !need->has_updated && shape->rank > 1 &&
        shape->sizes[0] == need->batch_rows)
        return USE_BATCH;
    if (phase == DURING_SET_UP)
        return has_batch_rows || !shape->rank ? USE_MAYBE_BATCH : USE_FIXED;
    /* A model's mode is known only after its first op, which so passes for training. */
    if (need->phase == DURING_EVALUATION && phase != DURING_EVALUATION)
        return need->has_trained ? USE_FIXED : USE_BATCH;
    /* A model may make a table or a mask in one call, and keep it for all others. */
    if (is_lasting(need, block) && phase == DURING_FORWARD && !may_have_batch_size(sorting, shape))
        return USE_FIXED;
    if (is_lasting(need, block) && phase == DURING_FORWARD && is_made_once(sorting, block))
        return USE_MAYBE_BATCH;
    bool outlives_steps = block->held.kind == KIND_PERSISTENT
                              ? is_lasting(need, block)
                              : !is_of_period(moment, block) && block->held.freed_at == NONE;
    if (outlives_steps || (need->phase != DURING_EVALUATION && phase == DURING_EVALUATION))
        return USE_MAYBE_BATCH;
    /* A gradient is a temporary until autograd hands it to its parameter. */
    if (phase == DURING_BACKWARD && shape_elements(shape) &&
        map_get(&sorting->parameter_sizes, size_key(0, shape), false)) {
        bool is_own =
            map_get(&sorting->parameter_sizes, size_key(block->held.module, shape), false);
        return !has_batch_rows ? USE_FIXED : is_own ? USE_MAYBE_BATCH : USE_BATCH;
    }
    return USE_BATCH;
}

/* Cross entropy's blocks give the vocabulary. Before it has run, only the logits can. */
static void find_vocabulary(struct sorting *sorting)
{
    struct need *need = sorting->need;
    double largest = 0;
    array_for_each (moment, need->moments) {
        array_for_each (block, moment->blocks) {
            int64_t size = last_size(&block->held.request.shape);
            bool is_of_loss = name_has(&sorting->names, site_of(need, block)->op, NAME_LOG_SOFTMAX);
            bool is_of_head = size == need->embedding.sizes[0] && block->use == USE_BATCH &&
                              layer_of(sorting, block->held.module) == NONE;
            if (size >= LEAST_VOCABULARY && (is_of_loss || is_of_head) && block->bytes > largest) {
                largest = block->bytes;
                need->vocabulary = size;
            }
        }
    }
}

static void find_downsampling(struct sorting *sorting)
{
    struct need *need = sorting->need;
    array_for_each (site, need->profile->sites) {
        int64_t layer = op_may_downsample(profile_text(need->profile, site->op))
                            ? layer_of(sorting, site->module)
                            : NONE;
        if (layer != NONE)
            need->layers[layer].may_downsample = true;
    }
}

static void sort_blocks(struct sorting *sorting)
{
    struct need *need = sorting->need;
    array_for_each (moment, need->moments) {
        array_for_each (block, moment->blocks)
            block->use = use_of(sorting, moment, block);
    }
    find_vocabulary(sorting);
    array_for_each (moment, need->moments) {
        array_for_each (block, moment->blocks) {
            block->is_cast =
                block->held.kind != KIND_PARAMETERS && is_parameter_cast(sorting, block);
            block->is_converted = block->held.request.phase != DURING_SET_UP &&
                                  block->held.kind != KIND_PARAMETERS &&
                                  op_is_cast(profile_text(need->profile, site_of(need, block)->op));
            if (block->use != USE_BATCH)
                continue;
            block->is_in_failing_pass = !moment->is_earlier && is_of_period(moment, block) &&
                                        is_in_failing_pass(need, block);
            int64_t layer = layer_of(sorting, block->held.module);
            block->is_scratch = block->held.kind == KIND_TEMPORARIES &&
                                !block->held.request.shape.rank &&
                                block->held.bytes >= TAPE_SMALLEST_SHAPED_BYTES;
            block->is_logits =
                need->vocabulary && last_size(&block->held.request.shape) == need->vocabulary;
            const struct site *site = site_of(need, block);
            block->is_log_probabilities = block->is_logits && site->traits & EXEC_WITH_GRAD &&
                                          block->held.request.phase == DURING_FORWARD &&
                                          name_has(&sorting->names, site->op, NAME_LOG_SOFTMAX);
            if (!block->is_logits && !block->is_scratch &&
                block->held.request.phase == DURING_FORWARD && is_of_period(moment, block))
                block->layer = layer;
        }
    }
}

struct need need_of(const struct profile *profile, const struct snapshot *failure)
{
    struct need need = {profile, failure, .phase = failure_phase(profile, failure)};
    struct sorting sorting = {&need, .names = {.profile = profile}};
    add_moments(&need);
    array_for_each (block, need.moments->blocks) {
        if (block->held.kind == KIND_PARAMETERS)
            note_parameter(&sorting, block);
        if (is_of_period(need.moments, block))
            map_put(&sorting.failing_sites, block->held.site, true);
    }
    need_find_batch_dimensions(&need);
    find_batch_rows(&sorting);
    sort_blocks(&sorting);
    find_downsampling(&sorting);
    need_find_growth(&need);
    need_compare_dtypes(&need);
    need_compare_batches(&need);
    need_find_training(&need);
    need_find_prefill(&need);
    need_carry_unbatched(&need);
    names_free(&sorting.names);
    map_free(&sorting.layer_of_module);
    map_free(&sorting.parameter_sizes);
    map_free(&sorting.leading_sizes);
    map_free(&sorting.failing_sites);
    return need;
}

void need_free(struct need *need)
{
    array_for_each (moment, need->moments)
        arrfree(moment->blocks);
    array_for_each (layer, need->layers)
        free(layer->path);
    arrfree(need->moments);
    arrfree(need->layers);
    arrfree(need->gatherings);
}
