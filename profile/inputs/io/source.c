#include "profile/inputs/io/source.h"

#include "profile/base/containers.h"
#include "profile/inputs/io/input_limits.h"
#include "profile/inputs/io/raw_file.h"

#include <errno.h>
#include <iconv.h>
#include <sys/mman.h>
#include <zlib.h>

#define GZIP_MARK "\x1f\x8b"
#define CUT_SHORT "%s: unexpected end of file, after %lld bytes"

enum {
    BLOCK_SIZE = 64 << 10,
    LONGEST_MARK = 4,
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* zlib's way to ask for the gzip wrapper */
};

/* UTF-32LE's mark starts with UTF-16LE's, and so comes first. No binary proto starts like any. */
static const struct {
    const char *bytes;
    size_t length;
    const char *encoding;
} marks[] = {
    {"\xef\xbb\xbf", 3, NULL},   {"\xff\xfe\0\0", 4, "UTF-32LE"}, {"\0\0\xfe\xff", 4, "UTF-32BE"},
    {"\xff\xfe", 2, "UTF-16LE"}, {"\xfe\xff", 2, "UTF-16BE"},
};

struct source {
    struct raw_file file;
    int64_t offset, unpacked; /* bytes taken from the file, and what they gave */
    int status;
    struct error error;

    bool is_gzip, is_within_member;
    z_stream inflater;

    bool has_mark;
    const char *encoding; /* NULL if there is nothing to convert */
    iconv_t converter;
    size_t encoded_size;
    char *ready; /* in `decoded` */
    size_t ready_size;

    uint8_t packed[BLOCK_SIZE];
    char encoded[BLOCK_SIZE], decoded[2 * BLOCK_SIZE];
};

/* The first failure is the cause of any others. */
#define FAIL(source, code, format, ...)                                                            \
    ((source)->status = (source)->status ? (source)->status                                        \
                                         : error_set(&(source)->error, code, format,               \
                                                     (source)->file.path, __VA_ARGS__))

static size_t read_raw(struct source *source, void *bytes, size_t size)
{
    size_t done = 0;
    for (ssize_t got = 1; got > 0 && done < size && !source->status;) {
        got = raw_file_read(&source->file, source->offset, (char *)bytes + done, size - done,
                            &source->error);
        source->status = (int)MIN(got, 0);
        source->offset += MAX(got, 0);
        done += MAX(got, 0);
    }
    return done;
}

/* A file may be several members in a row, and tape archivers pad it with zeros. */
static size_t read_gzip(struct source *source, char *bytes, size_t size)
{
    z_stream *stream = &source->inflater;
    stream->next_out = (Bytef *)bytes;
    stream->avail_out = size = MIN(size, (size_t)MEBIBYTE); /* so that limits are checked often */
    while (stream->avail_out && !source->status) {
        if (!stream->avail_in) {
            stream->next_in = source->packed;
            stream->avail_in = read_raw(source, source->packed, BLOCK_SIZE);
        }
        if (!source->is_within_member && !stream->avail_in)
            break;
        if (!source->is_within_member && !*stream->next_in) {
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        int result = inflate(stream, Z_NO_FLUSH);
        source->is_within_member = result != Z_STREAM_END;
        if (result == Z_STREAM_END)
            inflateReset(stream);
        else if (result == Z_BUF_ERROR)
            FAIL(source, -ENODATA, CUT_SHORT, (long long)source->offset);
        else if (result != Z_OK)
            FAIL(source, -EIO, "%s: damaged gzip before byte %lld: %s",
                 (long long)(source->offset - stream->avail_in),
                 stream->msg ? stream->msg : zError(result));
    }
    return size - stream->avail_out;
}

static size_t read_unpacked(struct source *source, char *bytes, size_t size)
{
    size = source->is_gzip ? read_gzip(source, bytes, size) : read_raw(source, bytes, size);
    source->unpacked += (int64_t)size;
    if (source->unpacked > INPUT_MAX_SIZE)
        FAIL(source, -EFBIG, "%s: over the limit of %d TiB", (int)(INPUT_MAX_SIZE >> 40));
    if (source->unpacked > INPUT_GZIP_RATIO_FROM &&
        source->unpacked / INPUT_MAX_GZIP_RATIO > source->offset)
        FAIL(source, -EFBIG,
             "%s: unpacks to over the limit of %d times its size; if that is right, pipe it "
             "through zcat",
             INPUT_MAX_GZIP_RATIO);
    return size;
}

/* Returns false at the end. Part of a character waits in `encoded` for the next block. */
static bool decode_block(struct source *source)
{
    size_t got = read_unpacked(source, source->encoded + source->encoded_size,
                               BLOCK_SIZE - source->encoded_size);
    char *in = source->encoded, *out = source->decoded;
    size_t left = source->encoded_size + got, room = sizeof(source->decoded);
    if (iconv(source->converter, &in, &left, &out, &room) == (size_t)-1 && errno == EILSEQ)
        FAIL(source, -EILSEQ, "%s: broken %s at byte %lld", source->encoding,
             (long long)(source->unpacked - left + 1));
    else if (left && !got)
        FAIL(source, -ENODATA, CUT_SHORT, (long long)source->offset);
    memmove(source->encoded, in, left);
    source->encoded_size = left;
    source->ready = source->decoded;
    source->ready_size = out - source->decoded;
    return got || source->ready_size;
}

static void start_gzip(struct source *source)
{
    char start[sizeof(GZIP_MARK)] = "";
    read_raw(source, start, strlen(GZIP_MARK));
    source->offset = 0;
    source->is_gzip = strcmp(start, GZIP_MARK) == 0;
    if (source->is_gzip && inflateInit2(&source->inflater, GZIP_WINDOW_BITS) != Z_OK)
        FAIL(source, -ENOMEM, "%s: %s", strerror(ENOMEM));
}

static void start_converter(struct source *source, const char *encoding)
{
    source->encoded_size = source->ready_size;
    memcpy(source->encoded, source->ready, source->ready_size);
    source->ready_size = 0;
    source->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)source->converter != -1)
        source->encoding = encoding;
    else
        FAIL(source, -ENOTSUP, "%s is %s, which this system's iconv lacks; save it as UTF-8",
             encoding);
}

static void take_mark(struct source *source)
{
    source->ready = source->decoded;
    source->ready_size = read_unpacked(source, source->ready, LONGEST_MARK);
    for (size_t i = 0; i < COUNT_OF(marks) && !source->has_mark; i++) {
        if (source->ready_size < marks[i].length ||
            memcmp(source->ready, marks[i].bytes, marks[i].length) != 0)
            continue;
        source->has_mark = true;
        source->ready += marks[i].length;
        source->ready_size -= marks[i].length;
        if (marks[i].encoding)
            start_converter(source, marks[i].encoding);
    }
}

struct source *source_open(const char *path)
{
    struct source *source = must_calloc(1, sizeof(*source));
    source->status = raw_file_open(&source->file, path, &source->error);
    start_gzip(source);
    take_mark(source);
    return source;
}

size_t source_read(struct source *source, char *bytes, size_t size)
{
    size_t done = 0;
    for (bool has_more = true; has_more && done < size;) {
        size_t got = MIN(source->ready_size, size - done);
        if (got) {
            memcpy(bytes + done, source->ready, got);
            source->ready += got;
            source->ready_size -= got;
        } else if (source->encoding) {
            has_more = decode_block(source);
        } else {
            has_more = (got = read_unpacked(source, bytes + done, size - done));
        }
        done += got;
    }
    return done;
}

int source_check(const struct source *source, struct error *error)
{
    return source->status ? error_set(error, source->status, "%s", source->error.text) : 0;
}

int64_t source_plain_size(const struct source *source)
{
    return source->is_gzip || source->has_mark ? 0 : source->file.size;
}

char *source_map(const struct source *source)
{
    char *bytes = mmap(NULL, source_plain_size(source), PROT_READ, MAP_PRIVATE | MAP_POPULATE,
                       source->file.fd, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

void source_tell_progress(const struct source *source, const struct progress *progress)
{
    progress_tell(progress, source->file.path, source->offset, source->file.size);
}

void source_close(struct source *source)
{
    if (source->is_gzip)
        inflateEnd(&source->inflater);
    if (source->encoding)
        iconv_close(source->converter);
    raw_file_close(&source->file);
    free(source);
}
