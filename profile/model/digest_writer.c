/* Writes a digest and its checkpoints. digest.h has the interface. */
#include "profile/model/digest.h"
#include "profile/model/schema.h"
#include "tape/chunk_reader.h"
#include "tape/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* A checkpoint or a replacement digest has this name until it is whole. */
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
    } written; /* how many of each the digest has */
    struct codec codec;
    size_t size; /* of the chunk in `raw` so far */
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
    if (fd < 0 || (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        is_newer(tape_folder)) {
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
    writer->compressor = must_have(ZSTD_createCCtx());
    return writer;
}

void digest_begin(struct digest_writer *writer, const struct checkpoint *from)
{
    writer->written = (struct written){0};
    if (from)
        writer->written =
            (struct written){strings_count(&from->profile->strings), arrlen(from->profile->nodes)};
    else
        unlinkat(writer->folder, TAPE_CHECKPOINT_FILE, 0);
    writer->digest.size = from ? from->digest_size : 0;
    writer->digest.error = ftruncate(writer->digest.fd, writer->digest.size) == 0 ? 0 : -errno;
    if (!from)
        append_header(&writer->digest);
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

static void put_row(struct digest_writer *writer, struct row_encoder *encoder, const void *row)
{
    if (writer->size + encoder->most_bytes > CHUNK_MAX_RAW)
        flush(writer, CHUNK_RECORDS);
    writer->size =
        row_encode(encoder, &writer->codec, writer->raw + writer->size, row) - writer->raw;
}

/* Writes a record that belongs to no table. */
static void put_number(struct digest_writer *writer, enum digest_kind kind, int64_t number)
{
    static const int64_t column = COLUMN(COLUMN_NUMBER, 0, 0);
    struct row_encoder encoder;
    row_encoder_init(&encoder, &(struct row_schema)ROW_SCHEMA(kind, column));
    put_row(writer, &encoder, &number);
}

/* Returns how many rows the table has. */
static int64_t put_table(struct digest_writer *writer, const struct table_schema *table,
                         const void *owner, int64_t from)
{
    struct table_rows rows = schema_rows(table, owner);
    struct row_encoder encoder;
    row_encoder_init(&encoder, &table->row);
    for (int64_t i = from; i < rows.count; i++)
        put_row(writer, &encoder, rows.members + i * table->row.member_count);
    return rows.count;
}

static void put_state(struct digest_writer *writer, const struct state_row *state)
{
    int64_t columns[TAPE_MAX_FIELDS];
    struct row_encoder encoder = {0};
    array_for_each (row, state) {
        if (row->kind != encoder.schema.kind) {
            struct row_schema schema = state_row_schema(row->kind, columns);
            row_encoder_init(&encoder, &schema);
        }
        put_row(writer, &encoder, row->field);
    }
}

static void append_new_rows(struct digest_writer *writer, const struct profile *profile)
{
    put_new_strings(writer, profile);
    writer->written.nodes = put_table(writer, schema_find(profile_tables, DIGEST_NODES), profile,
                                      writer->written.nodes);
    flush(writer, CHUNK_RECORDS);
}

static void put_rest(struct digest_writer *writer, const struct profile *profile)
{
    for (const struct table_schema *table = profile_tables; table->row.kind; table++) {
        if (table->row.kind != DIGEST_NODES)
            put_table(writer, table, profile, 0);
    }
    array_for_each (detail, profile->kept) {
        for (const struct table_schema *table = detail_tables; table->row.kind; table++)
            put_table(writer, table, detail, 0);
    }
    put_number(writer, DIGEST_END, 0);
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
    put_number(writer, DIGEST_CHECKPOINT, writer->digest.size);
    put_state(writer, state);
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
    error = error ?: digest_error;
    if (profile && !error) {
        unlinkat(writer->folder, TAPE_CHECKPOINT_FILE, 0);
        unlinkat(writer->folder, NEW_FILE, 0);
    }
    close(writer->folder);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
    return error;
}
