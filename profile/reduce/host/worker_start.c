#include "profile/reduce/host/worker_start.h"

enum {
    /* Making an iterator takes a few ops. This bounds the search where a tape has many more. */
    MOST_SPANS_AHEAD = 256
};

const struct span *worker_start_fetch(struct names *names, const struct detail *detail,
                                      const struct span *span)
{
    int64_t count = MIN(&arrlast(detail->spans) - span + 1, MOST_SPANS_AHEAD);
    for (const struct span *next = span; next < span + count; next++) {
        if (next->thread != span->thread || next->exec == NONE)
            continue;
        const struct exec *exec = &detail->execs[next->exec];
        bool is_of_start = exec->traits & EXEC_STARTS_LOADER;
        if (name_has(names, next->name, NAME_FETCH))
            return is_of_start && name_has(names, next->name, NAME_WORKER_FETCH) ? next : NULL;
        if (!is_of_start && !exec->is_scope)
            return NULL;
    }
    return NULL;
}

int64_t worker_start_time(const struct detail *detail, const struct span *span)
{
    int64_t start = span->start;
    for (int64_t i = span->exec - 1; i >= MAX(span->exec - MOST_SPANS_AHEAD, 0); i--) {
        const struct exec *exec = &detail->execs[i];
        if (exec->traits & EXEC_STARTS_LOADER && exec->is_scope)
            start = exec->start;
        else if (exec->source)
            break;
    }
    return start;
}
