/* The ways out of a program that run no exit handlers. */
#include "agent/lifecycle.h"
#include "agent/symbols.h"
#include "cupti/session.h"
#include "tape/folder.h"
#include "tape/recorder.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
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

typedef int exec_function(const char *file, char *const arguments[], char *const environment[]);

static exec_function *next_execve, *next_execvpe;

/* Ahead of time, because the child of a fork or vfork may not enter the loader. */
__attribute__((constructor)) static void find_next(void)
{
    next_execve = dlsym(RTLD_NEXT, "execve");
    next_execvpe = dlsym(RTLD_NEXT, "execvpe");
}

/* As execvp() will search. */
static bool is_in_path(const char *file)
{
    const char *folders = getenv("PATH");
    char path[PATH_MAX];
    for (const char *next = folders ? folders : "/bin:/usr/bin";; next++) {
        int length = (int)strcspn(next, ":");
        if (!tape_path(path, "%.*s%s%s", length, next, length ? "/" : "", file) &&
            access(path, X_OK) == 0)
            return true;
        next += length;
        if (!*next)
            return false;
    }
}

/* Callers that search the path themselves try each folder, so most of their calls must fail. */
static int exec_after_tape(bool searches, const char *file, char *const arguments[],
                           char *const environment[])
{
    bool ends_tape = tape_recorder_is_started() && tape_rings_are_open() &&
                     (searches && !strchr(file, '/') ? is_in_path(file) : access(file, X_OK) == 0);
    if (ends_tape) {
        cupti_session_end();
        tape_recorder_finish(TAPE_END_EXEC);
    }
    if (!next_execve)
        find_next();
    int result = (searches ? next_execvpe : next_execve)(file, arguments, environment);
    if (ends_tape)
        tape_warn("the tape was ended for an exec that failed; the job goes on unrecorded");
    return result;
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
