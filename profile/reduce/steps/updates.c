#include "profile/reduce/steps/updates.h"

enum {
    MAX_GROUP = 8,
    MAX_OPTIMIZERS = 1 << 16,
};

static bool may_join_group(const struct updates *updates, int64_t optimizer, bool is_told_apart)
{
    array_for_each (member, updates->group) {
        if (is_told_apart && *member == optimizer)
            return false;
    }
    return updates->group && arrlen(updates->group) < MAX_GROUP;
}

/* Optimizers that share a backward pass share a key, so it does not matter which are skipped. */
static struct update step(struct updates *updates, int64_t optimizer, bool is_told_apart)
{
    if (map_size(&updates->group_keys) >= MAX_OPTIMIZERS)
        map_free(&updates->group_keys);
    if (updates->is_plain && !updates->is_right_after_compiled) {
        updates->has_gradients = updates->has_candidate = false;
        return (struct update){.kind = UPDATE_NEW, .key = optimizer};
    }
    if (!updates->has_gradients && may_join_group(updates, optimizer, is_told_apart)) {
        int64_t first = updates->group[0];
        map_put(&updates->group_keys, optimizer, map_get(&updates->group_keys, first, first));
        arrput(updates->group, optimizer);
        return (struct update){.kind = UPDATE_CONTINUED};
    }
    arrfree(updates->group);
    if (updates->has_gradients)
        arrput(updates->group, optimizer);
    updates->has_gradients = updates->has_candidate = false;
    return (struct update){.kind = UPDATE_NEW,
                           .key = map_get(&updates->group_keys, optimizer, optimizer)};
}

/* Compiling removes the optimizer's range. What is left of it is a region that follows a backward
 * pass, belongs to no module and prepares no other backward pass. */
static void watch_begin(struct updates *updates, const struct span_event *seen)
{
    if (seen->roles & (SPAN_BACKWARD | NAME_COMPILED_FORWARD)) {
        updates->has_gradients |= (seen->roles & SPAN_BACKWARD) != 0;
        updates->has_candidate = updates->is_right_after_compiled = false;
    } else if (updates->has_candidate || (seen->roles | seen->inside) & NAME_COMPILER) {
        return;
    } else if (seen->roles & NAME_COMPILED_REGION && !seen->context.module &&
               !(seen->inside & (NAME_OPTIMIZER_STEP | SPAN_BACKWARD))) {
        updates->has_candidate =
            !updates->has_lost_ops && (updates->has_gradients || updates->is_right_after_compiled);
        updates->candidate = seen->span.id;
    } else {
        updates->is_right_after_compiled = false;
    }
}

static void watch_progress(struct updates *updates, const struct span_event *seen)
{
    updates->trains |= (seen->roles & (SPAN_BACKWARD | NAME_ZERO_GRAD | SPAN_TRAINING_CALL)) != 0;
    if (!is_outermost(seen, SPAN_OP) || seen->inside & (SPAN_BACKWARD | NAME_FETCH))
        return;
    if (!seen->context.module)
        updates->has_updated |= updates->has_gradients && seen->roles & NAME_CHANGE_IN_PLACE &&
                                seen->span.sequence < 0 && !(seen->inside & NAME_OPTIMIZER_STEP);
    else if (seen->context.flags & TAPE_IN_EVALUATION)
        updates->training_forward_since = 0;
    else if (seen->span.sequence >= 0 && !updates->training_forward_since)
        updates->training_forward_since = seen->time;
}

struct update updates_watch(struct updates *updates, const struct span_event *seen)
{
    if (seen->is_begin) {
        if (!updates->has_updated)
            watch_progress(updates, seen);
        watch_begin(updates, seen);
    } else if (is_outermost(seen, SPAN_TRAINING_CALL) && !seen->has_failed) {
        updates->are_calls = true;
        return (struct update){.kind = UPDATE_NEW, .key = mixed_key(0, seen->span.name)};
    } else if (is_outermost(seen, NAME_OPTIMIZER_STEP)) {
        updates->are_calls = false;
        return step(updates, mixed_key(seen->span.object, seen->span.name), seen->span.object != 0);
    } else if (updates->has_candidate && updates->candidate == seen->span.id) {
        updates->has_candidate = false;
        updates->is_right_after_compiled = true;
        /* Not by name, which changes with each recompilation. */
        return step(updates, mixed_key(seen->context.site, 0), seen->context.site != 0);
    } else if (seen->roles & NAME_SCALER_UPDATE && updates->has_gradients && !updates->is_plain &&
               !(seen->inside & NAME_OPTIMIZER_STEP)) {
        updates->has_gradients = false;
        arrfree(updates->group);
        return (struct update){.kind = UPDATE_SKIPPED};
    }
    return (struct update){.kind = NO_UPDATE};
}

void updates_free(struct updates *updates)
{
    arrfree(updates->group);
    map_free(&updates->group_keys);
}
