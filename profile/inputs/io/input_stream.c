#include "profile/inputs/io/input_stream.h"

#include "profile/base/containers.h"
#include "profile/inputs/io/input_limits.h"
#include "profile/inputs/io/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define MAX_COPY_SIZE (1024 * MEBIBYTE)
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

/* Readers take turns to recognise an input, and some commands read it twice. So what comes from a
 * pipe is copied to a nameless temporary file, which lasts as long as the process. */
struct pipe {
    struct pipe *next;
    char *path;
    int fd, copy;
    int64_t taken, copied, max_copied;
    bool has_ended;
};

static struct pipe *pipes;

struct input_stream {
    const char *path;
    int fd;                   /* of a regular file, or -1 */
    int64_t size;             /* 0 for a pipe */
    struct pipe *pipe;        /* or NULL */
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
                                                     (stream)->path, __VA_ARGS__))

static int create_copy(void)
{
    const char *folder = getenv("TMPDIR");
    int fd = open(folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return fd >= 0 ? fd : memfd_create("steptape", MFD_CLOEXEC);
}

static struct pipe *add_pipe(const char *path, int fd)
{
    /* A write past this limit would end the process. */
    struct rlimit file_size = {0};
    getrlimit(RLIMIT_FSIZE, &file_size);
    struct pipe *pipe = must_malloc(sizeof(*pipe));
    *pipe = (struct pipe){pipes, must_format("%s", path), fd, create_copy(),
                          .max_copied = (int64_t)MIN(file_size.rlim_cur, (rlim_t)MAX_COPY_SIZE)};
    return pipes = pipe;
}

static void open_file(struct input_stream *stream, const char *path)
{
    stream->path = path;
    stream->fd = -1;
    for (stream->pipe = pipes; stream->pipe; stream->pipe = stream->pipe->next) {
        if (strcmp(stream->pipe->path, path) == 0)
            return;
    }
    /* A socket, or another user's pipe, cannot be opened by its path. */
    int fd = strcmp(path, STANDARD_INPUT_PATH) == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                    : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    if (fd < 0) {
        FAIL(stream, -errno, "%s: %s", strerror(errno));
    } else if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && lseek(fd, 0, SEEK_CUR) == 0) {
        stream->fd = fd;
        stream->size = file.st_size;
    } else {
        stream->pipe = add_pipe(path, fd);
    }
}

/* Reads new bytes from the pipe. If they cannot be copied, only a second reading fails. */
static ssize_t take(struct pipe *pipe, void *bytes, size_t size)
{
    ssize_t got = pipe->has_ended ? 0 : TEMP_FAILURE_RETRY(read(pipe->fd, bytes, size));
    pipe->has_ended = got == 0;
    if (got <= 0)
        return got;
    if (pipe->copied == pipe->taken && pipe->copied + got <= pipe->max_copied &&
        write(pipe->copy, bytes, got) == got)
        pipe->copied += got;
    pipe->taken += got;
    return got;
}

/* Returns how many bytes it read, which is 0 at the end or on a failure. */
static size_t read_once(struct input_stream *stream, void *bytes, size_t size)
{
    struct pipe *pipe = stream->pipe;
    int64_t offset = stream->offset;
    ssize_t got = 0;
    if (!pipe)
        got = pread(stream->fd, bytes, size, offset);
    else if (offset < pipe->copied)
        got = pread(pipe->copy, bytes, MIN(size, (size_t)(pipe->copied - offset)), offset);
    else if (offset == pipe->taken)
        got = take(pipe, bytes, size);
    else
        FAIL(stream, -ESPIPE,
             "%s must be read twice for this, and only %lld bytes of the pipe could be "
             "kept; save it to a file",
             (long long)pipe->copied);
    if (got < 0)
        FAIL(stream, -errno, "%s: %s", strerror(errno));
    return MAX(got, 0);
}

static size_t read_raw(struct input_stream *stream, void *bytes, size_t size)
{
    size_t done = 0;
    for (size_t got = 1; got && done < size && !stream->status; done += got) {
        got = read_once(stream, (char *)bytes + done, size - done);
        stream->offset += (int64_t)got;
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
    open_file(stream, path);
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
    return stream->is_gzip || stream->has_mark ? 0 : stream->size;
}

char *input_stream_map(const struct input_stream *stream)
{
    char *bytes = mmap(NULL, input_stream_plain_size(stream), PROT_READ, MAP_PRIVATE | MAP_POPULATE,
                       stream->fd, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

void input_stream_tell_progress(const struct input_stream *stream, const struct progress *progress)
{
    progress_tell(progress, stream->path, stream->offset, stream->size);
}

void input_stream_close(struct input_stream *stream)
{
    if (stream->is_gzip)
        inflateEnd(&stream->inflater);
    if (stream->encoding)
        iconv_close(stream->converter);
    if (stream->fd >= 0)
        close(stream->fd);
    free(stream);
}
