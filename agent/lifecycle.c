/* Load, fork and exit. Loading starts no thread, opens no file and never touches CUDA. */
#include "agent/lifecycle.h"

#include "agent/chosen_ranks.h"
#include "agent/follower.h"
#include "agent/glances.h"
#include "agent/gpu_ledgers.h"
#include "agent/jax/plugin.h"
#include "agent/jax/ranges.h"
#include "agent/live.h"
#include "agent/nvml/poller.h"
#include "agent/pytorch/adapter.h"
#include "agent/settings.h"
#include "agent/tensorflow/adapter.h"
#include "agent/tensorflow/host_memory.h"
#include "agent/warden.h"
#include "cupti/call_watchers.h"
#include "cupti/gpu_idleness.h"
#include "cupti/session.h"
#include "host_timers/selection.h"
#include "host_timers/step_counter.h"
#include "tape/folder.h"
#include "tape/names.h"
#include "tape/own_rank.h"
#include "tape/recorder.h"
#include "tape/warnings.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

static void report_missing_sources(void)
{
    if (settings.cuda_is_taken || settings_leave_out(TAPE_WITHOUT_CUPTI)) {
        tape_name why = tape_intern_string(
            settings.cuda_is_taken ? "another tool is injected into CUDA" : "it was switched off");
        tape_put(TAPE_SOURCE, &(struct tape_source){TAPE_SOURCE_CUPTI, false, why, 0});
    }
    if (settings.cuda_is_taken && settings.nvtx_is_taken)
        tape_warn("kernels and NVTX ranges are not recorded: another tool has set "
                  "CUDA_INJECTION64_PATH and NVTX_INJECTION64_PATH; unset them to record both");
    else if (settings.cuda_is_taken)
        tape_warn("kernels are not recorded: another tool has set CUDA_INJECTION64_PATH; unset it "
                  "to record them");
    else if (settings.nvtx_is_taken)
        tape_warn("NVTX ranges are not recorded: another tool has set NVTX_INJECTION64_PATH; unset "
                  "it to record them");
}

void lifecycle_note_exit_status(int status)
{
    if (status & 0xff)
        tape_put(TAPE_JOB_ERROR,
                 &(struct tape_job_error){.is_out_of_memory = tensorflow_has_run_out_of_memory(),
                                          .exit_status = status & 0xff});
}

static void on_exit_status(int status, void *unused)
{
    (void)unused;
    lifecycle_note_exit_status(status);
}

static bool on_starting(void)
{
    if (chosen_ranks_leave_us_out())
        return false;
    if (settings.run_folder_error) {
        tape_warn("bad STEPTAPE_OUTPUT: %s; the job goes on unrecorded",
                  tape_run_folder_error(settings.run_folder_error));
        return false;
    }
    if (settings.fault)
        tape_warn("%s is ignored: it takes %s", settings.fault->variable, settings.fault->expected);
    report_missing_sources();
    if (pytorch_is_forked())
        pytorch_put_source();
    selection_start();
    /* Not at load: a handler from then would run after our destructor. */
    on_exit(on_exit_status, NULL);
    return true;
}

static void on_ended(enum tape_end_reason reason)
{
    poller_wake();
    if (!settings.tape.runner)
        follower_hand_over(tape_recorder_folder(), reason == TAPE_END_EXIT);
}

static void read_gpu_signs(struct budget_signs *signs)
{
    struct gpu_idleness idleness = gpu_idleness_read();
    signs->gpu_covered_ns = idleness.covered_ns;
    signs->gpu_idle_ns = idleness.idle_ns;
    signs->peak_bytes = gpu_sum_of_peaks();
}

static void in_fork_child(void)
{
    tape_recorder_after_fork();
    step_counter_after_fork();
    chosen_ranks_after_fork();
    follower_after_fork();
    live_after_fork();
    cupti_session_after_fork();
    gpu_ledgers_after_fork();
    poller_after_fork();
    pytorch_after_fork();
    tensorflow_after_fork();
    host_memory_after_fork();
    jax_after_fork();
}

__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;
    settings_load();
    gpu_watcher = &poller_watcher;
    if (settings.is_passive) {
        tape_rings_set_open(false);
    } else {
        tape_remember_stderr();
        selection_prepare(&settings.tape.options, read_gpu_signs);
        step_counter_prepare(settings.tape.step_marker);
        callbacks_watch(&(struct call_watchers){step_counter_note_capture,
                                                step_counter_put_graph_end, glances_put_call});
        nvtx_set_guest(&ranges_guest);
        if (!settings.cuda_is_taken && !settings_leave_out(TAPE_WITHOUT_CUPTI))
            cupti_session_expect_injection();
        settings.tape.read_peak = gpu_read_peak;
        tape_recorder_prepare(&settings.tape,
                              &(struct tape_recorder_hooks){on_starting, warden_start,
                                                            cupti_session_leave, on_ended});
        pthread_atfork(NULL, NULL, in_fork_child);
    }
    errno = saved_errno;
}

/* Runs after the job's exit handlers, among which is our last CUPTI flush. */
__attribute__((destructor)) void lifecycle_finish(void)
{
    int saved_errno = errno;
    if (tape_recorder_is_started()) {
        tape_own_rank_read_environment();
        chosen_ranks_stop_waiting();
    }
    if (chosen_ranks_leave_us_out())
        tape_recorder_finish(TAPE_END_NOT_CHOSEN);
    else if (tape_recorder_finish(TAPE_END_EXIT) && !settings.tape.runner)
        follower_await_hand_over();
    errno = saved_errno;
}
