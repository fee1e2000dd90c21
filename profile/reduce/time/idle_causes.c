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
        if (arrlen(causes->sync_waits) >= MAX_SYNC_WAITS)
            arrdel(causes->sync_waits, 0);
        arrput(causes->sync_waits, ((struct sync_wait){causes->device, wait->end - wait->start,
                                                       place_of(causes->detail, wait)}));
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

/* Autograd's thread and the main one take turns, so either speaks for the other. */
static struct time_place place_of_host(struct idle_causes *causes, const struct queued_work *next,
                                       int64_t start, int64_t *end)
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

struct time_place idle_causes_at(struct idle_causes *causes, const struct queued_work *next,
                                 int64_t start, int64_t *end)
{
    note_waits_until(causes, start);
    struct time_place place = place_of_host(causes, next, start, end);
    if (!arrlen(causes->sync_waits))
        return place;
    /* Idle time after a synchronisation is charged to it, up to the length of its wait. Input and
     * causes with a reason count against that length too, but keep their own place. */
    struct sync_wait *sync_wait = &arrlast(causes->sync_waits);
    *end = start + MIN(*end - start, sync_wait->ns);
    sync_wait->ns -= *end - start;
    if (place.part != PART_INPUT && place.part != PART_SYNC && !place.reason) {
        struct host_stretch behind = {
            .part = place.part, .node = place.node, .source = place.source};
        place = sync_wait->place;
        if (*end - start > LONGEST_LAUNCH_STRETCH_NS)
            place.behind = behind;
    }
    if (!sync_wait->ns)
        (void)arrpop(causes->sync_waits);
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
