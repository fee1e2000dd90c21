#include "profile/inputs/import/import_links.h"

#include "profile/frameworks/names.h"

struct linker {
    struct import_events *events;
    struct names names;
    struct map launches; /* by the correlation id of some work: its call, or NONE */
};

/* The launch is the earliest call with the work's correlation id. */
static void link_work(struct linker *linker)
{
    struct import_events *events = linker->events;
    array_for_each (work, events->work) {
        if (work->work.correlation != NO_CORRELATION)
            map_put(&linker->launches, work->work.correlation, NONE);
    }
    array_for_each (call, events->calls) {
        if (map_get(&linker->launches, call->correlation, 0) == NONE)
            map_put(&linker->launches, call->correlation, call - events->calls);
    }
    for (int64_t i = arrlen(events->work) - 1; i >= 0; i--) {
        struct import_work *work = &events->work[i];
        int64_t call = map_get(&linker->launches, work->work.correlation, NONE);
        work->work.correlation = call;
        work->has_launch = call != NONE;
        if (work->has_launch) {
            work->next = events->calls[call].first_work;
            events->calls[call].first_work = (int32_t)i;
        }
    }
}

/* A launch that is captured into a graph runs nothing. Any thread may launch into a capture. */
static void mark_missing(struct linker *linker)
{
    struct import_call *calls = linker->events->calls, *cleared = calls;
    int64_t captures = 0;
    array_for_each (call, calls) {
        name_traits kind = name_has(&linker->names, call->name, NAME_LAUNCH_KINDS);
        if (kind == NAME_LAUNCH) {
            call->lacks_kernel = !captures && call->first_work == NONE &&
                                 call->correlation != NO_CORRELATION &&
                                 map_get(&linker->launches, call->correlation, NONE) == NONE;
        } else if (kind == NAME_CAPTURE_BEGIN) {
            captures++;
        } else if (kind == NAME_CAPTURE_END) {
            /* A trace can begin in the middle of a capture. */
            for (; !captures && cleared < call; cleared++)
                cleared->lacks_kernel = false;
            captures -= captures > 0;
            cleared = call;
        }
    }
}

/* The runtime launches through the driver. If both calls are traced, only one has the kernel. */
static void excuse_nested(struct linker *linker)
{
    struct import_call *calls = linker->events->calls;
    struct map outermost = {0}; /* by thread */
    array_for_each (call, calls) {
        if (!name_has(&linker->names, call->name, NAME_LAUNCH))
            continue;
        int64_t outer = map_get(&outermost, call->at.thread, NONE);
        if (outer == NONE || calls[outer].end < call->end || calls[outer].end <= call->at.start ||
            calls[outer].name == call->name) {
            map_put(&outermost, call->at.thread, call - calls);
            continue;
        }
        calls[outer].lacks_kernel &= call->lacks_kernel;
        call->lacks_kernel = false;
    }
    map_free(&outermost);
}

void import_links_make(struct import_events *events, const struct profile *profile)
{
    struct linker linker = {events, .names.profile = profile};
    link_work(&linker);
    mark_missing(&linker);
    excuse_nested(&linker);
    map_free(&linker.launches);
    names_free(&linker.names);
}
