#include "tests/simgpu/cupti/rules.h"
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/driver/ledger.h"
#include "tests/simgpu/driver/settings.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

static _Thread_local enum site current_site;
static bool in_forked_child;
static atomic_bool driver_started, refused, tearing_down;

/* Shared with forked children, whose exit status the program may well ignore. */
static atomic_bool *child_misused;

struct stack {
    void *frames[64]; /* Innermost first. */
    size_t count;
    bool in_signal_handler;
};

enum site rules_site(void)
{
    return current_site;
}

enum site rules_move_to(enum site site)
{
    enum site left = current_site;
    current_site = site;
    return left;
}

void reject(enum misuse misuse, const char *function)
{
    dprintf(STDERR_FILENO, "simgpu: misuse: %s: %s, in %s\n", misuse_catalog[misuse].name,
            misuse_catalog[misuse].meaning, function);
    ledger_misuse(misuse, function);
    if (settings()->allowed[misuse])
        return;
    if (in_forked_child)
        *child_misused = true;
    _exit(EXIT_MISUSE);
}

/* The walk ends at exit(): a program that calls it from a handler leaves the client no choice. */
static _Unwind_Reason_Code note_frame(struct _Unwind_Context *frame, void *data)
{
    struct stack *stack = data;
    int interrupted = 0;
    stack->frames[stack->count++] = (void *)_Unwind_GetIPInfo(frame, &interrupted);
    stack->in_signal_handler |= interrupted != 0;
    bool done =
        stack->count == COUNT_OF(stack->frames) || _Unwind_GetRegionStart(frame) == (uintptr_t)exit;
    return done ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static struct stack read_stack(void)
{
    struct stack stack = {0};
    _Unwind_Backtrace(note_frame, &stack);
    return stack;
}

static bool is_under_loader(const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        Dl_info place;
        if (dladdr(stack->frames[i], &place) && (uintptr_t)place.dli_fbase == getauxval(AT_BASE))
            return true;
    }
    return false;
}

static bool is_in(const Dl_info *place, const char *name)
{
    return strstr(place->dli_fname, name) != NULL;
}

/* A client may pass on somebody else's call: from a CUPTI function that it interposes, or from one
 * that it gave to a profiler which asked dlsym. */
static bool comes_from_framework(void)
{
    struct stack stack = read_stack();
    bool is_caller = true, is_direct = true;
    const void *client = NULL;
    for (size_t i = 0; i < stack.count; i++) {
        Dl_info place;
        if (!dladdr(stack.frames[i], &place))
            continue;
        if (is_in(&place, "/libcuda.so") || is_in(&place, "/libcupti.so")) {
            is_direct &= !client;
            continue;
        }
        if (is_direct && (is_in(&place, "/libproton") || is_in(&place, "/xla_cuda_plugin")))
            return true;
        client = client ? client : place.dli_fbase;
        is_direct &= place.dli_fbase == client;
        if (is_caller && is_in(&place, "/libtorch"))
            return true;
        is_caller = place.dli_sname && strncmp(place.dli_sname, "cupti", strlen("cupti")) == 0;
    }
    return false;
}

void reject_unless_framework(enum misuse misuse, const char *function)
{
    if (!comes_from_framework())
        reject(misuse, function);
}

static void mark_child(void)
{
    in_forked_child = true;
}

static void start_watching(void)
{
    void *page = mmap(NULL, sizeof(*child_misused), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    child_misused = checked(page == MAP_FAILED ? NULL : page);
    pthread_atfork(NULL, NULL, mark_child);
}

void rules_watch_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_watching);
}

__attribute__((destructor)) static void fail_for_child(void)
{
    if (child_misused && *child_misused && !in_forked_child) {
        fflush(NULL);
        _exit(EXIT_MISUSE);
    }
}

bool rules_in_forked_child(void)
{
    return in_forked_child;
}

void rules_note_driver_started(void)
{
    rules_watch_forks();
    driver_started = true;
}

void rules_note_refusal(void)
{
    if (!comes_from_framework())
        refused = true;
}

void rules_note_teardown(bool is_under_way)
{
    tearing_down = is_under_way;
}

void rules_check_cuda_call(const char *function)
{
    if (current_site == SITE_PROGRAM ||
        (current_site == SITE_API_CALLBACK && strstr(function, "Synchronize")))
        return;
    reject(current_site == SITE_INJECTION ? MISUSE_CUDA_IN_INJECTION : MISUSE_CUDA_IN_CALLBACK,
           function);
}

void rules_check_frequent_call(const char *function)
{
    if (in_forked_child)
        reject_unless_framework(MISUSE_FORKED_CHILD, function);
}

void rules_check_query(const char *function)
{
    rules_check_frequent_call(function);
    struct stack stack = read_stack();
    if (stack.in_signal_handler)
        reject(MISUSE_SIGNAL_HANDLER, function);
    /* A library may start CUDA from its constructor; the injected client is not to blame then. */
    if (!driver_started && is_under_loader(&stack))
        reject_unless_framework(MISUSE_CONSTRUCTOR, function);
}

CUptiResult rules_check_control(const char *function)
{
    rules_check_query(function);
    rules_watch_forks();
    if (refused)
        reject_unless_framework(MISUSE_AFTER_REFUSAL, function);
    if (tearing_down)
        reject_unless_framework(MISUSE_DURING_TEARDOWN, function);
    return in_forked_child ? CUPTI_ERROR_NOT_INITIALIZED
                           : (CUptiResult)quirk_value(QUIRK_CUPTI_ERROR);
}
