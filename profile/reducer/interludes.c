#include "profile/reducer/interludes.h"

enum {
    /* Jobs that make new modules as they go would grow the maps without end. */
    MAX_REMEMBERED = 1 << 18,
    /* A rollout's first calls may have places of their own, until Python has specialised its code.
     */
    FEWEST_BASELINE_BATCHES = 32,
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

/* What the job is doing, and whether the iteration before did the same. */
struct activity {
    enum interlude_kind kind;
    int64_t key;
    bool is_familiar;
    bool stands_alone; /* it is a whole call or batch, and not one op among many of a model */
};

/* The last candidate, if no training has come since and it is of this kind. */
static struct interlude *ongoing(struct interludes *interludes, enum interlude_kind kind)
{
    struct interlude *last = arrlen(interludes->found) ? &arrlast(interludes->found) : NULL;
    return last && last->kind == kind && last->last_training == interludes->last_training &&
                   last->start >= interludes->iteration_end
               ? last
               : NULL;
}

/* An evaluation may run straight into the next iteration's rollout, so a candidate ends where
 * familiar work begins. A rollout may take a rare branch, so a new op alone does not end one. */
static bool goes_on(const struct interludes *interludes, const struct interlude *last,
                    struct activity activity)
{
    if (activity.is_familiar != last->is_familiar)
        return last->is_familiar && !activity.stands_alone;
    return !habits_have(&interludes->habits, activity.key) ||
           habits_have(&interludes->habits, last->key);
}

static void prolong(struct interludes *interludes, int64_t now)
{
    struct interlude *last = &arrlast(interludes->found);
    last->end = last->last_op = now;
    last->sequence = INT64_MAX;
    interludes->is_open = true;
}

/* Nothing is familiar in the first iteration, so a baseline evaluation takes in the first rollout.
 * The second rollout shows where that began. */
static void part_baseline(struct interludes *interludes, int64_t key)
{
    int64_t time = map_get(&interludes->first_seen, key, 0);
    int64_t index = interludes_before(interludes, time) - 1;
    if (index < 0)
        return;
    struct interlude *baseline = &interludes->found[index], rollout = *baseline;
    if (baseline->kind != INTERLUDE_EVALUATION || baseline->last_training ||
        baseline->repeats < FEWEST_BASELINE_BATCHES || time <= baseline->first_op ||
        time > baseline->last_op)
        return;
    baseline->end = baseline->last_op = rollout.start = rollout.first_op = time;
    rollout.key = key;
    rollout.is_familiar = true;
    arrins(interludes->found, index + 1, rollout);
}

static void enter(struct interludes *interludes, struct activity activity, int64_t start,
                  int64_t now)
{
    struct interlude *last = ongoing(interludes, activity.kind);
    if (last && goes_on(interludes, last, activity)) {
        last->repeats += activity.key == last->key;
        prolong(interludes, now);
        return;
    }
    if (activity.is_familiar)
        part_baseline(interludes, activity.key);
    if (arrlen(interludes->found))
        start = MAX(start, arrlast(interludes->found).end);
    interludes_end(interludes, start);
    arrput(interludes->found, ((struct interlude){.kind = activity.kind,
                                                  .start = start,
                                                  .first_op = now,
                                                  .last_training = interludes->last_training,
                                                  .key = activity.key,
                                                  .iteration = NONE,
                                                  .is_familiar = activity.is_familiar}));
    prolong(interludes, now);
}

void interludes_note_training(struct interludes *interludes, int64_t time)
{
    interludes->is_open = false;
    interludes->last_training = time;
    interludes->last_fetch = 0;
    interludes->last_module_op.module = 0;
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
    /* A trace does not number the thread of a forward op. */
    if (seen->span.sequence < 0 ||
        (interludes->autograd_thread && seen->span.framework_thread != interludes->autograd_thread))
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
static bool is_routine(struct interludes *interludes, int64_t key, int64_t time, bool is_call)
{
    if (map_size(&interludes->last_seen) >= MAX_REMEMBERED) {
        map_free(&interludes->last_seen);
        map_free(&interludes->first_seen);
        map_free(&interludes->compiled_modules);
        interludes->forgotten_at = interludes->calls_forgotten_at = time;
    }
    int64_t forgotten_at = is_call ? interludes->calls_forgotten_at : interludes->forgotten_at;
    int64_t last = map_get(&interludes->last_seen, key, NONE);
    bool routine =
        last / 2 > interludes->iteration_end
            ? last % 2
            : last / 2 > interludes->iteration_start || forgotten_at > interludes->iteration_start;
    map_put(&interludes->last_seen, key, time * 2 + routine);
    return routine;
}

static int64_t span_key(const struct sighting *seen, int64_t place)
{
    return mixed_key(mixed_key(place, seen->span.sequence < 0), seen->span.name);
}

/* The same model may serve a rollout and an evaluation, but is called from different places. */
static int64_t call_site(const struct sighting *seen)
{
    return mixed_key(seen->context.site, seen->context.module);
}

static void evaluate(struct interludes *interludes, int64_t key, int64_t start, int64_t now)
{
    const struct interlude *last = ongoing(interludes, INTERLUDE_EVALUATION);
    bool has_new_batch = last && interludes->last_fetch > last->last_op;
    enter(interludes,
          (struct activity){INTERLUDE_EVALUATION, key, is_routine(interludes, key, now, false),
                            has_new_batch},
          start, now);
}

/* It began with the fetch of its batch, if there was one. */
static void evaluate_module(struct interludes *interludes, int64_t key, int64_t now)
{
    evaluate(interludes, key, interludes->last_fetch ? interludes->last_fetch : now, now);
}

static void save(struct interludes *interludes, int64_t place, int64_t now)
{
    int64_t key = mixed_key(place, INTERLUDE_SAVE);
    enter(interludes,
          (struct activity){INTERLUDE_SAVE, key, is_routine(interludes, key, now, true), true}, now,
          now);
}

static void begin_save(struct interludes *interludes, const struct tape_context *context,
                       int64_t now)
{
    interludes_end(interludes, now);
    save(interludes, mixed_key(context->file, context->line), now);
    interludes->last_fetch = 0;
    interludes->has_state_dict = false;
}

static void watch_op(struct interludes *interludes, const struct sighting *seen)
{
    /* Ops have no sequence number while gradients are off, and some never have one. */
    if (seen->span.sequence >= 0)
        map_put(&interludes->differentiable_names, seen->span.name, true);
    else if (map_get(&interludes->differentiable_names, seen->span.name, false))
        interludes->has_run_without_gradients = true;
    /* In any mode, since a module's may not be known at its first call. */
    if (seen->context.module && !interludes->last_training)
        map_get_or_put(&interludes->first_seen, span_key(seen, call_site(seen)), seen->time);
}

static void watch_fetch(struct interludes *interludes, const struct sighting *seen)
{
    if (interludes->is_open && arrlast(interludes->found).kind == INTERLUDE_SAVE) {
        interludes_end(interludes, seen->time);
    } else if (interludes->last_fetch && interludes->has_run_without_gradients) {
        if (ongoing(interludes, INTERLUDE_EVALUATION))
            prolong(interludes, seen->time);
        else
            evaluate(interludes, span_key(seen, call_site(seen)), interludes->last_fetch,
                     seen->time);
    }
    interludes->last_fetch = seen->time;
    interludes->has_run_without_gradients = false;
}

/* Writing tensors that are already on the host runs no op. So the copies of a state_dict() stand
 * for the save, as in torch.save({k: v.cpu() for k, v in model.state_dict().items()}, path). */
static bool begins_to_copy_weights(struct interludes *interludes, const struct sighting *seen)
{
    bool begins = interludes->has_state_dict && seen->roles & SEEN_TRANSFER;
    interludes->has_state_dict = seen->context.flags & TAPE_IN_STATE_DICT ||
                                 (interludes->has_state_dict && seen->roles & SEEN_ALIAS);
    return begins;
}

/* An interlude lasts until the loop's routine resumes, so it has its metrics and disk writes. */
static void watch_begin(struct interludes *interludes, const struct sighting *seen)
{
    const struct tape_context *context = &seen->context;
    interludes->is_in_forward_only_region = seen->roles & SEEN_COMPILED_REGION;
    interludes->last_module_op.module = 0;
    if (begins_to_copy_weights(interludes, seen)) {
        begin_save(interludes, context, seen->time);
        return;
    }
    if (seen->roles & SEEN_FETCH)
        watch_fetch(interludes, seen);
    if (seen->roles & SEEN_OP)
        watch_op(interludes, seen);
    if (seen->roles & SEEN_OP && context->module && context->flags & TAPE_IN_EVALUATION) {
        evaluate_module(interludes, span_key(seen, call_site(seen)), seen->time);
        return;
    }
    if (seen->roles & SEEN_OP)
        interludes->last_module_op =
            (struct module_op){context->module, context->line, span_key(seen, call_site(seen))};
    int64_t key = span_key(seen, context->module ? context->module : context->site);
    if (is_routine(interludes, key, seen->time, false) ||
        seen->roles & (SEEN_ZERO_GRAD | SEEN_OPTIMIZER_STEP) ||
        (context->module && seen->span.sequence >= 0))
        interludes_end(interludes, seen->time);
}

/* A compiled model's mode may be hidden. It evaluates when it runs a graph that has no backward. */
static void watch_compiled(struct interludes *interludes, const struct sighting *seen)
{
    int64_t module = seen->context.module;
    if (seen->roles & SEEN_COMPILED_FORWARD) {
        interludes->is_in_forward_only_region = false;
        map_put(&interludes->compiled_modules, module, module != 0);
    } else if (!seen->is_begin && is_outermost(seen, SEEN_OP) &&
               interludes->is_in_forward_only_region &&
               map_get(&interludes->compiled_modules, module, false)) {
        evaluate(interludes, call_site(seen), seen->time, seen->time);
    }
}

/* In TensorFlow, any call may evaluate, unless its graph says else. */
static void watch_tensorflow(struct interludes *interludes, const struct sighting *seen)
{
    int64_t kind = seen->span.kind, key = span_key(seen, seen->span.object);
    if (!seen->is_begin) {
        if (interludes->is_open)
            arrlast(interludes->found).end = seen->time;
        if (interludes->is_open && kind == TAPE_SPAN_GRAPH_CALL)
            arrlast(interludes->found).last_op = seen->time;
    } else if (kind == TAPE_SPAN_SAVING_CALL || seen->roles & SEEN_SAVING_OP) {
        save(interludes, 0, seen->time);
    } else if (kind == TAPE_SPAN_GRAPH_CALL) {
        bool is_familiar = is_routine(interludes, key, seen->time, true);
        enter(interludes, (struct activity){INTERLUDE_EVALUATION, key, is_familiar, true},
              seen->time, seen->time);
        arrlast(interludes->found).is_graph_call = true;
    } else if (kind == TAPE_SPAN_TRAINING_CALL ||
               is_routine(interludes,
                          seen->roles & SEEN_CALL ? key : span_key(seen, seen->context.site),
                          seen->time, seen->roles & SEEN_CALL)) {
        interludes_end(interludes, seen->time);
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
    if (!interludes->is_open)
        return;
    arrlast(interludes->found).end = seen->time;
    if (seen->context.module)
        arrlast(interludes->found).last_op = seen->time;
}

/* The agent learns a module's mode only after the first op that it sees there. */
static void note_mode(struct interludes *interludes, const struct tape_context *context,
                      int64_t now)
{
    struct module_op op = interludes->last_module_op;
    if (!op.module || op.module != context->module || op.line != context->line)
        return;
    interludes->last_module_op.module = 0;
    evaluate_module(interludes, op.key, now);
}

void interludes_note_context(struct interludes *interludes, const struct tape_record *record)
{
    if (!is_trainer(interludes, record->thread))
        return;
    if (record->context.flags & TAPE_IN_SAVE)
        begin_save(interludes, &record->context, record->time);
    else if (record->context.flags & TAPE_IN_EVALUATION)
        note_mode(interludes, &record->context, record->time);
}

int64_t interludes_before(const struct interludes *interludes, int64_t time)
{
    return bisect(i, arrlen(interludes->found), interludes->found[i].start < time);
}

int64_t interludes_before_training(const struct interludes *interludes)
{
    return bisect(i, arrlen(interludes->found), !interludes->found[i].last_training);
}

/* Each counts for its place, and for its kind in any place. */
void interludes_count(struct interludes *interludes, int64_t time, bool is_whole)
{
    struct habits *habits = &interludes->habits;
    for (int64_t i = interludes_before(interludes, time) - 1; i >= 0; i--) {
        struct interlude *found = &interludes->found[i];
        if (found->iteration != NONE && found->iteration < habits->iterations)
            break;
        found->iteration = habits->iterations;
        habits_note(habits, found->key);
        habits_note(habits, found->kind);
    }
    habits->iterations += is_whole;
}

/* An iteration without the usual candidate may have reached the same work by another path. */
static bool judge_kind(struct interludes *interludes, int64_t count, enum interlude_kind kind,
                       enum judging how)
{
    const struct habits *habits = &interludes->habits;
    struct interlude *found = interludes->found;
    bool has_habit = false, is_decided = true, has_any = false;
    for (int64_t i = 0; i < count; i++) {
        if (found[i].kind != kind)
            continue;
        enum frequency frequency =
            found[i].is_familiar && (has_habit || !found[i].last_training)
                ? HABITUAL
                : habits_judge(habits, found[i].key, found[i].iteration, how != MAY_WAIT);
        found[i].is_occasional = frequency == OCCASIONAL;
        is_decided &= frequency != NOT_KNOWN_YET;
        has_habit |= frequency == HABITUAL;
        has_any = true;
    }
    if (!has_any || has_habit || how == AFTER_THE_LOOP)
        return is_decided;
    enum frequency of_kind = habits_judge(habits, kind, found[0].iteration, how != MAY_WAIT);
    for (int64_t i = 0; i < count; i++)
        found[i].is_occasional &= found[i].kind != kind || of_kind == OCCASIONAL;
    return is_decided && of_kind != NOT_KNOWN_YET;
}

bool interludes_judge(struct interludes *interludes, int64_t count, enum judging how)
{
    return judge_kind(interludes, count, INTERLUDE_EVALUATION, how) &&
           judge_kind(interludes, count, INTERLUDE_SAVE, how);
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

void interludes_drop_from(struct interludes *interludes, int64_t count)
{
    if (count == arrlen(interludes->found))
        return;
    arrsetlen(interludes->found, count);
    interludes->is_open = false;
}

void interludes_free(struct interludes *interludes)
{
    arrfree(interludes->found);
    map_free(&interludes->last_seen);
    map_free(&interludes->first_seen);
    habits_free(&interludes->habits);
    map_free(&interludes->differentiable_names);
    map_free(&interludes->compiled_modules);
}
