#include "cli/recording/job.h"

#include "cli/command.h"

#include <errno.h>
#include <signal.h>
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

enum {
    WITNESS_WAIT_NS = 50000000
};

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

void job_ignore_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        signal(passed_on[i], SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* A signal for the whole process group, or for each process of a scheduler's job, has reached the
 * job already, and a second one could interrupt its handler. Nothing in a signal says whether it
 * was that kind, so an idle process beside the job says whether it got the same one. */
static void bear_witness(int link)
{
    prctl(PR_SET_NAME, "signal-witness");
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    for (int number; read(link, &number, sizeof(number)) == sizeof(number);) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        bool got_it =
            sigtimedwait(&only, NULL, &(struct timespec){.tv_nsec = WITNESS_WAIT_NS}) == number;
        send(link, &got_it, sizeof(got_it), MSG_NOSIGNAL);
    }
}

static bool was_witnessed(int witness, int number)
{
    bool got_it = false;
    return send(witness, &number, sizeof(number), MSG_NOSIGNAL) > 0 &&
           read(witness, &got_it, sizeof(got_it)) > 0 && got_it;
}

static bool was_told_to_stop;

static bool asks_to_stop(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP;
}

static int wait_for(pid_t job, const sigset_t *awaited, int witness)
{
    for (;;) {
        int status;
        if (waitpid(job, &status, WNOHANG) == job)
            return status;
        siginfo_t signal;
        if (sigwaitinfo(awaited, &signal) <= 0 || signal.si_signo == SIGCHLD)
            continue;
        was_told_to_stop |= asks_to_stop(signal.si_signo);
        if (!was_witnessed(witness, signal.si_signo) && signal.si_pid != job)
            kill(job, signal.si_signo);
    }
}

int job_fork_helper(bool *is_helper)
{
    int ends[2];
    *is_helper = false;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    *is_helper = fork() == 0;
    close(ends[!*is_helper]);
    return ends[*is_helper];
}

bool job_was_told_to_stop(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        was_told_to_stop |= asks_to_stop(passed_on[i]) && sigismember(&pending, passed_on[i]);
    return was_told_to_stop;
}

int job_run(char *const *command, pid_t *pid)
{
    sigset_t awaited, previous;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        sigaddset(&awaited, passed_on[i]);
    sigprocmask(SIG_BLOCK, &awaited, &previous);
    /* Were it ignored, the job's status would be thrown away. */
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);

    bool is_witness;
    int witness = job_fork_helper(&is_witness);
    if (is_witness) {
        bear_witness(witness);
        _exit(EXIT_DONE);
    }
    pid_t job = *pid = fork();
    if (job == 0) {
        /* SIGKILL cannot be passed on, and would otherwise leave the job holding its GPU. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGCHLD, inherited);
        sigprocmask(SIG_SETMASK, &previous, NULL);
        execvp(command[0], command);
    }
    if (job > 0)
        return wait_for(job, &awaited, witness);
    int code = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    command_fail("cannot run %s: %s", command[0], strerror(errno));
    if (job == 0)
        _exit(code);
    return W_EXITCODE(code, 0);
}

int job_pass_on_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* ours would overwrite the job's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return EXIT_SIGNAL_BASE + number;
}
