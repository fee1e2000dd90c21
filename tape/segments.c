#include "tape/segments.h"

#include "tape/chunk.h"
#include "tape/codec.h"
#include "tape/folder.h"
#include "tape/names.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_NAMES_PER_RECORD = 3,
    ROOM_FOR_NAMES = MAX_NAMES_PER_RECORD * (TAPE_MAX_NAME_LENGTH + CODEC_NAME_OVERHEAD),
    ROOM_FOR_RECORD = 2 * CODEC_MAX_RECORD, /* with the TAPE_THREAD that may precede it */
};

struct tape_segments {
    char folder[PATH_MAX];
    struct tape_record first;
    int64_t segment_bytes;
    int64_t bytes_written; /* to the current segment */
    int64_t limit, bytes_on_disk;
    uint32_t oldest, index;
    int error;
    ZSTD_CCtx *compressor;
    bool name_written[TAPE_MAX_NAMES]; /* in the current segment */
    /* The chunks being filled. */
    struct codec codec;
    uint32_t thread;
    size_t names_size, records_size;
    uint8_t names[CHUNK_MAX_RAW];
    uint8_t records[CHUNK_MAX_RAW];
    uint8_t packed[sizeof(struct chunk_file_header) + 3 * CHUNK_MAX_PACKED];
};

static void encode_names(struct tape_segments *segments, const struct tape_record *record)
{
    for (uint32_t fields = tape_layouts[record->kind].name_fields; fields; fields &= fields - 1) {
        tape_name name = record->field[__builtin_ctz(fields)];
        if (name <= 0 || name >= TAPE_MAX_NAMES || segments->name_written[name])
            continue;
        segments->name_written[name] = true;
        const char *text = tape_name_text(name);
        uint8_t *out = segments->names + segments->names_size;
        segments->names_size = codec_put_name(out, name, text, strlen(text)) - segments->names;
    }
}

static void encode(struct tape_segments *segments, const struct tape_record *record)
{
    encode_names(segments, record);
    uint8_t *out = segments->records + segments->records_size;
    if (record->thread != segments->thread) {
        int64_t thread = segments->thread = record->thread;
        out = codec_put_record(&segments->codec, out, TAPE_THREAD, record->time, &thread, 1);
    }
    out = codec_put_record(&segments->codec, out, record->kind, record->time, record->field,
                           tape_layouts[record->kind].field_count);
    segments->records_size = out - segments->records;
}

struct tape_segments *tape_segments_create(const char *folder, const struct tape_record *first,
                                           int64_t segment_bytes)
{
    struct tape_segments *segments = calloc(1, sizeof(*segments));
    if (!segments)
        return NULL;
    segments->compressor = ZSTD_createCCtx();
    if (!segments->compressor) {
        free(segments);
        return NULL;
    }
    snprintf(segments->folder, sizeof(segments->folder), "%s", folder);
    segments->first = *first;
    segments->segment_bytes = segment_bytes;
    segments->limit = INT64_MAX;
    encode(segments, first);
    return segments;
}

void tape_segments_limit(struct tape_segments *segments, int64_t bytes)
{
    segments->limit = bytes;
}

void tape_segments_resize(struct tape_segments *segments, int64_t segment_bytes)
{
    segments->segment_bytes = segment_bytes;
}

bool tape_segments_are_over_limit(const struct tape_segments *segments)
{
    return segments->bytes_on_disk > segments->limit;
}

uint32_t tape_segments_index(const struct tape_segments *segments)
{
    return segments->index;
}

void tape_segments_add(struct tape_segments *segments, const struct tape_record *record)
{
    if (segments->records_size > CHUNK_MAX_RAW - ROOM_FOR_RECORD ||
        segments->names_size > CHUNK_MAX_RAW - ROOM_FOR_NAMES)
        tape_segments_flush(segments);
    encode(segments, record);
}

/* No descriptor is kept open: a job may close descriptors that it does not know and reuse their
 * numbers, and we would then write into its files. */
static int append_to_segment(const struct tape_segments *segments, size_t size)
{
    char path[PATH_MAX];
    int error = tape_segment_path(path, segments->folder, segments->index);
    if (error)
        return error;
    int create = segments->bytes_written ? 0 : O_CREAT | O_EXCL;
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | create, 0666);
    if (fd < 0)
        return -errno;
    error = chunk_write(fd, segments->packed, size);
    if (close(fd) != 0 && !error)
        error = -errno;
    return error;
}

static void make_room(struct tape_segments *segments, int64_t size)
{
    segments->bytes_on_disk += size;
    while (segments->bytes_on_disk > segments->limit && segments->oldest < segments->index) {
        char path[PATH_MAX];
        struct stat file;
        bool is_there = !tape_segment_path(path, segments->folder, segments->oldest++) &&
                        lstat(path, &file) == 0 && unlink(path) == 0;
        segments->bytes_on_disk -= is_there ? file.st_size : segments->segment_bytes;
    }
    /* Segments differ in size, so a guess for one that was missing must not outlive them. */
    if (segments->oldest == segments->index)
        segments->bytes_on_disk = segments->bytes_written + size;
}

static int write_chunks(struct tape_segments *segments)
{
    size_t size = 0;
    if (!segments->bytes_written) {
        struct chunk_file_header header = chunk_file_header(CHUNK_TAPE_MAGIC, TAPE_VERSION);
        memcpy(segments->packed, &header, size = sizeof(header));
    }
    if (segments->names_size) {
        size_t names = chunk_pack(segments->compressor, CHUNK_NAMES, segments->names,
                                  segments->names_size, segments->packed + size);
        if (!names)
            return -ENOMEM;
        /* Twice, because all later chunks need them: damage to one would cost every one. */
        memcpy(segments->packed + size + names, segments->packed + size, names);
        size += 2 * names;
    }
    size_t records = chunk_pack(segments->compressor, CHUNK_RECORDS, segments->records,
                                segments->records_size, segments->packed + size);
    if (!records)
        return -ENOMEM;
    make_room(segments, (int64_t)(size + records));
    int error = append_to_segment(segments, size + records);
    segments->bytes_written += (int64_t)(size + records);
    return error;
}

int tape_segments_flush(struct tape_segments *segments)
{
    if (segments->records_size && !segments->error)
        segments->error = write_chunks(segments);
    memset(&segments->codec, 0, sizeof(segments->codec));
    segments->thread = 0;
    segments->names_size = segments->records_size = 0;

    if (segments->bytes_written >= segments->segment_bytes) {
        segments->index++;
        segments->bytes_written = 0;
        memset(segments->name_written, 0, sizeof(segments->name_written));
        encode(segments, &segments->first);
    }
    return segments->error;
}

void tape_segments_destroy(struct tape_segments *segments)
{
    if (segments)
        ZSTD_freeCCtx(segments->compressor);
    free(segments);
}
