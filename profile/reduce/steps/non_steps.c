#include "profile/reduce/steps/non_steps.h"

enum {
    /* Jobs that make new modules as they go would grow the maps without end. */
    MAX_REMEMBERED = 1 << 18,
    /* A rollout's first calls may have sites of their own, until Python has specialised them. */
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

/* The last candidate, if no training has come since and it is of this kind. */
static struct non_step *ongoing(struct non_steps *non_steps, enum non_step_kind kind)
{
    struct non_step *last = arrlen(non_steps->found) ? &arrlast(non_steps->found) : NULL;
    return last && last->kind == kind && last->last_training == non_steps->last_training &&
                   last->start >= non_steps->iteration_end
               ? last
               : NULL;
}

/* Notes that the job does this, and returns whether the iteration before did, or may have. */
static bool note_routine(struct non_steps *non_steps, int64_t key, int64_t time, bool is_call)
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

/* An evaluation may run straight into the next iteration's rollout, so a candidate ends where
 * routine work begins. A rollout may take a rare branch, so only a whole new call or batch ends
 * one, and a new op alone does not. */
static bool goes_on(const struct non_steps *non_steps, const struct non_step *last,
                    const struct non_step *next, bool is_call)
{
    if (next->is_routine != last->is_routine)
        return last->is_routine && !is_call && non_steps->last_fetch <= last->last_op;
    return !recurrence_is_usual(&non_steps->recurrence, next->caller) ||
           recurrence_is_usual(&non_steps->recurrence, last->caller);
}

static void prolong(struct non_steps *non_steps, int64_t now)
{
    struct non_step *last = &arrlast(non_steps->found);
    last->end = last->last_op = now;
    last->sequence = INT64_MAX;
    non_steps->is_open = true;
}

/* Nothing is routine in the first iteration, so a baseline evaluation takes in the first rollout.
 * The second rollout shows where that began. */
static void split_baseline(struct non_steps *non_steps, const struct non_step *second)
{
    int64_t time = map_get(&non_steps->first_seen, second->key, 0);
    int64_t index = non_steps_before(non_steps, time) - 1;
    if (index < 0)
        return;
    struct non_step *baseline = &non_steps->found[index], rollout = *baseline;
    if (baseline->kind != NON_STEP_EVALUATION || baseline->last_training ||
        baseline->repeats < FEWEST_BASELINE_BATCHES || time <= baseline->first_op ||
        time > baseline->last_op)
        return;
    baseline->end = baseline->last_op = rollout.start = rollout.first_op = time;
    rollout.key = second->key;
    rollout.caller = second->caller;
    rollout.is_routine = true;
    arrins(non_steps->found, index + 1, rollout);
}

/* The job does something that prolongs the last candidate, or else begins a new one at `start`. A
 * call is a save or one of TensorFlow's, and not one op among the many of a model. */
static void enter_from(struct non_steps *non_steps, enum non_step_kind kind, int64_t key,
                       int64_t caller, int64_t start, int64_t now, bool is_call)
{
    struct non_step next = {kind, .first_op = now, .key = key, .caller = caller, .iteration = NONE};
    next.last_training = non_steps->last_training;
    next.is_routine = note_routine(non_steps, key, now, is_call);
    struct non_step *last = ongoing(non_steps, kind);
    if (last && goes_on(non_steps, last, &next, is_call)) {
        last->repeats += key == last->key;
    } else {
        if (next.is_routine)
            split_baseline(non_steps, &next);
        next.start = arrlen(non_steps->found) ? MAX(start, arrlast(non_steps->found).end) : start;
        non_steps_end(non_steps, next.start);
        arrput(non_steps->found, next);
    }
    prolong(non_steps, now);
}

static void enter(struct non_steps *non_steps, enum non_step_kind kind, int64_t key, int64_t now,
                  bool is_call)
{
    enter_from(non_steps, kind, key, key, now, now, is_call);
}

void non_steps_note_training(struct non_steps *non_steps, int64_t time)
{
    non_steps->is_open = false;
    non_steps->last_training = time;
    non_steps->last_fetch = 0;
    non_steps->last_module_op.module = 0;
}

/* Until it is known which thread trains, the calls of one that prepares batches are candidates. */
static void drop_calls_of_others(struct non_steps *non_steps, uint32_t trainer)
{
    int64_t count = arrlen(non_steps->found);
    array_keep_if(found, non_steps->found,
                  !found->is_graph_call || !found->only_thread || found->only_thread == trainer);
    non_steps->is_open &= arrlen(non_steps->found) == count;
}

void non_steps_note_iteration(struct non_steps *non_steps, uint32_t thread, int64_t start,
                              int64_t end)
{
    if (!non_steps->trainer)
        drop_calls_of_others(non_steps, thread);
    non_steps->trainer = thread;
    non_steps->iteration_start = start;
    non_steps->iteration_end = end;
}

/* A candidate that is back-propagated through, or lies amid such ops, was training after all. */
static void watch_backward(struct non_steps *non_steps, const struct span_event *span)
{
    non_steps_note_training(non_steps, span->time);
    /* A span that stands for a whole pass takes all that is not known to precede its graph. */
    bool is_whole_pass = span->begin.object;
    int64_t sequence = is_whole_pass ? INT64_MAX - 1 : span->begin.sequence;
    /* A trace does not number the thread of a forward op. */
    if (sequence < 0 || (!is_whole_pass && non_steps->autograd_thread &&
                         span->begin.framework_thread != non_steps->autograd_thread))
        return;
    while (arrlen(non_steps->found) &&
           arrlast(non_steps->found).start >= non_steps->iteration_end &&
           arrlast(non_steps->found).sequence > sequence)
        (void)arrpop(non_steps->found);
}

static void note_sequence(struct non_steps *non_steps, const struct tape_span_begin *op)
{
    non_steps->autograd_thread = op->framework_thread;
    for (int64_t i = arrlen(non_steps->found) - 1;
         i >= 0 && non_steps->found[i].sequence == INT64_MAX; i--)
        non_steps->found[i].sequence = op->sequence;
}

static int64_t span_key(const struct span_event *span, int64_t site)
{
    return mixed_key(mixed_key(site, span->begin.sequence < 0), span->begin.name);
}

/* The same model may serve a rollout and an evaluation, but is called from different places. */
static int64_t call_site(const struct span_event *span)
{
    return mixed_key(span->context.site, span->context.module);
}

/* Glances fall on any op of a model, so a call is known by the code that makes it. */
static int64_t context_key(const struct tape_context *context)
{
    return mixed_key(context->call_site ?: context->site, context->flags & TAPE_IN_EVALUATION);
}

/* An evaluation begins with the fetch of its batch, if there was one. */
static void evaluate(struct non_steps *non_steps, int64_t key, const struct tape_context *context,
                     int64_t now)
{
    int64_t start = non_steps->last_fetch ? non_steps->last_fetch : now;
    int64_t caller = context->call_site ? context_key(context) : key;
    enter_from(non_steps, NON_STEP_EVALUATION, key, caller, start, now, false);
}

static void begin_save(struct non_steps *non_steps, const struct tape_context *context, int64_t now)
{
    int64_t key = mixed_key(mixed_key(context->file, context->line), NON_STEP_SAVE);
    non_steps_end(non_steps, now);
    enter(non_steps, NON_STEP_SAVE, key, now, true);
    non_steps->last_fetch = 0;
    non_steps->has_state_dict = false;
}

/* Returns whether the op evaluates. */
static bool watch_op(struct non_steps *non_steps, const struct span_event *span)
{
    const struct tape_context *context = &span->context;
    int64_t key = span_key(span, call_site(span));
    /* Ops have no sequence number while gradients are off, and some never have one. */
    if (span->begin.sequence >= 0)
        map_put(&non_steps->differentiable_names, span->begin.name, true);
    else if (map_get(&non_steps->differentiable_names, span->begin.name, false))
        non_steps->has_run_without_gradients = true;
    /* This holds in any mode, since a module's mode may not be known at its first call. */
    if (context->module && !non_steps->last_training)
        map_get_or_put(&non_steps->first_seen, key, span->time);
    bool evaluates = context->module && context->flags & TAPE_IN_EVALUATION;
    if (evaluates)
        evaluate(non_steps, key, context, span->time);
    else
        non_steps->last_module_op = (struct module_op){context->module, context->line, key};
    return evaluates;
}

/* A batch that was used without gradients is an evaluation, whatever the mode of the model. */
static void watch_fetch(struct non_steps *non_steps, const struct span_event *span)
{
    if (non_steps->is_open && arrlast(non_steps->found).kind == NON_STEP_SAVE) {
        non_steps_end(non_steps, span->time);
    } else if (non_steps->last_fetch && non_steps->has_run_without_gradients) {
        if (ongoing(non_steps, NON_STEP_EVALUATION))
            prolong(non_steps, span->time);
        else
            evaluate(non_steps, span_key(span, call_site(span)), &span->context, span->time);
    }
    non_steps->last_fetch = span->time;
    non_steps->has_run_without_gradients = false;
}

/* Writing tensors that are already on the host runs no op. So the copies of a state_dict() stand
 * for the save, as in torch.save({k: v.cpu() for k, v in model.state_dict().items()}, path). */
static bool begins_to_copy_weights(struct non_steps *non_steps, const struct span_event *span)
{
    bool begins = non_steps->has_state_dict && span->roles & NAME_TRANSFER;
    non_steps->has_state_dict = span->context.flags & TAPE_IN_STATE_DICT ||
                                (non_steps->has_state_dict && span->roles & NAME_ALIAS);
    return begins;
}

/* A non-step lasts until the loop's routine resumes, so it has its metrics and disk writes. */
static void watch_begin(struct non_steps *non_steps, const struct span_event *span)
{
    const struct tape_context *context = &span->context;
    non_steps->is_in_forward_only_region = span->roles & NAME_COMPILED_REGION;
    non_steps->last_module_op.module = 0;
    if (begins_to_copy_weights(non_steps, span)) {
        begin_save(non_steps, context, span->time);
        return;
    }
    if (span->roles & NAME_FETCH)
        watch_fetch(non_steps, span);
    if (span->roles & SPAN_OP && watch_op(non_steps, span))
        return;
    int64_t key = span_key(span, context->module ? context->module : context->site);
    if (note_routine(non_steps, key, span->time, false) ||
        span->roles & (NAME_ZERO_GRAD | NAME_OPTIMIZER_STEP) ||
        (context->module && span->begin.sequence >= 0))
        non_steps_end(non_steps, span->time);
}

/* A compiled model's mode may be hidden. It evaluates when it runs a graph that has no backward. */
static void watch_compiled(struct non_steps *non_steps, const struct span_event *span)
{
    int64_t module = span->context.module;
    if (span->roles & NAME_COMPILED_FORWARD) {
        non_steps->is_in_forward_only_region = false;
        map_put(&non_steps->compiled_modules, module, module != 0);
    } else if (!span->is_begin && is_outermost(span, SPAN_OP) &&
               non_steps->is_in_forward_only_region &&
               map_get(&non_steps->compiled_modules, module, false)) {
        enter(non_steps, NON_STEP_EVALUATION, call_site(span), span->time, false);
    }
}

/* JAX compiles a function in the line that calls it. That is no part of another phase before. */
static void follow_compilation(struct non_steps *non_steps, const struct span_event *span)
{
    struct compilation *last = &non_steps->compilation;
    int64_t line = mixed_key(span->context.file, span->context.line);
    if (line != last->line)
        *last = (struct compilation){.line = line};
    struct non_step *before = arrlen(non_steps->found) ? &arrlast(non_steps->found) : NULL;
    if (!before) {
        last->end_before = 0;
        return;
    }
    /* A save goes on to write its files, which no span shows. */
    if (span->roles & NAME_COMPILER && non_steps->is_open && !last->end_before)
        last->end_before = before->kind == NON_STEP_SAVE ? span->time : before->end;
    /* The copy of an argument, which is routine, may have ended the evaluation already. */
    if (before->start < last->end_before &&
        (span->begin.kind == TAPE_SPAN_TRAINING_CALL ||
         (span->begin.kind == TAPE_SPAN_GRAPH_CALL && before->kind == NON_STEP_SAVE))) {
        before->end = last->end_before;
        non_steps->is_open = false;
    }
    if (span->roles & SPAN_CALL)
        last->end_before = 0;
}

/* In TensorFlow and JAX, a call may evaluate, unless its graph trains, saves or has no model. */
static void watch_graphs(struct non_steps *non_steps, const struct span_event *span)
{
    int64_t kind = span->begin.kind, key = span_key(span, span->begin.object);
    if (span->is_begin)
        follow_compilation(non_steps, span);
    if (!span->is_begin) {
        if (non_steps->is_open)
            arrlast(non_steps->found).end = span->time;
        if (non_steps->is_open && kind == TAPE_SPAN_GRAPH_CALL)
            arrlast(non_steps->found).last_op = span->time;
    } else if (kind == TAPE_SPAN_SAVING_CALL || span->roles & NAME_SAVING_OP) {
        enter(non_steps, NON_STEP_SAVE, mixed_key(0, NON_STEP_SAVE), span->time, true);
    } else if (kind == TAPE_SPAN_GRAPH_CALL) {
        enter(non_steps, NON_STEP_EVALUATION, key, span->time, true);
        struct non_step *last = &arrlast(non_steps->found);
        last->only_thread =
            !last->is_graph_call || last->only_thread == span->thread ? span->thread : 0;
        last->is_graph_call = true;
    } else if (kind == TAPE_SPAN_TRAINING_CALL ||
               note_routine(non_steps,
                            span->roles & SPAN_CALL ? key : span_key(span, span->context.site),
                            span->time, span->roles & SPAN_CALL)) {
        non_steps_end(non_steps, span->time);
    }
}

void non_steps_watch(struct non_steps *non_steps, const struct span_event *span)
{
    if (span->is_begin && span->roles & SPAN_BACKWARD) {
        watch_backward(non_steps, span);
        return;
    }
    bool holds_up_trainer = span->begin.kind == TAPE_SPAN_SAVING_CALL && span->begin.object;
    if (!(is_trainer(non_steps, span->thread) || holds_up_trainer) ||
        span->inside & (SPAN_BACKWARD | SPAN_CALL))
        return;
    if (span->roles & (SPAN_CALL | SPAN_GRAPH_NODE)) {
        watch_graphs(non_steps, span);
        return;
    }
    if (span->is_begin && span->roles & SPAN_OP && span->begin.sequence >= 0)
        note_sequence(non_steps, &span->begin);
    watch_compiled(non_steps, span);
    if (span->inside & (SPAN_OP | NAME_FETCH | NAME_OPTIMIZER_STEP | NAME_COMPILER))
        return;
    if (span->is_begin && !(span->context.flags & TAPE_IN_SAVE))
        watch_begin(non_steps, span);
    if (!non_steps->is_open)
        return;
    arrlast(non_steps->found).end = span->time;
    if (span->context.module)
        arrlast(non_steps->found).last_op = span->time;
}

void non_steps_note_context(struct non_steps *non_steps, const struct tape_record *record)
{
    const struct tape_context *context = &record->context;
    struct module_op *op = &non_steps->last_module_op;
    if (!is_trainer(non_steps, record->thread))
        return;
    /* The next iteration may have only glances. */
    if (!context->module || context->flags & TAPE_IN_EVALUATION)
        note_routine(non_steps, context_key(context), record->time, false);
    if (context->flags & TAPE_IN_SAVE) {
        begin_save(non_steps, context, record->time);
    } else if (context->flags & TAPE_IN_EVALUATION && op->module && op->module == context->module &&
               op->line == context->line) {
        /* The agent learns a module's mode only after the first op that it sees there. */
        op->module = 0;
        evaluate(non_steps, op->key, context, record->time);
    }
}

/* Without ops there are no sequence numbers. The candidates so far precede the next backward pass's
 * graph, so that it must not take them for training. */
static void keep_from_backward(struct non_steps *non_steps)
{
    note_sequence(non_steps,
                  &(struct tape_span_begin){.framework_thread = non_steps->autograd_thread});
}

void non_steps_note_glance(struct non_steps *non_steps, const struct tape_record *record)
{
    const struct tape_context *context = &record->context;
    bool has_gradients = !(context->flags & TAPE_WITHOUT_GRADIENTS);
    /* The regions of compiled code are recorded, and say more. */
    if (!is_trainer(non_steps, record->thread) || context->flags & TAPE_IN_COMPILED_CODE)
        return;
    non_steps->has_run_without_gradients |= context->module && !has_gradients;
    if (context->flags & TAPE_IN_SAVE) {
        begin_save(non_steps, context, record->time);
        keep_from_backward(non_steps);
    } else if (context->module && context->flags & TAPE_IN_EVALUATION) {
        evaluate(non_steps, context_key(context), context, record->time);
        if (!has_gradients)
            keep_from_backward(non_steps);
    } else if (context->module && has_gradients) {
        non_steps_end(non_steps, record->time);
        keep_from_backward(non_steps);
        non_steps_note_training(non_steps, record->time);
    } else if (!context->module &&
               note_routine(non_steps, context_key(context), record->time, false)) {
        non_steps_end(non_steps, record->time);
    } else if (non_steps->is_open) {
        arrlast(non_steps->found).end = record->time;
    }
}

int64_t non_steps_before(const struct non_steps *non_steps, int64_t time)
{
    return bisect(i, arrlen(non_steps->found), non_steps->found[i].start < time);
}

int64_t non_steps_before_training(const struct non_steps *non_steps)
{
    return bisect(i, arrlen(non_steps->found), !non_steps->found[i].last_training);
}

/* Each candidate counts for its call site, and for its kind from any site. */
void non_steps_count(struct non_steps *non_steps, int64_t time, bool is_whole)
{
    struct recurrence *recurrence = &non_steps->recurrence;
    for (int64_t i = non_steps_before(non_steps, time) - 1; i >= 0; i--) {
        struct non_step *found = &non_steps->found[i];
        if (found->iteration != NONE && found->iteration < recurrence->iterations)
            break;
        found->iteration = recurrence->iterations;
        recurrence_note(recurrence, found->caller);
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
    bool has_usual = false, is_decided = true, has_any = false;
    for (int64_t i = 0; i < count; i++) {
        if (found[i].kind != kind)
            continue;
        enum frequency frequency = found[i].is_routine && (has_usual || !found[i].last_training)
                                       ? USUAL
                                       : recurrence_judge(recurrence, found[i].caller,
                                                          found[i].iteration, how != MAY_WAIT);
        found[i].is_occasional = frequency == OCCASIONAL;
        is_decided &= frequency != NOT_KNOWN_YET;
        has_usual |= frequency == USUAL;
        has_any = true;
    }
    if (!has_any || has_usual || how == AFTER_THE_LOOP)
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
