/* `run` leaves the job and its follower to other processes, and only waits. So nothing that
 * happens to the follower can change how the job ends. */
#include "cli/commands/command.h"
#include "cli/format/text.h"
#include "cli/recording/earlier_runs.h"
#include "cli/recording/environment.h"
#include "cli/recording/job.h"
#include "cli/recording/job_end.h"
#include "tape/folder.h"
#include "tape/live.h"
#include "tape/options.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

struct run_options {
    bool exec;
};

enum {
    WAIT_IF_TOLD_TO_STOP_MS = 2000,
    WAIT_FOR_RESULTS_MS = 30000,
};

/* This creates nothing that stays, so a job with nothing to record leaves no files. */
static int check_writable(const char *run_folder, struct error *error)
{
    char existing[PATH_MAX], trial[PATH_MAX];
    strcpy(existing, run_folder);
    while (*existing && access(existing, F_OK) != 0 && errno == ENOENT)
        *strrchr(existing, '/') = '\0';
    int status = tape_path(trial, "%s/.steptape-XXXXXX", existing);
    if (!status && (!mkdtemp(trial) || rmdir(trial) != 0))
        status = -errno;
    return status
               ? error_set(error, status, "cannot write to %s: %s", run_folder, strerror(-status))
               : 0;
}

/* Points all other descriptors at /dev/null, since a reader of the job's pipes waits for them. */
static void release_files_except(int first, int second)
{
    DIR *open_files = opendir("/proc/self/fd");
    int nothing = open("/dev/null", O_RDWR);
    for (const struct dirent *entry; open_files && (entry = readdir(open_files));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && fd != first && fd != second && fd != dirfd(open_files))
            dup2(nothing, fd);
    }
    if (open_files)
        closedir(open_files);
}

/* Returns our end of a socket. Closing it tells the follower that no more tapes will start. */
static int start_follower(const char *run_folder)
{
    pid_t helper;
    int link = job_fork_helper(&helper);
    if (helper)
        return link;
    job_ignore_signals();
    setsid();
    release_files_except(link, link);
    struct follower follower;
    follower_init(&follower, run_folder);
    while (poll(&(struct pollfd){link, POLLIN, 0}, 1, FOLLOWER_POLL_MS) <= 0)
        follower_poll(&follower);
    follower_finish(&follower);
    _exit(EXIT_DONE);
}

/* Returns our end of a socket, which closes once the summaries have been printed. */
static int start_reporter(const char *run_folder, const struct ended_job *job)
{
    pid_t helper;
    int link = job_fork_helper(&helper);
    if (helper)
        return link;
    job_ignore_signals();
    release_files_except(link, STDERR_FILENO);
    struct follower follower;
    follower_init(&follower, run_folder);
    job_end_report(&follower, job);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    setsid();
    close(link);
    follower_finish(&follower);
    _exit(EXIT_DONE);
}

/* A helper that is stuck, say on a stalled disk, must not hold on to the job's nodes. */
static void wait_for_results(int link, const char *run_folder)
{
    for (int waited = 0; poll(&(struct pollfd){link, POLLIN, 0}, 1, FOLLOWER_POLL_MS) <= 0;
         waited += FOLLOWER_POLL_MS) {
        if (waited > (job_was_told_to_stop() ? WAIT_IF_TOLD_TO_STOP_MS : WAIT_FOR_RESULTS_MS)) {
            job_end_print_hint(run_folder);
            break;
        }
    }
    close(link);
}

/* Each of the job's processes would warn of a bad folder, so the job is not told of one. */
static int prepare_prometheus(void)
{
    const char *pattern = getenv(TAPE_PROMETHEUS_VARIABLE);
    char path[PATH_MAX];
    if (!pattern || !*pattern)
        return EXIT_DONE;
    int status = tape_run_folder(path, pattern);
    if (status)
        return command_fail("bad --prometheus \"%s\": %s", pattern, tape_run_folder_error(status));
    if (!(status = tape_prometheus_check(path))) {
        tape_export_path(TAPE_PROMETHEUS_VARIABLE, path, setenv);
        return EXIT_DONE;
    }
    char folder[PATH_MAX];
    tape_prometheus_folder(folder, path);
    text_line(stderr,
              "steptape: warning: cannot write a Prometheus file in the folder %s: %s; the job is "
              "recorded without it",
              folder, strerror(-status));
    unsetenv(TAPE_PROMETHEUS_VARIABLE);
    return EXIT_DONE;
}

/* `runner` is 0 if no `run` will wait for the job. */
static int prepare(const char *run_folder, pid_t runner, struct error *error)
{
    int status = check_writable(run_folder, error);
    if (!status)
        status = environment_set_for_recording(run_folder, runner, error);
    if (status)
        return status;
    char *aside = earlier_run_set_aside(run_folder, NULL);
    if (aside)
        text_line(stderr, "steptape: moved the earlier run to %s", aside);
    free(aside);
    return 0;
}

static int run_job(char *const *command, const char *run_folder, bool is_exec)
{
    struct error error;
    int link = -1;
    if (run_folder && prepare(run_folder, is_exec ? 0 : getpid(), &error))
        text_line(stderr, "steptape: warning: %s; the job goes on unrecorded", error.text);
    else if (run_folder && !is_exec)
        link = start_follower(run_folder);
    if (is_exec)
        return job_exec(command);
    struct ended_job job = {.runner = getpid(), .is_quiet = tape_option_is_on("STEPTAPE_QUIET")};
    job.wait_status = job_run(command, &job.pid);
    if (link >= 0) {
        shutdown(link, SHUT_RDWR); /* other helpers have inherited it */
        close(link);
        link = start_reporter(run_folder, &job);
    }
    if (link >= 0)
        wait_for_results(link, run_folder);
    return job_pass_on_status(job.wait_status);
}

static int run(struct options *options)
{
    const struct run_options *own = options->own;
    if (!options->operand_count)
        return command_fail("run needs a command: `steptape run -- python train.py`");
    if (tape_option_is_on("STEPTAPE_DISABLE"))
        return run_job(options->operands, NULL, own->exec);
    struct tape_options recording;
    const struct tape_option_fault *fault = tape_options_load(&recording);
    if (fault)
        return command_fail("--%s (%s) takes %s, not \"%s\"", fault->flag, fault->variable,
                            fault->expected, getenv(fault->variable));
    char run_folder[PATH_MAX];
    const char *pattern = options->output ? options->output : getenv("STEPTAPE_OUTPUT");
    int status = tape_run_folder(run_folder, pattern);
    if (status)
        return command_fail("bad output folder \"%s\": %s", pattern ? pattern : "",
                            tape_run_folder_error(status));
    return prepare_prometheus() ?: run_job(options->operands, run_folder, own->exec);
}

static const struct option_spec recording_options[] = {
    OUTPUT_OPTION,
    {"quiet", .kind = OPTION_VARIABLE_FLAG},
    {"shapes", .kind = OPTION_VARIABLE_FLAG},
    {"disable", .kind = OPTION_VARIABLE_FLAG},
    {"cupti", .kind = OPTION_VARIABLE},
    {"step-marker", .kind = OPTION_VARIABLE, .check = step_marker_check},
    {"steps", .kind = OPTION_VARIABLE},
    {"every", .kind = OPTION_VARIABLE},
    {"ranks", .kind = OPTION_VARIABLE},
    {"without", .kind = OPTION_VARIABLE},
    {"spool", .kind = OPTION_VARIABLE},
    {"max-size", .kind = OPTION_VARIABLE},
    {"min-free", .kind = OPTION_VARIABLE},
    {"max-overhead", .kind = OPTION_VARIABLE},
    {"prometheus", .kind = OPTION_VARIABLE},
    OWN_OPTION("exec", run_options, exec),
    {"peak-tflops", .kind = OPTION_VARIABLE},
    {"peak-gbps", .kind = OPTION_VARIABLE},
    {0},
};

const struct command run_command = {
    "run",
    "Record a job",
    "Usage: steptape run [-o DIR] [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
    "Runs the command unchanged and records it, with the processes that it starts. Exits as the\n"
    "command does. LD_PRELOAD=libsteptape.so records a job too. Options are also environment\n"
    "variables: --max-size is STEPTAPE_MAX_SIZE, for example.\n\n"
    "  -o, --output DIR      The run folder; by default a new one in steptape-out. %h is the\n"
    "                        host, %p the pid and %q{VAR} a variable. Ranks may share it.\n"
    "  --max-overhead 1%     Recording ops slows a step. After step 99, record them in only as\n"
    "                        many steps as keeps the job's slowdown to this share; `off` records\n"
    "                        them in all. Steps, kernels and memory are always recorded.\n"
    "  --steps 10-20,100     Instead, record ops only in these steps and step 0.\n"
    "  --every N             Instead, record ops in every Nth step.\n"
    "  --step-marker REGEX   End a step wherever a range or op with a matching name ends.\n"
    "  --shapes              Also record the shapes and dtypes of ops' inputs.\n"
    "  --without ops,nvtx    Leave out any of ops, python, memory, cupti, nvtx, flops and nvml.\n"
    "  --ranks 0,8-15        Record only these ranks.\n"
    "  --max-size 1G         The most disk space for each process. Beyond it, the oldest events\n"
    "                        are deleted, and totals still cover the whole run. All recordings on\n"
    "                        a volume together use at most a tenth of its free space.\n"
    "  --min-free 2G         Instead of that tenth, stop recording when less than this is left.\n"
    "  --spool DIR           Write the raw events here while the job runs, or with `none` in the\n"
    "                        run folder. The default is a local folder if the run folder is on a\n"
    "                        network file system.\n"
    "  --peak-tflops N       Each GPU's dense peak in the job's dtype, for the MFU of a GPU that\n"
    "                        steptape does not know. The recording keeps it.\n"
    "  --peak-gbps N         Each GPU's memory bandwidth in GB/s, for a GPU that steptape does\n"
    "                        not know. The recording keeps it.\n"
    "  --prometheus DIR      Keep a file of live metrics in the folder of the node exporter's\n"
    "                        textfile collector. A name that ends in .prom is the file itself.\n"
    "  --exec                Replace steptape's process with the command, instead of staying as\n"
    "                        its parent. This option has no environment variable.\n"
    "  --cupti FILE          Use this libcupti.\n"
    "  --quiet               Print no summary at the end.\n"
    "  --disable             Only run the command.\n\n"
    "  steptape run -o out -- python train.py\n"
    "  steptape run -o out --every 100 --max-size 200M -- torchrun --nproc-per-node 8 train.py\n",
    .run = run,
    .options = recording_options,
    .runs_a_program = true,
};
