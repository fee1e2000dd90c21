#include "profile/matching.h"

#include <fnmatch.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HOST_COLLECTIVE_PREFIX "gloo:"

enum {
    MAX_RECENT_COLLECTIVES = 1 << 16,
    MAX_SIZE_PER_COLLECTIVE = 1024,
};

enum shape {
    UNSEEN,
    TOGETHER,
    ONE_SIDED,
    PAIRWISE
};

static const char *op_of(const struct profile *profile, int64_t node)
{
    return profile_text(profile, profile->nodes[node].op);
}

static bool is_whole_on_host(const struct profile *profile, const struct detail *detail,
                             const struct run *run)
{
    return !run->is_continued && run->end < detail->header.end &&
           strncmp(op_of(profile, run->node), HOST_COLLECTIVE_PREFIX,
                   strlen(HOST_COLLECTIVE_PREFIX)) == 0;
}

struct collective *collectives_in(const struct profile *profile, const struct detail *detail)
{
    struct collective *rows = NULL;
    struct map row_of_run = {0};
    const struct step *step = profile_step_of(profile, detail);
    array_for_each (run, detail->runs) {
        if (!profile->nodes[run->node].is_collective)
            continue;
        map_put(&row_of_run, run - detail->runs, arrlen(rows));
        struct collective row = {
            .step = step ? step->number : NONE,
            .node = run->node,
            .group = run->group,
            .sequence = run->has_transfer ? run->sequence : NONE,
            .bytes = run->has_transfer ? run->bytes : NONE,
            .host_start = run->start,
            .host_ns = is_whole_on_host(profile, detail, run) ? run->end - run->start : 0};
        arrput(rows, row);
    }
    array_for_each (work, detail->work) {
        int64_t index =
            rows && work->kind == TAPE_KERNEL ? map_get(&row_of_run, work->run, NONE) : NONE;
        if (index == NONE)
            continue;
        struct collective *row = &rows[index];
        row->device_start =
            row->device_events++ ? MIN(row->device_start, work->start) : work->start;
        row->device_sum_ns += work->end - work->start;
    }
    int64_t kept = 0;
    array_for_each (row, rows) {
        if (row->device_events || row->bytes > 0 || row->host_ns)
            rows[kept++] = *row;
    }
    arrsetlen(rows, (size_t)kept);
    map_free(&row_of_run);
    return rows;
}

int64_t collectives_kept(const struct profile *profile)
{
    int64_t most = profile->recording.max_size / MAX_SIZE_PER_COLLECTIVE;
    return most > 0 ? MIN(most, MAX_RECENT_COLLECTIVES) : INT64_MAX;
}

static enum shape shape_of(const char *op)
{
    int flags = FNM_EXTMATCH | FNM_CASEFOLD;
    if (fnmatch("*:?(nccl)@(send|recv)*", op, flags) == 0)
        return PAIRWISE;
    bool has_root =
        fnmatch("*:?(nccl)@(broadcast|bcast|reduce|gather|scatter)?(_)", op, flags) == 0;
    return has_root ? ONE_SIDED : TOGETHER;
}

static int64_t key_of(const char *group, int64_t first, int64_t second, int64_t third)
{
    int64_t numbers[] = {first, second, third};
    return (int64_t)(XXH64(numbers, sizeof(numbers), XXH64(group, strlen(group), 0)) | 1);
}

/* Ranks that disagree on how many a step has must not match, so that count is in the key. */
static void match_step(const struct profile *profile, const struct collective *rows,
                       struct match *matches, int64_t count)
{
    struct map totals = {0}, seen = {0};
    for (int64_t i = 0; i < count; i++) {
        if (matches[i].is_by_order)
            map_add(&totals, rows[i].group, 1);
    }
    for (int64_t i = 0; i < count; i++) {
        if (!matches[i].is_by_order)
            continue;
        int64_t index = map_add(&seen, rows[i].group, 1) - 1;
        matches[i].key = key_of(profile_text(profile, rows[i].group), rows[i].step, index,
                                map_get(&totals, rows[i].group, 0));
    }
    map_free(&totals);
    map_free(&seen);
}

struct match *collectives_match(const struct profile *profile, const struct collective *rows)
{
    struct match *matches = NULL;
    struct map shapes = {0};
    array_for_each (row, rows) {
        enum shape shape = map_get(&shapes, row->node, UNSEEN);
        if (shape == UNSEEN)
            map_put(&shapes, row->node, shape = shape_of(op_of(profile, row->node)));
        struct match match = {.is_one_sided = shape == ONE_SIDED};
        if (shape != PAIRWISE && row->group && row->sequence >= 0)
            match.key = key_of(profile_text(profile, row->group), row->sequence, NONE, NONE);
        else
            match.is_by_order = shape != PAIRWISE;
        arrput(matches, match);
    }
    for (int64_t first = 0, end = 0; first < arrlen(rows); first = end) {
        while (end < arrlen(rows) && rows[end].step == rows[first].step)
            end++;
        match_step(profile, rows + first, matches + first, end - first);
    }
    map_free(&shapes);
    return matches;
}
