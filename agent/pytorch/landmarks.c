#include "agent/pytorch/landmarks.h"

#include "agent/symbols.h"
#include "host_timers/selection.h"
#include "tape/rings.h"

#include <string.h>

#define TENSOR_LIBRARY "libtorch_cpu.so"
#define CONSTRUCT "_ZN2at14RecordFunctionC1ENS_11RecordScopeE"
#define REGION_PREFIX "Torch-Compiled Region"

enum {
    MOST_MAKERS = 8
};

static struct callback given;
static uint64_t regions_handle, backward_handle;
static _Atomic bool expects_backward;

/* The return addresses of the calls that make landmarks. The one for compiled forwards also makes
 * the op of every custom autograd function, and so counts only inside a region. */
static const void *_Atomic region_makers[MOST_MAKERS], *_Atomic forward_makers[MOST_MAKERS];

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

static void learn_maker(const void *_Atomic *makers, const void *op)
{
    for (int i = 0; op == own.made && i < MOST_MAKERS && !is_among(makers, own.maker); i++)
        atomic_compare_exchange_strong(&makers[i], &(const void *){NULL}, own.maker);
}

static enum landmark landmark_named(const char *name)
{
    if (!name || (name[0] != 'T' && name[0] != 'C'))
        return NO_LANDMARK;
    return strncmp(name, REGION_PREFIX, strlen(REGION_PREFIX)) == 0 ? LANDMARK_REGION
           : strcmp(name, "TorchDynamo Cache Lookup") == 0          ? LANDMARK_CACHE_LOOKUP
           : strcmp(name, "CompiledFunction") == 0                  ? LANDMARK_COMPILED_FORWARD
                                                                    : NO_LANDMARK;
}

static bool is_backward(const void *op)
{
    return ((const uint8_t *)op)[record_function.scope] == SCOPE_BACKWARD;
}

enum landmark landmarks_identify(const void *op, const char *name)
{
    if (is_backward(op))
        return LANDMARK_BACKWARD;
    enum landmark landmark = landmark_named(name);
    if (landmark)
        learn_maker(landmark == LANDMARK_COMPILED_FORWARD ? forward_makers : region_makers, op);
    if (landmark == LANDMARK_REGION && !own.region)
        own.region = op;
    return landmark;
}

void landmarks_end_op(const void *op)
{
    if (own.region == op)
        own.region = NULL;
}

void landmarks_expect_backward(void)
{
    if (backward_handle && !atomic_load_explicit(&expects_backward, memory_order_relaxed) &&
        !selection_wants_ops() && !atomic_exchange(&expects_backward, true))
        torch.enable_callback(backward_handle);
}

static bool is_wanted(const void *op)
{
    if (is_backward(op)) {
        torch.disable_callback(backward_handle);
        expects_backward = false;
    } else if (op != own.made || !landmark_named(torch.name(op))) {
        return false;
    }
    return !selection_wants_ops();
}

static void *on_start(void **context, const void *op)
{
    bool passes_on = is_wanted(op);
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

static uint64_t add_disabled(int scope)
{
    struct callback callback = {on_start, on_end, .sampling_probability = 1};
    callback.scopes[scope] = true;
    uint64_t handle = torch.add_callback(callback);
    torch.disable_callback(handle);
    return handle;
}

void landmarks_add_callbacks(struct callback callback)
{
    given = callback;
    regions_handle = add_disabled(SCOPE_OP);
    backward_handle = add_disabled(SCOPE_BACKWARD);
}

/* An object takes its callbacks as it is made. Regions are made with the GIL, so one at a time. */
void pytorch_make_record_function(void *op, uint8_t scope) EXPORTED_AS(CONSTRUCT);
void pytorch_make_record_function(void *op, uint8_t scope)
{
    FIND_ORIGINAL(pytorch_make_record_function, CONSTRUCT, TENSOR_LIBRARY);
    own.made = op;
    own.maker = __builtin_return_address(0);
    bool is_landmark =
        scope == SCOPE_OP && regions_handle && !selection_wants_ops() &&
        (is_among(region_makers, own.maker) || (own.region && is_among(forward_makers, own.maker)));
    if (is_landmark)
        torch.enable_callback(regions_handle);
    original(op, scope);
    if (is_landmark)
        torch.disable_callback(regions_handle);
}
