#include "profile/reduce/steps/updates.h"

enum {
    MAX_GROUP = 8,
    MAX_OPTIMIZERS = 1 << 16,
};

/* An optimizer that comes again starts a new group, unless others may have the same key. */
static bool may_join_group(const struct updates *updates, int64_t optimizer, bool is_identified)
{
    array_for_each (member, updates->group) {
        if (is_identified && *member == optimizer)
            return false;
    }
    return updates->group && arrlen(updates->group) < MAX_GROUP;
}

/* Optimizers that share a backward pass share a key, so it does not matter which are skipped. */
static struct update step(struct updates *updates, int64_t optimizer, bool is_identified)
{
    if (map_size(&updates->group_keys) >= MAX_OPTIMIZERS)
        map_free(&updates->group_keys);
    if (updates->is_selecting && !updates->is_right_after_compiled) {
        updates->has_gradients = updates->has_candidate = false;
        return (struct update){.kind = UPDATE_NEW, .key = optimizer};
    }
    if (!updates->has_gradients && may_join_group(updates, optimizer, is_identified)) {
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
static void watch_begin(struct updates *updates, const struct span_event *span)
{
    if (span->roles & (SPAN_BACKWARD | NAME_COMPILED_FORWARD)) {
        updates->has_gradients |= (span->roles & SPAN_BACKWARD) != 0;
        updates->has_candidate = updates->is_right_after_compiled = false;
    } else if (updates->has_candidate || (span->roles | span->inside) & NAME_COMPILER) {
        return;
    } else if (span->roles & NAME_COMPILED_REGION && !span->context.module &&
               !(span->inside & (NAME_OPTIMIZER_STEP | SPAN_BACKWARD))) {
        /* It may lie in a backward function that was not recorded, unless the agent knows it. */
        bool is_outside = !updates->has_ops_off || span->begin.object;
        updates->has_candidate =
            (updates->has_glances || !updates->ops_were_off) &&
            ((updates->has_gradients && is_outside) || updates->is_right_after_compiled);
        updates->candidate = span->begin.id;
    } else {
        updates->is_right_after_compiled = false;
    }
}

static void watch_progress(struct updates *updates, const struct span_event *span)
{
    updates->is_training |=
        (span->roles & (SPAN_BACKWARD | NAME_ZERO_GRAD | SPAN_TRAINING_CALL)) != 0;
    if (!is_outermost(span, SPAN_OP) || span->inside & (SPAN_BACKWARD | NAME_FETCH))
        return;
    if (!span->context.module)
        updates->has_updated |= updates->has_gradients && span->roles & NAME_CHANGE_IN_PLACE &&
                                span->begin.sequence < 0 && !(span->inside & NAME_OPTIMIZER_STEP);
    else if (span->context.flags & TAPE_IN_EVALUATION)
        updates->training_forward_since = 0;
    else if (span->begin.sequence >= 0 && !updates->training_forward_since)
        updates->training_forward_since = span->time;
}

struct update updates_watch(struct updates *updates, const struct span_event *span)
{
    if (span->is_begin) {
        if (!updates->has_updated)
            watch_progress(updates, span);
        watch_begin(updates, span);
    } else if (is_outermost(span, SPAN_TRAINING_CALL) && !span->has_failed) {
        updates->is_by_calls = true;
        return (struct update){.kind = UPDATE_NEW, .key = mixed_key(0, span->begin.name)};
    } else if (is_outermost(span, NAME_OPTIMIZER_STEP)) {
        updates->is_by_calls = false;
        return step(updates, mixed_key(span->begin.object, span->begin.name),
                    span->begin.object != 0);
    } else if (updates->has_candidate && updates->candidate == span->begin.id) {
        updates->has_candidate = false;
        updates->is_right_after_compiled = true;
        /* The key is the call site, since the region's name changes with each recompilation. */
        return step(updates, mixed_key(span->context.site, 0), span->context.site != 0);
    } else if (span->roles & NAME_SCALER_UPDATE && !(span->inside & NAME_OPTIMIZER_STEP)) {
        return updates_watch_scaler(updates);
    }
    return (struct update){.kind = NO_UPDATE};
}

struct update updates_watch_scaler(struct updates *updates)
{
    if (!updates->has_gradients || updates->is_selecting)
        return (struct update){.kind = NO_UPDATE};
    updates->has_gradients = false;
    arrfree(updates->group);
    return (struct update){.kind = UPDATE_SKIPPED};
}

void updates_free(struct updates *updates)
{
    arrfree(updates->group);
    map_free(&updates->group_keys);
}
