/* `doctor` records `steptape probe`, a small CUDA job, and reads from its tape what worked. */
#include "cli/commands/command.h"
#include "cli/commands/next.h"
#include "cli/commands/probe.h"
#include "cli/format/json.h"
#include "cli/format/text.h"
#include "cli/recording/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <unistd.h>

struct doctor_options {
    bool self_test, preload_path;
};

enum {
    PROBE_TIME_LIMIT_S = 60,
    MOST_LOST_MS = 500 /* a kill may lose finished kernels of this total length */
};

/* MISSING limits what can be recorded here. FAILED is a fault, and sets the exit status. */
enum verdict {
    OK,
    MISSING,
    FAILED
};

struct checkup {
    cJSON *checks; /* NULL without --json */
    enum verdict worst;
};

static __attribute__((format(printf, 4, 5))) void
report(struct checkup *checkup, const char *check, enum verdict verdict, const char *format, ...)
{
    static const char *const verdicts[] = {"ok", "missing", "failed"};
    static const enum style styles[] = {STYLE_GOOD, STYLE_WARNING, STYLE_BAD};
    struct error detail;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail.text, sizeof(detail.text), format, arguments);
    va_end(arguments);
    checkup->worst = MAX(checkup->worst, verdict);
    if (checkup->checks) {
        cJSON *row = json_append_object(checkup->checks);
        cJSON_AddStringToObject(row, "check", check);
        cJSON_AddStringToObject(row, "status", verdicts[verdict]);
        cJSON_AddStringToObject(row, "detail", detail.text);
    } else {
        text_item(stdout, styles[verdict], text_label("%-8s %-10s ", verdicts[verdict], check).text,
                  "%s", detail.text);
    }
}

/* Returns a wait status. */
static int run_probe(const char *run_folder, const char *argument)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        struct error error;
        /* Its warnings are on the tape. */
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        alarm(PROBE_TIME_LIMIT_S);
        if (!environment_set_for_recording(run_folder, -1, &error))
            execl("/proc/self/exe", "steptape", "probe", argument, NULL);
        _exit(EXIT_BAD_USAGE);
    }
    int status = W_EXITCODE(EXIT_BAD_USAGE, 0);
    if (child > 0)
        waitpid(child, &status, 0);
    return status;
}

static bool check_driver(struct checkup *checkup, int wait_status, enum verdict if_absent)
{
    int status = WEXITSTATUS(wait_status);
    if (WIFSIGNALED(wait_status))
        report(checkup, "driver", FAILED, "a small CUDA job under the agent died of signal %d (%s)",
               WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
    else if (status == PROBE_NO_DRIVER)
        report(checkup, "driver", if_absent,
               "NVIDIA's driver (libcuda.so.1) cannot be loaded, so only ops, ranges and host "
               "memory can be recorded");
    else if (status == PROBE_NO_DEVICE)
        report(checkup, "driver", if_absent,
               "CUDA finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    else if (status != PROBE_DONE && status != PROBE_WRONG_RESULT)
        report(
            checkup, "driver", FAILED,
            "a small CUDA job could not run; check that nvidia-smi works and that the GPU is free");
    else
        report(checkup, "driver", OK, "CUDA starts");
    return !WIFSIGNALED(wait_status) && (status == PROBE_DONE || status == PROBE_WRONG_RESULT);
}

static bool check_cupti(struct checkup *checkup, const struct profile *profile,
                        enum verdict if_absent)
{
    if (profile && profile->process.cupti_path) {
        report(checkup, "cupti", OK, "%s, API version %" PRId64,
               profile_text(profile, profile->process.cupti_path), profile->process.cupti_version);
        array_for_each (device, profile->devices)
            report(checkup, text_device(device->device).text, OK, "%s, %s%s",
                   profile_text(profile, device->name), text_bytes(device->memory_bytes).text,
                   profile_is_simulated(profile) ? " (SIMULATED)" : "");
        return true;
    }
    if (profile && arrlen(profile->warnings))
        report(checkup, "cupti", if_absent,
               "%s. A job that brings its own CUPTI, as PyTorch does, may still have its kernels "
               "recorded.",
               profile_text(profile, profile->warnings[0].text));
    else
        report(checkup, "cupti", if_absent,
               "the driver did not load the agent; CUDA_INJECTION64_PATH may be another tool's");
    return false;
}

static void check_count(struct checkup *checkup, const char *check, int64_t recorded,
                        int64_t expected)
{
    report(checkup, check, recorded == expected ? OK : FAILED,
           "%" PRId64 " of %" PRId64 " recorded", recorded, expected);
}

static void check_recording(struct checkup *checkup, const struct profile *profile,
                            bool computed_right)
{
    const struct work_totals *totals = &profile->totals;
    check_count(checkup, "kernels", totals->count[TAPE_KERNEL], PROBE_KERNELS);
    check_count(checkup, "copies", totals->count[TAPE_COPY], PROBE_COPIES);
    check_count(checkup, "memsets", totals->count[TAPE_MEMSET], PROBE_MEMSETS);

    const struct memory *memory = profile_find_memory(profile, 0, LEVEL_DRIVER);
    int64_t peak = memory ? memory->peak_allocated : 0;
    report(checkup, "memory", peak >= PROBE_BYTES ? OK : FAILED,
           "recorded a peak of %s, after a test block of %s was allocated", text_bytes(peak).text,
           text_bytes(PROBE_BYTES).text);

    int64_t sum = totals->sum_ns[TAPE_KERNEL],
            wall = profile->process.last_time - profile->process.first_time;
    report(checkup, "times", sum > 0 && sum < wall ? OK : FAILED, "kernels took %s of the job's %s",
           text_time(sum).text, text_time(wall).text);
    if (!arrlen(profile->losses))
        report(checkup, "launches", OK, "each kernel has its launch, and nothing was lost");
    array_for_each (loss, profile->losses)
        report(checkup, "launches", FAILED, "%s: %" PRId64, profile_text(profile, loss->cause),
               loss->count);

    if (profile_is_simulated(profile))
        report(checkup, "result", MISSING, "not checked, because simgpu computes nothing");
    else
        report(checkup, "result", computed_right ? OK : FAILED, "the kernel's output is %s",
               computed_right ? "right" : "wrong");
}

/* A trial is one execution of the probe, with its recording in a temporary folder. */
struct trial {
    char *folder;
    int wait_status;
    struct input input;
    const struct profile *profile; /* NULL if it left no tape */
};

/* A failure is reported under the name of `check`, and leaves nothing to free. */
static bool trial_run(struct trial *trial, const char *argument, struct checkup *checkup,
                      const char *check)
{
    const char *temporary = getenv("TMPDIR");
    trial->folder = must_format("%s/steptape-doctor-XXXXXX",
                                temporary && *temporary == '/' ? temporary : "/tmp");
    if (!mkdtemp(trial->folder)) {
        report(checkup, check, FAILED, "cannot create %s: %s", trial->folder, strerror(errno));
        free(trial->folder);
        return false;
    }
    trial->wait_status = run_probe(trial->folder, argument);
    struct error error;
    trial->profile = input_load(&trial->input, &trial->folder, 1, &reduce_defaults, &error)
                         ? NULL
                         : trial->input.processes[0];
    return true;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk)
{
    (void)file, (void)type, (void)walk;
    return remove(path);
}

static void trial_free(struct trial *trial)
{
    input_free(&trial->input);
    nftw(trial->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(trial->folder);
}

/* CUPTI holds back any buffer that has an unfinished kernel, and a busy GPU always has one. */
static void check_delivery(struct checkup *checkup)
{
    struct trial trial;
    if (!trial_run(&trial, PROBE_BUSY, checkup, "delivery"))
        return;
    if (WIFSIGNALED(trial.wait_status) && WTERMSIG(trial.wait_status) == SIGKILL) {
        /* A few more may have ended before the kill took effect. */
        int64_t kept = trial.profile ? trial.profile->totals.count[TAPE_KERNEL] : 0;
        kept = MIN(kept, PROBE_BUSY_FINISHED);
        int64_t lost_ms = (PROBE_BUSY_FINISHED - kept) * PROBE_BUSY_KERNEL_MS;
        report(checkup, "delivery", lost_ms <= MOST_LOST_MS ? OK : FAILED,
               "a job killed on a busy GPU kept %" PRId64
               " of %d finished kernels; it lost %" PRId64
               " ms of them, and up to %d ms is allowed",
               kept, PROBE_BUSY_FINISHED, lost_ms, MOST_LOST_MS);
    } else {
        report(checkup, "delivery", FAILED, "a job that keeps the GPU busy could not run");
    }
    trial_free(&trial);
}

static void check_gpu(struct checkup *checkup, bool self_test)
{
    struct trial trial;
    if (!trial_run(&trial, self_test ? "--self-test" : NULL, checkup, "driver"))
        return;
    enum verdict if_absent = self_test ? FAILED : MISSING;
    if (check_driver(checkup, trial.wait_status, if_absent) &&
        check_cupti(checkup, trial.profile, if_absent) && self_test) {
        check_recording(checkup, trial.profile, WEXITSTATUS(trial.wait_status) == PROBE_DONE);
        check_delivery(checkup);
    }
    trial_free(&trial);
}

static void check_host_sources(struct checkup *checkup, const char *agent)
{
    report(checkup, "pytorch", OK,
           "the hooks are built in; whether torch is installed is not checked");
    const char *nvtx = getenv("NVTX_INJECTION64_PATH");
    if (nvtx && *nvtx && strcmp(basename(nvtx), basename(agent)) != 0)
        report(checkup, "nvtx", MISSING,
               "NVTX_INJECTION64_PATH names another tool; unset it to record NVTX ranges");
    else
        report(checkup, "nvtx", OK, "no other tool holds NVTX");
}

static int print_preload_path(const struct options *options)
{
    char agent[PATH_MAX];
    struct error error;
    if (environment_find_agent(agent, &error)) {
        command_fail("%s", error.text);
        return EXIT_CHECK_FAILED;
    }
    if (strpbrk(agent, " :"))
        text_line(stderr, "steptape: warning: LD_PRELOAD cannot hold a space or a colon; preload a "
                          "symbolic link to this path");
    if (options->json) {
        cJSON *document = cJSON_CreateObject();
        cJSON_AddStringToObject(document, "preload_path", agent);
        json_print(document);
    } else {
        puts(agent);
    }
    return EXIT_DONE;
}

static int doctor(struct options *options)
{
    const struct doctor_options *own = options->own;
    if (options->operand_count)
        return command_fail("doctor takes no INPUT");
    if (own->preload_path && own->self_test)
        return command_fail("--preload-path runs no checks, so it cannot go with --self-test");
    if (own->preload_path)
        return print_preload_path(options);
    cJSON *document = options->json ? cJSON_CreateObject() : NULL;
    struct checkup checkup = {document ? cJSON_AddArrayToObject(document, "checks") : NULL, OK};
    char agent[PATH_MAX];
    struct error error;
    if (environment_find_agent(agent, &error)) {
        report(&checkup, "agent", FAILED, "%s", error.text);
    } else {
        report(&checkup, "agent", OK, "%s", agent);
        check_host_sources(&checkup, agent);
        check_gpu(&checkup, own->self_test);
    }
    if (document)
        json_print(document);
    if (own->self_test || checkup.worst != OK)
        NEXT(options, &run_command, "--help");
    else
        NEXT(options, &doctor_command, "--self-test");
    return checkup.worst == FAILED ? EXIT_CHECK_FAILED : EXIT_DONE;
}

const struct command doctor_command = {
    "doctor",
    "Check that recording works on this machine",
    "Usage: steptape doctor [--self-test | --preload-path] [--json]\n\n"
    "Records a tiny CUDA job and reports what worked. Exits with 1 if a check failed.\n\n"
    "  --self-test     Also run a built-in kernel, and compare its recording with what was\n"
    "                  launched. Then kill a job on a busy GPU, and check that its kernels\n"
    "                  were kept. A missing GPU or CUPTI counts as a failure.\n"
    "  --preload-path  Only print the path of libsteptape.so, for LD_PRELOAD.\n\n"
    "  steptape doctor\n"
    "  steptape doctor --self-test\n"
    "  steptape doctor --preload-path\n",
    .run = doctor,
    .options = OPTION_TABLE(JSON_OPTION, OWN_OPTION("self-test", doctor_options, self_test),
                            OWN_OPTION("preload-path", doctor_options, preload_path)),
};
