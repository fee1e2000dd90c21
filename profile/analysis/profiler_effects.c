#include "profile/analysis/profiler_effects.h"

#include "profile/frameworks/framework.h"
#include "profile/frameworks/names.h"
#include "profile/model/clue_table.h"
#include "profile/model/stacks.h"

#include <inttypes.h>

enum {
    /* A trivial op takes 0.2 to 3 us in most traces, and less without a profiler. */
    TRIVIAL_OP_NS = 3000,
    SLOW_FACTOR = 2,
    LEAST_INFLATION_PERCENT = 5,
    LEAST_STALL_PERCENT = 1,
};

int64_t profiler_inflation_ns(const struct profile *profile)
{
    const struct clue *clue = clues_find(profile, CLUE_SLOW_OPS);
    if (!clue || clue->ns < SLOW_FACTOR * TRIVIAL_OP_NS || clue->ns > SECOND_NS)
        return NONE;
    int64_t ns = MIN(clue->count, INT32_MAX) * (clue->ns - TRIVIAL_OP_NS);
    int64_t recorded_ns = profile_length(profile) - profile->recording.unrecorded_ns;
    return ns >= recorded_ns / 100 * LEAST_INFLATION_PERCENT ? ns : NONE;
}

bool profiler_recorded_ops(const struct profile *profile)
{
    return !profile_input(profile)->has_own_cost && framework_of(profile)->trivial_op &&
           array_find(node, profile->nodes,
                      name_text_has(profile_text(profile, node->op), NAME_OP));
}

struct label profiler_inflation_text(const struct profile *profile)
{
    const struct clue *clue = clues_find(profile, CLUE_SLOW_OPS);
    int64_t ns = profiler_inflation_ns(profile);
    if (ns != NONE)
        return text_label("The profiler has inflated host times by about %s in all: %s does no "
                          "work, but takes %s here instead of under %s.",
                          text_time(ns).text, profile_text(profile, clue->text),
                          text_time(clue->ns).text, text_time(TRIVIAL_OP_NS).text);
    if (clues_find(profile, CLUE_TRACED_PYTHON))
        return text_label("The profiler recorded every Python call (with_stack=True), which has "
                          "inflated host times by an unknown amount.");
    return (struct label){""};
}

struct label profiler_stall_text(const struct profile *profile)
{
    const struct time_total *longest = NULL;
    array_for_each (total, profile->time_totals) {
        if (total->reason == REASON_PROFILER && (!longest || total->ns > longest->ns) &&
            strcmp(profile_text(profile, total->call), PROFILER_CALL_PREFIX BETWEEN_WINDOWS) != 0)
            longest = total;
    }
    if (!longest || longest->ns < profile_length(profile) / 100 * LEAST_STALL_PERCENT)
        return (struct label){""};
    const char *call = profile_text(profile, longest->call);
    const char *op = longest->node == ROOT_NODE
                         ? "code outside ops"
                         : profile_text(profile, profile->nodes[longest->node].op);
    return text_label("%s in %s is the profiler's own %s, and not the job's.",
                      text_time(longest->ns).text,
                      text_place(op, profile_text(profile, longest->source), "").text,
                      call + MIN(strlen(call), strlen(PROFILER_CALL_PREFIX)));
}
