#include "profile/reduce/steps/non_steps.h"

enum {
    /* Jobs that make new modules as they go would grow the maps without end. */
    MAX_REMEMBERED = 1 << 18,
    /* A rollout's first calls may have places of their own, until Python has specialised its code.
     */
    FEWEST_BASELINE_BATCHES = 32,
};

static bool is_trainer(const struct non_steps *non_steps, uint32_t thread)
{
    return !non_steps->trainer || non_steps->trainer == thread;
}

void non_steps_end(struct non_steps *non_steps, int64_t time)
{
    if (non_steps->is_open)
        arrlast(non_steps->found).end = time;
    non_steps->is_open = false;
}

/* What the job is doing, and whether the iteration before did the same. */
struct activity {
    enum non_step_kind kind;
    int64_t key;
    bool is_familiar;
    bool stands_alone; /* it is a whole call or batch, and not one op among many of a model */
};

/* The last candidate, if no training has come since and it is of this kind. */
static struct non_step *ongoing(struct non_steps *non_steps, enum non_step_kind kind)
{
    struct non_step *last = arrlen(non_steps->found) ? &arrlast(non_steps->found) : NULL;
    return last && last->kind == kind && last->last_training == non_steps->last_training &&
                   last->start >= non_steps->iteration_end
               ? last
               : NULL;
}

/* An evaluation may run straight into the next iteration's rollout, so a candidate ends where
 * familiar work begins. A rollout may take a rare branch, so a new op alone does not end one. */
static bool goes_on(const struct non_steps *non_steps, const struct non_step *last,
                    struct activity activity)
{
    if (activity.is_familiar != last->is_familiar)
        return last->is_familiar && !activity.stands_alone;
    return !recurrence_is_usual(&non_steps->recurrence, activity.key) ||
           recurrence_is_usual(&non_steps->recurrence, last->key);
}

static void prolong(struct non_steps *non_steps, int64_t now)
{
    struct non_step *last = &arrlast(non_steps->found);
    last->end = last->last_op = now;
    last->sequence = INT64_MAX;
    non_steps->is_open = true;
}

/* Nothing is familiar in the first iteration, so a baseline evaluation takes in the first rollout.
 * The second rollout shows where that began. */
static void part_baseline(struct non_steps *non_steps, int64_t key)
{
    int64_t time = map_get(&non_steps->first_seen, key, 0);
    int64_t index = non_steps_before(non_steps, time) - 1;
    if (index < 0)
        return;
    struct non_step *baseline = &non_steps->found[index], rollout = *baseline;
    if (baseline->kind != NON_STEP_EVALUATION || baseline->last_training ||
        baseline->repeats < FEWEST_BASELINE_BATCHES || time <= baseline->first_op ||
        time > baseline->last_op)
        return;
    baseline->end = baseline->last_op = rollout.start = rollout.first_op = time;
    rollout.key = key;
    rollout.is_familiar = true;
    arrins(non_steps->found, index + 1, rollout);
}

static void enter(struct non_steps *non_steps, struct activity activity, int64_t start, int64_t now)
{
    struct non_step *last = ongoing(non_steps, activity.kind);
    if (last && goes_on(non_steps, last, activity)) {
        last->repeats += activity.key == last->key;
        prolong(non_steps, now);
        return;
    }
    if (activity.is_familiar)
        part_baseline(non_steps, activity.key);
    if (arrlen(non_steps->found))
        start = MAX(start, arrlast(non_steps->found).end);
    non_steps_end(non_steps, start);
    arrput(non_steps->found, ((struct non_step){.kind = activity.kind,
                                                .start = start,
                                                .first_op = now,
                                                .last_training = non_steps->last_training,
                                                .key = activity.key,
                                                .iteration = NONE,
                                                .is_familiar = activity.is_familiar}));
    prolong(non_steps, now);
}

void non_steps_note_training(struct non_steps *non_steps, int64_t time)
{
    non_steps->is_open = false;
    non_steps->last_training = time;
    non_steps->last_fetch = 0;
    non_steps->last_module_op.module = 0;
}

void non_steps_note_iteration(struct non_steps *non_steps, uint32_t thread, int64_t start,
                              int64_t end)
{
    non_steps->trainer = thread;
    non_steps->iteration_start = start;
    non_steps->iteration_end = end;
}

/* What is back-propagated through, or lies amid that, was a part of training after all. */
static void watch_backward(struct non_steps *non_steps, const struct span_event *seen)
{
    non_steps_note_training(non_steps, seen->time);
    /* A trace does not number the thread of a forward op. */
    if (seen->span.sequence < 0 ||
        (non_steps->autograd_thread && seen->span.framework_thread != non_steps->autograd_thread))
        return;
    while (arrlen(non_steps->found) &&
           arrlast(non_steps->found).start >= non_steps->iteration_end &&
           arrlast(non_steps->found).sequence > seen->span.sequence)
        (void)arrpop(non_steps->found);
}

static void note_sequence(struct non_steps *non_steps, const struct tape_span_begin *op)
{
    non_steps->autograd_thread = op->framework_thread;
    for (int64_t i = arrlen(non_steps->found) - 1;
         i >= 0 && non_steps->found[i].sequence == INT64_MAX; i--)
        non_steps->found[i].sequence = op->sequence;
}

/* Whether the iteration before did the same. */
static bool is_routine(struct non_steps *non_steps, int64_t key, int64_t time, bool is_call)
{
    if (map_size(&non_steps->last_seen) >= MAX_REMEMBERED) {
        map_free(&non_steps->last_seen);
        map_free(&non_steps->first_seen);
        map_free(&non_steps->compiled_modules);
        non_steps->forgotten_at = non_steps->calls_forgotten_at = time;
    }
    int64_t forgotten_at = is_call ? non_steps->calls_forgotten_at : non_steps->forgotten_at;
    int64_t last = map_get(&non_steps->last_seen, key, NONE);
    bool routine =
        last / 2 > non_steps->iteration_end
            ? last % 2
            : last / 2 > non_steps->iteration_start || forgotten_at > non_steps->iteration_start;
    map_put(&non_steps->last_seen, key, time * 2 + routine);
    return routine;
}

static int64_t span_key(const struct span_event *seen, int64_t place)
{
    return mixed_key(mixed_key(place, seen->span.sequence < 0), seen->span.name);
}

/* The same model may serve a rollout and an evaluation, but is called from different places. */
static int64_t call_site(const struct span_event *seen)
{
    return mixed_key(seen->context.site, seen->context.module);
}

static void evaluate(struct non_steps *non_steps, int64_t key, int64_t start, int64_t now)
{
    const struct non_step *last = ongoing(non_steps, NON_STEP_EVALUATION);
    bool has_new_batch = last && non_steps->last_fetch > last->last_op;
    enter(non_steps,
          (struct activity){NON_STEP_EVALUATION, key, is_routine(non_steps, key, now, false),
                            has_new_batch},
          start, now);
}

/* It began with the fetch of its batch, if there was one. */
static void evaluate_module(struct non_steps *non_steps, int64_t key, int64_t now)
{
    evaluate(non_steps, key, non_steps->last_fetch ? non_steps->last_fetch : now, now);
}

static void save(struct non_steps *non_steps, int64_t place, int64_t now)
{
    int64_t key = mixed_key(place, NON_STEP_SAVE);
    enter(non_steps,
          (struct activity){NON_STEP_SAVE, key, is_routine(non_steps, key, now, true), true}, now,
          now);
}

static void begin_save(struct non_steps *non_steps, const struct tape_context *context, int64_t now)
{
    non_steps_end(non_steps, now);
    save(non_steps, mixed_key(context->file, context->line), now);
    non_steps->last_fetch = 0;
    non_steps->has_state_dict = false;
}

static void watch_op(struct non_steps *non_steps, const struct span_event *seen)
{
    /* Ops have no sequence number while gradients are off, and some never have one. */
    if (seen->span.sequence >= 0)
        map_put(&non_steps->differentiable_names, seen->span.name, true);
    else if (map_get(&non_steps->differentiable_names, seen->span.name, false))
        non_steps->has_run_without_gradients = true;
    /* In any mode, since a module's may not be known at its first call. */
    if (seen->context.module && !non_steps->last_training)
        map_get_or_put(&non_steps->first_seen, span_key(seen, call_site(seen)), seen->time);
}

static void watch_fetch(struct non_steps *non_steps, const struct span_event *seen)
{
    if (non_steps->is_open && arrlast(non_steps->found).kind == NON_STEP_SAVE) {
        non_steps_end(non_steps, seen->time);
    } else if (non_steps->last_fetch && non_steps->has_run_without_gradients) {
        if (ongoing(non_steps, NON_STEP_EVALUATION))
            prolong(non_steps, seen->time);
        else
            evaluate(non_steps, span_key(seen, call_site(seen)), non_steps->last_fetch, seen->time);
    }
    non_steps->last_fetch = seen->time;
    non_steps->has_run_without_gradients = false;
}

/* Writing tensors that are already on the host runs no op. So the copies of a state_dict() stand
 * for the save, as in torch.save({k: v.cpu() for k, v in model.state_dict().items()}, path). */
static bool begins_to_copy_weights(struct non_steps *non_steps, const struct span_event *seen)
{
    bool begins = non_steps->has_state_dict && seen->roles & NAME_TRANSFER;
    non_steps->has_state_dict = seen->context.flags & TAPE_IN_STATE_DICT ||
                                (non_steps->has_state_dict && seen->roles & NAME_ALIAS);
    return begins;
}

/* A non-step lasts until the loop's routine resumes, so it has its metrics and disk writes. */
static void watch_begin(struct non_steps *non_steps, const struct span_event *seen)
{
    const struct tape_context *context = &seen->context;
    non_steps->is_in_forward_only_region = seen->roles & NAME_COMPILED_REGION;
    non_steps->last_module_op.module = 0;
    if (begins_to_copy_weights(non_steps, seen)) {
        begin_save(non_steps, context, seen->time);
        return;
    }
    if (seen->roles & NAME_FETCH)
        watch_fetch(non_steps, seen);
    if (seen->roles & SPAN_OP)
        watch_op(non_steps, seen);
    if (seen->roles & SPAN_OP && context->module && context->flags & TAPE_IN_EVALUATION) {
        evaluate_module(non_steps, span_key(seen, call_site(seen)), seen->time);
        return;
    }
    if (seen->roles & SPAN_OP)
        non_steps->last_module_op =
            (struct module_op){context->module, context->line, span_key(seen, call_site(seen))};
    int64_t key = span_key(seen, context->module ? context->module : context->site);
    if (is_routine(non_steps, key, seen->time, false) ||
        seen->roles & (NAME_ZERO_GRAD | NAME_OPTIMIZER_STEP) ||
        (context->module && seen->span.sequence >= 0))
        non_steps_end(non_steps, seen->time);
}

/* A compiled model's mode may be hidden. It evaluates when it runs a graph that has no backward. */
static void watch_compiled(struct non_steps *non_steps, const struct span_event *seen)
{
    int64_t module = seen->context.module;
    if (seen->roles & NAME_COMPILED_FORWARD) {
        non_steps->is_in_forward_only_region = false;
        map_put(&non_steps->compiled_modules, module, module != 0);
    } else if (!seen->is_begin && is_outermost(seen, SPAN_OP) &&
               non_steps->is_in_forward_only_region &&
               map_get(&non_steps->compiled_modules, module, false)) {
        evaluate(non_steps, call_site(seen), seen->time, seen->time);
    }
}

/* In TensorFlow, any call may evaluate, unless its graph says else. */
static void watch_tensorflow(struct non_steps *non_steps, const struct span_event *seen)
{
    int64_t kind = seen->span.kind, key = span_key(seen, seen->span.object);
    if (!seen->is_begin) {
        if (non_steps->is_open)
            arrlast(non_steps->found).end = seen->time;
        if (non_steps->is_open && kind == TAPE_SPAN_GRAPH_CALL)
            arrlast(non_steps->found).last_op = seen->time;
    } else if (kind == TAPE_SPAN_SAVING_CALL || seen->roles & NAME_SAVING_OP) {
        save(non_steps, 0, seen->time);
    } else if (kind == TAPE_SPAN_GRAPH_CALL) {
        bool is_familiar = is_routine(non_steps, key, seen->time, true);
        enter(non_steps, (struct activity){NON_STEP_EVALUATION, key, is_familiar, true}, seen->time,
              seen->time);
        arrlast(non_steps->found).is_graph_call = true;
    } else if (kind == TAPE_SPAN_TRAINING_CALL ||
               is_routine(non_steps,
                          seen->roles & SPAN_CALL ? key : span_key(seen, seen->context.site),
                          seen->time, seen->roles & SPAN_CALL)) {
        non_steps_end(non_steps, seen->time);
    }
}

void non_steps_watch(struct non_steps *non_steps, const struct span_event *seen)
{
    if (seen->is_begin && seen->roles & SPAN_BACKWARD) {
        watch_backward(non_steps, seen);
        return;
    }
    if (!is_trainer(non_steps, seen->thread) || seen->inside & (SPAN_BACKWARD | SPAN_CALL))
        return;
    if (seen->roles & (SPAN_CALL | SPAN_GRAPH_NODE)) {
        watch_tensorflow(non_steps, seen);
        return;
    }
    if (seen->is_begin && seen->roles & SPAN_OP && seen->span.sequence >= 0)
        note_sequence(non_steps, &seen->span);
    watch_compiled(non_steps, seen);
    if (seen->inside & (SPAN_OP | NAME_FETCH | NAME_OPTIMIZER_STEP | NAME_COMPILER))
        return;
    if (seen->is_begin && !(seen->context.flags & TAPE_IN_SAVE))
        watch_begin(non_steps, seen);
    if (!non_steps->is_open)
        return;
    arrlast(non_steps->found).end = seen->time;
    if (seen->context.module)
        arrlast(non_steps->found).last_op = seen->time;
}

/* The agent learns a module's mode only after the first op that it sees there. */
static void note_mode(struct non_steps *non_steps, const struct tape_context *context, int64_t now)
{
    struct module_op op = non_steps->last_module_op;
    if (!op.module || op.module != context->module || op.line != context->line)
        return;
    non_steps->last_module_op.module = 0;
    evaluate_module(non_steps, op.key, now);
}

void non_steps_note_context(struct non_steps *non_steps, const struct tape_record *record)
{
    if (!is_trainer(non_steps, record->thread))
        return;
    if (record->context.flags & TAPE_IN_SAVE)
        begin_save(non_steps, &record->context, record->time);
    else if (record->context.flags & TAPE_IN_EVALUATION)
        note_mode(non_steps, &record->context, record->time);
}

int64_t non_steps_before(const struct non_steps *non_steps, int64_t time)
{
    return bisect(i, arrlen(non_steps->found), non_steps->found[i].start < time);
}

int64_t non_steps_before_training(const struct non_steps *non_steps)
{
    return bisect(i, arrlen(non_steps->found), !non_steps->found[i].last_training);
}

/* Each counts for its place, and for its kind in any place. */
void non_steps_count(struct non_steps *non_steps, int64_t time, bool is_whole)
{
    struct recurrence *recurrence = &non_steps->recurrence;
    for (int64_t i = non_steps_before(non_steps, time) - 1; i >= 0; i--) {
        struct non_step *found = &non_steps->found[i];
        if (found->iteration != NONE && found->iteration < recurrence->iterations)
            break;
        found->iteration = recurrence->iterations;
        recurrence_note(recurrence, found->key);
        recurrence_note(recurrence, found->kind);
    }
    recurrence->iterations += is_whole;
}

/* An iteration without the usual candidate may have reached the same work by another path. */
static bool judge_kind(struct non_steps *non_steps, int64_t count, enum non_step_kind kind,
                       enum judging how)
{
    const struct recurrence *recurrence = &non_steps->recurrence;
    struct non_step *found = non_steps->found;
    bool has_habit = false, is_decided = true, has_any = false;
    for (int64_t i = 0; i < count; i++) {
        if (found[i].kind != kind)
            continue;
        enum frequency frequency =
            found[i].is_familiar && (has_habit || !found[i].last_training)
                ? USUAL
                : recurrence_judge(recurrence, found[i].key, found[i].iteration, how != MAY_WAIT);
        found[i].is_occasional = frequency == OCCASIONAL;
        is_decided &= frequency != NOT_KNOWN_YET;
        has_habit |= frequency == USUAL;
        has_any = true;
    }
    if (!has_any || has_habit || how == AFTER_THE_LOOP)
        return is_decided;
    enum frequency of_kind =
        recurrence_judge(recurrence, kind, found[0].iteration, how != MAY_WAIT);
    for (int64_t i = 0; i < count; i++)
        found[i].is_occasional &= found[i].kind != kind || of_kind == OCCASIONAL;
    return is_decided && of_kind != NOT_KNOWN_YET;
}

bool non_steps_judge(struct non_steps *non_steps, int64_t count, enum judging how)
{
    return judge_kind(non_steps, count, NON_STEP_EVALUATION, how) &&
           judge_kind(non_steps, count, NON_STEP_SAVE, how);
}

int64_t non_steps_undecided_from(const struct non_steps *non_steps)
{
    int64_t first = arrlen(non_steps->found) ? non_steps->found[0].start : INT64_MAX;
    return non_steps->last_fetch ? MIN(first, non_steps->last_fetch) : first;
}

void non_steps_drop(struct non_steps *non_steps, int64_t count)
{
    if (count)
        arrdeln(non_steps->found, 0, count);
    non_steps->is_open &= arrlen(non_steps->found) > 0;
}

void non_steps_drop_from(struct non_steps *non_steps, int64_t count)
{
    if (count == arrlen(non_steps->found))
        return;
    arrsetlen(non_steps->found, count);
    non_steps->is_open = false;
}

void non_steps_free(struct non_steps *non_steps)
{
    arrfree(non_steps->found);
    map_free(&non_steps->last_seen);
    map_free(&non_steps->first_seen);
    recurrence_free(&non_steps->recurrence);
    map_free(&non_steps->differentiable_names);
    map_free(&non_steps->compiled_modules);
}
