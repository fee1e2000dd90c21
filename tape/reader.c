#include "tape/reader.h"

#include "tape/chunk_reader.h"
#include "tape/folder.h"
#include "tape/names.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DAMAGED_CHUNKS "damaged_chunks"

struct tape_reader {
    char folder[PATH_MAX];
    struct tape_visitor visitor;
    struct chunk_reader chunks;
    int64_t segment; /* the open one, or else the last one finished; -1 at first */
    bool is_open;
    bool has_bad_header, has_read_chunk;
    uint32_t version;
    struct codec codec;
    tape_name names[TAPE_MAX_NAMES]; /* the visitor's ids by the tape's; 0 if not seen */
};

int64_t tape_segment_after(const char *folder, int64_t after)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return -1;
    int64_t found = -1;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char *end;
        long long number = strtoll(entry->d_name, &end, 10);
        if (end != entry->d_name && strcmp(end, TAPE_SEGMENT_SUFFIX) == 0 && number > after &&
            number <= UINT32_MAX && (found < 0 || number < found))
            found = number;
    }
    closedir(entries);
    return found;
}

int64_t tape_first_segment(const char *folder)
{
    return tape_segment_after(folder, -1);
}

struct tape_reader *tape_reader_open(const char *folder, const struct tape_visitor *visitor)
{
    struct tape_reader *reader = calloc(1, sizeof(*reader));
    if (!reader)
        return NULL;
    strncpy(reader->folder, folder, sizeof(reader->folder) - 1);
    reader->visitor = *visitor;
    reader->segment = -1;
    return reader;
}

void tape_reader_start_at(struct tape_reader *reader, int64_t segment)
{
    reader->segment = segment - 1;
}

struct tape_position tape_reader_position(const struct tape_reader *reader)
{
    return (struct tape_position){reader->segment, reader->chunks.offset};
}

static tape_name visit_name(const struct tape_reader *reader, const char *text)
{
    return reader->visitor.name(reader->visitor.context, text, strlen(text));
}

static void report_damage(const struct tape_reader *reader, const char *cause, int64_t count)
{
    struct tape_record loss = {TAPE_LOSS, .loss = {visit_name(reader, cause), count}};
    reader->visitor.record(reader->visitor.context, &loss);
    reader->visitor.record(reader->visitor.context, &(struct tape_record){.kind = TAPE_GAP});
}

static void read_names(struct tape_reader *reader, struct codec_input *in)
{
    uint64_t id;
    const char *text;
    size_t length;
    while (in->next < in->end) {
        if (!codec_get_name(in, &id, &text, &length)) {
            report_damage(reader, DAMAGED_CHUNKS, 1);
            return;
        }
        if (id < TAPE_MAX_NAMES)
            reader->names[id] = reader->visitor.name(reader->visitor.context, text, length);
    }
}

static void translate_names(const struct tape_reader *reader, struct tape_record *record)
{
    for (uint32_t fields = tape_layouts[record->kind].name_fields; fields; fields &= fields - 1) {
        tape_name *name = &record->field[__builtin_ctz(fields)];
        if (*name > 0 && *name < TAPE_MAX_NAMES && reader->names[*name])
            *name = reader->names[*name];
        else if (*name)
            *name = visit_name(reader, "(name lost)");
    }
}

static void read_records(struct tape_reader *reader, struct codec_input *in)
{
    memset(&reader->codec, 0, sizeof(reader->codec));
    struct tape_record record = {0};
    while (in->next < in->end) {
        if (!codec_get_record(&reader->codec, in, &record)) {
            report_damage(reader, DAMAGED_CHUNKS, 1);
            return;
        }
        if (record.kind == TAPE_THREAD) {
            record.thread = (uint32_t)record.field[0];
        } else if (record.kind > 0 && record.kind < TAPE_KIND_COUNT) {
            translate_names(reader, &record);
            reader->visitor.record(reader->visitor.context, &record);
        }
    }
}

/* Returns 1 if a segment is open, else as tape_reader_next() does. */
static int open_next_segment(struct tape_reader *reader)
{
    for (;;) {
        int64_t next = tape_segment_after(reader->folder, reader->segment);
        if (next < 0)
            return 0;
        bool has_successor = tape_segment_after(reader->folder, next) >= 0;
        char path[PATH_MAX];
        int error = tape_segment_path(path, reader->folder, next);
        if (error)
            return error;
        error = chunk_reader_open(&reader->chunks, path, CHUNK_TAPE_MAGIC, TAPE_VERSION);
        reader->version = reader->chunks.version;
        /* All of a tape's segments have one version, so a later one cannot truly be newer. */
        if (error == -EBADMSG || (error == -EPROTONOSUPPORT && reader->has_read_chunk)) {
            reader->has_bad_header = true;
            reader->chunks.damaged_chunks = 1;
            reader->chunks.searching = true; /* so that a ruined first chunk is the same damage */
            error = 0;
        }
        if (error)
            chunk_reader_close(&reader->chunks);
        if (error == -ENODATA && !has_successor)
            return 0;
        /* The agent may have deleted it just now. */
        if (error && error != -ENODATA && error != -ENOENT)
            return error;

        int64_t missing = next - reader->segment - 1 + (error != 0);
        reader->segment = next;
        if (missing)
            report_damage(reader, TAPE_MISSING_SEGMENTS, missing);
        if (!error) {
            reader->is_open = true;
            return 1;
        }
    }
}

static int read_chunk(struct tape_reader *reader)
{
    struct codec_input contents;
    int type = chunk_reader_next(&reader->chunks, &contents);
    if (reader->chunks.damaged_chunks)
        report_damage(reader, DAMAGED_CHUNKS, reader->chunks.damaged_chunks);
    reader->chunks.damaged_chunks = 0;
    reader->has_read_chunk |= type > 0;
    if (type == CHUNK_NAMES)
        read_names(reader, &contents);
    else if (type == CHUNK_RECORDS)
        read_records(reader, &contents);
    return type > 0 ? 1 : type;
}

static int read_next(struct tape_reader *reader)
{
    for (;;) {
        int result = reader->is_open ? 1 : open_next_segment(reader);
        if (result > 0)
            result = read_chunk(reader);
        if (result || !reader->is_open || tape_segment_after(reader->folder, reader->segment) < 0)
            return result;
        /* With a successor this segment is final, but it may have grown since the read above. */
        result = read_chunk(reader);
        if (result)
            return result;
        struct stat file;
        if (fstat(reader->chunks.fd, &file) == 0 && file.st_size > reader->chunks.offset &&
            !reader->chunks.searching)
            report_damage(reader, DAMAGED_CHUNKS, 1);
        chunk_reader_close(&reader->chunks);
        reader->is_open = false;
    }
}

int tape_reader_next(struct tape_reader *reader)
{
    int result = read_next(reader);
    return !result && reader->has_bad_header && !reader->has_read_chunk ? -EBADMSG : result;
}

uint32_t tape_reader_version(const struct tape_reader *reader)
{
    return reader->version;
}

void tape_reader_close(struct tape_reader *reader)
{
    if (reader && reader->is_open)
        chunk_reader_close(&reader->chunks);
    free(reader);
}
