#include "cli/format/output.h"

#include "profile/base/containers.h"
#include "tape/folder.h"
#include "tape/options.h"
#include "tape/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat *inputs;

static int fail(struct output *output, int code, struct error *error)
{
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    output->temporary = NULL;
    return error_set(error, code, "cannot write %s: %s", output->path, strerror(-code));
}

/* /dev/stdout and its like must be written to, not replaced. Any other link is replaced. */
static bool is_stream(const char *path)
{
    struct stat file;
    return strncmp(path, "/dev/fd/", 8) == 0 || strcmp(path, "/dev/stdout") == 0 ||
           (lstat(path, &file) == 0 && (S_ISCHR(file.st_mode) || S_ISFIFO(file.st_mode)));
}

void output_protect(const char *input)
{
    struct stat file;
    if (input && stat(input, &file) == 0 && S_ISREG(file.st_mode))
        arrput(inputs, file);
}

static bool is_of_a_tape(const char *path)
{
    const char *name = basename(path);
    char *folder = must_format("%.*s.", (int)(name - path), path);
    char *summary = must_format("%s/" TAPE_SUMMARY_FILE, folder);
    bool is_so =
        (strcmp(name, TAPE_DIGEST_FILE) == 0 || strcmp(name, TAPE_CHECKPOINT_FILE) == 0 ||
         fnmatch("*@(" TAPE_SEGMENT_SUFFIX "|" TAPE_ROWS_SUFFIX ")", name, FNM_EXTMATCH) == 0) &&
        (tape_first_segment(folder) >= 0 || access(summary, F_OK) == 0);
    free(summary);
    free(folder);
    return is_so;
}

static bool holds_a_recording(const char *path)
{
    struct stat file;
    return lstat(path, &file) == 0 &&
           (array_find(input, inputs,
                       input->st_dev == file.st_dev && input->st_ino == file.st_ino) ||
            is_of_a_tape(path));
}

static int open_temporary(struct output *output)
{
    /* Past `ulimit -f` a write then fails, and the temporary file is removed. */
    signal(SIGXFSZ, SIG_IGN);
    output->temporary = must_format("%s.XXXXXX", output->path);
    int fd = mkostemp(output->temporary, O_CLOEXEC);
    mode_t mask = umask(0);
    umask(mask);
    if (fd >= 0)
        fchmod(fd, 0666 & ~mask);
    return fd;
}

static ssize_t write_from_stream(void *cookie, const char *data, size_t size)
{
    struct output *output = cookie;
    if (size && !output->error && gzfwrite(data, 1, size, output->file) != size)
        output->error = errno ? -errno : -EIO;
    return (ssize_t)size;
}

int output_open(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){.path = path};
    if (holds_a_recording(path))
        return error_set(error, -EEXIST, "%s holds a recording; choose another name for the output",
                         path);
    int fd = is_stream(path) ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : open_temporary(output);
    if (fd < 0)
        return fail(output, -errno, error);
    output->file = gzdopen(fd, fnmatch("*.gz", path, 0) == 0 ? "wb3" : "wbT");
    if (!output->file) {
        close(fd);
        return fail(output, -ENOMEM, error);
    }
    gzbuffer(output->file, 128 << 10);
    output->stream =
        must_have(fopencookie(output, "w", (cookie_io_functions_t){.write = write_from_stream}));
    return 0;
}

int output_close(struct output *output, struct error *error)
{
    fclose(output->stream);
    if (gzclose(output->file) != Z_OK && !output->error)
        output->error = errno ? -errno : -EIO;
    if (!output->error && output->temporary && rename(output->temporary, output->path) != 0)
        output->error = -errno;
    if (output->error)
        return fail(output, output->error, error);
    free(output->temporary);
    return 0;
}

int output_bytes(const char *path, const void *data, size_t size, struct error *error)
{
    struct output output;
    int status = output_open(&output, path, error);
    if (status)
        return status;
    fwrite(data, 1, size, output.stream);
    return output_close(&output, error);
}

int output_message(const char *path, const ProtobufCMessage *message, struct error *error)
{
    uint8_t *bytes = must_malloc(protobuf_c_message_get_packed_size(message));
    int status = output_bytes(path, bytes, protobuf_c_message_pack(message, bytes), error);
    free(bytes);
    return status;
}
