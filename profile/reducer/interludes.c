#include "profile/reducer/interludes.h"

/* Jobs that make new modules as they go would grow the maps without end. */
enum {
    MAX_REMEMBERED = 1 << 18
};

static bool is_trainer(const struct interludes *interludes, uint32_t thread)
{
    return !interludes->trainer || interludes->trainer == thread;
}

void interludes_end(struct interludes *interludes, int64_t time)
{
    if (interludes->is_open)
        arrlast(interludes->found).end = time;
    interludes->is_open = false;
}

static void enter(struct interludes *interludes, enum interlude_kind kind, int64_t start,
                  int64_t now)
{
    struct interlude *last = arrlen(interludes->found) ? &arrlast(interludes->found) : NULL;
    if (!last || last->kind != kind || last->last_training != interludes->last_training ||
        last->start < interludes->iteration_end) {
        start = last ? MAX(start, last->end) : start;
        interludes_end(interludes, start);
        arrput(interludes->found,
               ((struct interlude){
                   .kind = kind, .start = start, .last_training = interludes->last_training}));
    }
    arrlast(interludes->found).end = now;
    arrlast(interludes->found).sequence = INT64_MAX;
    interludes->is_open = true;
}

void interludes_note_training(struct interludes *interludes, int64_t time)
{
    interludes->is_open = false;
    interludes->last_training = time;
    interludes->last_fetch = 0;
}

void interludes_note_iteration(struct interludes *interludes, uint32_t thread, int64_t start,
                               int64_t end)
{
    interludes->trainer = thread;
    interludes->iteration_start = start;
    interludes->iteration_end = end;
}

/* What is back-propagated through, or lies amid that, was a part of training after all. */
static void watch_backward(struct interludes *interludes, const struct sighting *seen)
{
    interludes_note_training(interludes, seen->time);
    if (seen->span.sequence < 0 || seen->span.framework_thread != interludes->autograd_thread)
        return;
    while (arrlen(interludes->found) &&
           arrlast(interludes->found).start >= interludes->iteration_end &&
           arrlast(interludes->found).sequence > seen->span.sequence)
        (void)arrpop(interludes->found);
}

static void note_sequence(struct interludes *interludes, const struct tape_span_begin *op)
{
    interludes->autograd_thread = op->framework_thread;
    for (int64_t i = arrlen(interludes->found) - 1;
         i >= 0 && interludes->found[i].sequence == INT64_MAX; i--)
        interludes->found[i].sequence = op->sequence;
}

/* Whether the iteration before did the same. */
static bool is_routine(struct interludes *interludes, const struct sighting *seen)
{
    if (map_size(&interludes->last_seen) >= MAX_REMEMBERED) {
        map_free(&interludes->last_seen);
        map_free(&interludes->trained_modules);
        map_free(&interludes->compiled_modules);
        interludes->forgotten_at = interludes->calls_forgotten_at = seen->time;
    }
    const struct tape_context *context = &seen->context;
    bool is_call = seen->roles & SEEN_CALL;
    int64_t place = is_call ? seen->span.object : context->module ? context->module : context->site;
    int64_t forgotten_at = is_call ? interludes->calls_forgotten_at : interludes->forgotten_at;
    int64_t key = mixed_key(mixed_key(place, seen->span.sequence < 0), seen->span.name);
    int64_t last = map_get(&interludes->last_seen, key, NONE);
    bool routine =
        last / 2 > interludes->iteration_end
            ? last % 2
            : last / 2 > interludes->iteration_start || forgotten_at > interludes->iteration_start;
    interludes->has_become_routine = routine && last != NONE && last % 2 == 0;
    map_put(&interludes->last_seen, key, seen->time * 2 + routine);
    return routine;
}

/* Returns whether the op evaluates. A frozen model that runs in every iteration does not. */
static bool watch_op(struct interludes *interludes, const struct sighting *seen, bool routine)
{
    /* Ops have no sequence number while gradients are off, and some never have one. */
    if (seen->span.sequence >= 0)
        map_put(&interludes->differentiable_names, seen->span.name, true);
    else if (map_get(&interludes->differentiable_names, seen->span.name, false))
        interludes->has_run_without_gradients = true;

    int64_t module = seen->context.module;
    if (module && seen->context.flags & TAPE_IN_EVALUATION)
        return !routine || map_get(&interludes->trained_modules, module, false);
    /* A module's mode may not be known at its first call. */
    if (module && routine)
        map_put(&interludes->trained_modules, module, true);
    return false;
}

static void watch_fetch(struct interludes *interludes, const struct sighting *seen)
{
    if (interludes->is_open && arrlast(interludes->found).kind == INTERLUDE_SAVE)
        interludes_end(interludes, seen->time);
    else if (interludes->last_fetch && interludes->has_run_without_gradients)
        enter(interludes, INTERLUDE_EVALUATION, interludes->last_fetch, seen->time);
    interludes->last_fetch = seen->time;
    interludes->has_run_without_gradients = false;
}

/* An interlude lasts until the loop's routine resumes, so it has its metrics and disk writes. */
static void watch_begin(struct interludes *interludes, const struct sighting *seen)
{
    bool routine = is_routine(interludes, seen);
    interludes->is_in_unusual_region = !routine && seen->roles & SEEN_COMPILED_REGION;
    if (seen->roles & SEEN_FETCH)
        watch_fetch(interludes, seen);
    if (seen->roles & SEEN_OP && watch_op(interludes, seen, routine))
        enter(interludes, INTERLUDE_EVALUATION,
              interludes->last_fetch ? interludes->last_fetch : seen->time, seen->time);
    else if (routine || seen->roles & (SEEN_ZERO_GRAD | SEEN_OPTIMIZER_STEP) ||
             (seen->context.module && seen->span.sequence >= 0))
        interludes_end(interludes, seen->time);
}

/* A compiled model's mode may be hidden. It evaluates when it runs a graph that has no backward
 * and is not part of the routine. */
static void watch_compiled(struct interludes *interludes, const struct sighting *seen)
{
    int64_t module = seen->context.module;
    if (seen->roles & SEEN_COMPILED_FORWARD) {
        interludes->is_in_unusual_region = false;
        map_put(&interludes->compiled_modules, module, module != 0);
    } else if (!seen->is_begin && is_outermost(seen, SEEN_OP) && interludes->is_in_unusual_region &&
               map_get(&interludes->compiled_modules, module, false)) {
        enter(interludes, INTERLUDE_EVALUATION, seen->time, seen->time);
    }
}

/* What every iteration calls was new in the first of them. */
static void retract_evaluation(struct interludes *interludes)
{
    const struct interlude *last = arrlen(interludes->found) ? &arrlast(interludes->found) : NULL;
    if (last && last->kind == INTERLUDE_EVALUATION && last->start > interludes->iteration_start &&
        last->start < interludes->iteration_end)
        (void)arrpop(interludes->found);
}

/* In TensorFlow, a call that is not part of the routine evaluates, unless its graph says else. */
static void watch_tensorflow(struct interludes *interludes, const struct sighting *seen)
{
    int64_t kind = seen->span.kind;
    if (!seen->is_begin) {
        if (interludes->is_open)
            arrlast(interludes->found).end = seen->time;
    } else if (kind == TAPE_SPAN_SAVING_CALL || seen->roles & SEEN_SAVING_OP) {
        enter(interludes, INTERLUDE_SAVE, seen->time, seen->time);
    } else if (kind == TAPE_SPAN_TRAINING_CALL) {
        interludes_end(interludes, seen->time);
    } else if (is_routine(interludes, seen)) {
        interludes_end(interludes, seen->time);
        if (kind == TAPE_SPAN_GRAPH_CALL && interludes->has_become_routine)
            retract_evaluation(interludes);
    } else if (kind == TAPE_SPAN_GRAPH_CALL) {
        enter(interludes, INTERLUDE_EVALUATION, seen->time, seen->time);
    }
}

void interludes_watch(struct interludes *interludes, const struct sighting *seen)
{
    if (seen->is_begin && seen->roles & SEEN_BACKWARD) {
        watch_backward(interludes, seen);
        return;
    }
    if (!is_trainer(interludes, seen->thread) || seen->inside & (SEEN_BACKWARD | SEEN_CALL))
        return;
    if (seen->roles & (SEEN_CALL | SEEN_GRAPH_NODE)) {
        watch_tensorflow(interludes, seen);
        return;
    }
    if (seen->is_begin && seen->roles & SEEN_OP && seen->span.sequence >= 0)
        note_sequence(interludes, &seen->span);
    watch_compiled(interludes, seen);
    if (seen->inside & (SEEN_OP | SEEN_FETCH | SEEN_OPTIMIZER_STEP | SEEN_COMPILER))
        return;
    if (seen->is_begin && !(seen->context.flags & TAPE_IN_SAVE))
        watch_begin(interludes, seen);
    if (interludes->is_open)
        arrlast(interludes->found).end = seen->time;
}

void interludes_note_context(struct interludes *interludes, const struct tape_record *record)
{
    if (record->context.flags & TAPE_IN_SAVE && is_trainer(interludes, record->thread)) {
        interludes_end(interludes, record->time);
        enter(interludes, INTERLUDE_SAVE, record->time, record->time);
        interludes->last_fetch = 0;
    }
}

int64_t interludes_undecided_from(const struct interludes *interludes)
{
    int64_t first = arrlen(interludes->found) ? interludes->found[0].start : INT64_MAX;
    return interludes->last_fetch ? MIN(first, interludes->last_fetch) : first;
}

void interludes_drop(struct interludes *interludes, int64_t count)
{
    if (count)
        arrdeln(interludes->found, 0, count);
    interludes->is_open &= arrlen(interludes->found) > 0;
}

void interludes_free(struct interludes *interludes)
{
    arrfree(interludes->found);
    map_free(&interludes->last_seen);
    map_free(&interludes->trained_modules);
    map_free(&interludes->differentiable_names);
    map_free(&interludes->compiled_modules);
}
