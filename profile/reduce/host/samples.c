#include "profile/reduce/host/samples.h"

enum {
    /* The last sample of a silence stands for at most this many of its intervals after it. */
    MOST_INTERVALS_AFTER = 2,
    MAX_SAMPLED_THREADS = 64,
    MAX_THREAD_STACKS = 1024,
};

/* Returns the thread's stretches in the slice, or NULL if that has too many threads. */
static struct sampled_stretch **stretches_of(struct slice *slice, int64_t thread)
{
    struct sampled_thread *own = array_find(other, slice->sampled, other->thread == thread);
    if (own || arrlen(slice->sampled) >= MAX_SAMPLED_THREADS)
        return own ? &own->stretches : NULL;
    arrput(slice->sampled, (struct sampled_thread){.thread = thread});
    return &arrlast(slice->sampled).stretches;
}

/* A thread may go on just as it is sampled, and the sample then comes after that call's record. */
static bool has_gone_on(const struct samples *samples, int64_t id, int64_t since)
{
    const struct host *host = samples->host;
    int64_t index = map_get(&host->thread_indexes, id, NONE);
    return samples->last_launch > since ||
           (index != NONE && host->threads[index]->call.start > since);
}

void samples_add(struct samples *samples, const struct tape_record *record)
{
    const struct tape_sample *sample = &record->sample;
    struct slice *slice = slices_current(samples->host->slices);
    int64_t since = sample->since;
    struct sampled_stretch **stretches =
        has_gone_on(samples, sample->thread, since) ? NULL : stretches_of(slice, sample->thread);
    if (!stretches)
        return;
    slice->python_node = nodes_child_named(samples->host->nodes, ROOT_NODE, PYTHON_NAME);
    struct sampled_stretch next = {
        .start = since,
        .end = record->time + MOST_INTERVALS_AFTER * (record->time - since),
        .last_sample = record->time,
        .source = sample->stack,
        .activity = sample->activity,
        .is_in_framework = sample->is_in_framework != 0,
        .launched_last = samples->last_launcher == sample->thread ||
                         samples->last_launch < slice->detail.header.start};
    samples->reach = MAX(samples->reach, next.end);
    struct sampled_stretch *last = arrlen(*stretches) ? &arrlast(*stretches) : NULL;
    if (last && last->last_sample >= since)
        next.start = last->end = last->last_sample + (record->time - last->last_sample) / 2;
    else if (last)
        last->end = MIN(last->end, since);
    if (last && last->end == next.start && last->source == next.source &&
        last->activity == next.activity && last->is_in_framework == next.is_in_framework)
        next.start = arrpop(*stretches).start;
    arrput(*stretches, next);
}

void samples_add_thread_stack(struct samples *samples, const struct tape_record *record)
{
    struct profile *profile = samples->host->nodes->profile;
    const struct tape_thread_stack *stack = &record->thread_stack;
    if (!stack->index)
        arrfree(profile->thread_stacks);
    const struct sampled_stretch *stretch = samples_at(
        slices_current(samples->host->slices), stack->thread, record->time, &(int64_t){INT64_MAX});
    /* CUDA spins while it waits for the GPU, which looks like computing. */
    int64_t thread = map_get(&samples->host->thread_indexes, stack->thread, NONE);
    bool is_in_cuda = thread != NONE && samples->host->threads[thread]->open_call != NONE;
    int64_t activity = is_in_cuda ? TAPE_WAITS_OTHERWISE : stack->activity;
    if (arrlen(profile->thread_stacks) < MAX_THREAD_STACKS)
        arrput(profile->thread_stacks,
               ((struct thread_stack){stack->thread, stack->stack, activity,
                                      stretch ? stretch->source : 0, stack->since}));
}

void samples_note_call(struct samples *samples, const struct tape_record *record)
{
    bool launches = tape_call_launches(&record->call);
    if (launches) {
        samples->last_launch = record->time;
        samples->last_launcher = record->thread;
        samples_note_span(samples);
    }
    if (record->time >= samples->reach)
        return;
    array_for_each (own, slices_current(samples->host->slices)->sampled) {
        if (launches || own->thread == record->thread)
            arrlast(own->stretches).end = MIN(arrlast(own->stretches).end, record->time);
    }
    samples->reach = launches ? 0 : samples->reach;
}

void samples_close_slice(struct slice *slice, const struct profile *profile)
{
    struct detail *detail = &slice->detail;
    array_for_each (own, slice->sampled) {
        array_for_each (stretch, own->stretches) {
            struct python_sample row = {own->thread, MAX(stretch->start, detail->header.start),
                                        MIN(stretch->end, profile_seen_until(profile, detail)),
                                        stretch->source, stretch->activity};
            if (row.start < row.end)
                arrput(detail->samples, row);
        }
    }
}

const struct sampled_stretch *samples_at(const struct slice *slice, int64_t thread, int64_t time,
                                         int64_t *until)
{
    array_for_each (own, slice->sampled) {
        if (thread != NONE && own->thread != thread)
            continue;
        int64_t ended = bisect(i, arrlen(own->stretches), own->stretches[i].end <= time);
        const struct sampled_stretch *next = &own->stretches[ended];
        if (ended == arrlen(own->stretches))
            continue;
        *until = MIN(*until, next->start > time ? next->start : next->end);
        if (next->start <= time && (thread != NONE || next->launched_last))
            return next;
    }
    return NULL;
}
