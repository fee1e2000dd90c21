#include "profile/reduce/steps/span_classifier.h"

/* Regions whose ends never come would grow without end. */
enum {
    MAX_OPEN_REGIONS = 256
};

static unsigned roles_of(struct span_classifier *classifier, const struct classifier_thread *thread,
                         const struct tape_span_begin *span)
{
    unsigned roles = SPAN_ANY | name_has(classifier->names, span->name, NAME_LOOP_PARTS);
    /* The ranges inside it are still at the top level, as they are without the profiler. */
    if (span->kind == TAPE_SPAN_STEP)
        roles = 0;
    else if (span->kind == TAPE_SPAN_OP)
        roles |= SPAN_OP;
    else if (span->kind == TAPE_SPAN_BACKWARD)
        roles |= SPAN_BACKWARD;
    else if (span->kind == TAPE_SPAN_LABEL || span->kind == TAPE_SPAN_RANGE)
        roles |= roles & (NAME_FETCH | NAME_COMPILER) ? 0 : SPAN_RANGE;
    else if (tape_is_graph_node(span->kind))
        roles |= SPAN_GRAPH_NODE;
    else if (tape_is_graph_call(span->kind))
        roles |= SPAN_CALL | (span->kind == TAPE_SPAN_TRAINING_CALL ? SPAN_TRAINING_CALL : 0);
    if (thread->is_next_folded
            ? thread->is_next_marker
            : step_marker_matches(&classifier->marker, classifier->names->profile, span))
        roles |= SPAN_MARKER;
    return roles;
}

static struct classifier_thread *thread_of(struct span_classifier *classifier, uint32_t thread)
{
    return array_at_key(classifier->threads, &classifier->thread_rows, thread,
                        (struct classifier_thread){.id = thread});
}

static void forget_thread(struct span_classifier *classifier, uint32_t id)
{
    int64_t row = map_get(&classifier->thread_rows, id, NONE);
    if (row == NONE || classifier->threads[row].inside)
        return;
    map_put(&classifier->thread_rows, arrlast(classifier->threads).id, row);
    map_remove(&classifier->thread_rows, id);
    arrdelswap(classifier->threads, row);
}

static void note_label(struct span_classifier *classifier, const struct tape_record *record)
{
    struct classifier_thread *thread = thread_of(classifier, record->thread);
    thread->is_next_folded = true;
    thread->is_next_marker = step_marker_matches_text(&classifier->marker, &record->label_text);
}

static void keep_open(struct span_classifier *classifier, const struct span_event *seen)
{
    int64_t slot = arrlen(classifier->unused_slots) ? arrpop(classifier->unused_slots)
                                                    : arrlen(classifier->open);
    *array_at(classifier->open, slot) =
        (struct open_span_event){*seen, map_get(&classifier->slots, seen->span.id, NONE)};
    map_put(&classifier->slots, seen->span.id, slot);
}

static void begin(struct span_classifier *classifier, const struct tape_record *record,
                  struct span_event *seen)
{
    struct classifier_thread *thread = thread_of(classifier, record->thread);
    *seen = (struct span_event){.time = record->time,
                                .thread = record->thread,
                                .is_begin = true,
                                .is_folded = thread->is_next_folded,
                                .roles = roles_of(classifier, thread, &record->span_begin),
                                .inside = thread->inside,
                                .span = record->span_begin,
                                .context = thread->context};
    if (seen->roles & ~seen->inside ||
        (seen->roles & NAME_COMPILED_REGION &&
         arrlen(classifier->open) - arrlen(classifier->unused_slots) < MAX_OPEN_REGIONS))
        keep_open(classifier, seen);
    thread->inside |= seen->roles;
    thread->is_next_folded = false;
}

static void leave(struct span_classifier *classifier, int64_t slot)
{
    struct open_span_event *open = &classifier->open[slot];
    struct span_event *span = &open->seen;
    thread_of(classifier, span->thread)->inside &= ~(span->roles & ~span->inside);
    span->is_begin = false;
    arrput(classifier->unused_slots, slot);
    int64_t later = map_get(&classifier->slots, span->span.id, NONE);
    if (later != slot) {
        while (classifier->open[later].earlier != slot)
            later = classifier->open[later].earlier;
        classifier->open[later].earlier = open->earlier;
    } else if (open->earlier != NONE) {
        map_put(&classifier->slots, span->span.id, open->earlier);
    } else {
        map_remove(&classifier->slots, span->span.id);
    }
}

/* The end may come from another thread than the begin. */
static bool end(struct span_classifier *classifier, const struct tape_record *record,
                struct span_event *seen)
{
    int64_t slot = map_get(&classifier->slots, record->span_end.id, NONE);
    if (slot == NONE)
        return false;
    leave(classifier, slot);
    *seen = classifier->open[slot].seen;
    seen->time = record->time;
    return true;
}

/* Their ends may be among the lost. Thread 0 is any. */
static void abandon(struct span_classifier *classifier, uint32_t thread)
{
    array_for_each (open, classifier->open) {
        if (open->seen.is_begin && (!thread || open->seen.thread == thread))
            leave(classifier, open - classifier->open);
    }
    thread_of(classifier, thread)->is_next_folded = false;
}

static void note_failure(struct span_classifier *classifier, int64_t id)
{
    for (int64_t slot = map_get(&classifier->slots, id, NONE); slot != NONE;
         slot = classifier->open[slot].earlier)
        classifier->open[slot].seen.has_failed = true;
}

bool span_classifier_watch(struct span_classifier *classifier, const struct tape_record *record,
                           struct span_event *seen)
{
    if (record->kind == TAPE_SPAN_END)
        return end(classifier, record, seen);
    if (record->kind == TAPE_SPAN_BEGIN)
        begin(classifier, record, seen);
    else if (record->kind == TAPE_CONTEXT)
        thread_of(classifier, record->thread)->context = record->context;
    else if (record->kind == TAPE_SPAN_PHASE && record->span_phase.phase == TAPE_FAILED)
        note_failure(classifier, record->span_phase.id);
    else if (record->kind == TAPE_LABEL_TEXT)
        note_label(classifier, record);
    else if (record->kind == TAPE_THREAD_END)
        forget_thread(classifier, record->thread);
    else if (record->kind == TAPE_GAP)
        abandon(classifier, record->thread);
    return record->kind == TAPE_SPAN_BEGIN;
}

unsigned span_classifier_inside(struct span_classifier *classifier, uint32_t thread)
{
    return thread_of(classifier, thread)->inside;
}

void span_classifier_free(struct span_classifier *classifier)
{
    step_marker_free(&classifier->marker);
    map_free(&classifier->thread_rows);
    arrfree(classifier->threads);
    arrfree(classifier->open);
    arrfree(classifier->unused_slots);
    map_free(&classifier->slots);
}
