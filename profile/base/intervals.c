#include "profile/base/intervals.h"

#include "profile/base/containers.h"
#include "profile/base/radix_sort.h"

enum {
    SMALLEST_MERGE = 4096
};

void intervals_add(struct intervals *intervals, int64_t start, int64_t end)
{
    start = MAX(start, intervals->folded_until);
    if (start < end)
        arrput(intervals->pending, ((struct interval){start, end}));
}

/* The work of one stream is in order already. */
static void sort_by_start(struct interval *all)
{
    if (!array_find(one, all, one > all && one->start < one[-1].start))
        return;
    if (arrlen(all) >= SMALLEST_MERGE)
        array_sort_by_key(all);
    else
        array_sort(all, compare_int64);
}

/* Leaves disjoint intervals in order, less those that end by `fold_until`. */
static void merge(struct intervals *intervals, int64_t fold_until)
{
    struct interval *pending = intervals->pending;
    sort_by_start(pending);
    int64_t kept = 0;
    for (int64_t i = 0; i < arrlen(pending);) {
        struct interval joined = pending[i++];
        for (; i < arrlen(pending) && pending[i].start <= joined.end; i++)
            joined.end = MAX(joined.end, pending[i].end);
        if (joined.end <= fold_until) {
            intervals->folded_length += joined.end - joined.start;
            intervals->folded_until = joined.end;
        } else {
            pending[kept++] = joined;
        }
    }
    arrsetlen(intervals->pending, (size_t)kept);
    intervals->merged_count = kept;
}

void intervals_settle(struct intervals *intervals, int64_t time)
{
    /* Waiting for the list to double keeps the total cost at n log n. */
    if (arrlen(intervals->pending) > 2 * intervals->merged_count + SMALLEST_MERGE)
        merge(intervals, time);
}

int64_t intervals_length(struct intervals *intervals)
{
    merge(intervals, 0);
    int64_t length = intervals->folded_length;
    array_for_each (interval, intervals->pending)
        length += interval->end - interval->start;
    return length;
}

void intervals_free(struct intervals *intervals)
{
    arrfree(intervals->pending);
    *intervals = (struct intervals){0};
}
