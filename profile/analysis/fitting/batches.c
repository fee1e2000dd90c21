/* Finds how the failing pass differs from earlier ones, by the tensors that the same sites made in
 * both, and so how large each earlier block would have been in it.
 *
 * Sites differ in their ratios: attention's scores grow with the square of the length. A pass may
 * also differ in more than its sizes, by its dtype or by which tensors it keeps. Earlier steps then
 * give no estimate for it. */
#include "profile/analysis/fitting/need.h"

/* Batches of varying length differ by less than this as a matter of course. */
#define NOTABLE_RATIO 1.2
/* Two passes are alike if the tensors that only one of them keeps are under this share. */
#define NOTABLE_SHARE 0.1
/* At most about this share of what a layer keeps are inputs that autocast would have copied. */
#define SHARE_OF_INPUTS 0.2

enum {
    /* A failed request and its op's operands may be about to be freed. */
    BLOCKS_IN_FLIGHT = 3,
};

struct match {
    int64_t site;
    double ratio; /* of the numbers of elements */
    struct batch_change shapes;
};

struct comparison {
    struct need *need;
    struct match *matches; /* the least ratio first */
    struct map indexes;    /* of those, by site */
    double sure, usual;    /* ratios */
};

static bool is_comparable(const struct need_block *block)
{
    return block->use == USE_BATCH && shape_bytes(&block->held.request.shape);
}

/* Returns the largest tensor of each site in the failing period and in an earlier one. */
static struct match *matches_of(const struct need *need)
{
    struct match *matches = NULL;
    struct map indexes = {0};
    array_for_each (moment, need->moments) {
        array_for_each (block, moment->blocks) {
            bool is_now = moment == need->moments && is_of_period(moment, block);
            if (!is_comparable(block) || !(is_now || moment->is_earlier))
                continue;
            struct match *match = array_at_key(matches, &indexes, block->held.site,
                                               (struct match){.site = block->held.site});
            struct shape *largest = is_now ? &match->shapes.now : &match->shapes.before;
            if (shape_bytes(&block->held.request.shape) > shape_bytes(largest))
                *largest = block->held.request.shape;
        }
    }
    map_free(&indexes);
    array_keep_if(match, matches, match->shapes.now.rank == match->shapes.before.rank);
    array_for_each (match, matches)
        match->ratio = batch_change_ratio(&match->shapes);
    return matches;
}

static int least_ratio_first(const void *a, const void *b)
{
    const struct match *x = a, *y = b;
    return ORDER(x->ratio, y->ratio) ?: ORDER(x->site, y->site);
}

/* A tensor of three dimensions has the batch and the length apart. */
static struct batch_change example_of(const struct match *matches, const struct match *usual)
{
    const struct match *plain =
        array_find(match, matches, match->ratio == usual->ratio && match->shapes.now.rank == 3);
    return (plain ?: usual)->shapes;
}

static struct comparison compare_sizes(struct need *need)
{
    struct match *matches = matches_of(need);
    array_sort(matches, least_ratio_first);
    struct comparison comparison = {need, matches, .sure = 1, .usual = 1};
    array_for_each (match, matches)
        map_put(&comparison.indexes, match->site, match - matches);
    if (!arrlen(matches))
        return comparison;
    const struct match *median = &matches[(arrlen(matches) - 1) / 2];
    comparison.usual = median->ratio;
    if (arrlast(matches).ratio <= 1.05 * matches->ratio)
        comparison.sure = MAX(matches->ratio, 1);
    if (median->ratio >= NOTABLE_RATIO && !need->gatherings)
        need->batch_change = example_of(matches, median);
    return comparison;
}

static double likely_ratio(const struct comparison *comparison, const struct need_block *block)
{
    int64_t index = map_get(&comparison->indexes, block->held.site, NONE);
    return comparison->matches && index != NONE ? comparison->matches[index].ratio
                                                : comparison->usual;
}

/* Which tensors a pass keeps. */

/* Blocks whose ops were not recorded have other sites, so they cannot be compared. */
static bool is_of_forward(const struct moment *moment, const struct need_block *block)
{
    return block->use == USE_BATCH && is_of_period(moment, block) &&
           block->held.request.phase == DURING_FORWARD && !(block->held.traits & EXEC_UNSEEN);
}

static bool is_in_flight(const struct need *need, const struct need_block *block)
{
    const struct need_block *request = &arrlast(need->moments->blocks);
    return need->phase == DURING_FORWARD &&
           (request - block < BLOCKS_IN_FLIGHT ||
            (block->layer != NONE && block->layer == request->layer));
}

/* As checkpointing does when it is turned off, or a layer that is no longer frozen. */
static bool keeps_more(const struct need *need, const struct moment *earlier)
{
    struct map expected = {0};
    int64_t last_site = NONE;
    array_for_each (block, earlier->blocks) {
        if (is_of_forward(earlier, block))
            map_put(&expected, block->held.site, true);
    }
    array_for_each (moment, need->moments) {
        array_for_each (block, moment->blocks)
            last_site = MAX(last_site, moment->is_earlier ? block->held.site : NONE);
    }
    /* Autocast keeps a copy of an op's input, so without it that input is kept instead. */
    bool keeps_inputs = need->dtype_change.has_left_autocast;
    double all = 0, more = 0;
    array_for_each (block, need->moments->blocks) {
        /* Sites are numbered as they come, so a later one had not run in the earlier steps. */
        if (!is_of_forward(need->moments, block) ||
            (is_in_flight(need, block) && block->held.site <= last_site))
            continue;
        all += block->bytes;
        more += map_get(&expected, block->held.site, false) ? 0 : block->bytes;
    }
    double share = keeps_inputs ? NOTABLE_SHARE + SHARE_OF_INPUTS : NOTABLE_SHARE;
    bool has_sites = map_size(&expected);
    map_free(&expected);
    return has_sites && more > share * all;
}

/* Whether it lacks tensors that the earlier pass had made by the same point. */
static bool keeps_less(const struct need *need, const struct moment *earlier)
{
    if (need->phase != DURING_FORWARD)
        return false;
    struct map unmet = {0};
    array_for_each (block, need->moments->blocks) {
        if (is_of_forward(need->moments, block))
            map_put(&unmet, block->held.site, true);
    }
    double all = 0, missing = 0, all_so_far = 0, missing_so_far = 0;
    array_for_each (block, earlier->blocks) {
        if (!is_of_forward(earlier, block) || (need->dtype_change.is_known && block->is_converted))
            continue;
        int64_t is_unmet = map_get(&unmet, block->held.site, NONE);
        all += block->bytes;
        missing += is_unmet == NONE ? block->bytes : 0;
        if (is_unmet != true)
            continue;
        map_put(&unmet, block->held.site, false);
        all_so_far = all;
        missing_so_far = missing;
    }
    map_free(&unmet);
    return missing_so_far > NOTABLE_SHARE * all_so_far;
}

/* Ratios. */

/* Another dtype changes the conversions, and may reach only some of the tensors. */
static void retype_earlier(const struct dtype_change *change, struct need_block *block)
{
    const struct shape *shape = &block->held.request.shape;
    double factor = dtype_change_factor(change), *ratio = block->batch_ratio;
    if (block->is_converted && (block->use == USE_BATCH || change->has_left_autocast))
        ratio[GUESS_LOW] = 0;
    if (block->use != USE_BATCH || (shape->rank && shape->dtype != change->before))
        return;
    ratio[GUESS_LOW] *= shape->rank && change->is_throughout ? factor : MIN(factor, 1);
    ratio[GUESS_HIGH] *= block->is_retyped ? factor : MAX(factor, 1);
}

/* Under autocast again, the pass is like the earlier ones, which then stand for it. Otherwise any
 * of its tensors may be halved, and those are sure to be whose op was in 16 bits before. */
static void put_under_autocast(const struct need *need, struct need_block *block)
{
    const struct dtype_change *change = &need->dtype_change;
    double factor = 1 / dtype_change_factor(change), *ratio = block->autocast_ratio;
    ratio[GUESS_LOW] = change->is_only_change ? 0 : factor;
    ratio[GUESS_HIGH] = change->is_only_change ? 0 : block->is_retyped ? factor : 1;
}

static void set_ratios(const struct comparison *comparison, const struct moment *moment,
                       struct need_block *block)
{
    const struct need *need = comparison->need;
    bool is_resized = moment->is_earlier && block->use == USE_BATCH;
    block->batch_ratio[GUESS_LOW] = is_resized ? comparison->sure : 1;
    block->batch_ratio[GUESS_HIGH] = is_resized ? MAX(likely_ratio(comparison, block), 1) : 1;
    memcpy(block->autocast_ratio, block->batch_ratio, sizeof(block->batch_ratio));
    if (!need->dtype_change.is_known)
        return;
    if (moment->is_earlier)
        retype_earlier(&need->dtype_change, block);
    else if (block->use == USE_BATCH && is_of_period(moment, block))
        put_under_autocast(need, block);
}

static const struct moment *latest_earlier_forward(const struct need *need)
{
    const struct moment *latest = NULL;
    array_for_each (moment, need->moments) {
        if (moment->is_earlier && moment->phase == DURING_FORWARD &&
            (!latest || moment->snapshot->time > latest->snapshot->time))
            latest = moment;
    }
    return latest;
}

void need_compare_batches(struct need *need)
{
    struct dtype_change *dtypes = &need->dtype_change;
    struct comparison comparison = compare_sizes(need);
    const struct moment *earlier = need_is_in_pass(need) ? latest_earlier_forward(need) : NULL;
    bool has_less = earlier && keeps_less(need, earlier);
    bool has_more = earlier && keeps_more(need, earlier);
    need->keeps_less = has_less;
    need->is_unlike_earlier = earlier && (has_less || has_more || dtypes->is_known);
    dtypes->is_only_change =
        earlier && dtypes->has_left_autocast && need->has_updated && !has_less && !has_more;
    array_for_each (moment, need->moments) {
        array_for_each (block, moment->blocks) {
            set_ratios(&comparison, moment, block);
            if (has_less && moment->is_earlier && block->use == USE_BATCH)
                block->batch_ratio[GUESS_LOW] = block->autocast_ratio[GUESS_LOW] = 0;
        }
    }
    map_free(&comparison.indexes);
    arrfree(comparison.matches);
}
