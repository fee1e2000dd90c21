/* Finds the calls in which a rank waits for the others, so that their transfer can be told apart.
 */
#include "profile/analysis/ranks/ranks.h"

void ranks_add_up_sites(const struct ranks *ranks, struct rank *rank)
{
    array_for_each (own, rank->collectives) {
        const struct shared_collective *shared = &ranks->collectives[own->shared];
        if (ranks_is_matched(ranks, shared) && !own->shares_kernel && !own->is_non_step)
            rank->sites[own->site].waiting_ns += own->ns - shared->shortest_ns;
    }
}

/* A place of repeated layers has the node of only one of them. Older digests have no source. */
static bool is_at(const struct ranks *ranks, const struct collective_site *site,
                  const struct timed_place *place, bool in_any_layer)
{
    const char *node = ranks_text(ranks, place->node);
    const char *source = ranks_text(ranks, site->source), *other = ranks_text(ranks, place->source);
    bool is_of_node = in_any_layer
                          ? strcmp(ranks_text(ranks, place->layers), node) != 0 &&
                                strcmp(basename(ranks_text(ranks, site->node)), basename(node)) == 0
                          : site->node == place->node;
    return is_of_node && (!*source || strcmp(stack_text(source).text, stack_text(other).text) == 0);
}

void ranks_discount_waiting(const struct ranks *ranks, const struct rank *rank,
                            struct timed_place *places, int64_t count)
{
    array_for_each (site, rank->sites) {
        int64_t ns = site->waiting_ns / MAX(rank->matched_steps, 1);
        for (int in_any_layer = 0; in_any_layer <= 1; in_any_layer++) {
            for (struct timed_place *place = places; ns > 0 && place < places + count; place++) {
                int64_t taken = is_at(ranks, site, place, in_any_layer) ? MIN(ns, place->ns) : 0;
                place->ns -= taken;
                ns -= taken;
            }
        }
    }
}
