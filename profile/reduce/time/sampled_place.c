#include "profile/reduce/time/sampled_place.h"

/* A shorter op on the host is counted with the function that calls it. */
#define SHORTEST_NAMED_OP_NS 10000000

/* An op keeps its time if PyTorch itself has called it, as DDP does. A long one keeps it too,
 * unless it has called other Python code. */
static bool is_ops_own(const struct profile *profile, const struct sampled_stretch *stretch,
                       string_id source, int64_t ns)
{
    return stretch->is_in_framework ||
           (ns >= SHORTEST_NAMED_OP_NS && stacks_end_alike(profile_text(profile, source),
                                                           profile_text(profile, stretch->source)));
}

/* A sample stands for the time around it too, in which a short fetch may lie. */
static bool is_of_the_fetch(const struct profile *profile, const struct sampled_stretch *stretch,
                            string_id source, int64_t ns)
{
    return ns >= TAPE_SAMPLE_PERIOD_NS ||
           stack_passes_line(profile_text(profile, stretch->source), profile_text(profile, source));
}

static bool waits_for_other_thread(const struct sampled_stretch *stretch)
{
    return stretch && stretch->activity == TAPE_WAITS_OTHERWISE && !stretch->is_in_framework;
}

bool sampled_place(const struct profile *profile, const struct slice *slice,
                   const struct sampled_stretch *stretch,
                   const struct sampled_stretch *synchroniser, int64_t ns, struct time_place *place)
{
    /* Another thread sets the pace, so a host that ran ahead would only wait for it longer. */
    bool waits_for_other = waits_for_other_thread(stretch) || waits_for_other_thread(synchroniser);
    if (place->part == PART_SYNC && (!waits_for_other || place->reason)) {
        if (place->behind.part == PART_IN_NODE
                ? is_ops_own(profile, stretch, place->behind.source, ns)
                : !place->behind.part && stretch->is_in_framework)
            return false;
        place->behind =
            (struct host_stretch){PART_BETWEEN_OPS, slice->python_node, stretch->source};
        return true;
    }
    if (place->reason && place->reason != REASON_SLOW_HOST)
        return false;
    if (place->part == PART_INPUT && stretch->activity != TAPE_WAITS_FOR_GIL) {
        if (!is_of_the_fetch(profile, stretch, place->source, ns))
            return false;
        place->source = stretch->source;
        return true;
    }
    bool is_short_gap = place->part == PART_BETWEEN_OPS && !place->reason;
    if (place->part == PART_IN_NODE ? is_ops_own(profile, stretch, place->source, ns)
                                    : is_short_gap && stretch->is_in_framework)
        return false;
    *place = (struct time_place){PART_BETWEEN_OPS, REASON_SLOW_HOST, slice->python_node,
                                 .source = stretch->source};
    return true;
}
