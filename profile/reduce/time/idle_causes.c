#include "profile/reduce/time/idle_causes.h"

enum {
    MAX_SYNC_WAITS = 16
};

/* A thread that only copies, such as a prefetcher, counts just when its own copy is next. */
void idle_causes_begin(struct idle_causes *causes, const struct detail *detail,
                       const struct host_activity *activity, int64_t device)
{
    *causes = (struct idle_causes){detail, activity, device, .sync_waits = causes->sync_waits};
    causes->cursors = must_calloc(arrlen(activity->threads), sizeof(*causes->cursors));
    int64_t last_thread = NONE;
    array_for_each (work, detail->work) {
        if (work->kind != TAPE_KERNEL || work->device != device || work->call == NONE ||
            detail->calls[work->call].thread == last_thread)
            continue;
        last_thread = detail->calls[work->call].thread;
        causes->cursors[map_get(&activity->thread_indexes, last_thread, 0)].feeds_device = true;
    }
    array_for_each (thread, activity->threads) {
        int64_t index = thread - activity->threads;
        causes->cursors[index].feeds_device |= thread->runs_graph_nodes || last_thread == NONE;
        if (thread->stretches && causes->cursors[index].feeds_device)
            heap_push(&causes->feeders.idle, thread->stretches->start, index);
        if (thread->stretches && thread->communicates)
            heap_push(&causes->communicators.idle, thread->stretches->start, index);
    }
}

static struct time_place place_of(const struct detail *detail, const struct stretch *stretch)
{
    const struct exec *exec = detail_exec(detail, stretch->exec);
    return (struct time_place){stretch->part, stretch->reason, exec->node, exec->source,
                               .call =
                                   stretch->call == NONE ? 0 : detail->calls[stretch->call].name};
}

/* The oldest wait makes room. If it is of the same slice, its time is kept: in a loop of
 * synchronisations the first is the one that cost the host its lead. */
static void add_sync_wait(struct idle_causes *causes, struct sync_wait wait)
{
    if (arrlen(causes->sync_waits) >= MAX_SYNC_WAITS) {
        if (causes->own_sync_waits >= MAX_SYNC_WAITS) {
            causes->sync_waits[0].ns += causes->sync_waits[1].ns;
            causes->sync_waits[1] = causes->sync_waits[0];
        }
        arrdel(causes->sync_waits, 0);
    }
    arrput(causes->sync_waits, wait);
    causes->own_sync_waits = MIN(causes->own_sync_waits + 1, arrlen(causes->sync_waits));
}

static void note_waits_until(struct idle_causes *causes, int64_t time)
{
    const struct host_activity *activity = causes->activity;
    for (; causes->next_wait < arrlen(activity->waits); causes->next_wait++) {
        const struct stretch *wait = &activity->waits[causes->next_wait];
        if (wait->start > time)
            return;
        int64_t thread = causes->detail->calls[wait->call].thread;
        if (!causes->cursors[map_get(&activity->thread_indexes, thread, 0)].feeds_device ||
            wait->end <= wait->start)
            continue;
        add_sync_wait(causes, (struct sync_wait){causes->device, wait->end - wait->start,
                                                 place_of(causes->detail, wait), thread});
    }
}

/* The first of a thread's stretches that has not ended, or NULL. */
static const struct stretch *stretch_from(struct idle_causes *causes, int64_t thread, int64_t time)
{
    const struct stretch *stretches = causes->activity->threads[thread].stretches;
    int64_t *next = &causes->cursors[thread].next;
    while (*next < arrlen(stretches) && stretches[*next].end <= time)
        ++*next;
    return *next < arrlen(stretches) ? &stretches[*next] : NULL;
}

static bool is_candidate(const struct idle_causes *causes, const struct thread_group *group,
                         const struct stretch *stretch, int64_t time)
{
    return stretch && stretch->start <= time &&
           (group == &causes->feeders || stretch->reason == REASON_HOST_COLLECTIVE);
}

/* The first feeder is preferred, and the last communicator. */
static void place_thread(struct idle_causes *causes, struct thread_group *group, int64_t thread,
                         int64_t time)
{
    const struct stretch *stretch = stretch_from(causes, thread, time);
    if (stretch && stretch->start > time)
        heap_push(&group->idle, stretch->start, thread);
    else if (stretch)
        heap_push(&group->busy, stretch->end, thread);
    if (is_candidate(causes, group, stretch, time))
        heap_push(&group->candidates, group == &causes->feeders ? thread : -thread, thread);
}

/* Brings the group to that time, and returns its preferred stretch or NULL. */
static const struct stretch *group_at(struct idle_causes *causes, struct thread_group *group,
                                      int64_t time)
{
    while (arrlen(group->candidates) &&
           !is_candidate(causes, group, stretch_from(causes, group->candidates->value, time), time))
        heap_pop(group->candidates);
    while (arrlen(group->busy) && group->busy->key <= time)
        place_thread(causes, group, heap_pop(group->busy).value, time);
    while (arrlen(group->idle) && group->idle->key <= time)
        place_thread(causes, group, heap_pop(group->idle).value, time);
    return arrlen(group->candidates) ? stretch_from(causes, group->candidates->value, time) : NULL;
}

/* Autograd's thread and the main one take turns, so either speaks for the other. `*stretch` becomes
 * the one that the host is in, or NULL outside ops. */
static struct time_place place_of_host(struct idle_causes *causes, const struct queued_work *next,
                                       int64_t start, int64_t *end, const struct stretch **stretch)
{
    const struct stretch *present = group_at(causes, &causes->feeders, start);
    const struct heap_item *first = arrlen(causes->feeders.idle) ? causes->feeders.idle : NULL;
    const struct stretch *coming = first ? stretch_from(causes, first->value, start) : NULL;
    int64_t launcher = map_get(&causes->activity->thread_indexes, next->thread, NONE);
    const struct stretch *own = launcher == NONE ? NULL : stretch_from(causes, launcher, start);
    if (own && own->start <= start)
        present = own;
    else if (own && (!coming || own->start < coming->start ||
                     (own->start == coming->start && launcher < first->value)))
        coming = own;
    *end = MIN(*end, coming ? coming->start : INT64_MAX);
    *stretch = present;
    if (present) {
        *end = MIN(*end, present->end);
        return place_of(causes->detail, present);
    }
    /* gloo's collectives have threads of their own, and the launching one waits outside any op. */
    struct thread_group *group = &causes->communicators;
    const struct stretch *collective = group_at(causes, group, start);
    *end = MIN(*end, arrlen(group->idle) ? group->idle->key : INT64_MAX);
    *end = MIN(*end, arrlen(group->busy) ? group->busy->key : INT64_MAX);
    if (collective)
        return place_of(causes->detail, collective);
    struct time_place place = coming && coming->start <= next->launch_start
                                  ? place_of(causes->detail, coming)
                                  : next->place;
    return (struct time_place){PART_BETWEEN_OPS, REASON_NONE, place.node, .source = place.source};
}

/* What the host is doing, apart from collections, and until when. */
struct host_work {
    struct time_place place;
    const struct stretch *stretch;
    int64_t end;
};

static bool is_on_thread(const struct idle_causes *causes, const struct stretch *stretch,
                         int64_t id)
{
    int64_t index = map_get(&causes->activity->thread_indexes, id, NONE);
    const struct stretch *own = index == NONE ? NULL : causes->activity->threads[index].stretches;
    return own && (uintptr_t)stretch >= (uintptr_t)own &&
           (uintptr_t)stretch < (uintptr_t)(own + arrlen(own));
}

/* A collection holds the GIL, so it stops every thread that runs Python. But a thread that gets on
 * to its next op meanwhile is not stopped, and CUDA calls and most ops need no GIL. One that does
 * ends right after the collection. */
static bool is_held_up_by(const struct idle_causes *causes, const struct host_work *work,
                          const struct collection *collection)
{
    if (work->stretch && is_on_thread(causes, work->stretch, collection->thread))
        return true;
    if (work->end < collection->end)
        return false;
    if (!work->stretch || work->place.part == PART_INPUT ||
        work->place.reason == REASON_COMPILATION)
        return true;
    return work->stretch->call == NONE && work->end - collection->end <= LONGEST_LAUNCH_STRETCH_NS;
}

/* Collections cut one long stretch of host work into short ones, which must not pass for the gaps
 * between launches. */
static void judge_divided_work(struct idle_causes *causes, const struct host_work *work,
                               int64_t start, int64_t end)
{
    const struct collection *all = causes->detail->collections;
    int64_t ns = end - start;
    for (int64_t i = causes->next_collection; i < arrlen(all) && all[i].start < end; i++) {
        if (is_held_up_by(causes, work, &all[i]))
            ns -= MIN(all[i].end, end) - MAX(all[i].start, start);
    }
    causes->divided_until = end;
    causes->is_divided_work_slow = ns > LONGEST_LAUNCH_STRETCH_NS;
}

/* Returns the collection that holds up the host at `start`, or NULL. Lowers `*end` to where that
 * changes. */
static const struct collection *
collection_at(struct idle_causes *causes, const struct host_work *work, int64_t start, int64_t *end)
{
    const struct collection *all = causes->detail->collections;
    while (causes->next_collection < arrlen(all) && all[causes->next_collection].end <= start)
        causes->next_collection++;
    for (int64_t i = causes->next_collection; i < arrlen(all) && all[i].start < *end; i++) {
        if (all[i].end <= all[i].start || !is_held_up_by(causes, work, &all[i]))
            continue;
        if (start >= causes->divided_until)
            judge_divided_work(causes, work, start, *end);
        bool has_begun = all[i].start <= start;
        *end = MIN(*end, has_begun ? all[i].end : all[i].start);
        return has_begun ? &all[i] : NULL;
    }
    return NULL;
}

static struct time_place place_of_collection(const struct collection *collection)
{
    return (struct time_place){PART_COLLECTOR,
                               collection->is_requested ? REASON_REQUESTED_COLLECTION
                                                        : REASON_AUTOMATIC_COLLECTION,
                               collection->node, .source = collection->source};
}

/* Idle time after a synchronisation is charged to it, up to the length of its wait. Input and
 * causes with a reason count against that length too, but keep their own place. */
static struct time_place place_after_sync(struct idle_causes *causes, struct time_place place,
                                          bool is_slow, int64_t start, int64_t *end)
{
    struct sync_wait *sync_wait = &arrlast(causes->sync_waits);
    *end = start + MIN(*end - start, sync_wait->ns);
    sync_wait->ns -= *end - start;
    causes->synchroniser = sync_wait->thread;
    if (place.part != PART_INPUT && place.part != PART_SYNC && !place.reason) {
        struct host_stretch behind = {
            .part = place.part, .node = place.node, .source = place.source};
        place = sync_wait->place;
        if (is_slow || *end - start > LONGEST_LAUNCH_STRETCH_NS)
            place.behind = behind;
    }
    if (!sync_wait->ns) {
        (void)arrpop(causes->sync_waits);
        causes->own_sync_waits -= causes->own_sync_waits > 0;
    }
    return place;
}

struct time_place idle_causes_at(struct idle_causes *causes, const struct queued_work *next,
                                 int64_t start, int64_t *end)
{
    note_waits_until(causes, start);
    struct host_work work = {.end = INT64_MAX};
    work.place = place_of_host(causes, next, start, &work.end, &work.stretch);
    *end = MIN(*end, work.end);
    const struct collection *collection = collection_at(causes, &work, start, end);
    struct time_place place = collection ? place_of_collection(collection) : work.place;
    bool is_slow = start < causes->divided_until && causes->is_divided_work_slow;
    if (arrlen(causes->sync_waits))
        place = place_after_sync(causes, place, is_slow, start, end);
    if (is_slow && !place.reason && (place.part == PART_IN_NODE || place.part == PART_BETWEEN_OPS))
        place.reason = REASON_SLOW_HOST;
    return place;
}

static void free_group(struct thread_group *group)
{
    arrfree(group->idle);
    arrfree(group->busy);
    arrfree(group->candidates);
}

void idle_causes_end(struct idle_causes *causes)
{
    note_waits_until(causes, INT64_MAX);
    free(causes->cursors);
    free_group(&causes->feeders);
    free_group(&causes->communicators);
}
