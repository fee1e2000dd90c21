/* Load, fork and exit. Loading starts no thread, opens no file and never touches CUDA. */
#include "agent/follower.h"
#include "agent/pytorch/adapter.h"
#include "agent/settings.h"
#include "cupti/session.h"
#include "tape/folder.h"
#include "tape/names.h"
#include "tape/recorder.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void report_other_tools(void)
{
    if (settings.cuda_is_taken) {
        tape_name why = tape_intern_string("another tool is injected into CUDA");
        tape_put(TAPE_SOURCE, &(struct tape_source){TAPE_SOURCE_CUPTI, false, why, 0});
    }
    if (settings.cuda_is_taken && settings.nvtx_is_taken)
        tape_warn("kernels and NVTX ranges are not recorded: another tool has set "
                  "CUDA_INJECTION64_PATH and NVTX_INJECTION64_PATH");
    else if (settings.cuda_is_taken)
        tape_warn("kernels are not recorded: another tool has set CUDA_INJECTION64_PATH");
    else if (settings.nvtx_is_taken)
        tape_warn("NVTX ranges are not recorded: another tool has set NVTX_INJECTION64_PATH");
}

static void note_exit_status(int status, void *unused)
{
    (void)unused;
    if (status)
        tape_put(TAPE_JOB_ERROR, &(struct tape_job_error){false});
}

static bool on_starting(char *run_folder)
{
    if (settings.run_folder_error) {
        tape_warn("bad STEPTAPE_OUTPUT: %s; the job goes on unrecorded",
                  tape_run_folder_error(settings.run_folder_error));
        return false;
    }
    report_other_tools();
    /* Not at load: a handler from then would run after our destructor. */
    on_exit(note_exit_status, NULL);
    strcpy(run_folder, settings.run_folder);
    return true;
}

static void on_tape_opened(const char *run_folder)
{
    if (!settings.is_followed)
        follower_start(run_folder);
}

static void in_fork_child(void)
{
    tape_recorder_after_fork();
    cupti_session_after_fork();
    pytorch_after_fork();
}

__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;
    tape_remember_stderr();
    settings_load();
    tape_recorder_set_hooks(
        &(struct tape_recorder_hooks){on_starting, on_tape_opened, settings.step_marker});
    pthread_atfork(NULL, NULL, in_fork_child);
    errno = saved_errno;
}

/* Runs after the job's exit handlers, among which is our last CUPTI flush. */
__attribute__((destructor)) static void on_exit_of_job(void)
{
    int saved_errno = errno;
    const char *tape_folder = tape_recorder_finish();
    if (tape_folder)
        follower_start_if_put_off();
    if (tape_folder && !settings.is_followed && !settings.is_quiet)
        follower_relay_summary(tape_folder);
    errno = saved_errno;
}

/* Python's multiprocessing ends its children this way, which runs no handlers. Our own threads do
 * the work while we wait a bounded time, so this stays safe in a signal handler. */
__attribute__((visibility("default"))) void _exit(int status)
{
    if (tape_recorder_is_started()) {
        note_exit_status(status, NULL);
        cupti_session_end();
        on_exit_of_job();
    }
    for (;;)
        syscall(SYS_exit_group, status);
}
