#include "profile/inputs/io/raw_file.h"

#include "profile/base/containers.h"
#include "profile/inputs/io/input_limits.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_COPY_SIZE (1024 * MEBIBYTE)

struct pipe {
    struct pipe *next;
    char *path;
    int fd, copy;
    int64_t taken, copied, max_copied;
    bool has_ended;
};

static struct pipe *pipes;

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

int raw_file_open(struct raw_file *file, const char *path, struct error *error)
{
    *file = (struct raw_file){.path = path, .fd = -1};
    for (file->pipe = pipes; file->pipe; file->pipe = file->pipe->next) {
        if (strcmp(file->pipe->path, path) == 0)
            return 0;
    }
    /* A socket, or another user's pipe, cannot be opened by its path. */
    int fd = strcmp(path, STANDARD_INPUT_PATH) == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                    : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, -errno, "%s: %s", path, strerror(errno));
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0) {
        file->fd = fd;
        file->size = status.st_size;
    } else {
        file->pipe = add_pipe(path, fd);
    }
    return 0;
}

/* A copy that cannot be made whole costs only a second reading. */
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

ssize_t raw_file_read(struct raw_file *file, int64_t offset, void *bytes, size_t size,
                      struct error *error)
{
    struct pipe *pipe = file->pipe;
    ssize_t got;
    if (!pipe)
        got = pread(file->fd, bytes, size, offset);
    else if (offset < pipe->copied)
        got = pread(pipe->copy, bytes, MIN(size, (size_t)(pipe->copied - offset)), offset);
    else if (offset == pipe->taken)
        got = take(pipe, bytes, size);
    else
        return error_set(error, -ESPIPE,
                         "%s must be read twice for this, and only %lld bytes of the pipe could be "
                         "kept; save it to a file",
                         file->path, (long long)pipe->copied);
    return got < 0 ? error_set(error, -errno, "%s: %s", file->path, strerror(errno)) : got;
}

void raw_file_close(struct raw_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
}
