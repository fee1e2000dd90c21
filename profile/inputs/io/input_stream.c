#include "profile/inputs/io/input_stream.h"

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

struct input_stream {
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
#define FAIL(stream, code, format, ...)                                                            \
    ((stream)->status = (stream)->status ? (stream)->status                                        \
                                         : error_set(&(stream)->error, code, format,               \
                                                     (stream)->file.path, __VA_ARGS__))

static size_t read_raw(struct input_stream *stream, void *bytes, size_t size)
{
    size_t done = 0;
    for (ssize_t got = 1; got > 0 && done < size && !stream->status;) {
        got = raw_file_read(&stream->file, stream->offset, (char *)bytes + done, size - done,
                            &stream->error);
        stream->status = (int)MIN(got, 0);
        stream->offset += MAX(got, 0);
        done += MAX(got, 0);
    }
    return done;
}

/* A file may be several members in a row, and tape archivers pad it with zeros. */
static size_t read_gzip(struct input_stream *stream, char *bytes, size_t size)
{
    z_stream *inflater = &stream->inflater;
    inflater->next_out = (Bytef *)bytes;
    inflater->avail_out = size = MIN(size, (size_t)MEBIBYTE); /* so that limits are checked often */
    while (inflater->avail_out && !stream->status) {
        if (!inflater->avail_in) {
            inflater->next_in = stream->packed;
            inflater->avail_in = read_raw(stream, stream->packed, BLOCK_SIZE);
        }
        if (!stream->is_within_member && !inflater->avail_in)
            break;
        if (!stream->is_within_member && !*inflater->next_in) {
            inflater->next_in++;
            inflater->avail_in--;
            continue;
        }
        int result = inflate(inflater, Z_NO_FLUSH);
        stream->is_within_member = result != Z_STREAM_END;
        if (result == Z_STREAM_END)
            inflateReset(inflater);
        else if (result == Z_BUF_ERROR)
            FAIL(stream, -ENODATA, CUT_SHORT, (long long)stream->offset);
        else if (result != Z_OK)
            FAIL(stream, -EIO, "%s: damaged gzip before byte %lld: %s",
                 (long long)(stream->offset - inflater->avail_in),
                 inflater->msg ? inflater->msg : zError(result));
    }
    return size - inflater->avail_out;
}

static size_t read_unpacked(struct input_stream *stream, char *bytes, size_t size)
{
    size = stream->is_gzip ? read_gzip(stream, bytes, size) : read_raw(stream, bytes, size);
    stream->unpacked += (int64_t)size;
    if (stream->unpacked > INPUT_MAX_SIZE)
        FAIL(stream, -EFBIG, "%s: over the limit of %d TiB", (int)(INPUT_MAX_SIZE >> 40));
    if (stream->unpacked > INPUT_GZIP_RATIO_FROM &&
        stream->unpacked / INPUT_MAX_GZIP_RATIO > stream->offset)
        FAIL(stream, -EFBIG,
             "%s: unpacks to over the limit of %d times its size; if that is right, pipe it "
             "through zcat",
             INPUT_MAX_GZIP_RATIO);
    return size;
}

/* Returns false at the end. Part of a character waits in `encoded` for the next block. */
static bool decode_block(struct input_stream *stream)
{
    size_t got = read_unpacked(stream, stream->encoded + stream->encoded_size,
                               BLOCK_SIZE - stream->encoded_size);
    char *in = stream->encoded, *out = stream->decoded;
    size_t left = stream->encoded_size + got, room = sizeof(stream->decoded);
    if (iconv(stream->converter, &in, &left, &out, &room) == (size_t)-1 && errno == EILSEQ)
        FAIL(stream, -EILSEQ, "%s: broken %s at byte %lld", stream->encoding,
             (long long)(stream->unpacked - left + 1));
    else if (left && !got)
        FAIL(stream, -ENODATA, CUT_SHORT, (long long)stream->offset);
    memmove(stream->encoded, in, left);
    stream->encoded_size = left;
    stream->ready = stream->decoded;
    stream->ready_size = out - stream->decoded;
    return got || stream->ready_size;
}

static void start_gzip(struct input_stream *stream)
{
    char start[sizeof(GZIP_MARK)] = "";
    read_raw(stream, start, strlen(GZIP_MARK));
    stream->offset = 0;
    stream->is_gzip = strcmp(start, GZIP_MARK) == 0;
    if (stream->is_gzip && inflateInit2(&stream->inflater, GZIP_WINDOW_BITS) != Z_OK)
        FAIL(stream, -ENOMEM, "%s: %s", strerror(ENOMEM));
}

static void start_converter(struct input_stream *stream, const char *encoding)
{
    stream->encoded_size = stream->ready_size;
    memcpy(stream->encoded, stream->ready, stream->ready_size);
    stream->ready_size = 0;
    stream->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)stream->converter != -1)
        stream->encoding = encoding;
    else
        FAIL(stream, -ENOTSUP, "%s is %s, which this system's iconv lacks; save it as UTF-8",
             encoding);
}

static void take_mark(struct input_stream *stream)
{
    stream->ready = stream->decoded;
    stream->ready_size = read_unpacked(stream, stream->ready, LONGEST_MARK);
    for (size_t i = 0; i < COUNT_OF(marks) && !stream->has_mark; i++) {
        if (stream->ready_size < marks[i].length ||
            memcmp(stream->ready, marks[i].bytes, marks[i].length) != 0)
            continue;
        stream->has_mark = true;
        stream->ready += marks[i].length;
        stream->ready_size -= marks[i].length;
        if (marks[i].encoding)
            start_converter(stream, marks[i].encoding);
    }
}

struct input_stream *input_stream_open(const char *path)
{
    struct input_stream *stream = must_calloc(1, sizeof(*stream));
    stream->status = raw_file_open(&stream->file, path, &stream->error);
    start_gzip(stream);
    take_mark(stream);
    return stream;
}

size_t input_stream_read(struct input_stream *stream, char *bytes, size_t size)
{
    size_t done = 0;
    for (bool has_more = true; has_more && done < size;) {
        size_t got = MIN(stream->ready_size, size - done);
        if (got) {
            memcpy(bytes + done, stream->ready, got);
            stream->ready += got;
            stream->ready_size -= got;
        } else if (stream->encoding) {
            has_more = decode_block(stream);
        } else {
            has_more = (got = read_unpacked(stream, bytes + done, size - done));
        }
        done += got;
    }
    return done;
}

int input_stream_check(const struct input_stream *stream, struct error *error)
{
    return stream->status ? error_set(error, stream->status, "%s", stream->error.text) : 0;
}

int64_t input_stream_plain_size(const struct input_stream *stream)
{
    return stream->is_gzip || stream->has_mark ? 0 : stream->file.size;
}

char *input_stream_map(const struct input_stream *stream)
{
    char *bytes = mmap(NULL, input_stream_plain_size(stream), PROT_READ, MAP_PRIVATE | MAP_POPULATE,
                       stream->file.fd, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

void input_stream_tell_progress(const struct input_stream *stream, const struct progress *progress)
{
    progress_tell(progress, stream->file.path, stream->offset, stream->file.size);
}

void input_stream_close(struct input_stream *stream)
{
    if (stream->is_gzip)
        inflateEnd(&stream->inflater);
    if (stream->encoding)
        iconv_close(stream->converter);
    raw_file_close(&stream->file);
    free(stream);
}
