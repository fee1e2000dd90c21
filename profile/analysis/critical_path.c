#include "profile/analysis/critical_path.h"

#include "profile/analysis/dependencies.h"
#include "profile/analysis/folding.h"
#include "profile/base/radix_sort.h"
#include "profile/reduce/host/host_activity.h"

/* By this much a kernel can seem to end after the call that waited for it. */
#define CLOCK_SKEW_NS 5000

struct walk {
    const struct detail *step;
    bool has_earlier_steps, lacks_ops;
    struct host_activity activity;
    struct dependencies dependencies;
    bool *launches; /* It says for each thread whether the walk may cross to it. */
    /* These are those threads' stretches, by end. In a tie the first thread's come last. */
    struct ended_stretch {
        int64_t end, thread;
        const struct stretch *stretch;
    } * ended;
    struct ended_work {
        int64_t end, index;
    } * ended_work;   /* This is all work, by end. */
    bool *is_visited; /* Without this flag for each work, bad times could make the walk loop. */
    struct critical_path path;
    /* The walk is at the end of `work`, or else on `thread`. It is done when both are NONE. */
    int64_t now, work, thread;
    int64_t next_exec;
};

static void step_back(struct walk *walk, enum link_kind kind, int64_t start, int64_t exec,
                      int64_t work)
{
    if (start >= walk->now)
        return;
    arrput(walk->path.links, ((struct path_link){start, walk->now, kind, exec, work}));
    walk->now = start;
}

static int64_t thread_of_call(const struct walk *walk, int64_t call)
{
    return map_get(&walk->activity.thread_indexes, walk->step->calls[call].thread, NONE);
}

/* Work that is NONE or already visited loses every comparison of ends. */
static int64_t end_of(const struct walk *walk, int64_t work)
{
    return work != NONE && !walk->is_visited[work] ? walk->step->work[work].end : INT64_MIN;
}

/* Returns the last work to end by `time`, of that launched before `launched_before`, or NONE. */
static int64_t last_ended(const struct walk *walk, int64_t time, int64_t launched_before)
{
    const struct ended_work *ended = walk->ended_work;
    for (int64_t at = bisect(i, arrlen(ended), ended[i].end <= time) - 1; at >= 0; at--) {
        int64_t call = walk->step->work[ended[at].index].call;
        if (call == NONE || walk->step->calls[call].start < launched_before)
            return ended[at].index;
    }
    return NONE;
}

/* Returns the work that this one waited for, or NONE if it waited only for its launch. */
static int64_t find_blocker(struct walk *walk, int64_t index, int64_t launched)
{
    const struct dependencies *dependencies = &walk->dependencies;
    int64_t previous = dependencies->previous[index], awaited = dependencies->awaited[index];
    int64_t blocker = end_of(walk, awaited) > end_of(walk, previous) ? awaited : previous;
    int64_t start = walk->step->work[index].start, ready = MAX(launched, end_of(walk, blocker));
    if (ready < start - LAUNCH_LATENCY_NS) {
        /* Most traces do not say what a stream waited for, and nothing does inside a graph. */
        int64_t other = last_ended(walk, start, start);
        if (end_of(walk, other) >= start - LAUNCH_LATENCY_NS) {
            walk->path.inferred_waits++;
            return other;
        }
    }
    return end_of(walk, blocker) > launched ? blocker : NONE;
}

static void leave_work(struct walk *walk)
{
    int64_t index = walk->work;
    const struct work *work = &walk->step->work[index];
    const struct call *call = work->call == NONE ? NULL : &walk->step->calls[work->call];
    int64_t launched = call ? MIN(call->end, work->start) : INT64_MIN;
    walk->is_visited[index] = true;
    step_back(walk, LINK_DEVICE, work->start, work->exec, index);
    walk->work = find_blocker(walk, index, launched);
    walk->thread = NONE;
    if (walk->work != NONE) {
        step_back(walk, LINK_DELAY, end_of(walk, walk->work), work->exec, NONE);
    } else if (!call || (walk->has_earlier_steps && walk->dependencies.previous[index] == NONE &&
                         work->start - launched > LAUNCH_LATENCY_NS)) {
        walk->path.follows_earlier_work = true;
    } else {
        step_back(walk, LINK_DELAY, launched, work->exec, NONE);
        step_back(walk, LINK_HOST, call->start, work->exec, NONE);
        walk->thread = thread_of_call(walk, work->call);
        walk->next_exec = work->exec;
    }
}

/* Returns the last stretch of a thread to start before `time`, or NULL. */
static const struct stretch *stretch_before(const struct walk *walk, int64_t thread, int64_t time)
{
    const struct stretch *stretches = walk->activity.threads[thread].stretches;
    int64_t started = bisect(i, arrlen(stretches), stretches[i].start < time);
    return started ? &stretches[started - 1] : NULL;
}

/* A gap in a step without ops holds many of them, and only its end leads up to the next node. */
static void pass_unrecorded_ops(struct walk *walk, int64_t gap_start)
{
    const struct call *calls = walk->step->calls;
    for (int64_t at = bisect(i, arrlen(calls), calls[i].start < walk->now) - 1;
         at >= 0 && calls[at].start >= gap_start; at--) {
        step_back(walk, LINK_BETWEEN_OPS, calls[at].end, walk->next_exec, NONE);
        step_back(walk, LINK_HOST, calls[at].start, calls[at].exec, NONE);
        walk->next_exec = calls[at].exec;
    }
}

/* A thread outside ops was waiting for another if that ran a whole op meanwhile. The main thread
 * and autograd's wait for each other in this way. */
static void cross_gap(struct walk *walk, int64_t gap_start)
{
    const struct ended_stretch *ended = walk->ended;
    int64_t latest = gap_start;
    for (int64_t at = bisect(i, arrlen(ended), ended[i].end <= walk->now) - 1;
         at >= 0 && ended[at].end > latest; at--) {
        const struct ended_stretch *other = &ended[at];
        if (other->thread != walk->thread && other->stretch->start >= gap_start &&
            other->stretch == stretch_before(walk, other->thread, walk->now)) {
            walk->thread = other->thread;
            latest = other->end;
        }
    }
    if (walk->lacks_ops)
        pass_unrecorded_ops(walk, latest);
    step_back(walk, LINK_BETWEEN_OPS, latest, walk->next_exec, NONE);
}

/* Returns false if the call had nothing to wait for. */
static bool leave_wait(struct walk *walk, const struct stretch *stretch)
{
    const struct call *call = &walk->step->calls[stretch->call];
    int64_t work = map_get(&walk->dependencies.host_waits, stretch->call, NONE);
    if (work == NONE)
        work = last_ended(walk, call->end + CLOCK_SKEW_NS, call->end);
    if (end_of(walk, work) > call->start && walk->step->work[work].start < walk->now) {
        step_back(walk, LINK_DELAY, end_of(walk, work), stretch->exec, NONE);
        walk->work = work;
        return true;
    }
    if (work != NONE || !walk->has_earlier_steps || stretch->reason ||
        call->end - call->start <= LAUNCH_LATENCY_NS)
        return false;
    walk->path.follows_earlier_work = true;
    walk->thread = NONE;
    return true;
}

static void leave_stretch(struct walk *walk)
{
    int64_t first = walk->step->header.start;
    const struct stretch *stretch = stretch_before(walk, walk->thread, walk->now);
    if (walk->now <= first) {
        walk->thread = NONE;
    } else if (!stretch || stretch->end < walk->now) {
        cross_gap(walk, stretch ? MAX(stretch->end, first) : first);
    } else if (stretch->part != PART_SYNC || stretch->call == NONE || !leave_wait(walk, stretch)) {
        step_back(walk, LINK_HOST, stretch->start, stretch->exec, NONE);
        walk->next_exec = stretch->exec;
    }
}

/* The step ends with its last work, or on the thread that was active last. */
static void begin_walk(struct walk *walk)
{
    const struct detail *step = walk->step;
    bool has_launches = false;
    array_for_each (work, step->work) {
        if (work->call != NONE && work->kind == TAPE_KERNEL)
            has_launches = walk->launches[thread_of_call(walk, work->call)] = true;
        if (work->end > walk->now && (work->call != NONE || !step->calls)) {
            walk->now = work->end;
            walk->work = work - step->work;
        }
    }
    int64_t latest = INT64_MIN;
    array_for_each (thread, walk->activity.threads) {
        int64_t index = thread - walk->activity.threads;
        int64_t active = thread->stretches ? arrlast(thread->stretches).end : 0;
        walk->launches[index] |= !has_launches || thread->runs_graph_nodes;
        if (walk->launches[index] && active > latest) {
            latest = active;
            walk->thread = index;
        }
    }
}

static void list_ended(struct walk *walk)
{
    for (int64_t thread = arrlen(walk->activity.threads) - 1; thread >= 0; thread--) {
        const struct stretch *stretches =
            walk->launches[thread] ? walk->activity.threads[thread].stretches : NULL;
        array_for_each (stretch, stretches)
            arrput(walk->ended, ((struct ended_stretch){stretch->end, thread, stretch}));
    }
    array_sort_by_key(walk->ended);
    array_for_each (work, walk->step->work)
        arrput(walk->ended_work, ((struct ended_work){work->end, work - walk->step->work}));
    array_sort_by_key(walk->ended_work);
}

struct critical_path critical_path_of(const struct profile *profile, const struct detail *step)
{
    struct names names = {profile, NULL};
    const struct step *row = profile_step_of(profile, step);
    struct walk walk = {
        .step = step,
        .lacks_ops = row && row->lacks_ops,
        .has_earlier_steps = profile->steps && profile_detail_number(profile, step) > 0,
        .activity = host_activity_of(&names, step),
        .dependencies = dependencies_of(step),
        .is_visited = must_calloc(arrlen(step->work), sizeof(bool)),
        .now = step->header.end,
        .work = NONE,
        .thread = NONE,
        .next_exec = NONE,
    };
    walk.launches = must_calloc(arrlen(walk.activity.threads), sizeof(bool));
    begin_walk(&walk);
    list_ended(&walk);
    while (walk.work != NONE || walk.thread != NONE)
        (walk.work != NONE ? leave_work : leave_stretch)(&walk);
    array_sort_by_key(walk.path.links);
    free(walk.launches);
    arrfree(walk.ended);
    arrfree(walk.ended_work);
    free(walk.is_visited);
    dependencies_free(&walk.dependencies);
    host_activity_free(&walk.activity);
    names_free(&names);
    return walk.path;
}

static int longest_first(const void *a, const void *b)
{
    const struct path_row *x = a, *y = b;
    return ORDER(y->total_ns, x->total_ns) ?: ORDER(x->node, y->node);
}

struct path_row *critical_path_by_node(const struct critical_path *path,
                                       const struct profile *profile, const struct detail *step)
{
    struct path_row *rows = NULL;
    struct map indexes = {0};
    array_for_each (link, path->links) {
        const struct exec *exec = detail_exec(step, link->exec);
        struct path_row *row = array_at_key(
            rows, &indexes, pair_key(exec->node, exec->source),
            (struct path_row){profile_node_name(profile, exec->node),
                              profile_text(profile, exec->source), .node = exec->node});
        row->ns[link->kind] += link->end - link->start;
        row->total_ns += link->end - link->start;
    }
    map_free(&indexes);
    array_sort(rows, longest_first);
    return rows;
}

static int64_t row_weight(const void *row)
{
    return ((const struct path_row *)row)->total_ns;
}

static void add_row(void *row, const void *other)
{
    struct path_row *sum = row;
    const struct path_row *more = other;
    sum->total_ns += more->total_ns;
    for (int kind = 0; kind < LINK_KIND_COUNT; kind++)
        sum->ns[kind] += more->ns[kind];
}

struct path_row *critical_path_folded(const struct path_row *rows, struct strings *names)
{
    static const struct row_kind kind = {ROW_KIND(path_row, name), ROW_SOURCE(path_row, source),
                                         .weight = row_weight, .add = add_row, longest_first};
    struct path_row *folded = NULL;
    array_for_each (row, rows)
        arrput(folded, *row);
    fold_rows(folded, &kind, chosen_folding, names);
    return folded;
}
