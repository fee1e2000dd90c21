#include "profile/analysis/fitting/projection.h"

#include <math.h>

enum {
    /* Cross entropy's backward holds the log-probabilities and two gradients of their size. */
    LOGIT_COPIES_IN_BACKWARD = 3,
    /* A backward function holds the gradients of its output and of its input. */
    TEMPORARIES_IN_BACKWARD = 2,
    /* A block that is this many times smaller than a layer's largest is a statistic, not its
     * output. */
    SMALLEST_OUTPUT_DIVISOR = 32,
};

/* Some of what a forward pass holds at its end, such as masks, is freed before backward begins. */
#define SHARE_KEPT_FOR_BACKWARD 0.85

/* One layer's activations at one moment. */
struct layer_bytes {
    double all, largest;
    int64_t largest_site, calls; /* A layer may be called more than once in a pass. */
    double output;               /* which the next layer keeps even if it is checkpointed */
};

/* The bytes of one moment, after the changes. */
struct sums {
    double of_use[USE_COUNT]; /* USE_BATCH has only what the next three do not */
    double before_layers, in_layers, logits;
    /* The rest are parts of those. */
    double held_logits; /* from the forward pass */
    double unbatched;   /* outside the layers; the model may keep those for its next call */
    double largest_logits, largest_other;
    struct layer_bytes *layers;
    int64_t last_layer; /* to have begun, or NONE */
};

struct projection {
    const struct need *need;
    const struct changes *changes;
    enum guess guess;
};

static double divided(double bytes, int64_t divisor)
{
    return divisor > 1 ? bytes / (double)divisor : bytes;
}

static double if_high(const struct projection *p, double bytes)
{
    return p->guess == GUESS_HIGH ? bytes : 0;
}

/* The bytes of something that has the type of the weights. */
static double as_weights(const struct projection *p, double bytes)
{
    return p->changes->halves_weights ? bytes / 2 : bytes;
}

/* A job that so far has not trained, and records no graph, never will. */
static bool trains(const struct projection *p)
{
    return p->need->is_training &&
           !(p->changes->skips_autograd && p->need->idle_graph == IDLE_GRAPH_POSSIBLE);
}

/* A bound has to hold whether or not an idle graph was going to be differentiated. */
static bool counts_backward(const struct projection *p)
{
    return trains(p) && (p->need->idle_graph != IDLE_GRAPH_POSSIBLE || p->guess == GUESS_HIGH);
}

static double all_gradients(const struct projection *p)
{
    return trains(p) ? as_weights(p, p->need->gradients[p->guess]) : 0;
}

static double all_state(const struct projection *p)
{
    return trains(p) || p->need->is_state_known ? as_weights(p, p->need->state[p->guess]) : 0;
}

/* With 16-bit weights, autocast has nothing to copy. Other tensors may or may not be halved. */
static double retyped_bytes(const struct projection *p, const struct need_block *block)
{
    bool is_of_weights = block->held.kind == KIND_PARAMETERS || block->use == USE_GRADIENT ||
                         block->use == USE_STATE || block->use == USE_OPTIMIZER_SCRATCH;
    if (p->changes->halves_weights && block->is_cast)
        return 0;
    return is_of_weights || p->guess == GUESS_LOW ? as_weights(p, block->bytes) : block->bytes;
}

static bool shrinks_with_batch(const struct projection *p, const struct need_block *block)
{
    if (p->guess == GUESS_LOW || block->is_scratch)
        return block->batch_dimension != BATCH_ABSENT;
    return block->batch_dimension <= (p->changes->doubts_batch ? BATCH_PRESENT : BATCH_ASSUMED);
}

static double changed_bytes(const struct projection *p, const struct need_block *block)
{
    double bytes = retyped_bytes(p, block);
    double ratio =
        (p->changes->uses_autocast ? block->autocast_ratio : block->batch_ratio)[p->guess];
    if (!ratio || (p->changes->frees && p->changes->frees(block)))
        return 0;
    if (block->is_scratch && p->guess == GUESS_LOW)
        return p->changes->loss_chunks > 1 || p->changes->batch_divisor > 1 ? 0 : bytes;
    if (!is_of_batch(block) || (block->use == USE_MAYBE_BATCH && p->guess == GUESS_HIGH))
        return bytes;
    /* Ops take scratch for the largest tensors, which chunks make smaller. */
    if (block->is_scratch)
        bytes = divided(bytes, p->changes->loss_chunks);
    return divided(bytes * ratio, shrinks_with_batch(p, block) ? p->changes->batch_divisor : 1);
}

/* A layer's output is its last block. That may have been freed, so the low guess is its smallest.
 */
static void find_outputs(const struct projection *p, const struct moment *moment, struct sums *sums)
{
    array_for_each (block, moment->blocks) {
        if (block->layer == NONE)
            continue;
        struct layer_bytes *layer = &sums->layers[block->layer];
        double bytes = changed_bytes(p, block);
        if (bytes * SMALLEST_OUTPUT_DIVISOR >= layer->largest &&
            (p->guess == GUESS_HIGH || !layer->output || bytes < layer->output))
            layer->output = bytes;
    }
}

static struct sums sums_of(const struct projection *p, const struct moment *moment)
{
    struct sums sums = {.layers = must_calloc(arrlen(p->need->layers) + 1, sizeof(*sums.layers)),
                        .last_layer = NONE};
    const struct snapshot *snapshot = moment->snapshot;
    double freed = 0;
    array_for_each (block, moment->blocks) {
        double bytes = changed_bytes(p, block);
        freed += p->changes->frees && p->changes->frees(block) ? block->bytes : 0;
        if (block->is_logits) {
            sums.logits += bytes;
            sums.held_logits += block->held.request.phase == DURING_FORWARD ? bytes : 0;
            sums.largest_logits = MAX(sums.largest_logits, bytes);
            continue;
        }
        if (block->use == USE_BATCH && block->batch_dimension == BATCH_ABSENT)
            sums.unbatched += block->layer == NONE ? bytes : 0;
        else if (block->use == USE_BATCH)
            sums.largest_other = MAX(sums.largest_other, bytes);
        if (block->layer != NONE) {
            struct layer_bytes *layer = &sums.layers[block->layer];
            sums.last_layer = layer->all ? sums.last_layer : block->layer;
            layer->all += bytes;
            if (bytes > layer->largest)
                *layer = (struct layer_bytes){layer->all, bytes, block->held.site, 0, 0};
            layer->calls += block->held.site == layer->largest_site && bytes == layer->largest;
            sums.in_layers += bytes;
        } else if (is_of_batch(block) && sums.last_layer == NONE && is_of_period(moment, block) &&
                   block->held.request.phase == DURING_FORWARD) {
            sums.before_layers += bytes;
        } else {
            sums.of_use[block->use] += bytes;
        }
    }
    find_outputs(p, moment, &sums);
    double kept = freed ? p->changes->bytes_kept[p->guess] : 0;
    kept = p->guess == GUESS_LOW ? MIN(kept, freed) : kept;
    sums.of_use[USE_FIXED] +=
        (double)MAX(memory_unattributed(p->need->profile, snapshot).bytes, 0) +
        if_high(p, moment->slack) + divided(kept, p->changes->batch_divisor);
    return sums;
}

/* What lasts from step to step, as it is once the job has warmed up. */
static double lasting(const struct projection *p, const struct sums *sums)
{
    int64_t divisor = p->changes->state_divisor;
    return sums->of_use[USE_FIXED] + sums->of_use[USE_MAYBE_BATCH] + sums->of_use[USE_WORKSPACE] +
           divided(all_state(p), divisor);
}

static bool accumulates(const struct projection *p)
{
    return p->need->phase != DURING_EVALUATION &&
           (p->changes->batch_divisor > 1 || (p->changes->frees && p->need->gatherings));
}

static double gradients_in_pass(const struct projection *p, const struct sums *sums)
{
    double seen = sums->of_use[USE_GRADIENT];
    return accumulates(p) ? MAX(seen, all_gradients(p)) : seen;
}

static double layer_outputs(const struct projection *p, const struct sums *sums)
{
    double bytes = 0;
    for (int64_t i = 0; i < arrlen(p->need->layers); i++)
        bytes +=
            sums->layers[i].output * (p->guess == GUESS_HIGH ? (double)sums->layers[i].calls : 1);
    return bytes;
}

static double total_of_pass(const struct projection *p, const struct sums *sums)
{
    const struct changes *changes = p->changes;
    double total = lasting(p, sums) + gradients_in_pass(p, sums) + sums->of_use[USE_BATCH] +
                   sums->of_use[USE_OPTIMIZER_SCRATCH] + sums->before_layers +
                   (changes->checkpoints_layers ? layer_outputs(p, sums) : sums->in_layers) +
                   divided(sums->logits, changes->loss_chunks);
    /* With the logits in chunks, the layers' own temporaries may come to the top. */
    if (changes->loss_chunks > 1 && sums->logits)
        total += if_high(p, TEMPORARIES_IN_BACKWARD *
                                (sums->largest_other + p->need->largest_trainable));
    return total;
}

/* In a first step, scratch tensors cannot be told from state that has no label yet. */
static double total_of_update(const struct projection *p, const struct sums *sums)
{
    const struct need *need = p->need;
    double state = all_state(p), scratch = sums->of_use[USE_OPTIMIZER_SCRATCH];
    if (!need->has_updated)
        scratch = MAX(sums->of_use[USE_STATE] + scratch - state, if_high(p, all_gradients(p)));
    if (p->changes->fuses_optimizer)
        scratch = 0;
    return lasting(p, sums) + divided(scratch, p->changes->state_divisor) +
           sums->of_use[USE_GRADIENT] + sums->of_use[USE_BATCH] + sums->before_layers +
           sums->in_layers + divided(sums->logits, p->changes->loss_chunks);
}

/* Backward runs each checkpointed layer again, beside the inputs of those before it. */
static double total_of_recomputation(const struct projection *p, const struct sums *sums)
{
    double most = 0;
    for (int64_t i = 0; i < arrlen(p->need->layers); i++) {
        const struct layer_bytes *layer = &sums->layers[i];
        most = MAX(most, divided(layer->all, p->guess == GUESS_LOW ? layer->calls : 1) -
                             layer->output +
                             if_high(p, (1 + TEMPORARIES_IN_BACKWARD) * layer->largest));
    }
    double gradients = gradients_in_pass(p, sums), outputs = layer_outputs(p, sums);
    double first = gradients + outputs, last = if_high(p, all_gradients(p));
    return lasting(p, sums) + sums->before_layers + most + MAX(first, last) +
           if_high(p, sums->held_logits - sums->largest_logits);
}

static bool is_alike(const struct layer *a, const struct layer *b)
{
    return a->family_length == b->family_length &&
           strncmp(a->path, b->path, a->family_length) == 0 &&
           a->parameter_bytes == b->parameter_bytes;
}

/* Counts the finished layers that are like the last one and keep about as much as `least`, which it
 * sets to the smallest of them. */
static int64_t count_regular_layers(const struct need *need, const struct sums *sums,
                                    struct layer_bytes *least)
{
    int64_t count = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t i = 0; i < arrlen(need->layers); i++) {
            const struct layer_bytes *layer = &sums->layers[i];
            if (i == sums->last_layer || !layer->all ||
                !is_alike(&need->layers[i], &need->layers[sums->last_layer]))
                continue;
            if (!least->all || layer->all < least->all)
                *least = *layer;
            count += pass && layer->all <= 1.25 * least->all && !need->layers[i].may_downsample;
        }
    }
    return count;
}

static int64_t number_of(const struct layer *layer)
{
    return strtoll(layer->path + layer->family_length, NULL, 10);
}

/* A convolutional network halves an image's sides where it doubles its channels. A layer with four
 * times the parameters then keeps half as much. */
static struct layer_bytes shrunk(struct layer_bytes bytes, const struct layer *seen,
                                 const struct layer *next)
{
    if (!seen->may_downsample || !seen->parameter_bytes ||
        next->parameter_bytes <= seen->parameter_bytes)
        return bytes;
    double share = sqrt(seen->parameter_bytes / next->parameter_bytes);
    bytes.all *= share;
    bytes.largest *= share;
    bytes.output *= share;
    return bytes;
}

/* Fills in the layers that a forward pass had not finished. The low guess does so only for those
 * that are like two finished layers which keep the same bytes. Returns whether any was. */
static bool finish_layers(const struct projection *p, struct sums *sums)
{
    const struct need *need = p->need;
    int64_t last = sums->last_layer;
    if (need->phase != DURING_FORWARD || last == NONE || sums->logits)
        return false;
    struct layer_bytes whole = {0};
    bool is_regular = count_regular_layers(need, sums, &whole) >= 2;
    if (!is_regular && p->guess == GUESS_LOW)
        return false;
    for (int64_t i = 0; !is_regular && i < arrlen(need->layers); i++)
        whole = sums->layers[i].all > whole.all ? sums->layers[i] : whole;
    /* A first layer is taken to be in its middle. */
    whole.all *= sums->in_layers == sums->layers[last].all ? 2 : 1;
    bool has_more = false;
    for (int64_t i = 0; i < arrlen(need->layers); i++) {
        bool is_next = is_alike(&need->layers[i], &need->layers[last]) &&
                       number_of(&need->layers[i]) > number_of(&need->layers[last]);
        bool is_to_come = i == last ? arrlast(need->moments->blocks).layer != NONE
                                    : !sums->layers[i].all && (is_next || p->guess == GUESS_HIGH);
        if (!is_to_come)
            continue;
        struct layer_bytes bytes = shrunk(whole, &need->layers[last], &need->layers[i]);
        sums->in_layers += bytes.all - sums->layers[i].all;
        sums->layers[i] = bytes;
        has_more = true;
    }
    return has_more;
}

/* A model that has a vocabulary probably ends in logits, which its loss takes in 32 bits. Most
 * tensors that are as wide as the model have a row for each token. Attention's scores may happen to
 * be that wide too, so the commonest number of rows is taken. */
static double likely_logits(const struct projection *p)
{
    const struct shape *embedding = &p->need->embedding;
    struct map counts = {0};
    int64_t tokens = 0;
    array_for_each (block, p->need->moments->blocks) {
        const struct shape *shape = &block->held.request.shape;
        if (!embedding->rank || !shape_bytes(shape) || !block->is_in_failing_pass ||
            shape->sizes[shape->rank - 1] != embedding->sizes[1])
            continue;
        int64_t rows = shape_elements(shape) / MAX(embedding->sizes[1], 1);
        if (map_add(&counts, rows, 1) > map_get(&counts, tokens, 0))
            tokens = rows;
    }
    map_free(&counts);
    return divided((double)tokens * (double)embedding->sizes[0] * sizeof(float),
                   p->changes->batch_divisor);
}

/* Moves a moment's sums on to the backward function of its cross entropy, if that has been called.
 */
static void differentiate_loss(const struct projection *p, const struct moment *moment,
                               struct sums *sums)
{
    double size = 0, copies = LOGIT_COPIES_IN_BACKWARD;
    array_for_each (block, moment->blocks) {
        if (!block->is_logits || !is_of_period(moment, block))
            continue;
        if (block->is_log_probabilities)
            size = MAX(size, changed_bytes(p, block));
        /* From float16, log_softmax converts as it goes, and its gradient is half the size. */
        if (strcmp(tape_dtype(block->held.request.shape.dtype).name ?: "", "float16") == 0)
            copies = LOGIT_COPIES_IN_BACKWARD - 0.5;
    }
    if (!size || !counts_backward(p))
        return;
    if (moment->phase == DURING_BACKWARD) {
        sums->logits = MAX(sums->logits, sums->held_logits + (copies - 1) * size);
        return;
    }
    sums->logits = copies * size;
    if (p->guess == GUESS_LOW) {
        sums->in_layers *= SHARE_KEPT_FOR_BACKWARD;
        sums->before_layers = sums->of_use[USE_BATCH] = 0;
    }
}

/* Moves the failure's sums on to the start of its backward pass. */
static void finish_pass(const struct projection *p, struct sums *sums)
{
    bool is_forward = p->need->phase == DURING_FORWARD;
    bool has_more_layers = finish_layers(p, sums);
    if (p->guess == GUESS_LOW) {
        if (has_more_layers)
            sums->before_layers = sums->of_use[USE_BATCH] = 0;
        differentiate_loss(p, p->need->moments, sums);
        return;
    }
    /* The job may hold the logits themselves until its step ends. */
    bool has_loss = array_find(block, p->need->moments->blocks, block->is_log_probabilities);
    double logits = MAX(sums->largest_logits, is_forward && !has_loss ? likely_logits(p) : 0);
    sums->logits = MAX(sums->logits, (LOGIT_COPIES_IN_BACKWARD - 1) * logits +
                                         (is_forward ? 2 * logits : sums->held_logits));
    /* The loss's gradients are freed before the layers make theirs. */
    sums->of_use[USE_BATCH] +=
        MAX(0, TEMPORARIES_IN_BACKWARD *
                   (sums->largest_other - divided(logits, p->changes->loss_chunks)));
    sums->of_use[USE_WORKSPACE] *= is_forward ? 2 : 1; /* backward's thread has its own */
}

static double total_of_moment(const struct projection *p, enum memory_phase phase,
                              const struct sums *sums)
{
    if (phase == DURING_OPTIMIZER)
        return total_of_update(p, sums);
    double total = total_of_pass(p, sums);
    return p->changes->checkpoints_layers && sums->in_layers && counts_backward(p)
               ? MAX(total, total_of_recomputation(p, sums))
               : total;
}

/* The end of a backward pass, and the optimizer's step if none has been seen. */
static double total_with_all_gradients(const struct projection *p, const struct sums *failure)
{
    const struct need *need = p->need;
    struct sums sums = {0};
    sums.of_use[USE_FIXED] = failure->of_use[USE_FIXED];
    sums.of_use[USE_WORKSPACE] = failure->of_use[USE_WORKSPACE];
    sums.of_use[USE_MAYBE_BATCH] =
        if_high(p, failure->of_use[USE_MAYBE_BATCH] + failure->unbatched);
    sums.of_use[USE_GRADIENT] = all_gradients(p);
    /* A new gradient is made before it is added to the old one. */
    double added = accumulates(p) ? if_high(p, need->largest_trainable) : 0;
    return MAX(total_of_update(p, &sums), lasting(p, &sums) + sums.of_use[USE_GRADIENT] + added);
}

/* Autocast keeps a 16-bit copy of each weight until it is left. */
static double likely_casts(const struct projection *p)
{
    double bytes = 0;
    array_for_each (block, p->need->moments->blocks)
        bytes += block->held.kind == KIND_PARAMETERS ? block->bytes / 2 : 0;
    return p->changes->uses_autocast ? if_high(p, bytes) : 0;
}

static double total_of_unseen(const struct projection *p, bool is_whole)
{
    const struct need *need = p->need;
    struct sums sums = sums_of(p, need->moments);
    double most =
        trains(p) && need->phase != DURING_EVALUATION ? total_with_all_gradients(p, &sums) : 0;
    sums.of_use[USE_FIXED] += likely_casts(p);
    if (!is_whole && need_is_in_pass(need) && trains(p)) {
        finish_pass(p, &sums);
        most = MAX(most, total_of_moment(p, need->phase, &sums));
    } else if (!is_whole && need->phase != DURING_OPTIMIZER) {
        most = MAX(most, if_high(p, total_of_pass(p, &sums) +
                                        TEMPORARIES_IN_BACKWARD *
                                            MAX(sums.largest_other, sums.largest_logits)));
    }
    free(sums.layers);
    return most;
}

static double total_of(const struct projection *p, const struct moment *moment)
{
    struct sums sums = sums_of(p, moment);
    double total = total_of_moment(p, moment->phase, &sums);
    /* With another batch, the peak of backward may move there. */
    if (moment->phase == DURING_FORWARD) {
        /* A small batch has the peak of backward at its end, where the gradients are whole. A
         * larger one has it at the start, with the gradient of an activation. */
        if (moment->is_earlier && p->need->batch_change.now.rank && !p->changes->checkpoints_layers)
            total += if_high(p, sums.largest_other);
        differentiate_loss(p, moment, &sums);
        total = MAX(total, total_of_moment(p, moment->phase, &sums));
    }
    free(sums.layers);
    return total;
}

static bool is_leaked(const struct need_block *block)
{
    return block->is_leaked;
}

bool need_is_whole(const struct need *need, const struct changes *changes)
{
    if (need->is_unlike_earlier)
        return changes->uses_autocast && need->dtype_change.is_only_change && !need->gatherings;
    if (!need->has_updated)
        return need->phase == DURING_OPTIMIZER;
    if (need->phase == DURING_EVALUATION)
        return need->gatherings != NULL;
    if (!need_is_in_pass(need))
        return need->phase == DURING_OPTIMIZER;
    /* An earlier step must account for all that this one held when it died. */
    struct projection p = {need, &(struct changes){.frees = is_leaked}, GUESS_LOW};
    double earlier = 0;
    array_for_each (moment, need->moments) {
        if (moment->is_earlier && moment->phase != DURING_OPTIMIZER)
            earlier = MAX(earlier, total_of(&p, moment));
    }
    return !need->gatherings && total_of(&p, need->moments) <= 1.03 * earlier;
}

double projected_peak(const struct need *need, const struct changes *changes, enum guess guess)
{
    struct projection p = {need, changes, guess};
    double most = total_of_unseen(&p, need_is_whole(need, changes));
    array_for_each (moment, need->moments) {
        /* What looks like an evaluation in a first step may be a teacher, which the change is for.
         */
        bool is_other_pass = moment->phase == DURING_EVALUATION && need->phase != DURING_EVALUATION;
        if (guess == GUESS_HIGH || !is_other_pass)
            most = MAX(most, total_of(&p, moment));
    }
    return most;
}

double need_model_bytes(const struct need *need, enum guess guess)
{
    double bytes = need->gradients[guess] + need->state[guess];
    array_for_each (block, need->moments->blocks)
        bytes += block->held.kind == KIND_PARAMETERS ? block->bytes : 0;
    return bytes;
}

double *need_layer_activations(const struct need *need)
{
    struct projection p = {need, &(struct changes){0}, GUESS_LOW};
    double *bytes = must_calloc(arrlen(need->layers) + 1, sizeof(*bytes));
    array_for_each (moment, need->moments) {
        struct sums sums = sums_of(&p, moment);
        for (int64_t i = 0; i < arrlen(need->layers); i++)
            bytes[i] = MAX(bytes[i], sums.layers[i].all);
        free(sums.layers);
    }
    return bytes;
}
