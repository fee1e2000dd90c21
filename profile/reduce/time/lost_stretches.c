#include "profile/reduce/time/lost_stretches.h"

#include "profile/reduce/host/host_activity.h"

/* The usual gap between two kernels would double the size of a step. */
void lost_stretches_finish(struct lost_stretch **stretches)
{
    if (arrlen(*stretches) &&
        arrlast(*stretches).end - arrlast(*stretches).start <= LAUNCH_LATENCY_NS)
        (void)arrpop(*stretches);
}

void lost_stretches_add(struct lost_stretch **stretches, int64_t device,
                        const struct time_place *place, int64_t start, int64_t end)
{
    if (place->part == PART_COMPUTE)
        return;
    struct lost_stretch next = {
        device,      start,       end,           time_category_of(place->part, place->reason),
        place->part, place->node, place->source, place->call,
        end - start};
    struct lost_stretch *last = arrlen(*stretches) ? &arrlast(*stretches) : NULL;
    if (!last || last->device != device || last->end != start || last->category != next.category) {
        lost_stretches_finish(stretches);
        arrput(*stretches, next);
        return;
    }
    next.start = last->start;
    if (next.place_ns > last->place_ns)
        *last = next;
    last->end = end;
}

void lost_stretches_drop_unsure(struct detail *detail, const struct profile *profile)
{
    const struct step *last = arrlen(profile->steps) ? &arrlast(profile->steps) : NULL;
    bool follows_missing =
        last && (detail->header.row == NONE ? last->lacks_kernels : last->follows_missing_kernels);
    if (follows_missing || detail->header.lacks_kernels)
        arrfree(detail->lost);
}
