#include "profile/model/digest.h"
#include "profile/model/digest_tables.h"
#include "tape/chunk_reader.h"
#include "tape/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* A checkpoint or a digest, until it is whole. */
#define NEW_FILE "digest.new"

struct file {
    int fd, error;
    int64_t size;
};

struct digest_writer {
    int folder;
    struct file digest, replacement, *out;
    ZSTD_CCtx *compressor;
    struct written {
        int64_t strings, nodes;
    } written;
    struct codec codec;
    size_t size;
    uint8_t raw[CHUNK_MAX_RAW];
    uint8_t packed[CHUNK_MAX_PACKED];
};

static void append(struct file *file, const void *data, size_t size)
{
    if (!file->error)
        file->error = size ? chunk_write(file->fd, data, size) : -ENOMEM;
    file->size += (int64_t)size;
}

static void append_header(struct file *file)
{
    struct chunk_file_header header = chunk_file_header(CHUNK_DIGEST_MAGIC, DIGEST_VERSION);
    append(file, &header, sizeof(header));
}

static bool is_newer(const char *tape_folder)
{
    char *path = must_format("%s/" TAPE_DIGEST_FILE, tape_folder);
    struct chunk_reader reader;
    int status = chunk_reader_open(&reader, path, CHUNK_DIGEST_MAGIC, DIGEST_VERSION);
    chunk_reader_close(&reader);
    free(path);
    return status == -EPROTONOSUPPORT;
}

struct digest_writer *digest_lock(const char *tape_folder)
{
    int folder = open(tape_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int fd = openat(folder, TAPE_DIGEST_FILE,
                    O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (fd < 0 || !compressor || (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        is_newer(tape_folder)) {
        ZSTD_freeCCtx(compressor);
        if (fd >= 0)
            close(fd);
        if (folder >= 0)
            close(folder);
        return NULL;
    }
    struct digest_writer *writer = must_calloc(1, sizeof(*writer));
    writer->folder = folder;
    writer->digest.fd = fd;
    writer->out = &writer->digest;
    writer->compressor = compressor;
    return writer;
}

void digest_begin(struct digest_writer *writer, const struct checkpoint *from)
{
    if (!from)
        unlinkat(writer->folder, TAPE_CHECKPOINT_FILE, 0);
    writer->digest.size = from ? from->digest_size : 0;
    writer->digest.error = ftruncate(writer->digest.fd, writer->digest.size) == 0 ? 0 : -errno;
    if (!from) {
        writer->written = (struct written){0};
        append_header(&writer->digest);
        return;
    }
    writer->written =
        (struct written){strings_count(&from->profile->strings), arrlen(from->profile->nodes)};
}

static struct file create_new_file(const struct digest_writer *writer)
{
    unlinkat(writer->folder, NEW_FILE, 0);
    struct file file = {
        .fd = openat(writer->folder, NEW_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
    file.error = file.fd < 0 ? -errno : 0;
    append_header(&file);
    return file;
}

static int close_file(const struct file *file)
{
    return file->fd >= 0 && close(file->fd) != 0 && !file->error ? -errno : file->error;
}

static int put_in_place(const struct digest_writer *writer, const struct file *file,
                        const char *name)
{
    int error = close_file(file);
    if (!error && renameat(writer->folder, NEW_FILE, writer->folder, name) != 0)
        error = -errno;
    if (error)
        unlinkat(writer->folder, NEW_FILE, 0);
    return error;
}

void digest_begin_replacement(struct digest_writer *writer)
{
    writer->replacement = create_new_file(writer);
    writer->out = &writer->replacement;
}

static void flush(struct digest_writer *writer, enum chunk_type type)
{
    if (!writer->size)
        return;
    append(writer->out, writer->packed,
           chunk_pack(writer->compressor, type, writer->raw, writer->size, writer->packed));
    writer->size = 0;
    memset(&writer->codec, 0, sizeof(writer->codec));
}

static void put_new_strings(struct digest_writer *writer, const struct profile *profile)
{
    while (writer->written.strings < strings_count(&profile->strings)) {
        if (writer->size > CHUNK_MAX_RAW - STRING_MAX_LENGTH - CODEC_NAME_OVERHEAD)
            flush(writer, CHUNK_NAMES);
        const char *text = profile_text(profile, ++writer->written.strings);
        writer->size = codec_put_name(writer->raw + writer->size, writer->written.strings, text,
                                      strlen(text)) -
                       writer->raw;
    }
    flush(writer, CHUNK_NAMES);
}

static void put_row(struct digest_writer *writer, uint8_t kind, const void *row, size_t field_count)
{
    if (writer->size > CHUNK_MAX_RAW - CODEC_MAX_RECORD)
        flush(writer, CHUNK_RECORDS);
    writer->size =
        codec_put_record(&writer->codec, writer->raw + writer->size, kind, 0, row, field_count) -
        writer->raw;
}

/* Returns how many rows the table has. */
static int64_t put_rows(struct digest_writer *writer, const void *owner,
                        const struct digest_table *table, int64_t from)
{
    int64_t *rows = digest_rows(owner, table);
    for (int64_t i = from; i < arrlen(rows); i++)
        put_row(writer, table->kind, rows + i * table->field_count, table->field_count);
    return arrlen(rows);
}

static void append_new_rows(struct digest_writer *writer, const struct profile *profile)
{
    put_new_strings(writer, profile);
    writer->written.nodes = put_rows(writer, profile, profile_tables, writer->written.nodes);
    flush(writer, CHUNK_RECORDS);
}

static void put_rest(struct digest_writer *writer, const struct profile *profile)
{
    for (size_t i = 1; i < COUNT_OF(profile_tables); i++)
        put_rows(writer, profile, &profile_tables[i], 0);
    put_row(writer, DIGEST_PROCESS, &profile->process, FIELD_COUNT(profile->process));
    put_row(writer, DIGEST_RECORDING, &profile->recording, FIELD_COUNT(profile->recording));
    put_row(writer, DIGEST_MERGING, &profile->merging, FIELD_COUNT(profile->merging));
    put_row(writer, DIGEST_TOTALS, &profile->totals, FIELD_COUNT(profile->totals));
    array_for_each (detail, profile->kept) {
        put_row(writer, DIGEST_DETAIL, &detail->header, FIELD_COUNT(detail->header));
        for (size_t i = 0; i < COUNT_OF(detail_tables); i++)
            put_rows(writer, detail, &detail_tables[i], 0);
    }
    put_row(writer, DIGEST_END, NULL, 0);
    flush(writer, CHUNK_RECORDS);
}

/* After a failure, such as a full quota, the digest is as it was, so a later call can succeed. */
static bool try_append_new_rows(struct digest_writer *writer, const struct profile *profile)
{
    struct written before = writer->written;
    struct file file = writer->digest;
    append_new_rows(writer, profile);
    if (!writer->digest.error)
        return true;
    if (ftruncate(file.fd, file.size) == 0) {
        writer->written = before;
        writer->digest = file;
    }
    return false;
}

int64_t digest_write_checkpoint(struct digest_writer *writer, const struct profile *profile,
                                const struct state_row *state)
{
    if (!try_append_new_rows(writer, profile))
        return 0;
    /* Closing any copy sends a network file's rows to its server, where other hosts look. */
    close(dup(writer->digest.fd));

    struct file file = create_new_file(writer);
    writer->out = &file;
    put_row(writer, DIGEST_CHECKPOINT, &writer->digest.size, 1);
    array_for_each (row, state)
        put_row(writer, row->kind, row->field, TAPE_MAX_FIELDS);
    put_rest(writer, profile);
    writer->out = &writer->digest;
    return put_in_place(writer, &file, TAPE_CHECKPOINT_FILE) ? 0 : file.size;
}

int digest_end(struct digest_writer *writer, const struct profile *profile)
{
    if (profile) {
        append_new_rows(writer, profile);
        put_rest(writer, profile);
    }
    int error = writer->out == &writer->replacement
                    ? put_in_place(writer, &writer->replacement, TAPE_DIGEST_FILE)
                    : 0;
    int digest_error = close_file(&writer->digest);
    error = error ? error : digest_error;
    if (profile && !error) {
        unlinkat(writer->folder, TAPE_CHECKPOINT_FILE, 0);
        unlinkat(writer->folder, NEW_FILE, 0);
    }
    close(writer->folder);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
    return error;
}
