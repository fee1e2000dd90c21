#include "agent/pytorch/landmarks.h"

#include "agent/addresses.h"
#include "agent/symbols.h"
#include "host_timers/selection.h"
#include "tape/rings.h"

#include <string.h>

#define TENSOR_LIBRARY "libtorch_cpu.so"
#define CONSTRUCT "_ZN2at14RecordFunctionC1ENS_11RecordScopeE"
#define REGION_PREFIX "Torch-Compiled Region"
#define BACKWARD_PREFIX "autograd::engine::evaluate_function"

enum {
    MOST_MAKERS = 8,
    SCOPE_UNUSED = 5, /* at::RecordScope::BUILD_FEATURE, which only mobile builds report */
    /* In an at::RecordFunction, after its virtual table and the address of its callbacks. */
    CALLBACK_COUNT_OFFSET = 2 * sizeof(void *),
};

static struct {
    start_function *start;
    end_function *end;
} given;
static void (*note_backward)(void);
static bool counts_callbacks;
static _Atomic bool expects_backward;

/* The return addresses of the calls that make landmarks. The one for compiled forwards also makes
 * the op of every custom autograd function, and so counts only inside a region. */
static const void *_Atomic region_makers[MOST_MAKERS], *_Atomic forward_makers[MOST_MAKERS];
static const void *_Atomic backward_makers[MOST_MAKERS];

static TAPE_THREAD_LOCAL struct {
    const void *made, *maker; /* of the last call of the constructor */
    const void *region;       /* the outermost that is open */
    uint64_t passed_on; /* a bit for each open op that our callbacks have seen, innermost lowest */
} own;

static bool is_among(const void *_Atomic const *makers, const void *maker)
{
    for (int i = 0; i < MOST_MAKERS; i++) {
        const void *known = atomic_load_explicit(&makers[i], memory_order_relaxed);
        if (known == maker || !known)
            return known != NULL;
    }
    return false;
}

static void learn_maker(const void *_Atomic *makers)
{
    for (int i = 0; i < MOST_MAKERS && !is_among(makers, own.maker); i++)
        atomic_compare_exchange_strong(&makers[i], &(const void *){NULL}, own.maker);
}

static enum landmark landmark_named(const char *name)
{
    return strncmp(name, REGION_PREFIX, strlen(REGION_PREFIX)) == 0 ? LANDMARK_REGION
           : strcmp(name, "TorchDynamo Cache Lookup") == 0          ? LANDMARK_CACHE_LOOKUP
           : strcmp(name, "CompiledFunction") == 0                  ? LANDMARK_COMPILED_FORWARD
                                                                    : NO_LANDMARK;
}

enum landmark landmarks_identify(const void *op, const char *name)
{
    if (((const uint8_t *)op)[record_function.scope] == SCOPE_BACKWARD)
        return LANDMARK_BACKWARD;
    if (op != own.made || !name)
        return NO_LANDMARK;
    enum landmark landmark = landmark_named(name);
    if (landmark)
        learn_maker(landmark == LANDMARK_COMPILED_FORWARD ? forward_makers : region_makers);
    else if (strncmp(name, BACKWARD_PREFIX, strlen(BACKWARD_PREFIX)) == 0)
        learn_maker(backward_makers);
    if (landmark == LANDMARK_REGION && !own.region)
        own.region = op;
    own.made = NULL;
    return landmark;
}

void landmarks_end_op(const void *op)
{
    if (own.region == op)
        own.region = NULL;
}

void landmarks_expect_backward(void)
{
    atomic_store_explicit(&expects_backward, true, memory_order_relaxed);
}

CALLBACK_RETURNING_OBJECT(start_function, on_possible_landmark);
void *on_possible_landmark(void **context, const void *op)
{
    const char *name = op == own.made ? torch.name(op) : NULL;
    bool passes_on = name && landmark_named(name);
    own.passed_on = own.passed_on << 1 | passes_on;
    *context = NULL;
    return passes_on ? given.start(context, op) : context;
}

static void on_end(const void *op, void *context)
{
    bool was_passed_on = own.passed_on & 1;
    own.passed_on >>= 1;
    if (was_passed_on)
        given.end(op, context);
}

static uint64_t add_callback(int scope)
{
    struct callback callback = {ENTRY_OF(on_possible_landmark), on_end, .sampling_probability = 1};
    callback.scopes[scope] = true;
    return torch.add_callback(callback);
}

static int32_t count_unused_callbacks(void)
{
    _Alignas(16) int64_t op[RECORD_FUNCTION_WORDS] = {0};
    torch.construct(op, SCOPE_UNUSED);
    int32_t count = int32_at(op, CALLBACK_COUNT_OFFSET);
    torch.destroy(op);
    return count;
}

void landmarks_start(start_function *start, end_function *end, void (*on_backward)(void))
{
    given.start = start;
    given.end = end;
    bool had_none = count_unused_callbacks() == 0;
    add_callback(SCOPE_UNUSED);
    counts_callbacks = had_none && count_unused_callbacks() == 1;
    note_backward = on_backward;
}

typedef void construct_function(void *op, uint8_t scope);

/* An object takes its callbacks as it is made. If it has none, nobody else sees it, and it can have
 * a scope that only we listen to. Beside the job's own profiler it must keep its scope. Regions are
 * made with the GIL, so one at a time. */
static void make_again_for_us(construct_function *construct, void *op)
{
    bool is_shared = !counts_callbacks || int32_at(op, CALLBACK_COUNT_OFFSET);
    torch.destroy(op);
    /* Even a disabled callback would cost each backward function some time. */
    uint64_t handle = is_shared ? add_callback(SCOPE_OP) : 0;
    construct(op, is_shared ? SCOPE_OP : SCOPE_UNUSED);
    if (is_shared)
        torch.remove_callback(handle);
}

construct_function pytorch_make_record_function EXPORTED_AS(CONSTRUCT);
void pytorch_make_record_function(void *op, uint8_t scope)
{
    FIND_ORIGINAL(construct_function, CONSTRUCT, TENSOR_LIBRARY);
    original(op, scope);
    const void *maker = __builtin_return_address(0);
    own.made = op;
    own.maker = maker;
    if (scope != SCOPE_OP || !note_backward || selection_wants_ops())
        return;
    if (!is_among(backward_makers, maker)) {
        if (is_among(region_makers, maker) || (own.region && is_among(forward_makers, maker)))
            make_again_for_us(original, op);
    } else if (atomic_load_explicit(&expects_backward, memory_order_relaxed)) {
        atomic_store_explicit(&expects_backward, false, memory_order_relaxed);
        note_backward();
    }
}
