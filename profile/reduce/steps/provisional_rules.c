/* The rules for loops without an optimizer. They apply only when a decision is forced, and their
 * steps are provisional: what looks like such a loop may be an evaluation before training. */
#include "profile/reduce/steps/step_rules.h"
#include "tape/regions.h"

enum {
    /* After this many calls without the chosen function, the job has gone on to another. */
    MAX_OTHERS_IN_A_ROW = 100,
    WINDOW_NS = 1000000000,
    MAX_WINDOWS_AT_ONCE = 1 << 20,
    /* A framework's set-up may fill the look-ahead this often before windows begin. */
    MAX_SLOW_STARTS = 4,
};

static bool has_loop(const struct step_finder *finder, enum step_rule rule)
{
    /* A few calls after the last range are the job's wind-down. */
    int64_t fewest = step_finder_uses(finder, RULE_PROFILER_STEP) ? ITERATIONS_BEFORE_TRUST : 1;
    return finder->is_forced && arrlen(finder->ends[rule]) >= fewest;
}

static bool is_past_set_up(const struct step_finder *finder)
{
    return finder->is_final || !finder->has_ops || finder->times_forced >= MAX_SLOW_STARTS;
}

/* The glances may miss a short call of the model. A batch for which as many blocks are allocated as
 * for the one before has been used too. */
static void watch_batch_without_ops(struct step_finder *finder, const struct tape_record *record)
{
    struct batches *batches = &finder->batches;
    const struct tape_context *context = &record->context;
    bool is_glance = step_finder_is_glance(finder, record);
    if ((!is_glance && (record->kind != TAPE_BLOCK || record->block.bytes <= 0)) ||
        span_classifier_inside(&finder->classifier, record->thread) & NAME_FETCH)
        return;
    if (!is_glance)
        batches->is_used |= ++batches->blocks == batches->blocks_before && finder->has_ops_off;
    else if (batches->has_modules)
        batches->is_used |= context->module != 0;
    else
        batches->is_used |=
            record->thread == batches->fetcher && !(context->flags & TAPE_STARTS_LOADER);
}

/* A batch ends when the next is asked for, if it was used. An epoch's last fetch gives none. */
static void watch_batches(struct step_finder *finder, const struct loop_event *event)
{
    const struct span_event *span = event->span;
    struct batches *batches = &finder->batches;
    if (!span && batches->fetcher)
        watch_batch_without_ops(finder, event->record);
    if (!span || !span->is_begin || span->inside & (NAME_FETCH | NAME_COMPILER))
        return;
    if (span->roles & NAME_FETCH && (!batches->fetcher || batches->fetcher == span->thread)) {
        if (batches->fetcher && batches->is_used)
            arrput(finder->ends[RULE_LOADER], span->time);
        batches->has_finished = batches->has_computed;
        batches->blocks_before = batches->is_used ? batches->blocks : batches->blocks_before;
        batches->blocks = 0;
        batches->fetcher = span->thread;
        batches->is_used = false;
    } else if (is_outermost(span, SPAN_OP)) {
        batches->has_computed |=
            batches->fetcher && !(span->roles & (NAME_SEEDING | NAME_TRANSFER));
        /* Batches that were asked for before any model ran were only prefetched. */
        if (span->context.module && !batches->has_modules)
            arrfree(finder->ends[RULE_LOADER]);
        batches->has_modules |= span->context.module != 0;
        bool is_fetchers = span->thread == batches->fetcher && !(span->roles & NAME_SEEDING);
        batches->is_used |= batches->has_modules ? span->context.module != 0 : is_fetchers;
    }
}

/* A job with a single batch has its loop elsewhere, but the look-ahead may fit only one of many. */
static bool has_batches(const struct step_finder *finder)
{
    bool is_sure = arrlen(finder->ends[RULE_LOADER]) > 1 ||
                   (!finder->is_final && (!finder->rule || finder->batches.was_dropped));
    return is_sure && has_loop(finder, RULE_LOADER);
}

static void forget_batches(struct step_finder *finder)
{
    finder->batches.was_dropped |= arrlen(finder->ends[RULE_LOADER]) > 0;
}

const struct rule loader_rule = {
    .id = RULE_LOADER,
    .gives_way_to = TRAINING_RULES,
    .is_provisional = true,
    .watch = watch_batches,
    .applies = has_batches,
    .forget = forget_batches,
};

/* A TensorFlow or JAX job that does not train has a step for each call of its busiest function. */
static void watch_graph_calls(struct step_finder *finder, const struct loop_event *event)
{
    const struct span_event *span = event->span;
    struct graph_calls *calls = &finder->graph_calls;
    if (!span || span->is_begin || span->has_failed || !is_outermost(span, SPAN_CALL))
        return;
    bool runs_model = span->begin.kind == TAPE_SPAN_GRAPH_CALL;
    if (!runs_model && span->begin.kind != TAPE_SPAN_HELPER_CALL)
        return;
    string_id name = span->begin.name;
    if (!calls->chosen) {
        arrput(calls->pending, ((struct graph_call){name, span->time, runs_model}));
    } else if (name == calls->chosen ||
               (runs_model && ++calls->others_in_a_row > MAX_OTHERS_IN_A_ROW)) {
        calls->chosen = name;
        calls->others_in_a_row = 0;
        arrput(finder->ends[RULE_GRAPH_CALLS], span->time);
    }
}

/* While the job goes on, a single call may be only its set-up. */
static bool has_graph_calls(const struct step_finder *finder)
{
    bool is_sure = arrlen(finder->ends[RULE_GRAPH_CALLS]) > 1 || is_past_set_up(finder);
    return is_sure && has_loop(finder, RULE_GRAPH_CALLS);
}

/* Of functions that take turns, the last ends the round. One that runs no model counts only if no
 * other repeats. */
static void choose_function(struct step_finder *finder)
{
    struct graph_calls *calls = &finder->graph_calls;
    int64_t most = 0;
    struct map counts = {0};
    array_for_each (call, calls->pending) {
        int64_t count = map_add(&counts, call->name, 1);
        count += call->runs_model && count > 1 ? arrlen(calls->pending) : 0;
        calls->chosen = count >= most ? call->name : calls->chosen;
        most = MAX(most, count);
    }
    map_free(&counts);
    array_for_each (call, calls->pending) {
        if (call->name == calls->chosen)
            arrput(finder->ends[RULE_GRAPH_CALLS], call->end);
    }
    arrfree(calls->pending);
}

static int64_t graph_calls_undecided_from(const struct step_finder *finder)
{
    return arrlen(finder->graph_calls.pending) ? finder->graph_calls.pending->end : INT64_MAX;
}

static void forget_graph_calls(struct step_finder *finder)
{
    arrfree(finder->graph_calls.pending);
    finder->graph_calls.chosen = 0;
}

const struct rule graph_calls_rule = {
    .id = RULE_GRAPH_CALLS,
    .gives_way_to = TRAINING_RULES,
    .is_provisional = true,
    .watch = watch_graph_calls,
    .applies = has_graph_calls,
    .settle = choose_function,
    .undecided_from = graph_calls_undecided_from,
    .forget = forget_graph_calls,
};

/* While ops are off, a range inside one would pass for a top-level range. A checkpoint does not
 * have the names, which matter little once the rule is in use. */
static bool is_top_level(struct step_finder *finder, const struct span_event *span)
{
    enum {
        MOST_NAMES = 1 << 16
    };
    struct map *names = &finder->top_level_ranges;
    if (!finder->has_ops_off && map_size(names) < MOST_NAMES)
        map_put(names, span->begin.name, true);
    return !finder->has_ops_off || !finder->has_ops || finder->rule == &repeats_rule ||
           map_get(names, span->begin.name, false);
}

/* Top-level ranges and graph launches go into a cycle, which finds the series that repeats. */
static void watch_repeats(struct step_finder *finder, const struct loop_event *event)
{
    const struct span_event *span = event->span;
    /* Labels that share a name only because there are too many of them do not repeat. */
    if (span && !span->is_begin && span->roles & SPAN_RANGE && !span->inside &&
        is_top_level(finder, span))
        cycle_add(&finder->repeats,
                  span->is_folded ? mixed_key(span->thread, event->time)
                                  : pair_key(span->thread, span->begin.name),
                  event->time);
    else if (event->graph)
        cycle_add(&finder->repeats, event->graph, event->time);
}

static bool has_repeats(const struct step_finder *finder)
{
    return has_loop(finder, RULE_REPEATS);
}

static void settle_repeats(struct step_finder *finder)
{
    cycle_force(&finder->repeats);
}

static int64_t repeats_undecided_from(const struct step_finder *finder)
{
    return cycle_undecided_from(&finder->repeats);
}

static void forget_repeats(struct step_finder *finder)
{
    cycle_clear(&finder->repeats);
}

const struct rule repeats_rule = {
    .id = RULE_REPEATS,
    .gives_way_to = TRAINING_RULES | RULE_BIT(RULE_LOADER),
    .is_provisional = true,
    .watch = watch_repeats,
    .applies = has_repeats,
    .settle = settle_repeats,
    .undecided_from = repeats_undecided_from,
    .forget = forget_repeats,
};

static void end_model_call(struct step_finder *finder)
{
    struct model_calls *calls = &finder->model_calls;
    if (calls->last_op_end)
        arrput(finder->ends[RULE_MODEL_CALLS], calls->last_call_end = calls->last_op_end);
    calls->last_op_end = 0;
}

static int64_t function_key(int64_t function)
{
    return mixed_key(0, function);
}

static bool follows_function(const struct model_calls *calls)
{
    return calls->key == function_key(calls->site);
}

/* A compiled function hides the modules that it calls. So until an op runs in a module, the first
 * such function stands for the model, and `site` has its number. */
static void watch_compiled_function(struct step_finder *finder, const struct span_event *span)
{
    struct model_calls *calls = &finder->model_calls;
    int64_t function = tape_region_function(profile_text(finder->names->profile, span->begin.name));
    if (!calls->thread) {
        calls->thread = span->thread;
        calls->key = function_key(calls->site = function);
    }
    if (!follows_function(calls) || calls->thread != span->thread)
        return;
    if (!span->is_begin)
        calls->last_op_end = span->time;
    else if (function == calls->site)
        end_model_call(finder);
}

/* Calls in a row leave no record between them, so a call is known by its first op. A model may
 * use that op's module again further on, but then from another call site. */
static void begin_module_op(struct step_finder *finder, const struct span_event *span)
{
    struct model_calls *calls = &finder->model_calls;
    /* A compiled region's name changes with each compilation. */
    string_id name = span->roles & NAME_COMPILED_REGION ? 0 : span->begin.name;
    int64_t key = mixed_key(span->context.module, name), site = span->context.site;
    if (!calls->thread || follows_function(calls)) {
        if (finder->rule != &model_calls_rule)
            arrfree(finder->ends[RULE_MODEL_CALLS]);
        calls->last_op_end = 0;
        calls->thread = span->thread;
        calls->key = key;
        calls->site = site;
    }
    if (key != calls->key)
        return;
    if (calls->has_left_model || site == calls->site || site == calls->last_site) {
        end_model_call(finder);
        calls->site = site;
    }
    calls->last_site = site;
}

/* The agent says where a call begins, and takes a glance once the thread has left the model. The
 * call ends with the last allocation or CUDA call before that. */
static void watch_model_without_ops(struct step_finder *finder, const struct tape_record *record)
{
    struct model_calls *calls = &finder->model_calls;
    if (step_finder_is_glance(finder, record)) {
        if (record->context.flags & TAPE_STARTS_MODEL_CALL)
            end_model_call(finder);
        calls->has_left_model = !record->context.module;
    } else if (!calls->has_left_model &&
               (record->kind == TAPE_CALL_END ||
                (record->kind == TAPE_BLOCK && record->block.bytes > 0))) {
        calls->last_op_end = record->time;
    }
}

static void watch_model_calls(struct step_finder *finder, const struct loop_event *event)
{
    const struct span_event *span = event->span;
    struct model_calls *calls = &finder->model_calls;
    if (finder->has_ops_off && finder->updates.has_glances &&
        event->record->thread == calls->thread)
        watch_model_without_ops(finder, event->record);
    if (!span || !is_outermost(span, SPAN_OP) || span->roles & NAME_COMPILER ||
        span->inside & (NAME_FETCH | NAME_COMPILER) ||
        span->context.flags & TAPE_IN_COMPILED_CODE ||
        (calls->thread && calls->thread != span->thread && !follows_function(calls)))
        return;
    if (span->context.module && span->is_begin)
        begin_module_op(finder, span);
    else if (span->context.module)
        calls->last_op_end = span->time;
    else if (span->roles & NAME_COMPILED_REGION)
        watch_compiled_function(finder, span);
    calls->has_left_model = !span->context.module;
}

static bool has_model_calls(const struct step_finder *finder)
{
    return has_loop(finder, RULE_MODEL_CALLS);
}

/* A call is over if the job is, or if the model has not run for the whole look-ahead. */
static void settle_model_calls(struct step_finder *finder)
{
    bool is_loop = arrlen(finder->ends[RULE_MODEL_CALLS]) || finder->rule == &model_calls_rule;
    if (is_loop && (finder->is_final || finder->model_calls.last_op_end <= finder->decided_until))
        end_model_call(finder);
}

static int64_t model_calls_undecided_from(const struct step_finder *finder)
{
    return finder->model_calls.last_op_end ? finder->model_calls.last_op_end : INT64_MAX;
}

static void forget_model_calls(struct step_finder *finder)
{
    finder->model_calls.last_op_end = 0;
}

const struct rule model_calls_rule = {
    .id = RULE_MODEL_CALLS,
    .gives_way_to = TRAINING_RULES | RULE_BIT(RULE_LOADER),
    .is_provisional = true,
    .watch = watch_model_calls,
    .applies = has_model_calls,
    .settle = settle_model_calls,
    .undecided_from = model_calls_undecided_from,
    .forget = forget_model_calls,
};

/* The last resort is a step for each second. Seconds without records join the one before. */
static void watch_windows(struct step_finder *finder, const struct loop_event *event)
{
    int64_t whole = (event->time - finder->cuts.last_end) / WINDOW_NS;
    if (whole > 0 && finder->rule == &windows_rule)
        arrput(finder->ends[RULE_WINDOWS], finder->cuts.last_end + whole * WINDOW_NS);
}

static bool needs_windows(const struct step_finder *finder)
{
    return finder->is_forced && finder->input->is_streamed && is_past_set_up(finder);
}

static void cut_windows(struct step_finder *finder)
{
    int64_t **ends = &finder->ends[RULE_WINDOWS];
    for (int64_t end = MAX(finder->cuts.last_end, finder->cuts.forced_at) + WINDOW_NS;
         finder->is_forced && end <= finder->now && arrlen(*ends) < MAX_WINDOWS_AT_ONCE;
         end += WINDOW_NS)
        arrput(*ends, end);
    if (finder->is_final)
        arrput(*ends, finder->now + 1);
}

const struct rule windows_rule = {
    .id = RULE_WINDOWS,
    .gives_way_to = TRAINING_RULES | RULE_BIT(RULE_PROFILER_STEP) | INFERENCE_RULES,
    .is_provisional = true,
    .watch = watch_windows,
    .applies = needs_windows,
    .cut = cut_windows,
};
