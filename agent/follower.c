#include "agent/follower.h"

#include "agent/settings.h"
#include "tape/folder.h"
#include "tape/summary.h"
#include "tape/threads.h"
#include "tape/warnings.h"
#include "tape/wrapping.h"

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

#define PLAIN_IN_A_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"

enum {
    STACK_SIZE = 64 << 10,
    SUMMARY_WAIT_MS = 1900,
    POLL_MS = 5,
    MAX_DESCRIPTORS = 1 << 20,
    /* A follower that keeps dying is probably being killed on purpose. */
    MAX_REPLACEMENTS = 5,
};

enum hand_over {
    PENDING,
    WITHOUT_SUMMARY,
    DONE
};

static _Atomic int hand_over;
static _Atomic bool cannot_start;
static int misses, replacements;
static pid_t foster_parent;

/* The clones below share our memory until they exec or end, so they make only system calls, and
 * report through this struct. */
struct launch {
    char program[PATH_MAX];
    rlim_t descriptor_limit;
    int error;
    _Alignas(16) char stacks[2][STACK_SIZE];
};

/* By glibc's own name. A sanitizer in the job takes clone() for a fork, and resets its state in
 * the memory that we share. */
int plain_clone(int (*run)(void *), void *stack, int flags, void *argument, ...) __asm__("__clone");

#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

/* Out of the terminal's reach, and holding none of the job's pipes open. */
static UNCHECKED void leave_job(const struct launch *launch)
{
    syscall(SYS_setsid);
    if (syscall(SYS_close_range, 0, ~0U, 0) != 0) {
        for (rlim_t fd = 0; fd < launch->descriptor_limit; fd++)
            syscall(SYS_close, fd);
    }
}

static UNCHECKED int exec_follower(void *argument)
{
    struct launch *launch = argument;
    leave_job(launch);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);

    const char *arguments[] = {"steptape", "follow", settings.tape.run_folder, NULL};
    const char *environment[] = {NULL};
    syscall(SYS_execve, launch->program, arguments, environment);
    launch->error = errno;
    return 1;
}

/* Ends at once, which leaves the follower to init. */
static UNCHECKED int orphan_follower(void *argument)
{
    struct launch *launch = argument;
    if (plain_clone(exec_follower, launch->stacks[1] + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD,
                    launch) < 0)
        launch->error = errno;
    return 0;
}

/* Stays for as long as our thread does, and no longer: it would keep the job's memory mapped. */
static UNCHECKED int foster_follower(void *argument)
{
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    leave_job(argument);
    orphan_follower(argument);
    syscall(SYS_wait4, -1, NULL, 0, NULL);
    return 0;
}

static bool find_program(char *path)
{
    /* As installed, as built, and as copied into one folder. */
    static const char *const places[] = {AGENT_TO_PROGRAM "/steptape", "../bin/steptape",
                                         "steptape"};
    int folder_length = (int)(basename(settings.library) - settings.library);
    for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
        if (!tape_path(path, "%.*s%s", folder_length, settings.library, places[i]) &&
            access(path, X_OK) == 0)
            return true;
    }
    return false;
}

static int launch_follower(struct launch *launch, bool fosters)
{
    if (!find_program(launch->program))
        return -ENOENT;
    struct rlimit limit = {MAX_DESCRIPTORS, MAX_DESCRIPTORS};
    getrlimit(RLIMIT_NOFILE, &limit);
    launch->descriptor_limit = limit.rlim_cur < MAX_DESCRIPTORS ? limit.rlim_cur : MAX_DESCRIPTORS;
    launch->error = 0;

    /* With no exit signal, the job gets no SIGCHLD and its wait() does not see this child. Without
     * fork, its page tables are not copied and its fork handlers do not run. */
    pid_t child =
        plain_clone(fosters ? foster_follower : orphan_follower, launch->stacks[0] + STACK_SIZE,
                    fosters ? CLONE_VM : CLONE_VM | CLONE_VFORK, launch);
    if (child < 0)
        return -errno;
    if (fosters) {
        foster_parent = child;
        return 0;
    }
    waitpid(child, NULL, __WCLONE);
    return -launch->error;
}

/* A follower that finds the lock taken just ends. */
static void start(struct launch *launch, bool fosters)
{
    int error = cannot_start ? 0 : launch_follower(launch, fosters);
    if (error && !atomic_exchange(&cannot_start, true))
        tape_warn_with(
            settings.library,
            "cannot start the steptape program, which writes the results: %s; run `steptape "
            "summary` on the run folder afterwards",
            strerror(-error));
}

/* Orphans come back to a container's first process, or to a subreaper, whose wait() would then
 * never end. There the follower gets a parent that wait() does not see. */
void follower_start(void)
{
    static struct launch launch;
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    if (!foster_parent || waitpid(foster_parent, NULL, __WCLONE | WNOHANG) != 0) {
        foster_parent = 0;
        start(&launch, is_subreaper || getpid() == 1);
    }
}

void follower_replace_if_gone(void)
{
    /* A new one needs a moment to take the lock. */
    misses = tape_has_follower(settings.tape.run_folder) ? 0 : misses + 1;
    if (misses > 1 && replacements < MAX_REPLACEMENTS) {
        misses = 0;
        replacements++;
        follower_start();
    }
}

void follower_after_fork(void)
{
    misses = replacements = foster_parent = 0;
    hand_over = PENDING;
}

struct filled_summary {
    char text[TAPE_SUMMARY_LONGEST + 1];
    size_t length;
};

static void append(struct filled_summary *summary, const char *piece, size_t length)
{
    size_t room = TAPE_SUMMARY_LONGEST - summary->length;
    length = length < room ? length : room;
    memcpy(summary->text + summary->length, piece, length);
    summary->length += length;
    summary->text[summary->length] = '\0';
}

static void append_part(void *summary, const char *piece, size_t length,
                        enum tape_summary_part part)
{
    if (part == TAPE_SUMMARY_TEXT) {
        append(summary, piece, length);
        return;
    }
    static char text[4 * PATH_MAX + 2];
    bool is_quoted = part == TAPE_SUMMARY_WORD && piece[strspn(piece, PLAIN_IN_A_SHELL)];
    char *end = stpcpy(text, is_quoted ? "'" : "");
    for (const char *c = piece; *c; c++) {
        if (is_quoted && *c == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = (char)((unsigned char)*c < ' ' || *c == '\177' ? '?' : *c);
    }
    append(summary, text, stpcpy(end, is_quoted ? "'" : "") - text);
}

static bool relay_summary(const char *path, const char *tape_folder)
{
    int fd;
    for (int waited = 0; (fd = open(path, O_RDONLY | O_CLOEXEC)) < 0 && waited < SUMMARY_WAIT_MS;
         waited += POLL_MS)
        tape_sleep_ms(POLL_MS);
    static char text[TAPE_SUMMARY_LONGEST + 1];
    ssize_t size = fd < 0 ? 0 : read(fd, text, TAPE_SUMMARY_LONGEST);
    text[size > 0 ? size : 0] = '\0';
    if (size > 0) {
        static struct filled_summary filled;
        filled.length = 0;
        tape_summary_fill(text, settings.tape.run_folder, tape_folder, append_part, &filled);
        tape_wrap(filled.text, tape_terminal_width(STDERR_FILENO), text, sizeof(text));
        tape_write_stderr(text, (int64_t)strlen(text));
    }
    return fd >= 0 && close(fd) == 0;
}

void follower_hand_over(const char *tape_folder, bool is_exiting)
{
    static struct launch launch;
    char path[PATH_MAX];
    bool has_path = !tape_path(path, "%s/" TAPE_SUMMARY_FILE, tape_folder);
    if (is_exiting && has_path && access(path, F_OK) != 0 &&
        !tape_has_follower(settings.tape.run_folder))
        start(&launch, false);
    hand_over = settings.is_quiet || (is_exiting && has_path && !cannot_start &&
                                      relay_summary(path, tape_folder))
                    ? DONE
                    : WITHOUT_SUMMARY;
    tape_wake(&hand_over);
}

void follower_await_hand_over(void)
{
    for (int waited = 0; hand_over == PENDING && waited < SUMMARY_WAIT_MS; waited += POLL_MS)
        tape_wait_ms(&hand_over, PENDING, POLL_MS);
    char hint[PATH_MAX];
    if (atomic_exchange(&hand_over, DONE) != DONE && !settings.is_quiet &&
        !tape_path(hint, "steptape: for the results, run `steptape summary %s`\n",
                   settings.tape.run_folder))
        tape_write_stderr(hint, (int64_t)strlen(hint));
}
