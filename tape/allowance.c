#include "tape/allowance.h"

#include "tape/folder.h"
#include "tape/storage.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LEAST_ALLOWED_SIZE = 1 << 20,
    /* Until a follower has counted them, this many processes are taken to be starting together. */
    PRESUMED_PROCESSES = 16,
};

int64_t tape_allowed_size(int64_t max_size, int64_t allowance)
{
    allowance = allowance > LEAST_ALLOWED_SIZE ? allowance : LEAST_ALLOWED_SIZE;
    return max_size > 0 && max_size < allowance ? max_size : allowance;
}

bool tape_allowance_write(const char *segments, struct tape_allowance allowance)
{
    char text[64];
    snprintf(text, sizeof(text), "%lld %lld\n", (long long)allowance.bytes,
             (long long)allowance.free_bytes);
    return tape_replace_small_file(segments, TAPE_ALLOWANCE_FILE, text) == 0;
}

void tape_allowance_remove(const char *segments)
{
    char path[PATH_MAX];
    if (!tape_path(path, "%s/" TAPE_ALLOWANCE_FILE, segments))
        unlink(path);
}

static bool read_allowance(const char *segments, struct tape_allowance *allowance)
{
    char text[64], *end;
    tape_read_small_file(segments, TAPE_ALLOWANCE_FILE, text, sizeof(text));
    allowance->bytes = strtoll(text, &end, 10);
    allowance->free_bytes = strtoll(end, &end, 10);
    return *end == '\n' && allowance->bytes >= 0;
}

int64_t tape_allowance_now(const char *segments)
{
    int64_t free_bytes = tape_free_bytes(segments);
    struct tape_allowance given;
    if (free_bytes < 0)
        return INT64_MAX;
    if (!read_allowance(segments, &given))
        return tape_volume_budget(free_bytes, 0) / PRESUMED_PROCESSES;
    return free_bytes < given.free_bytes
               ? (int64_t)((double)free_bytes / (double)given.free_bytes * (double)given.bytes)
               : given.bytes;
}
