#include "profile/reducer/lookout.h"

#include <fnmatch.h>

/* Regions whose ends never come would grow without end. */
enum {
    MAX_OPEN_REGIONS = 256
};

static const struct {
    const char *pattern;
    enum loop_role role;
} names[] = {
    {"Optimizer.step#*", SEEN_OPTIMIZER_STEP},
    {"Optimizer.zero_grad#*", SEEN_ZERO_GRAD},
    {"aten::_amp_update_scale_", SEEN_SCALER_UPDATE},
    {"enumerate(DataLoader)#*", SEEN_FETCH},
    {"aten::empty", SEEN_SEEDING},
    {"aten::random_", SEEN_SEEDING},
    {"aten::item", SEEN_SEEDING},
    {"Torch-Compiled Region*", SEEN_COMPILED_REGION},
    {"CompiledFunction", SEEN_COMPILED_FORWARD},
    {"TorchDynamo Cache Lookup", SEEN_COMPILER},
    {"*(dynamo_timed)", SEEN_COMPILER},
    {"SaveV2", SEEN_SAVING_OP},
    {"aten::to", SEEN_TRANSFER},
    {"aten::pin_memory", SEEN_TRANSFER},
    {"aten::detach", SEEN_ALIAS},
    {"aten::clone", SEEN_ALIAS},
    {"aten::contiguous", SEEN_ALIAS},
    {"aten::add*_", SEEN_CHANGE_IN_PLACE},
    {"aten::sub_", SEEN_CHANGE_IN_PLACE},
    {"aten::_foreach_*_", SEEN_CHANGE_IN_PLACE},
};

static unsigned roles_of_name(struct lookout *lookout, string_id name)
{
    unsigned *roles = array_at(lookout->name_roles, name);
    if (*roles)
        return *roles;
    *roles = SEEN_ANY;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (fnmatch(names[i].pattern, profile_text(lookout->profile, name), 0) == 0)
            *roles |= names[i].role;
    }
    return *roles;
}

static unsigned roles_of(struct lookout *lookout, const struct lookout_thread *thread,
                         const struct tape_span_begin *span)
{
    unsigned roles = roles_of_name(lookout, span->name);
    /* The ranges inside it are still at the top level, as they are without the profiler. */
    if (span->kind == TAPE_SPAN_STEP)
        roles = 0;
    else if (span->kind == TAPE_SPAN_OP)
        roles |= SEEN_OP;
    else if (span->kind == TAPE_SPAN_BACKWARD)
        roles |= SEEN_BACKWARD;
    else if (span->kind == TAPE_SPAN_LABEL || span->kind == TAPE_SPAN_RANGE)
        roles |= roles & (SEEN_FETCH | SEEN_COMPILER) ? 0 : SEEN_RANGE;
    else if (tape_is_graph_node(span->kind))
        roles |= SEEN_GRAPH_NODE;
    else if (tape_is_graph_call(span->kind))
        roles |= SEEN_CALL | (span->kind == TAPE_SPAN_TRAINING_CALL ? SEEN_TRAINING_CALL : 0);
    if (thread->is_next_folded ? thread->is_next_marker
                               : step_marker_matches(&lookout->marker, lookout->profile, span))
        roles |= SEEN_MARKER;
    return roles;
}

static struct lookout_thread *thread_of(struct lookout *lookout, uint32_t thread)
{
    return array_at_key(lookout->threads, &lookout->thread_rows, thread,
                        (struct lookout_thread){.id = thread});
}

static void forget_thread(struct lookout *lookout, uint32_t id)
{
    int64_t row = map_get(&lookout->thread_rows, id, NONE);
    if (row == NONE || lookout->threads[row].inside)
        return;
    map_put(&lookout->thread_rows, arrlast(lookout->threads).id, row);
    map_remove(&lookout->thread_rows, id);
    arrdelswap(lookout->threads, row);
}

static void note_label(struct lookout *lookout, const struct tape_record *record)
{
    struct lookout_thread *thread = thread_of(lookout, record->thread);
    thread->is_next_folded = true;
    thread->is_next_marker = step_marker_matches_text(&lookout->marker, &record->label_text);
}

static void keep_open(struct lookout *lookout, const struct sighting *seen)
{
    int64_t slot =
        arrlen(lookout->unused_slots) ? arrpop(lookout->unused_slots) : arrlen(lookout->open);
    *array_at(lookout->open, slot) =
        (struct open_sighting){*seen, map_get(&lookout->slots, seen->span.id, NONE)};
    map_put(&lookout->slots, seen->span.id, slot);
}

static void begin(struct lookout *lookout, const struct tape_record *record, struct sighting *seen)
{
    struct lookout_thread *thread = thread_of(lookout, record->thread);
    *seen = (struct sighting){.time = record->time,
                              .thread = record->thread,
                              .is_begin = true,
                              .is_folded = thread->is_next_folded,
                              .roles = roles_of(lookout, thread, &record->span_begin),
                              .inside = thread->inside,
                              .span = record->span_begin,
                              .context = thread->context};
    if (seen->roles & ~seen->inside ||
        (seen->roles & SEEN_COMPILED_REGION &&
         arrlen(lookout->open) - arrlen(lookout->unused_slots) < MAX_OPEN_REGIONS))
        keep_open(lookout, seen);
    thread->inside |= seen->roles;
    thread->is_next_folded = false;
}

static void leave(struct lookout *lookout, int64_t slot)
{
    struct open_sighting *open = &lookout->open[slot];
    struct sighting *span = &open->seen;
    thread_of(lookout, span->thread)->inside &= ~(span->roles & ~span->inside);
    span->is_begin = false;
    arrput(lookout->unused_slots, slot);
    int64_t later = map_get(&lookout->slots, span->span.id, NONE);
    if (later != slot) {
        while (lookout->open[later].earlier != slot)
            later = lookout->open[later].earlier;
        lookout->open[later].earlier = open->earlier;
    } else if (open->earlier != NONE) {
        map_put(&lookout->slots, span->span.id, open->earlier);
    } else {
        map_remove(&lookout->slots, span->span.id);
    }
}

/* The end may come from another thread than the begin. */
static bool end(struct lookout *lookout, const struct tape_record *record, struct sighting *seen)
{
    int64_t slot = map_get(&lookout->slots, record->span_end.id, NONE);
    if (slot == NONE)
        return false;
    leave(lookout, slot);
    *seen = lookout->open[slot].seen;
    seen->time = record->time;
    return true;
}

/* Their ends may be among the lost. Thread 0 is any. */
static void abandon(struct lookout *lookout, uint32_t thread)
{
    array_for_each (open, lookout->open) {
        if (open->seen.is_begin && (!thread || open->seen.thread == thread))
            leave(lookout, open - lookout->open);
    }
    thread_of(lookout, thread)->is_next_folded = false;
}

static void note_failure(struct lookout *lookout, int64_t id)
{
    for (int64_t slot = map_get(&lookout->slots, id, NONE); slot != NONE;
         slot = lookout->open[slot].earlier)
        lookout->open[slot].seen.has_failed = true;
}

bool lookout_watch(struct lookout *lookout, const struct tape_record *record, struct sighting *seen)
{
    if (record->kind == TAPE_SPAN_END)
        return end(lookout, record, seen);
    if (record->kind == TAPE_SPAN_BEGIN)
        begin(lookout, record, seen);
    else if (record->kind == TAPE_CONTEXT)
        thread_of(lookout, record->thread)->context = record->context;
    else if (record->kind == TAPE_SPAN_PHASE && record->span_phase.phase == TAPE_FAILED)
        note_failure(lookout, record->span_phase.id);
    else if (record->kind == TAPE_LABEL_TEXT)
        note_label(lookout, record);
    else if (record->kind == TAPE_THREAD_END)
        forget_thread(lookout, record->thread);
    else if (record->kind == TAPE_GAP)
        abandon(lookout, record->thread);
    return record->kind == TAPE_SPAN_BEGIN;
}

unsigned lookout_inside(struct lookout *lookout, uint32_t thread)
{
    return thread_of(lookout, thread)->inside;
}

void lookout_free(struct lookout *lookout)
{
    step_marker_free(&lookout->marker);
    arrfree(lookout->name_roles);
    map_free(&lookout->thread_rows);
    arrfree(lookout->threads);
    arrfree(lookout->open);
    arrfree(lookout->unused_slots);
    map_free(&lookout->slots);
}
