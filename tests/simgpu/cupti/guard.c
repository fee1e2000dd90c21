#include "tests/simgpu/cupti/guard.h"
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/cupti/rules.h"
#include "tests/simgpu/driver/settings.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

/* A multiple of every page size. */
enum {
    SPAN_BYTES = 1 << 16,
    SPAN_RECORD = 0,
    SPAN_PAST_RECORD,
    SPAN_BEFORE_NAME,
    SPAN_NAME,
    SPANS
};

static _Thread_local char *spans;
static _Thread_local const CUpti_Activity *shown_copy, *shown_original;
static struct sigaction earlier_action;

static char *span(int index)
{
    return spans + (size_t)index * SPAN_BYTES;
}

/* Unless the misuse ends the process, the fault happens again and goes to the earlier handler. */
static void on_fault(int signal_number, siginfo_t *fault, void *context)
{
    uintptr_t index = ((uintptr_t)fault->si_addr - (uintptr_t)spans) / SPAN_BYTES;
    if (spans && index == SPAN_PAST_RECORD)
        reject(MISUSE_PAST_RECORD, "a record from cuptiActivityGetNextRecord");
    if (spans && index == SPAN_BEFORE_NAME)
        reject(MISUSE_FREED_NAME, "a record from cuptiActivityGetNextRecord");
    sigaction(signal_number, &earlier_action, NULL);
}

static void catch_faults(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, &earlier_action);
}

static void prepare_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_faults);
    void *memory =
        mmap(NULL, SPANS * SPAN_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    spans = checked(memory == MAP_FAILED ? NULL : memory);
    mprotect(span(SPAN_PAST_RECORD), 2 * SPAN_BYTES, PROT_NONE);
}

CUpti_Activity *guard_record(CUpti_Activity *record, size_t bytes)
{
    if (!quirk_value(QUIRK_GUARD_PAGES))
        return record;
    if (!spans)
        prepare_thread();
    CUpti_Activity *copy = memcpy(span(SPAN_PAST_RECORD) - bytes, record, bytes);
    CUpti_ActivityKernel9 *kernel = (CUpti_ActivityKernel9 *)copy;
    if (copy->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kernel->name) {
        snprintf(span(SPAN_NAME), SPAN_BYTES, "%s", kernel->name);
        kernel->name = span(SPAN_NAME);
    }
    shown_original = record;
    shown_copy = copy;
    return copy;
}

const uint8_t *guard_original(const CUpti_Activity *shown)
{
    return (const uint8_t *)(shown == shown_copy ? shown_original : shown);
}
