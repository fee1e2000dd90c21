#include "tape/warnings.h"

#include "tape/chunk.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void tape_write_stderr(const char *text, int64_t size)
{
    sigset_t broken_pipe, previous;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &previous);
    if (chunk_write(STDERR_FILENO, text, size) == -EPIPE && !sigismember(&previous, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void tape_warn(const char *format, ...)
{
    int saved_errno = errno;
    char text[1024], line[sizeof(text) + 32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    tape_write_stderr(line, snprintf(line, sizeof(line), "steptape: warning: %s\n", text));
    tape_put(TAPE_WARNING, &(struct tape_text){tape_intern_string(text)});
    errno = saved_errno;
}

void tape_count_loss(const char *cause, int64_t count)
{
    if (count > 0)
        tape_put(TAPE_LOSS, &(struct tape_loss){tape_intern_string(cause), count});
}
