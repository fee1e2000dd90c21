#include "agent/follower.h"

#include "agent/settings.h"
#include "tape/folder.h"
#include "tape/threads.h"
#include "tape/warnings.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum {
    STACK_SIZE = 64 << 10,
    SUMMARY_WAIT_MS = 2000,
    POLL_MS = 5,
    MAX_DESCRIPTORS = 1 << 20
};

static _Atomic bool has_no_follower, is_put_off;

/* The two clones below share our memory until they exec or end, while this thread is suspended.
 * So they make only system calls, and report through this struct. */
struct launch {
    char program[PATH_MAX];
    const char *run_folder;
    rlim_t descriptor_limit;
    int error;
    _Alignas(16) char stacks[2][STACK_SIZE];
};

#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

static UNCHECKED int exec_follower(void *argument)
{
    struct launch *launch = argument;
    /* Out of the terminal's reach, and holding none of the job's pipes open. */
    syscall(SYS_setsid);
    if (syscall(SYS_close_range, 0, ~0U, 0) != 0) {
        for (rlim_t fd = 0; fd < launch->descriptor_limit; fd++)
            syscall(SYS_close, fd);
    }
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);

    const char *arguments[] = {"steptape", "follow", launch->run_folder, NULL};
    const char *environment[] = {NULL};
    syscall(SYS_execve, launch->program, arguments, environment);
    launch->error = errno;
    return 1;
}

/* Ends at once, which leaves the follower to init. */
static UNCHECKED int orphan_follower(void *argument)
{
    struct launch *launch = argument;
    if (clone(exec_follower, launch->stacks[1] + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD,
              launch) < 0)
        launch->error = errno;
    return 0;
}

static bool find_program(char *path)
{
    static const char *const places[] = {"../bin/steptape", "steptape"};
    int folder_length = (int)(basename(settings.library) - settings.library);
    for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
        if (!tape_path(path, "%.*s%s", folder_length, settings.library, places[i]) &&
            access(path, X_OK) == 0)
            return true;
    }
    return false;
}

static int launch_follower(const char *run_folder)
{
    static struct launch launch;
    if (!find_program(launch.program))
        return -ENOENT;
    struct rlimit limit = {MAX_DESCRIPTORS, MAX_DESCRIPTORS};
    getrlimit(RLIMIT_NOFILE, &limit);
    launch.descriptor_limit = limit.rlim_cur < MAX_DESCRIPTORS ? limit.rlim_cur : MAX_DESCRIPTORS;
    launch.run_folder = run_folder;
    launch.error = 0;

    /* With no exit signal, the job gets no SIGCHLD and its wait() does not see this child. Without
     * fork, its page tables are not copied and its fork handlers do not run. */
    pid_t child =
        clone(orphan_follower, launch.stacks[0] + STACK_SIZE, CLONE_VM | CLONE_VFORK, &launch);
    if (child < 0)
        return -errno;
    waitpid(child, NULL, __WCLONE);
    return -launch.error;
}

/* We never try the follower's lock here: a fork of the job at that moment would keep it forever.
 * A follower that finds the lock taken just ends. */
static void start_now(const char *run_folder)
{
    int error = launch_follower(run_folder);
    has_no_follower = error != 0;
    if (error)
        tape_warn("cannot start the steptape program beside %s: %s; for the results, run "
                  "`steptape summary %s` afterwards",
                  settings.library, strerror(-error), run_folder);
}

/* Orphans come back to a container's first process, or to a subreaper, whose wait() would then
 * never end. Such a job gets its follower only as it exits. */
void follower_start(const char *run_folder)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    is_put_off = is_subreaper || getpid() == 1;
    if (!is_put_off)
        start_now(run_folder);
}

void follower_start_if_put_off(void)
{
    if (atomic_exchange(&is_put_off, false))
        start_now(settings.run_folder);
}

void follower_relay_summary(const char *tape_folder)
{
    char path[PATH_MAX];
    if (has_no_follower || tape_path(path, "%s/" TAPE_SUMMARY_FILE, tape_folder))
        return;
    int fd;
    for (int waited = 0; (fd = open(path, O_RDONLY | O_CLOEXEC)) < 0; waited += POLL_MS) {
        if (waited >= SUMMARY_WAIT_MS) {
            if (!tape_path(path, "steptape: for the results, run `steptape summary %s`\n",
                           settings.run_folder))
                tape_write_stderr(path, (int64_t)strlen(path));
            return;
        }
        tape_sleep_ms(POLL_MS);
    }
    char text[4096];
    for (ssize_t size; (size = read(fd, text, sizeof(text))) > 0;)
        tape_write_stderr(text, size);
    close(fd);
}
