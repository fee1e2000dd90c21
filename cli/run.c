/* `run` leaves the job and its follower to other processes, and only waits. So nothing that
 * happens to the follower can change how the job ends. */
#include "cli/command.h"
#include "cli/recording/environment.h"
#include "cli/recording/follower.h"
#include "cli/recording/job.h"
#include "cli/recording/results.h"
#include "cli/render/text.h"
#include "tape/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* For other ranks in the same folder, and the job's stragglers, before we leave them behind. */
enum {
    WAIT_FOR_OTHERS_MS = 1000,
    WAIT_FOR_RESULTS_MS = 30000,
};

/* Creates nothing that stays: a job with nothing to record leaves no files. */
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

static int by_rank(const void *a, const void *b)
{
    return ORDER((uint64_t)((const struct finished *)a)->rank,
                 (uint64_t)((const struct finished *)b)->rank);
}

static void print_hint(const char *run_folder)
{
    text_line(stderr, "steptape: for the results, run `steptape summary %s`", run_folder);
}

static void print_summaries(struct follower *follower)
{
    bool printed = false;
    array_sort(follower->finished, by_rank);
    array_for_each (finished, follower->finished) {
        fputs(finished->summary, stderr);
        printed |= *finished->summary != '\0';
    }
    char **tapes = input_list_tapes(follower->run_folder);
    if (tapes && !printed)
        print_hint(follower->run_folder);
    input_free_paths(tapes);
}

static void let_go_of(int fd)
{
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, fd);
    if (nothing != fd)
        close(nothing);
}

/* The parent shuts `link` down when the job has ended, and we close it when the results are out. */
static void follow_job(const char *run_folder, int link, bool is_quiet)
{
    job_ignore_signals();
    let_go_of(STDIN_FILENO);
    let_go_of(STDOUT_FILENO);
    struct follower follower;
    follower_init(&follower, run_folder);
    while (poll(&(struct pollfd){link, POLLIN, 0}, 1, FOLLOWER_POLL_MS) <= 0)
        follower_poll(&follower);
    for (int waited = 0; follower_poll(&follower) && waited < WAIT_FOR_OTHERS_MS;
         waited += FOLLOWER_POLL_MS)
        usleep(FOLLOWER_POLL_MS * 1000);
    if (!is_quiet)
        print_summaries(&follower);

    let_go_of(STDERR_FILENO);
    setsid();
    close(link);
    follower_finish(&follower);
}

/* Returns our end of the link, or -1. */
static int start_follower(const char *run_folder, bool is_quiet)
{
    bool is_follower;
    int link = job_fork_helper(&is_follower);
    if (is_follower) {
        follow_job(run_folder, link, is_quiet);
        _exit(EXIT_DONE);
    }
    return link;
}

/* A follower that is stuck, say on a stalled disk, must not keep the job's allocation. */
static void wait_for_results(int link, const char *run_folder)
{
    shutdown(link, SHUT_WR);
    for (int waited = 0; poll(&(struct pollfd){link, POLLIN, 0}, 1, FOLLOWER_POLL_MS) <= 0;
         waited += FOLLOWER_POLL_MS) {
        if (waited > WAIT_FOR_RESULTS_MS ||
            (waited > WAIT_FOR_OTHERS_MS && job_was_told_to_stop())) {
            print_hint(run_folder);
            break;
        }
    }
    close(link);
}

static int prepare(const struct options *options, const char *run_folder, struct error *error)
{
    int status = check_writable(run_folder, error);
    if (!status)
        status = environment_set_for_recording(run_folder, error);
    if (status)
        return status;
    if (options->cupti)
        setenv("STEPTAPE_CUPTI", options->cupti, true);
    if (options->step_marker)
        setenv("STEPTAPE_STEP_MARKER", options->step_marker, true);
    if (options->shapes)
        setenv("STEPTAPE_SHAPES", "1", true);
    char *aside = results_set_aside(run_folder, tape_rank(), true);
    if (aside)
        text_line(stderr, "steptape: moved the earlier run to %s", aside);
    free(aside);
    return 0;
}

static int run(const struct options *options)
{
    if (!options->operand_count)
        return command_fail("run needs a command: `steptape run -- python train.py`");
    char run_folder[PATH_MAX];
    const char *pattern = options->output ? options->output : getenv("STEPTAPE_OUTPUT");
    int status = tape_run_folder(run_folder, pattern);
    if (status)
        return command_fail("bad output folder \"%s\": %s", pattern ? pattern : "",
                            tape_run_folder_error(status));

    const char *quiet = getenv("STEPTAPE_QUIET");
    bool is_quiet = options->quiet || (quiet && *quiet && strcmp(quiet, "0") != 0);
    struct error error;
    int link = -1;
    if (prepare(options, run_folder, &error))
        text_line(stderr, "steptape: warning: %s; the job goes on unrecorded", error.text);
    else
        link = start_follower(run_folder, is_quiet);
    int wait_status = job_run(options->operands);
    if (link >= 0)
        wait_for_results(link, run_folder);
    return job_pass_on_status(wait_status);
}

const struct command run_command = {
    "run",
    "Record a job",
    "Usage: steptape run [-o DIR] [--shapes] [--quiet] [--cupti FILE] [--step-marker REGEX]\n"
    "                    -- COMMAND [ARGUMENT...]\n\n"
    "Runs the command unchanged and records it, with the processes that it starts. Exits as the\n"
    "command does. LD_PRELOAD=libsteptape.so does the same, with the variables below.\n\n"
    "  -o, --output DIR  The run folder (STEPTAPE_OUTPUT); by default a new one in steptape-out.\n"
    "                    %h is the host, %p the pid and %q{VAR} a variable. Ranks may share it.\n"
    "  --shapes          Also record the shapes and dtypes of ops' inputs (STEPTAPE_SHAPES=1).\n"
    "  --quiet           Print no summary at the end (STEPTAPE_QUIET=1).\n"
    "  --cupti FILE      Use this libcupti, or with `none` leave CUPTI alone (STEPTAPE_CUPTI).\n"
    "  --step-marker REGEX\n"
    "                    End a step wherever a range or op with a matching name ends\n"
    "                    (STEPTAPE_STEP_MARKER).\n\n"
    "  steptape run -o out -- python train.py\n",
    OPTION_OUTPUT | OPTION_SHAPES | OPTION_QUIET | OPTION_CUPTI | OPTION_STEP_MARKER |
        OPERANDS_ARE_A_COMMAND,
    run,
};
