/* The remedies for a job that keeps tensors which it does not need. */
#include "profile/analysis/fitting/trial.h"
#include "profile/analysis/garbage.h"
#include "profile/frameworks/names.h"
#include "profile/model/stacks.h"

#include <inttypes.h>

enum {
    LEAST_LEAK_PERCENT = 25, /* at which other remedies would only put the failure off */
    /* One step's tensor may have been live anyway, which is within a tenth of this many. */
    LEAKED_STEPS_FOR_ESTIMATE = 11,
    /* Without autograd, about this many of a pass's largest tensors are live at once. */
    TENSORS_IN_FLIGHT = 4,
};

static bool is_gathered(const struct need_block *block)
{
    return block->is_gathered;
}

static struct label place_of(const struct need *need, int64_t index)
{
    const struct site *site = &need->profile->sites[index];
    return text_place(profile_node_name(need->profile, site->node),
                      profile_text(need->profile, site->source), "");
}

/* Returns the bytes of one round. */
static double free_gatherings(struct trial *trial)
{
    double bytes = 0;
    array_for_each (gathering, trial->need->gatherings)
        bytes += (double)gathering->bytes_per_round;
    trial->changes.frees = is_gathered;
    return bytes;
}

bool plan_offloading(struct trial *trial)
{
    const struct need *need = trial->need;
    if (need->phase != DURING_EVALUATION || !need->gatherings ||
        gathering_is_in_model(need, need->gatherings))
        return false;
    /* The loop may still hold one batch's outputs while it makes the next. */
    trial->changes.bytes_kept[GUESS_HIGH] = 2 * free_gatherings(trial);
    trial->remedy.action = text_label("Move each batch's outputs off the GPU with .cpu(), or "
                                      "reduce them to what the metric needs. "
                                      "In Hugging Face's Trainer, set eval_accumulation_steps=1 or "
                                      "preprocess_logits_for_metrics.");
    return true;
}

bool plan_releasing_rounds(struct trial *trial)
{
    const struct need *need = trial->need;
    if (need->phase == DURING_EVALUATION || !need->gatherings || !need->repeats_model ||
        gathering_is_in_model(need, need->gatherings))
        return false;
    double bytes = free_gatherings(trial);
    trial->changes.bytes_kept[GUESS_LOW] = bytes;
    trial->changes.bytes_kept[GUESS_HIGH] = 2 * bytes;
    trial->remedy.action = text_label(
        "The step keeps the tensors of %" PRId64 " rounds of a loop. Call backward() in each round "
        "instead of on a sum of losses, or detach() what is kept and move it off the GPU. If "
        "nothing is trained, use torch.no_grad().",
        need->gatherings->rounds);
    return true;
}

static bool is_leaked(const struct need_block *block)
{
    return block->is_leaked;
}

/* The saving is what the finding on growth counts, so that the two agree. */
static void count_leak(struct trial *trial)
{
    const struct need *need = trial->need;
    int64_t bytes = 0, per_step = (int64_t)need->leak_per_step;
    array_for_each (growth, need->profile->growth) {
        if (growth->device == need->failure->device && growth->level == need->failure->level)
            bytes += growth->live_bytes;
    }
    trial->remedy.is_saving_estimate = bytes / LEAKED_STEPS_FOR_ESTIMATE >= per_step;
    trial->remedy.saving = trial->remedy.is_saving_estimate ? bytes : bytes - per_step;
}

bool plan_stopping_growth(struct trial *trial)
{
    const struct need *need = trial->need;
    struct map by_site = {0};
    int64_t leaked = 0, site = NONE;
    array_for_each (block, need->moments->blocks) {
        if (!block->is_leaked)
            continue;
        leaked += block->held.bytes;
        if (map_add(&by_site, block->held.site, block->held.bytes) > map_get(&by_site, site, 0))
            site = block->held.site;
    }
    map_free(&by_site);
    if (site == NONE || leaked < need->failure->allocated / 100 * LEAST_LEAK_PERCENT)
        return false;
    trial->changes.frees = is_leaked;
    trial->changes.bytes_kept[GUESS_HIGH] = 2 * need->leak_per_step;
    count_leak(trial);
    trial->remedy.blames_site = true;
    trial->remedy.site = site;
    trial->remedy.action =
        text_label("Stop keeping what %s makes in each step. It is often in a list of losses or "
                   "outputs; keep .item() or .detach().cpu() instead. A slice keeps the whole "
                   "tensor alive, unless you clone() it.",
                   place_of(need, site).text);
    return true;
}

static bool is_garbage(const struct need_block *block)
{
    return block->is_garbage;
}

bool plan_collecting(struct trial *trial)
{
    const struct need *need = trial->need;
    struct garbage_figures garbage = garbage_at(need->profile, need->failure);
    if (!garbage_caused_failure(&garbage))
        return false;
    trial->changes.frees = is_garbage;
    /* A step still makes its own garbage before the collection frees it. */
    array_for_each (block, need->moments->blocks) {
        if (block->is_garbage)
            trial->changes.bytes_kept[GUESS_HIGH] =
                MAX(trial->changes.bytes_kept[GUESS_HIGH], 2 * block->bytes);
    }
    trial->remedy.action = text_label("%s", garbage_remedy);
    return true;
}

static bool is_in_graph(const struct need_block *block)
{
    return block->is_in_failing_pass;
}

bool plan_no_grad(struct trial *trial)
{
    const struct need *need = trial->need;
    if (!need->idle_graph)
        return false;
    struct map extended = {0};
    struct names names = {.profile = need->profile};
    double largest = 0, largest_product = 0, cache = 0;
    array_for_each (block, need->moments->blocks) {
        if (!block->is_in_failing_pass)
            continue;
        largest = MAX(largest, block->bytes);
        /* Inference may fuse other ops, but it still makes a linear layer's output. */
        if (block->held.request.shape.rank == 2 &&
            name_has(&names, site_of(need, block)->op, NAME_BLAS))
            largest_product = MAX(largest_product, block->bytes);
        if (block->held.request.extensions)
            map_put(&extended, block->held.site, (int64_t)block->bytes);
    }
    struct map_entry *sites = map_entries(&extended);
    array_for_each (site, sites)
        cache += (double)site->value;
    arrfree(sites);
    map_free(&extended);
    names_free(&names);
    trial->changes.skips_autograd = true;
    trial->changes.frees = is_in_graph;
    trial->changes.bytes_kept[GUESS_LOW] = largest_product;
    trial->changes.bytes_kept[GUESS_HIGH] = TENSORS_IN_FLIGHT * largest + cache;
    trial->remedy.action = text_label(
        "%s the model under torch.no_grad(). It is in eval() mode, but autograd still keeps its "
        "activations for as long as an output lives. Move any outputs that you keep off the GPU.",
        need->idle_graph == IDLE_GRAPH_SURE ? "Run" : "If no backward pass follows, run");
    return true;
}

/* The limit leaves a margin of a quarter, for other prompts. */
bool plan_shorter_sequences(struct trial *trial)
{
    const struct token_cache *cache = &trial->need->cache;
    if (!cache->bytes)
        return false;
    int64_t limit = MAX(cache->new_tokens - (cache->new_tokens + 3) / 4, 1);
    double kept = (double)cache->bytes -
                  (double)cache->bytes_per_token * (double)(cache->new_tokens - limit + 1);
    trial->changes.frees = is_gathered;
    trial->changes.bytes_kept[GUESS_LOW] = MAX(kept, 0);
    trial->changes.bytes_kept[GUESS_HIGH] =
        MAX(kept, 0) + (double)trial->need->gatherings->live_bytes;
    trial->remedy.action =
        text_label("Limit the output, as with max_new_tokens=%" PRId64 ", or shorten the prompt. "
                   "Memory ran out after %" PRId64 " new tokens.",
                   limit, cache->new_tokens);
    return true;
}
