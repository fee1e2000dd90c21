#include "tape/warnings.h"

#include "tape/chunk.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat first_stderr;

void tape_remember_stderr(void)
{
    fstat(STDERR_FILENO, &first_stderr);
}

/* A job may close its stderr, and get that number again for a file or socket of its own. */
static bool is_still_stderr(void)
{
    struct stat now;
    return fstat(STDERR_FILENO, &now) == 0 &&
           (S_ISCHR(now.st_mode) ||
            (now.st_dev == first_stderr.st_dev && now.st_ino == first_stderr.st_ino));
}

void tape_write_stderr(const char *text, int64_t size)
{
    if (!is_still_stderr())
        return;
    sigset_t broken_pipe, previous;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &previous);
    if (chunk_write(STDERR_FILENO, text, size) == -EPIPE && !sigismember(&previous, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static __attribute__((format(printf, 2, 0))) void warn(const char *detail, const char *format,
                                                       va_list arguments)
{
    int saved_errno = errno;
    char text[1024], line[2 * sizeof(text) + 32];
    vsnprintf(text, sizeof(text), format, arguments);
    tape_write_stderr(line,
                      snprintf(line, sizeof(line), "steptape: warning: %s%s%.*s%s\n", text,
                               *detail ? " (" : "", (int)sizeof(text), detail, *detail ? ")" : ""));
    tape_put(TAPE_WARNING, &(struct tape_text){tape_intern_string(text)});
    errno = saved_errno;
}

void tape_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    warn("", format, arguments);
    va_end(arguments);
}

void tape_warn_with(const char *detail, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    warn(detail, format, arguments);
    va_end(arguments);
}

void tape_count_loss(const char *cause, int64_t count)
{
    if (count > 0)
        tape_put(TAPE_LOSS, &(struct tape_loss){tape_intern_string(cause), count});
}
