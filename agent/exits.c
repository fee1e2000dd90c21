/* The ways out of a program that run no exit handlers. */
#include "agent/lifecycle.h"
#include "agent/symbols.h"
#include "cupti/session.h"
#include "tape/folder.h"
#include "tape/recorder.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Python's multiprocessing ends its children this way. */
EXPORTED void _exit(int status)
{
    if (tape_recorder_is_started()) {
        lifecycle_note_exit_status(status);
        cupti_session_end();
        lifecycle_finish();
    }
    for (;;)
        syscall(SYS_exit_group, status);
}

#define ANY_EXECUTE (S_IXUSR | S_IXGRP | S_IXOTH)

typedef int exec_function(const char *file, char *const arguments[], char *const environment[]);

static exec_function *next_execve, *next_execvpe;
static int (*next_fexecve)(int descriptor, char *const arguments[], char *const environment[]);

/* Ahead of time, because the child of a fork or vfork may not enter the loader. */
__attribute__((constructor)) static void find_next(void)
{
    next_execvpe = dlsym(RTLD_NEXT, "execvpe");
    next_fexecve = dlsym(RTLD_NEXT, "fexecve");
    next_execve = dlsym(RTLD_NEXT, "execve");
}

/* A folder may be searched but not run, though both are the same permission. */
static bool is_program(int folder, const char *path, int flags)
{
    struct stat status;
    return fstatat(folder, path, &status, flags) == 0 && S_ISREG(status.st_mode) &&
           (*path ? faccessat(folder, path, X_OK, 0) == 0 : status.st_mode & ANY_EXECUTE);
}

/* As execvp() will search. */
static bool is_in_path(const char *file)
{
    const char *folders = getenv("PATH");
    char path[PATH_MAX];
    for (const char *next = folders ? folders : "/bin:/usr/bin";; next++) {
        int length = (int)strcspn(next, ":");
        if (!tape_path(path, "%.*s%s%s", length, next, length ? "/" : "", file) &&
            is_program(AT_FDCWD, path, 0))
            return true;
        next += length;
        if (!*next)
            return false;
    }
}

static bool has_tape(void)
{
    return tape_recorder_is_started() && tape_rings_are_open();
}

/* Callers that search the path themselves try each folder, so most of their calls must fail. The
 * tape is therefore ended only for a program that is there. */
static void prepare_exec(bool ends_tape)
{
    if (ends_tape) {
        cupti_session_end();
        tape_recorder_finish(TAPE_END_EXEC);
    }
    if (!next_execve)
        find_next();
}

static int note_failure(bool has_ended_tape, int result)
{
    if (has_ended_tape)
        tape_warn("recording stopped when the job called exec(), and that call then failed; the "
                  "job goes on unrecorded");
    return result;
}

static int exec_after_tape(bool searches, const char *file, char *const arguments[],
                           char *const environment[])
{
    bool ends_tape = has_tape() && (searches && !strchr(file, '/') ? is_in_path(file)
                                                                   : is_program(AT_FDCWD, file, 0));
    prepare_exec(ends_tape);
    return note_failure(ends_tape,
                        (searches ? next_execvpe : next_execve)(file, arguments, environment));
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    return exec_after_tape(false, path, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    return exec_after_tape(false, path, argv, environ);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return exec_after_tape(true, file, argv, envp);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return exec_after_tape(true, file, argv, environ);
}

/* The arguments go on the stack, because the child of a vfork may not allocate. */
static int exec_list(bool searches, bool has_environment, const char *file, const char *first,
                     va_list rest)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char **arguments = alloca((count + 1) * sizeof(*arguments));
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec_after_tape(searches, file, arguments,
                           has_environment ? va_arg(rest, char **) : environ);
}

EXPORTED int execl(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = exec_list(false, false, path, arg, rest);
    va_end(rest);
    return result;
}

EXPORTED int execle(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = exec_list(false, true, path, arg, rest);
    va_end(rest);
    return result;
}

EXPORTED int execlp(const char *file, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = exec_list(true, false, file, arg, rest);
    va_end(rest);
    return result;
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    bool ends_tape = has_tape() && is_program(fd, "", AT_EMPTY_PATH);
    prepare_exec(ends_tape);
    return note_failure(ends_tape, next_fexecve(fd, argv, envp));
}

/* By the system call, because glibc has this function only from 2.34. */
EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    bool ends_tape = has_tape() && is_program(fd, path, flags);
    prepare_exec(ends_tape);
    return note_failure(ends_tape, (int)syscall(SYS_execveat, fd, path, argv, envp, flags));
}
