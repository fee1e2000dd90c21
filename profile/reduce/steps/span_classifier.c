#include "profile/reduce/steps/span_classifier.h"

#include "tape/marker.h"

#include <inttypes.h>
#include <stdio.h>

/* Compiled regions whose ends never come must not pile up. */
enum {
    MAX_OPEN_REGIONS = 256
};

void span_classifier_init(struct span_classifier *classifier, struct names *names)
{
    string_id marker = names->profile->process.step_marker;
    classifier->names = names;
    classifier->has_marker =
        marker && !tape_compile_marker(&classifier->marker, profile_text(names->profile, marker));
}

static bool matches_marker(const struct span_classifier *classifier, const char *name)
{
    return classifier->has_marker && regexec(&classifier->marker, name, 0, NULL, 0) == 0;
}

static bool is_marker(struct span_classifier *classifier, const struct tape_span_begin *span)
{
    if (span->kind == TAPE_SPAN_STEP) {
        char name[48];
        snprintf(name, sizeof(name), PROFILER_STEP_PREFIX "%" PRId64, span->sequence);
        return matches_marker(classifier, name);
    }
    const struct profile *profile = classifier->names->profile;
    int8_t *match = array_at(classifier->marker_matches, span->name);
    if (!*match)
        *match = matches_marker(classifier, profile_text(profile, span->name)) ? 1 : -1;
    return *match > 0;
}

static unsigned roles_of(struct span_classifier *classifier, const struct classifier_thread *thread,
                         const struct tape_span_begin *span)
{
    unsigned roles = SPAN_ANY | name_has(classifier->names, span->name, NAME_LOOP_PARTS);
    /* The ranges inside a ProfilerStep are at the top level, as they are without the profiler. */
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
    if (classifier->has_marker &&
        (thread->is_next_folded ? thread->is_next_marker : is_marker(classifier, span)))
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
    char text[sizeof(record->label_text.text) + 1] = "";
    memcpy(text, record->label_text.text, sizeof(record->label_text.text));
    thread->is_next_folded = true;
    thread->is_next_marker = matches_marker(classifier, text);
}

static void keep_open(struct span_classifier *classifier, const struct span_event *span)
{
    int64_t slot = arrlen(classifier->unused_slots) ? arrpop(classifier->unused_slots)
                                                    : arrlen(classifier->open);
    *array_at(classifier->open, slot) =
        (struct open_span_event){*span, map_get(&classifier->slots, span->begin.id, NONE)};
    map_put(&classifier->slots, span->begin.id, slot);
}

static void begin(struct span_classifier *classifier, const struct tape_record *record,
                  struct span_event *span)
{
    struct classifier_thread *thread = thread_of(classifier, record->thread);
    *span = (struct span_event){.time = record->time,
                                .thread = record->thread,
                                .is_begin = true,
                                .is_folded = thread->is_next_folded,
                                .roles = roles_of(classifier, thread, &record->span_begin),
                                .inside = thread->inside,
                                .begin = record->span_begin,
                                .context = thread->context};
    if (span->roles & ~span->inside ||
        (span->roles & NAME_COMPILED_REGION &&
         arrlen(classifier->open) - arrlen(classifier->unused_slots) < MAX_OPEN_REGIONS))
        keep_open(classifier, span);
    thread->inside |= span->roles;
    thread->is_next_folded = false;
}

static void leave(struct span_classifier *classifier, int64_t slot)
{
    struct open_span_event *open = &classifier->open[slot];
    struct span_event *span = &open->event;
    thread_of(classifier, span->thread)->inside &= ~(span->roles & ~span->inside);
    span->is_begin = false;
    arrput(classifier->unused_slots, slot);
    int64_t later = map_get(&classifier->slots, span->begin.id, NONE);
    if (later != slot) {
        while (classifier->open[later].earlier != slot)
            later = classifier->open[later].earlier;
        classifier->open[later].earlier = open->earlier;
    } else if (open->earlier != NONE) {
        map_put(&classifier->slots, span->begin.id, open->earlier);
    } else {
        map_remove(&classifier->slots, span->begin.id);
    }
}

/* The end may come from another thread than the begin. */
static bool end(struct span_classifier *classifier, const struct tape_record *record,
                struct span_event *span)
{
    int64_t slot = map_get(&classifier->slots, record->span_end.id, NONE);
    if (slot == NONE)
        return false;
    leave(classifier, slot);
    *span = classifier->open[slot].event;
    span->time = record->time;
    return true;
}

/* Closes a thread's spans at a gap, which may have their ends. Thread 0 stands for all. */
static void abandon(struct span_classifier *classifier, uint32_t thread)
{
    array_for_each (open, classifier->open) {
        if (open->event.is_begin && (!thread || open->event.thread == thread))
            leave(classifier, open - classifier->open);
    }
    thread_of(classifier, thread)->is_next_folded = false;
}

static void note_failure(struct span_classifier *classifier, int64_t id)
{
    for (int64_t slot = map_get(&classifier->slots, id, NONE); slot != NONE;
         slot = classifier->open[slot].earlier)
        classifier->open[slot].event.has_failed = true;
}

bool span_classifier_watch(struct span_classifier *classifier, const struct tape_record *record,
                           struct span_event *span)
{
    if (record->kind == TAPE_SPAN_END)
        return end(classifier, record, span);
    if (record->kind == TAPE_SPAN_BEGIN)
        begin(classifier, record, span);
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
    if (classifier->has_marker)
        regfree(&classifier->marker);
    arrfree(classifier->marker_matches);
    map_free(&classifier->thread_rows);
    arrfree(classifier->threads);
    arrfree(classifier->open);
    arrfree(classifier->unused_slots);
    map_free(&classifier->slots);
}
