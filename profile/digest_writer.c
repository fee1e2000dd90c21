#include "profile/digest.h"
#include "profile/digest_tables.h"
#include "tape/chunk.h"
#include "tape/codec.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

struct digest_writer {
    int fd, error;
    ZSTD_CCtx *compressor;
    int64_t strings_written;
    int64_t rows_written[COUNT_OF(profile_tables)];
    struct codec codec;
    size_t size;
    uint8_t raw[CHUNK_MAX_RAW];
    uint8_t packed[CHUNK_MAX_PACKED];
};

struct digest_writer *digest_begin(const char *tape_folder)
{
    char *path = must_format("%s/" DIGEST_FILE, tape_folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    free(path);
    if (fd < 0)
        return NULL;
    if ((flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || ftruncate(fd, 0) != 0) {
        close(fd);
        return NULL;
    }
    struct digest_writer *writer = must_calloc(1, sizeof(*writer));
    struct chunk_file_header header = {.magic = CHUNK_DIGEST_MAGIC, .version = DIGEST_VERSION};
    writer->fd = fd;
    writer->compressor = ZSTD_createCCtx();
    writer->error = writer->compressor ? chunk_write(fd, &header, sizeof(header)) : -ENOMEM;
    return writer;
}

static void flush(struct digest_writer *writer, enum chunk_type type)
{
    if (!writer->size)
        return;
    if (!writer->error) {
        size_t size =
            chunk_pack(writer->compressor, type, writer->raw, writer->size, writer->packed);
        writer->error = size ? chunk_write(writer->fd, writer->packed, size) : -ENOMEM;
    }
    writer->size = 0;
    memset(&writer->codec, 0, sizeof(writer->codec));
}

static void put_new_strings(struct digest_writer *writer, const struct profile *profile)
{
    while (writer->strings_written < strings_count(&profile->strings)) {
        if (writer->size > CHUNK_MAX_RAW - STRING_MAX_LENGTH - CODEC_NAME_OVERHEAD)
            flush(writer, CHUNK_NAMES);
        const char *text = profile_text(profile, ++writer->strings_written);
        writer->size = codec_put_name(writer->raw + writer->size, writer->strings_written, text,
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

static void put_new_rows(struct digest_writer *writer, const struct profile *profile,
                         size_t table_count)
{
    put_new_strings(writer, profile);
    for (size_t i = 0; i < table_count; i++)
        writer->rows_written[i] =
            put_rows(writer, profile, &profile_tables[i], writer->rows_written[i]);
    flush(writer, CHUNK_RECORDS);
}

void digest_append(struct digest_writer *writer, const struct profile *profile)
{
    /* Collectives learn their step only when it ends. */
    bool is_settled =
        !arrlen(profile->collectives) || arrlast(profile->collectives).step != STEP_NOT_KNOWN_YET;
    if (is_settled)
        put_new_rows(writer, profile, GROWING_TABLE_COUNT);
}

static void put_rest(struct digest_writer *writer, const struct profile *profile)
{
    put_new_rows(writer, profile, COUNT_OF(profile_tables));
    put_row(writer, DIGEST_PROCESS, &profile->process, FIELD_COUNT(profile->process));
    put_row(writer, DIGEST_TOTALS, &profile->totals, FIELD_COUNT(profile->totals));
    array_for_each (detail, profile->kept) {
        put_row(writer, DIGEST_DETAIL, &detail->header, FIELD_COUNT(detail->header));
        for (size_t i = 0; i < COUNT_OF(detail_tables); i++)
            put_rows(writer, detail, &detail_tables[i], 0);
    }
    put_row(writer, DIGEST_END, NULL, 0);
    flush(writer, CHUNK_RECORDS);
}

int digest_end(struct digest_writer *writer, const struct profile *profile)
{
    if (profile)
        put_rest(writer, profile);
    int error = close(writer->fd) != 0 && !writer->error ? -errno : writer->error;
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
    return error;
}
