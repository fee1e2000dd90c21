#include "profile/reduce/memory/buckets.h"

#include "profile/frameworks/pytorch_memory.h"

#include <math.h>

/* Blocks that have no shape are counted with what the allocator added to them. */
#define TOLERANCE 0.02

/* What is under one root module. Which parameters are trainable is recorded only at a failure. At
 * other times their gradients say so, or else all may be. */
struct model {
    const char *path;                        /* of one of its modules */
    double parameters, trainable, gradients; /* bytes */
};

static double tensor_bytes(const struct live_block *block)
{
    return (double)(shape_bytes(&block->request.shape) ?: block->bytes);
}

static bool may_be_bucket(struct names *names, const struct live_block *block)
{
    const struct profile *profile = names->profile;
    return (!block->role || block->role == TAPE_ROLE_GRADIENT) && block->request.shape.rank <= 1 &&
           !(block->exec_traits & (EXEC_BACKWARD | EXEC_OPTIMIZER | EXEC_UNSHARDING)) &&
           name_has(names, profile->nodes[profile->sites[block->site].node].op,
                    NAME_BARE_ALLOCATION);
}

static void add_to_model(struct model *model, const struct live_block *block)
{
    model->parameters += block->role == TAPE_ROLE_PARAMETER ? tensor_bytes(block) : 0;
    model->trainable += block->is_trainable ? tensor_bytes(block) : 0;
    model->gradients += block->role == TAPE_ROLE_GRADIENT ? tensor_bytes(block) : 0;
}

static bool is_near(double bytes, double wanted)
{
    return fabs(bytes - wanted) < TOLERANCE * wanted;
}

static bool holds_gradients_of(const struct model *model, double bytes)
{
    return is_near(bytes, model->parameters) || is_near(bytes, model->trainable) ||
           is_near(bytes, model->gradients);
}

/* The first stands for all of them together. */
static struct model *models_of(const struct profile *profile, const struct live_block *blocks,
                               int64_t count)
{
    struct model *models = NULL;
    arrput(models, ((struct model){.path = ""}));
    for (const struct live_block *block = blocks; block < blocks + count; block++) {
        if (block->role != TAPE_ROLE_PARAMETER && block->role != TAPE_ROLE_GRADIENT)
            continue;
        const char *path =
            profile_text(profile, block->owner ?: profile->sites[block->site].module);
        struct model *model = array_find_or_add(
            known, models, known != models && modules_share_root(known->path, path),
            (struct model){.path = path});
        add_to_model(model, block);
        add_to_model(models, block);
    }
    return models;
}

void buckets_find(struct names *names, struct live_block *blocks, int64_t count)
{
    /* DDP broadcasts the parameters first, even to a single rank. */
    if (!count || !array_find(node, names->profile->nodes, node->is_collective))
        return;
    struct model *models = models_of(names->profile, blocks, count);
    double *bytes_of_site = must_calloc(arrlen(names->profile->sites), sizeof(*bytes_of_site));
    for (struct live_block *block = blocks; block < blocks + count; block++)
        bytes_of_site[block->site] += may_be_bucket(names, block) ? tensor_bytes(block) : 0;
    for (struct live_block *block = blocks; block < blocks + count; block++) {
        double bytes = bytes_of_site[block->site];
        if (may_be_bucket(names, block) &&
            array_find(model, models, holds_gradients_of(model, bytes)))
            block->is_bucket = true;
    }
    free(bytes_of_site);
    arrfree(models);
}
