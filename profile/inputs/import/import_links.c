#include "profile/inputs/import/import_links.h"

#include <fnmatch.h>

enum call_role {
    OTHER_CALL = 1,
    LAUNCHES,
    BEGINS_CAPTURE,
    ENDS_CAPTURE,
};

static const struct {
    const char *pattern;
    enum call_role role;
} roles[] = {
    {"@(cu|hip)*@(Launch?(Cooperative)Kernel|GraphLaunch)*", LAUNCHES},
    {"@(cu|hip)*StreamBeginCapture*", BEGINS_CAPTURE},
    {"@(cu|hip)*StreamEndCapture*", ENDS_CAPTURE},
};

struct linker {
    struct import_events *events;
    const struct profile *profile;
    struct map launches; /* by the correlation id of some work: its call, or NONE */
    uint8_t *roles;      /* by name */
};

static enum call_role role_of(struct linker *linker, const struct import_call *call)
{
    uint8_t *role = array_at(linker->roles, call->name);
    for (size_t i = 0; !*role && i < COUNT_OF(roles); i++) {
        if (fnmatch(roles[i].pattern, profile_text(linker->profile, call->name), FNM_EXTMATCH) == 0)
            *role = roles[i].role;
    }
    return *role ? *role : (*role = OTHER_CALL);
}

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
        enum call_role role = role_of(linker, call);
        if (role == LAUNCHES) {
            call->lacks_kernel = !captures && call->first_work == NONE &&
                                 call->correlation != NO_CORRELATION &&
                                 map_get(&linker->launches, call->correlation, NONE) == NONE;
        } else if (role == BEGINS_CAPTURE) {
            captures++;
        } else if (role == ENDS_CAPTURE) {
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
        if (role_of(linker, call) != LAUNCHES)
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
    struct linker linker = {events, profile, .roles = NULL};
    link_work(&linker);
    mark_missing(&linker);
    excuse_nested(&linker);
    map_free(&linker.launches);
    arrfree(linker.roles);
}
