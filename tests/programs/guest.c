/* Does what a real job may do to a preloaded library. Usage: guest SCENARIO [ARGUMENT]
 * Exits with 1 if it notices the agent. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <steptape.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Long enough for the agent to have written what was recorded. */
enum {
    SETTLE_US = 500000,
    THREADS = 1000,
    OPEN_FILES = 16,
    MAX_VARIABLES = 1024,
    FORKS = 200
};

static void take_steps(long count)
{
    for (long step = 0; step < count; step++) {
        steptape_op_end(steptape_op_start("work", 0));
        steptape_step();
    }
}

static void *one_range(void *unused)
{
    steptape_range_push("short-lived");
    steptape_range_pop();
    return unused;
}

static int use_threads(void)
{
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, one_range, NULL) || pthread_join(thread, NULL))
            return 1;
    }
    steptape_step();
    return 0;
}

static int fork_children(void)
{
    take_steps(3);
    for (int trains = 0; trains <= 1; trains++) {
        pid_t child = fork();
        if (child == 0) {
            take_steps(trains ? 2 : 0);
            exit(0);
        }
        int status;
        if (waitpid(child, &status, 0) != child || status)
            return 1;
    }
    take_steps(4);
    return 0;
}

static volatile sig_atomic_t child_signals;

static void count_signal(int number)
{
    child_signals += number == SIGCHLD;
}

static int look_for_children(void)
{
    signal(SIGCHLD, count_signal);
    errno = EDOM;
    take_steps(3);
    if (errno != EDOM)
        return 1;
    usleep(SETTLE_US);
    return waitpid(-1, NULL, WNOHANG | __WALL) != -1 || errno != ECHILD || child_signals;
}

static int reuse_descriptors(const char *path)
{
    take_steps(3);
    usleep(SETTLE_US);
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
    for (int i = 0; i < OPEN_FILES; i++)
        open(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
    take_steps(3);
    usleep(SETTLE_US);
    struct stat file;
    return stat(path, &file) != 0 || file.st_size != 0;
}

static int die_inside_an_op(void)
{
    take_steps(3);
    steptape_op_start("doomed", 0);
    usleep(SETTLE_US);
    return raise(SIGKILL);
}

/* Goes on when its input ends. */
static int pause_midway(void)
{
    take_steps(3);
    usleep(SETTLE_US);
    puts("paused");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    take_steps(3);
    usleep(SETTLE_US);
    return 0;
}

static int reap_everything(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    take_steps(3);
    usleep(SETTLE_US);
    return wait(NULL) != -1;
}

static int replace_stderr(const char *path)
{
    take_steps(3);
    usleep(SETTLE_US);
    close(STDERR_FILENO);
    return open(path, O_WRONLY | O_CREAT, 0666) != STDERR_FILENO;
}

static volatile sig_atomic_t interrupts;

static void count_interrupt(int number)
{
    interrupts += number == SIGINT;
}

static int print_interrupt_count(void)
{
    signal(SIGINT, count_interrupt);
    int status = pause_midway();
    printf("%d\n", (int)interrupts);
    return status;
}

/* The functions that take an environment are given one more variable, which the new guest prints.
 */
static int exec_by(const char *function, const char *program)
{
    char *arguments[] = {"guest", "execed", NULL}, *environment[MAX_VARIABLES] = {"GIVEN=yes"};
    for (int i = 0; environ[i] && i + 2 < MAX_VARIABLES; i++)
        environment[i + 1] = environ[i];
    if (strcmp(function, "execl") == 0)
        return execl(program, arguments[0], arguments[1], NULL);
    if (strcmp(function, "execle") == 0)
        return execle(program, arguments[0], arguments[1], NULL, environment);
    if (strcmp(function, "execlp") == 0)
        return execlp(basename(program), arguments[0], arguments[1], NULL);
    if (strcmp(function, "execvp") == 0)
        return execvp(basename(program), arguments);
    if (strcmp(function, "fexecve") == 0)
        return fexecve(open(program, O_RDONLY | O_CLOEXEC), arguments, environment);
    /* By name, since an old glibc lacks it. */
    int (*exec_at)(int, const char *, char **, char **, int) = dlsym(RTLD_DEFAULT, "execveat");
    if (strcmp(function, "execveat") == 0)
        return exec_at(open("/", O_PATH | O_CLOEXEC), program + 1, arguments, environment, 0);
    return execv(program, arguments);
}

static int become_another_program(const char *function, const char *self)
{
    take_steps(3);
    if (exec_by(function, "/no/such-program") != -1 ||
        errno != (*function == 'f' ? EINVAL : ENOENT) || exec_by(function, "/usr/.") != -1)
        return 1;
    take_steps(1);
    return exec_by(function, self);
}

static int go_on_after_exec(void)
{
    take_steps(5);
    return puts(getenv("GIVEN") ? "given" : "inherited") < 0;
}

static int become_a_daemon(void)
{
    take_steps(3);
    if (daemon(false, false) != 0)
        return 1;
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    take_steps(5);
    return 0;
}

static void *exit_soon(void *unused)
{
    take_steps(3);
    exit(5);
    return unused;
}

static void *run_ops(void *unused)
{
    for (;;) {
        steptape_op_end(steptape_op_start("busy", 0));
        usleep(50);
    }
    return unused;
}

static int exit_from_another_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, exit_soon, NULL) == 0)
        run_ops(NULL);
    return 1;
}

static int fork_amid_recording(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_ops, NULL) != 0 || pthread_detach(thread) != 0)
        return 1;
    for (int i = 0; i < FORKS; i++) {
        take_steps(1);
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        int status;
        if (waitpid(child, &status, 0) != child || status)
            return 1;
    }
    return 0;
}

static void end_early(bool with_exit)
{
    take_steps(3);
    if (with_exit)
        _exit(0);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    if (strcmp(scenario, "threads") == 0)
        return use_threads();
    if (strcmp(scenario, "fork") == 0)
        return fork_children();
    if (strcmp(scenario, "children") == 0)
        return look_for_children();
    if (strcmp(scenario, "descriptors") == 0 && argc > 2)
        return reuse_descriptors(argv[2]);
    if (strcmp(scenario, "subreaper") == 0)
        return reap_everything();
    if (strcmp(scenario, "stderr") == 0 && argc > 2)
        return replace_stderr(argv[2]);
    if (strcmp(scenario, "interrupts") == 0)
        return print_interrupt_count();
    if (strcmp(scenario, "_exit") == 0 || strcmp(scenario, "pthread_exit") == 0)
        end_early(*scenario == '_');
    if (strcmp(scenario, "exec") == 0)
        return become_another_program(argc > 2 ? argv[2] : "execv", argv[0]);
    if (strcmp(scenario, "execed") == 0)
        return go_on_after_exec();
    if (strcmp(scenario, "daemon") == 0)
        return become_a_daemon();
    if (strcmp(scenario, "thread-exit") == 0)
        return exit_from_another_thread();
    if (strcmp(scenario, "busy-fork") == 0)
        return fork_amid_recording();
    if (strcmp(scenario, "killed") == 0)
        return die_inside_an_op();
    if (strcmp(scenario, "pause") == 0)
        return pause_midway();
    if (strcmp(scenario, "steps") != 0 || argc < 3)
        return 2;
    take_steps(strtol(argv[2], NULL, 10));
    puts("done");
    return 0;
}
