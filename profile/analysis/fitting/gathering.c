/* Finds what had piled up when a request failed: from step to step, or within the one step or
 * evaluation. docs/reference/memory.md gives the rule. */
#include "profile/analysis/fitting/need.h"

#include "profile/frameworks/names.h"

enum {
    LEAST_ROUNDS_IN_EVALUATION = 3,
    LEAST_ROUNDS_IN_STEP = 4,
    MOST_JOINED_BLOCKS = 3, /* such as keys, values and the next keys */
    /* An answer as long as its prompt doubles a cache, and the blocks that it outgrows stay cached.
     */
    LIKELY_CACHE_GROWTH = 3,
    LEAST_PERCENT = 20, /* of what the job held and asked for */
};

/* One site's blocks from the period of the failure. */
struct pile {
    int64_t site;
    double bytes, live_bytes, largest;
    int64_t extensions;
    double extension_bytes; /* that a round adds to its live blocks */
    int64_t large_blocks;   /* an op may also return small ones, such as a norm's mean */
};

static bool has_role(const struct need_block *block)
{
    return block->held.kind >= KIND_PARAMETERS && block->held.kind <= KIND_OPTIMIZER_STATE;
}

static bool may_pile_up(const struct need *need, const struct need_block *block)
{
    return !has_role(block) && block->held.kind != KIND_WORKSPACE &&
           block->held.request.phase ==
               (need->phase == DURING_EVALUATION ? DURING_EVALUATION : DURING_FORWARD);
}

static struct pile *piles_of(const struct need *need)
{
    const struct moment *failure = need->moments;
    struct pile *piles = NULL;
    struct map indexes = {0};
    array_for_each (block, failure->blocks) {
        if (!may_pile_up(need, block) || !is_of_period(failure, block))
            continue;
        struct pile *pile = array_at_key(piles, &indexes, block->held.site,
                                         (struct pile){.site = block->held.site});
        pile->bytes += block->bytes;
        pile->live_bytes += block == &arrlast(failure->blocks) ? 0 : (double)block->held.bytes;
        pile->largest = MAX(pile->largest, block->bytes);
        pile->extensions = MAX(pile->extensions, block->held.request.extensions);
        if (block->held.first_bytes && block->held.request.extensions)
            pile->extension_bytes += (block->bytes - (double)block->held.first_bytes) /
                                     (double)block->held.request.extensions;
    }
    array_for_each (block, failure->blocks) {
        int64_t index = map_get(&indexes, block->held.site, NONE);
        if (piles && index != NONE && is_of_period(failure, block))
            piles[index].large_blocks += 4 * block->bytes >= piles[index].largest;
    }
    map_free(&indexes);
    return piles;
}

static int most_bytes_first(const void *a, const void *b)
{
    const struct gathering *x = a, *y = b;
    return ORDER(y->live_bytes, x->live_bytes) ?: ORDER(x->site, y->site);
}

static void find_gatherings(struct need *need)
{
    int64_t least =
        need->phase == DURING_EVALUATION ? LEAST_ROUNDS_IN_EVALUATION : LEAST_ROUNDS_IN_STEP;
    struct pile *piles = piles_of(need);
    double total = 0;
    array_for_each (pile, piles) {
        /* Autograd may keep each earlier concatenation too. The first one joins two rounds. */
        bool is_joined = pile->extensions && pile->large_blocks <= MOST_JOINED_BLOCKS;
        int64_t rounds = is_joined ? pile->extensions + 2 : pile->large_blocks;
        if (rounds < least)
            continue;
        double bytes = !is_joined                  ? pile->bytes / (double)rounds
                       : pile->extension_bytes > 0 ? pile->extension_bytes
                                                   : pile->largest / (double)rounds;
        arrput(need->gatherings, ((struct gathering){pile->site, rounds, (int64_t)bytes,
                                                     (int64_t)pile->live_bytes, is_joined}));
        total += pile->bytes;
    }
    arrfree(piles);
    if (100 * total < LEAST_PERCENT * (double)(need->failure->allocated + need->failure->requested))
        arrfree(need->gatherings);
    array_sort(need->gatherings, most_bytes_first);
}

/* Keys and values, or several layers, are extended in step with each other. That tells a cache from
 * a network that joins its features, as DenseNet does. */
static void find_cache(struct need *need)
{
    struct token_cache cache = {0};
    int64_t sites = 0;
    if (!need->gatherings || !gathering_is_in_model(need, need->gatherings))
        return;
    array_for_each (each, need->gatherings) {
        if (!gathering_is_in_model(need, each) ||
            llabs(each->rounds - need->gatherings->rounds) > 1)
            continue;
        sites++;
        cache.bytes += each->live_bytes;
        cache.bytes_per_token += each->bytes_per_round;
        cache.new_tokens = MAX(cache.new_tokens, each->rounds - 2);
    }
    if (sites > 1)
        need->cache = cache;
}

void need_find_growth(struct need *need)
{
    const struct profile *profile = need->profile;
    struct map leaking = {0}, gathering = {0};
    find_gatherings(need);
    find_cache(need);
    array_for_each (each, need->gatherings)
        map_put(&gathering, each->site, true);
    array_for_each (growth, profile->growth) {
        if (growth->device != need->failure->device || growth->level != need->failure->level)
            continue;
        map_put(&leaking, growth->site, true);
        need->leak_per_step += (double)growth->bytes_per_step;
    }
    array_for_each (moment, need->moments) {
        array_for_each (block, moment->blocks) {
            bool is_new = is_of_period(moment, block);
            block->is_garbage =
                !has_role(block) &&
                array_find(row, need->profile->garbage,
                           row->site == block->held.site && row->device == need->failure->device &&
                               row->at_failure.collected + row->at_failure.suspected > 0);
            block->is_gathered =
                is_new && may_pile_up(need, block) && map_get(&gathering, block->held.site, false);
            block->is_leaked = !block->is_gathered && !has_role(block) &&
                               map_get(&leaking, block->held.site, false);
        }
    }
    const struct need_block *first =
        array_find(block, need->moments->blocks,
                   block->held.module && may_pile_up(need, block) &&
                       is_of_period(need->moments, block) && block->use == USE_BATCH);
    need->repeats_model = !first || first->is_gathered;
    map_free(&leaking);
    map_free(&gathering);
}

/* Without autograd, a layer that has ended keeps a concatenation only as its cache. */
void need_find_prefill(struct need *need)
{
    if (need->is_training || need->idle_graph || need->gatherings)
        return;
    struct names names = {.profile = need->profile};
    struct map layers = {0};
    struct need_block **cached = NULL;
    array_for_each (block, need->moments->blocks) {
        if (block->is_in_failing_pass && block->held.module &&
            name_has(&names, site_of(need, block)->op, NAME_CONCATENATION)) {
            map_put(&layers, block->held.module, true);
            arrput(cached, block);
        }
    }
    double seen = (double)map_size(&layers);
    need->has_begun_cache = seen > 1;
    for (int64_t i = 0; need->has_begun_cache && i < arrlen(cached); i++)
        cached[i]->batch_ratio[GUESS_HIGH] =
            LIKELY_CACHE_GROWTH * MAX((double)arrlen(need->layers) / seen, 1);
    arrfree(cached);
    map_free(&layers);
    names_free(&names);
}
