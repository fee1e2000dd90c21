#include "tape/folder.h"

#include "tape/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_TAPES_PER_PID = 10000
};

int tape_path(char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    return length < 0 || length >= PATH_MAX ? -ENAMETOOLONG : 0;
}

/* Expands what follows a % at `*pattern`, and moves past it. */
static int expand_one(char *text, const char **pattern)
{
    char letter = *(*pattern)++;
    if (letter == '%')
        return tape_path(text, "%%");
    if (letter == 'p')
        return tape_path(text, "%d", (int)getpid());
    if (letter == 'h') {
        tape_host_name(text);
        return 0;
    }
    const char *end = letter == 'q' && **pattern == '{' ? strchr(*pattern, '}') : NULL;
    if (!end)
        return -EINVAL;
    int error = tape_path(text, "%.*s", (int)(end - *pattern - 1), *pattern + 1);
    if (error)
        return error;
    *pattern = end + 1;
    const char *value = getenv(text);
    return value ? tape_path(text, "%s", value) : -ENOKEY;
}

int tape_run_folder(char *path, const char *pattern)
{
    char fresh[64];
    if (!pattern || !*pattern) {
        /* UTC, because local time would load time zone state into the job. */
        struct timespec now;
        struct tm date;
        clock_gettime(CLOCK_REALTIME, &now);
        strftime(fresh, sizeof(fresh), TAPE_DEFAULT_PARENT "/%Y%m%d-%H%M%S-%%p",
                 gmtime_r(&now.tv_sec, &date));
        pattern = fresh;
    }
    char expanded[PATH_MAX] = "", piece[PATH_MAX];
    for (size_t length = 0; *pattern;) {
        char next = *pattern++;
        int error = next == '%' ? expand_one(piece, &pattern) : tape_path(piece, "%c", next);
        if (error)
            return error;
        length += snprintf(expanded + length, sizeof(expanded) - length, "%s", piece);
        if (length >= sizeof(expanded))
            return -ENAMETOOLONG;
    }
    if (expanded[0] == '/')
        return tape_path(path, "%s", expanded);
    return getcwd(piece, sizeof(piece)) ? tape_path(path, "%s/%s", piece, expanded) : -errno;
}

const char *tape_run_folder_error(int error)
{
    if (error == -EINVAL)
        return "only %h, %p, %q{VAR} and %% may follow a %";
    return error == -ENOKEY ? "the variable in %q{} is not set" : strerror(-error);
}

int tape_export_path(const char *variable, const char *path,
                     int (*set)(const char *, const char *, int))
{
    char escaped[2 * PATH_MAX], *out = escaped;
    for (const char *in = path; *in; in++) {
        if (*in == '%')
            *out++ = '%';
        *out++ = *in;
    }
    *out = '\0';
    return set(variable, escaped, 1) ? -errno : 0;
}

int tape_create_parents(const char *folder)
{
    char path[PATH_MAX];
    int error = tape_path(path, "%s/", folder);
    for (char *slash = path; !error && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, 0777) != 0 && errno != EEXIST)
            error = -errno;
        *slash = '/';
    }
    return error;
}

int tape_create_folder(char *path, const char *run_folder)
{
    char host[TAPE_HOST_NAME_SIZE];
    tape_host_name(host);
    int error = tape_create_parents(run_folder);
    /* A pid comes again after exec, in containers and in a requeued job. */
    for (int attempt = 0; !error && attempt < MAX_TAPES_PER_PID; attempt++) {
        error = tape_path(path, "%s/" TAPE_FOLDER_PREFIX "%s-%d%s%.0d", run_folder, host,
                          (int)getpid(), attempt ? "." : "", attempt);
        if (!error && mkdir(path, 0777) == 0)
            return 0;
        if (!error && errno != EEXIST)
            error = -errno;
    }
    return error ? error : -EEXIST;
}

int tape_segment_path(char *path, const char *tape_folder, uint32_t index)
{
    return tape_path(path, "%s/%06u" TAPE_SEGMENT_SUFFIX, tape_folder, index);
}

int tape_open_in(const char *folder, const char *name, int flags)
{
    char path[PATH_MAX];
    if (tape_path(path, "%s/%s", folder, name))
        return -ENAMETOOLONG;
    int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    return fd < 0 ? -errno : fd;
}

void tape_read_small_file(const char *folder, const char *name, char *text, size_t size)
{
    int fd = tape_open_in(folder, name, O_RDONLY);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

int tape_replace_small_file(const char *folder, const char *name, const char *text)
{
    char path[PATH_MAX], draft[PATH_MAX];
    if (tape_path(path, "%s/%s", folder, name) || tape_path(draft, "%s.new", path))
        return -ENAMETOOLONG;
    int fd = tape_open_in(folder, basename(draft), O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0)
        return fd;
    bool is_whole = write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    int error = close(fd) != 0 || !is_whole ? -EIO : rename(draft, path) != 0 ? -errno : 0;
    if (error)
        unlink(draft);
    return error;
}

static int open_lock(const char *run_folder, int flags)
{
    /* By pid space, since a follower can watch only the processes that it can see. */
    char name[32];
    snprintf(name, sizeof(name), ".follower-%llx", (unsigned long long)tape_pid_space());
    return tape_open_in(run_folder, name, flags);
}

int tape_lock_follower(const char *run_folder)
{
    int fd = open_lock(run_folder, O_RDWR | O_CREAT);
    /* On a file system without locks, everyone goes ahead. */
    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 &&
        (errno == EAGAIN || errno == EACCES)) {
        close(fd);
        return -EWOULDBLOCK;
    }
    return fd;
}

bool tape_has_follower(const char *run_folder)
{
    int fd = open_lock(run_folder, O_RDONLY);
    if (fd < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK};
    bool is_held = fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
    close(fd);
    return is_held;
}
