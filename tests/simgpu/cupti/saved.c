#include "tests/simgpu/cupti/saved.h"
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/cupti/buffers.h"
#include "tests/simgpu/cupti/layout.h"
#include "tests/simgpu/driver/clock.h"
#include "tests/simgpu/replay/record_names.h"
#include "tests/simgpu/replay/saved_format.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The last members of Overhead3 and Memory4: pointers whose targets are not saved. */
enum {
    OVERHEAD_DATA_OFFSET = 48,
    MEMORY_SOURCE_OFFSET = 120
};

struct saved_string {
    uint64_t pointer;
    char text[];
};

struct replay {
    const char *path;
    uint8_t *start, *end; /* A private mapping that stays, since names point into it. */
    const struct saved_string **strings;
    size_t string_count;
    int64_t earliest_ns, latest_ns; /* Of the records seen so far, before the shift. */
    int64_t shift_ns;
};

__attribute__((noreturn)) static void fail(const struct replay *replay, const char *problem)
{
    fprintf(stderr, "simgpu: cannot replay %s: %s\n", replay->path, problem);
    _exit(2);
}

static void map_file(struct replay *replay)
{
    struct stat status;
    int file = open(replay->path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) != 0)
        fail(replay, strerror(errno));
    replay->start = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    if (replay->start == MAP_FAILED)
        fail(replay, strerror(errno));
    replay->end = replay->start + status.st_size;
    close(file);
}

/* The first chunk if `chunk` is NULL. A torn tail ends the file. */
static struct saved_chunk *next_chunk(const struct replay *replay, struct saved_chunk *chunk)
{
    uint8_t *place = chunk ? (uint8_t *)(chunk + 1) + roundup((size_t)chunk->bytes, 8)
                           : replay->start + sizeof(struct saved_header);
    ptrdiff_t left = replay->end - place - (ptrdiff_t)sizeof(*chunk);
    struct saved_chunk *next = (struct saved_chunk *)place;
    return left >= 0 && next->bytes <= (size_t)left ? next : NULL;
}

/* Returns how many timestamps a record has, one after the other. */
static size_t find_times(CUpti_Activity *record, uint64_t **times)
{
#define AT(type, member, count) (*times = (void *)((char *)record + offsetof(type, member)), count)
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return AT(CUpti_ActivityKernel9, start, 3);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return AT(CUpti_ActivityMemcpy5, start, 2);
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API:
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
        return AT(CUpti_ActivityAPI, start, 2);
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
        return AT(CUpti_ActivityOverhead, start, 2);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return AT(CUpti_ActivityMemory3, timestamp, 1);
    case CUPTI_ACTIVITY_KIND_MEMORY_POOL:
        return AT(CUpti_ActivityMemoryPool2, timestamp, 1);
    default:
        return 0;
    }
#undef AT
}

static void shift_times(struct replay *replay, CUpti_Activity *record)
{
    uint64_t *times;
    for (size_t i = 0, count = find_times(record, &times); i < count; i++) {
        if (times[i] == CUPTI_TIMESTAMP_UNKNOWN)
            continue;
        replay->earliest_ns = MIN(replay->earliest_ns, (int64_t)times[i]);
        replay->latest_ns = MAX(replay->latest_ns, (int64_t)times[i]);
        times[i] += (uint64_t)replay->shift_ns;
    }
}

/* The latest text that was saved for the pointer. */
static const char *text_at(const struct replay *replay, const char *pointer)
{
    for (size_t i = replay->string_count; pointer && i > 0; i--)
        if (replay->strings[i - 1]->pointer == (uintptr_t)pointer)
            return replay->strings[i - 1]->text;
    return NULL;
}

static void clear_pointer(CUpti_Activity *record, size_t offset)
{
    if (offset < layout_size(record->kind))
        memset((char *)record + offset, 0, sizeof(void *));
}

static void relink(struct replay *replay, CUpti_Activity *record)
{
    const char **name = name_in(record);
    if (name)
        *name = text_at(replay, *name);
    if (record->kind == CUPTI_ACTIVITY_KIND_DEVICE && *name)
        *name = checked(strdup(*name)); /* The client may free it. */
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        clear_pointer(record, offsetof(CUpti_ActivityKernel9, pAccessPolicyWindow));
    if (record->kind == CUPTI_ACTIVITY_KIND_OVERHEAD)
        clear_pointer(record, OVERHEAD_DATA_OFFSET);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMORY2)
        clear_pointer(record, MEMORY_SOURCE_OFFSET);
}

static void for_each_record(struct replay *replay, struct saved_chunk *buffer,
                            void (*visit)(struct replay *, CUpti_Activity *))
{
    for (size_t offset = 0, bytes; offset < buffer->bytes; offset += bytes) {
        CUpti_Activity *record = (CUpti_Activity *)((uint8_t *)(buffer + 1) + offset);
        bytes = buffer->bytes - offset >= sizeof(*record) ? layout_size(record->kind) : 0;
        if (!bytes || bytes > buffer->bytes - offset)
            fail(replay, "a buffer does not divide into records that this CUPTI release has");
        visit(replay, record);
    }
}

static void add_string(struct replay *replay, const struct saved_chunk *chunk)
{
    const char *bytes = (const char *)(chunk + 1);
    if (chunk->bytes <= sizeof(struct saved_string) || bytes[chunk->bytes - 1] != 0)
        fail(replay, "a string has no end");
    GROW(replay->strings, replay->string_count);
    replay->strings[replay->string_count++] = (const struct saved_string *)bytes;
}

void saved_buffers_replay(const char *path)
{
    struct replay replay = {.path = path, .earliest_ns = INT64_MAX};
    map_file(&replay);
    for (struct saved_chunk *chunk = NULL; (chunk = next_chunk(&replay, chunk));)
        if (chunk->type == SAVED_BUFFER)
            for_each_record(&replay, chunk, shift_times);

    int64_t start_ns = clock_now_ns();
    replay.shift_ns = clock_to_realtime(start_ns) - replay.earliest_ns;
    replay.latest_ns = replay.earliest_ns;
    for (struct saved_chunk *chunk = NULL; (chunk = next_chunk(&replay, chunk));) {
        if (chunk->type == SAVED_STRING)
            add_string(&replay, chunk);
        if (chunk->type != SAVED_BUFFER)
            continue;
        for_each_record(&replay, chunk, shift_times);
        for_each_record(&replay, chunk, relink);
        clock_wait_until(start_ns + (replay.latest_ns - replay.earliest_ns));
        buffers_append_saved((uint8_t *)(chunk + 1), chunk->bytes);
    }
    free(replay.strings);
}
