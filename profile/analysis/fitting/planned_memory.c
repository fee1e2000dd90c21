#include "profile/analysis/fitting/planned_memory.h"

#include "profile/frameworks/framework.h"
#include "profile/model/stacks.h"

#define LEAST_LEAKED_SHARE 0.25
/* Donating costs nothing, so it comes first even where other parts are larger. */
#define LEAST_SHARE_OF_OUTPUTS 0.15

static bool is_of_type(const struct profile *profile, int64_t site, const char *type)
{
    return strcmp(profile_text(profile, profile->nodes[profile->sites[site].node].op), type) == 0;
}

/* An array that a later call has taken goes by that argument's name. */
static bool is_new_output(const struct profile *profile, const struct held_block *block)
{
    return is_of_type(profile, block->site, TAPE_XLA_OUTPUTS) &&
           block->holder == profile->nodes[profile->sites[block->site].node].name;
}

/* NULL unless all growth together is a large part of what was live. */
static const struct growth *largest_leak(const struct profile *profile,
                                         const struct snapshot *failure)
{
    const struct growth *largest = NULL;
    double bytes = 0;
    array_for_each (growth, profile->growth) {
        if (growth->device != failure->device || growth->level != failure->level)
            continue;
        bytes += (double)growth->live_bytes;
        largest = largest && largest->live_bytes >= growth->live_bytes ? largest : growth;
    }
    return bytes >= (double)failure->allocated * LEAST_LEAKED_SHARE ? largest : NULL;
}

bool planned_memory_has_leaked(const struct profile *profile, const struct snapshot *failure)
{
    return largest_leak(profile, failure);
}

/* Goes by the failed call's whole need: what it held, asked for, and had yet to ask for. */
static const char *remedy_for_largest_part(const struct profile *profile,
                                           const struct snapshot *failure)
{
    const struct memory_remedies *remedies = framework_of(profile)->memory_remedies;
    double outputs = 0, temporaries = 0, requested = (double)failure->requested;
    double still_needed = (double)failure->still_needed;
    array_for_each (block, profile->held_blocks) {
        if (block->snapshot != failure - profile->snapshots)
            continue;
        outputs += is_new_output(profile, block) ? (double)block->bytes : 0;
        temporaries +=
            is_of_type(profile, block->site, TAPE_XLA_TEMPORARIES) ? (double)block->bytes : 0;
    }
    outputs +=
        still_needed + (is_of_type(profile, failure->site, TAPE_XLA_OUTPUTS) ? requested : 0);
    temporaries += is_of_type(profile, failure->site, TAPE_XLA_TEMPORARIES) ? requested : 0;
    double need = (double)failure->allocated + requested + still_needed;
    if (outputs >= need * LEAST_SHARE_OF_OUTPUTS)
        return remedies->outputs;
    return 2 * temporaries >= need - outputs ? remedies->temporaries : remedies->arrays;
}

struct label planned_memory_advice(const struct profile *profile, const struct snapshot *failure,
                                   enum failure_cause cause)
{
    const struct framework *framework = framework_of(profile);
    const struct growth *leak = largest_leak(profile, failure);
    if (leak) {
        const struct site *site = &profile->sites[leak->site];
        struct label source = stack_text(profile_text(profile, site->source));
        return text_label("Memory grew with each step, until %s%s%s held %s. %s",
                          profile_node_name(profile, site->node), *source.text ? " at " : "",
                          source.text, text_bytes(leak->live_bytes).text,
                          framework_remedy(framework, "growth"));
    }
    const char *remedy = remedy_for_largest_part(profile, failure);
    return cause == CAUSE_OUTSIDE ? text_label("%s %s", framework->memory_remedies->pool, remedy)
                                  : text_label("%s", remedy);
}

struct undonated_state planned_memory_undonated(const struct profile *profile,
                                                const struct snapshot *snapshot)
{
    struct undonated_state state = {0, NONE};
    int64_t old_bytes = 0;
    array_for_each (block, profile->held_blocks) {
        if (block->snapshot != snapshot - profile->snapshots ||
            (block->kind != KIND_PARAMETERS && block->kind != KIND_OPTIMIZER_STATE))
            continue;
        bool is_new = is_new_output(profile, block);
        *(is_new ? &state.bytes : &old_bytes) += block->bytes;
        state.site = is_new ? block->site : state.site;
    }
    /* The outputs of a function that makes the state replace nothing. */
    state.bytes = state.bytes <= old_bytes ? state.bytes : 0;
    return state;
}
