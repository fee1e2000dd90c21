#include "cli/recording/job.h"

#include "cli/format/failure.h"
#include "cli/recording/signal_monitor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128
};

static bool is_stop_signal(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool reports_a_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGTRAP || number == SIGSYS;
}

void job_ignore_signals(void)
{
    for (int number = 1; number <= SIGRTMAX; number++) {
        if (number != SIGCHLD && !is_stop_signal(number) && !reports_a_fault(number))
            signal(number, SIG_IGN);
    }
}

static bool is_pending(int number)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, number);
}

/* Takes the signal's default action, whatever this process had made of it. */
static void raise_with_default_action(int number)
{
    sigset_t only, previous;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    /* While it is blocked, it merges with one that is pending, and so we stop only once. */
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, &previous);
    sigprocmask(SIG_SETMASK, &previous, NULL);
}

static bool was_told_to_stop;

struct running_job {
    pid_t pid;
    struct signal_monitor monitor;
    bool was_sent_stop; /* by us, since the last SIGCONT */
};

static bool must_pass_on(struct running_job *job, const siginfo_t *signal)
{
    int number = signal->si_signo;
    bool has_it = signal_monitor_has_seen(&job->monitor, number) || signal->si_pid == job->pid ||
                  signal->si_pid == job->monitor.pid;
    if (number == SIGCONT) {
        has_it &= !job->was_sent_stop;
        job->was_sent_stop = false;
    } else if (is_stop_signal(number)) {
        /* A SIGCONT that has come meanwhile cancels it, also for the monitor. */
        has_it |= is_pending(SIGCONT);
        job->was_sent_stop |= !has_it;
    }
    return !has_it;
}

static int wait_for(struct running_job *job, const sigset_t *awaited)
{
    for (int stopped_by = 0;;) {
        int status;
        if (waitpid(job->pid, &status, WNOHANG | WUNTRACED | WCONTINUED) == job->pid) {
            if (WIFEXITED(status) || WIFSIGNALED(status))
                return status;
            stopped_by = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
        }
        /* Our parent, such as a shell, can learn that the job has stopped only if we do. */
        if (stopped_by && !is_pending(SIGCONT)) {
            signal_monitor_expect_stop(&job->monitor);
            raise_with_default_action(stopped_by);
            stopped_by = 0;
        }
        siginfo_t signal;
        int number = sigwaitinfo(awaited, &signal);
        if (number <= 0 || number == SIGCHLD)
            continue;
        was_told_to_stop |= number == SIGINT || number == SIGTERM || number == SIGHUP;
        if (!must_pass_on(job, &signal))
            continue;
        if (signal.si_code == SI_QUEUE)
            sigqueue(job->pid, number, signal.si_value);
        else
            kill(job->pid, number);
    }
}

int job_fork_helper(pid_t *helper)
{
    int ends[2];
    *helper = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    *helper = fork();
    close(ends[*helper != 0]);
    return ends[*helper == 0];
}

bool job_was_told_to_stop(void)
{
    return was_told_to_stop || is_pending(SIGINT) || is_pending(SIGTERM) || is_pending(SIGHUP);
}

/* With the job gone, Ctrl-Z is for this process. Other signals stay blocked, so that they cannot
 * change its exit status. */
static void unblock_stop_signals(void)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTSTP);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    /* Any that is still pending was meant for the job. */
    while (sigtimedwait(&stops, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_UNBLOCK, &stops, NULL);
}

static int fail_to_run(const char *program)
{
    int code = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    command_fail("cannot run %s: %s", program, strerror(errno));
    return code;
}

int job_exec(char *const *command)
{
    execvp(command[0], command);
    return fail_to_run(command[0]);
}

int job_run(char *const *command, pid_t *pid)
{
    sigset_t awaited, previous;
    sigfillset(&awaited);
    sigprocmask(SIG_BLOCK, &awaited, &previous);
    /* Were it ignored, the job's status would be thrown away. */
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);

    pid_t runner = getpid();
    struct running_job job = {0};
    job.monitor.link = job_fork_helper(&job.monitor.pid);
    if (job.monitor.pid == 0) {
        signal_monitor_serve(job.monitor.link, runner);
        _exit(EXIT_DONE);
    }
    job.pid = *pid = fork();
    if (job.pid == 0) {
        /* SIGKILL cannot be passed on, and would otherwise leave the job holding its GPU. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGCHLD, inherited);
        sigprocmask(SIG_SETMASK, &previous, NULL);
        _exit(job_exec(command));
    }
    if (job.pid > 0) {
        signal_monitor_watch(&job.monitor, job.pid);
        int status = wait_for(&job, &awaited);
        close(job.monitor.link);
        unblock_stop_signals();
        return status;
    }
    return W_EXITCODE(fail_to_run(command[0]), 0);
}

int job_pass_on_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* ours would overwrite the job's */
    raise_with_default_action(WTERMSIG(wait_status));
    return EXIT_SIGNAL_BASE + WTERMSIG(wait_status);
}
