#include "cli/recording/job.h"

#include "cli/command.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128
};

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

void job_ignore_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        signal(passed_on[i], SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* What the terminal sends goes to the whole process group, so the job has it already. A hang-up
 * goes to the session's leader alone. */
static bool needs_passing_on(const siginfo_t *signal, pid_t job)
{
    if (signal->si_code == SI_KERNEL)
        return signal->si_signo == SIGHUP && getsid(0) == getpid();
    return signal->si_pid != job;
}

static int wait_for(pid_t job, const sigset_t *awaited)
{
    for (;;) {
        int status;
        if (waitpid(job, &status, WNOHANG) == job)
            return status;
        siginfo_t signal;
        if (sigwaitinfo(awaited, &signal) > 0 && signal.si_signo != SIGCHLD &&
            needs_passing_on(&signal, job))
            kill(job, signal.si_signo);
    }
}

int job_run(char *const *command)
{
    sigset_t awaited, previous;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        sigaddset(&awaited, passed_on[i]);
    sigprocmask(SIG_BLOCK, &awaited, &previous);
    /* Were it ignored, the job's status would be thrown away. */
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);

    pid_t job = fork();
    if (job == 0) {
        signal(SIGCHLD, inherited);
        sigprocmask(SIG_SETMASK, &previous, NULL);
        execvp(command[0], command);
    }
    if (job > 0)
        return wait_for(job, &awaited);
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
