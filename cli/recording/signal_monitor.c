#include "cli/recording/signal_monitor.h"

#include "tape/process.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SIGNAL_WAIT_NS = 50000000,
    LOOK_PERIOD_MS = 50,
    /* A scheduler that stops or continues every process takes a moment to reach them all. */
    LOOKS_UNTIL_SURE = 2,
};

struct request {
    enum {
        WATCH,
        ASK,
        EXPECT_STOP
    } kind;
    int number; /* a pid or a signal */
};

struct watch {
    pid_t runner, job;
    int looks_at_stopped_runner;
    bool has_job_stopped, has_sent_stop; /* since the runner was last continued */
};

/* Keeps the job stopped exactly while the runner is. */
static void look(struct watch *watch)
{
    if (!tape_is_stopped(watch->runner))
        watch->looks_at_stopped_runner = 0;
    else if (watch->looks_at_stopped_runner < LOOKS_UNTIL_SURE)
        watch->looks_at_stopped_runner++;
    if (watch->looks_at_stopped_runner < LOOKS_UNTIL_SURE)
        return;
    if (tape_is_stopped(watch->job))
        watch->has_job_stopped = true;
    else if (watch->has_job_stopped || tape_start_ticks(watch->job) < 0)
        kill(watch->runner, SIGCONT);
    else
        watch->has_sent_stop |= kill(watch->job, SIGSTOP) == 0;
}

/* Returns whether the monitor has had the signal too. */
static bool answer(struct watch *watch, int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    siginfo_t signal;
    bool got_it =
        sigtimedwait(&only, &signal, &(struct timespec){.tv_nsec = SIGNAL_WAIT_NS}) == number;
    if (number != SIGCONT)
        return got_it;
    /* The runner's SIGCONT was for us alone, and our SIGSTOP may have come after the group's. */
    got_it = got_it && signal.si_pid != watch->runner && !watch->has_sent_stop;
    *watch = (struct watch){.runner = watch->runner, .job = watch->job};
    return got_it;
}

void signal_monitor_serve(int link, pid_t runner)
{
    /* A monitor that is stopped would never notice that its link has closed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "signal-witness");
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fd != link)
            close(fd);
    }
    struct watch watch = {.runner = runner};
    for (struct request request;;) {
        if (poll(&(struct pollfd){link, POLLIN, 0}, 1, watch.job ? LOOK_PERIOD_MS : -1) <= 0) {
            if (watch.job)
                look(&watch);
        } else if (read(link, &request, sizeof(request)) != sizeof(request)) {
            return;
        } else if (request.kind == WATCH) {
            watch.job = request.number;
        } else if (request.kind == EXPECT_STOP) {
            watch.has_job_stopped = true;
        } else {
            bool got_it = answer(&watch, request.number);
            send(link, &got_it, sizeof(got_it), MSG_NOSIGNAL);
        }
    }
}

static bool tell(const struct signal_monitor *monitor, struct request request)
{
    return send(monitor->link, &request, sizeof(request), MSG_NOSIGNAL) > 0;
}

void signal_monitor_watch(const struct signal_monitor *monitor, pid_t job)
{
    tell(monitor, (struct request){WATCH, job});
}

bool signal_monitor_has_seen(const struct signal_monitor *monitor, int number)
{
    if (!tell(monitor, (struct request){ASK, number}))
        return false;
    /* SIGSTOP for the group stops the monitor too, and SIGCONT may have come for us alone. */
    while (poll(&(struct pollfd){monitor->link, POLLIN, 0}, 1, LOOK_PERIOD_MS) == 0) {
        if (tape_is_stopped(monitor->pid))
            kill(monitor->pid, SIGCONT);
    }
    bool got_it = false;
    return read(monitor->link, &got_it, sizeof(got_it)) > 0 && got_it;
}

void signal_monitor_expect_stop(const struct signal_monitor *monitor)
{
    tell(monitor, (struct request){.kind = EXPECT_STOP});
}
