/* These findings say how a process died. A device error takes the place of the deaths that follow
 * it. Running out of memory is in memory_findings.c, and its finding displaces both. */
#include "profile/analysis/findings/device_error_finding.h"
#include "profile/analysis/findings/health_findings.h"
#include "profile/analysis/findings/phrases.h"
#include "profile/frameworks/names.h"

#include <inttypes.h>
#include <signal.h>

/* A healthy job often waits for its kernels too, but not for this long and this many steps. */
enum {
    LEAST_STUCK_NS = 1000000000,
    LEAST_STUCK_STEPS = 10,
};

struct crash_details {
    bool was_stuck; /* It was ended from outside during a long wait for unfinished kernels. */
};

static bool is_native_crash(int64_t signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL ||
           signal == SIGFPE;
}

static bool was_stuck(const struct detection *detection)
{
    const struct rank *rank = detection->rank;
    const struct process *process = &rank->process;
    bool was_killed =
        process->signal ? !is_native_crash(process->signal) : process->exit_status <= 0;
    return was_killed && !process->exception && arrlen(detection->profile->unfinished_launches) &&
           name_text_has(ranks_text(&detection->findings->ranks, rank->open.call),
                         NAME_HOST_WAIT | NAME_MEMCPY) &&
           rank->open.ns >= LEAST_STUCK_NS &&
           rank->open.ns / LEAST_STUCK_STEPS > rank->median_step_ns;
}

static void detect_crash(const struct detection *detection)
{
    if (!process_has_failed(&detection->profile->process))
        return;
    struct finding *finding = findings_put(detection, detection->rank);
    struct crash_details *details = finding->details = must_calloc(1, sizeof(*details));
    finding->place = detection->rank->open;
    details->was_stuck = was_stuck(detection);
}

static struct label manner_of_death(const struct ranks *ranks, const struct process *process)
{
    if (process->exception)
        return text_label("raised an uncaught %s", ranks_text(ranks, process->exception));
    if (process->signal)
        return text_label("was killed by %s", signal_name(process->signal));
    return process->exit_status > 0
               ? text_label("exited with status %" PRId64, process->exit_status)
               : text_label("was killed or crashed");
}

static const char *remedy_of_death(const struct process *process)
{
    if (is_native_crash(process->signal))
        return "Native code crashed. Read the end of the job's own output. In a Python job, "
               "PYTHONFAULTHANDLER=1 prints the stack of such a crash.";
    switch (process->signal) {
    case 0:
        return process->exception || process->exit_status > 0
                   ? "Read the error in the job's own output."
                   : "Read the end of the job's own output, and the log of its scheduler.";
    case SIGKILL:
        return "SIGKILL comes from outside the job. Check whether the host ran out of memory "
               "(`dmesg` says so), or whether a scheduler ended the job.";
    case SIGTERM:
        return "SIGTERM comes from outside the job. Check whether it reached a time limit, was "
               "preempted, or was stopped by its launcher after another rank failed.";
    default:
        return "Find out what sent the signal, such as a key press, a closed terminal or a "
               "scheduler.";
    }
}

static void describe_crash(struct description *text)
{
    const struct ranks *ranks = text->ranks;
    const struct rank *rank = findings_rank(text->findings, text->finding->process);
    struct label when = rank->last_step == NONE
                            ? text_label("before its first step ended")
                            : text_label("after step %" PRId64, rank->last_step);
    const struct crash_details *details = text->finding->details;
    if (details->was_stuck)
        when = text_label("%s, when it had waited %s for unfinished kernels", when.text,
                          text_time(rank->open.ns).text);
    text->verdict = text->evidence = text_label(
        "Died: %s %s %s.", arrlen(ranks->all) > 1 ? rank_name(ranks, rank).text : "the job",
        manner_of_death(ranks, &rank->process).text, when.text);
    text->verdict_goes_on =
        text->findings->verdict != VERDICT_NONE || arrlen(text->findings->all) > 1;
    text->remedy = text_label(
        "%s", details->was_stuck ? "A kernel may be stuck, in an endless loop or in a collective "
                                   "that another rank never joined. `steptape summary` lists the "
                                   "unfinished kernels and the lines that launched them."
                                 : remedy_of_death(&rank->process));
}

const struct finding_kind death_findings[] = {
    {"crash", "The job died", detect_crash, .describe = describe_crash, .priority = PRIORITY_DEATH,
     .refine = refine_with_xids, .next_command = "summary", .remedy = ""},
    {"device_error", "Device error", device_error_detect, device_error_detect_in_job,
     device_error_describe, .priority = PRIORITY_DEATH, .bound = "device_error",
     .refine = refine_with_xids, .next_command = "summary", .remedy = ""},
    {0},
};
