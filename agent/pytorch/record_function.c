#include "agent/pytorch/record_function.h"

#include <dlfcn.h>
#include <string.h>

struct torch_api torch;
struct record_function_layout record_function;

/* They follow the sequence number. */
struct inputs record_function_inputs(const void *op)
{
    struct inputs inputs;
    memcpy(&inputs, (const char *)op + record_function.sequence + sizeof(int64_t), sizeof(inputs));
    return inputs;
}

static size_t find_minus_one(const int64_t *words, size_t from)
{
    while (from < RECORD_FUNCTION_WORDS && words[from] != -1)
        from++;
    return from;
}

/* In every release since 2.1: the thread is just before the scope; the sequence number and the
 * debug handle are the first two members that start at -1; the forward thread is three words before
 * the debug handle. */
static bool find_offsets(const int64_t *backward, const int64_t *user)
{
    size_t scope = 1;
    while (scope < RECORD_FUNCTION_WORDS &&
           ((uint8_t)backward[scope] != SCOPE_BACKWARD || (uint8_t)user[scope] != SCOPE_USER))
        scope++;
    size_t sequence = find_minus_one(user, scope);
    size_t debug_handle = find_minus_one(user, sequence + 1);
    if (debug_handle >= RECORD_FUNCTION_WORDS || debug_handle < sequence + 4 ||
        user[scope - 1] <= 0 || user[scope - 1] != backward[scope - 1] ||
        user[debug_handle - 3] != 0)
        return false;
    record_function.thread = (scope - 1) * sizeof(int64_t);
    record_function.scope = scope * sizeof(int64_t);
    record_function.sequence = sequence * sizeof(int64_t);
    record_function.forward_thread = (debug_handle - 3) * sizeof(int64_t);
    return true;
}

static bool calibrate(void)
{
    /* An object learns its scope only if some callback wants it. */
    struct callback idle = {.sampling_probability = 1,
                            .scopes = {[SCOPE_BACKWARD] = true, [SCOPE_USER] = true}};
    uint64_t handle = torch.add_callback(idle);
    _Alignas(16) int64_t backward[RECORD_FUNCTION_WORDS] = {0}, user[RECORD_FUNCTION_WORDS] = {0};
    torch.construct(backward, SCOPE_BACKWARD);
    torch.construct(user, SCOPE_USER);
    bool found = find_offsets(backward, user);
    torch.destroy(user);
    torch.destroy(backward);
    torch.remove_callback(handle);
    return found;
}

const char *record_function_load(void *library)
{
    torch.add_callback = dlsym(library, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
    torch.remove_callback = dlsym(library, "_ZN2at14removeCallbackEm");
    torch.name = dlsym(library, "_ZNK2at14RecordFunction4nameEv");
    torch.construct = dlsym(library, "_ZN2at14RecordFunctionC1ENS_11RecordScopeE");
    torch.destroy = dlsym(library, "_ZN2at14RecordFunctionD1Ev");
    torch.disable_callback = dlsym(library, "_ZN2at15disableCallbackEm");
    torch.enable_callback = dlsym(library, "_ZN2at16reenableCallbackEm");
    if (!torch.add_callback || !torch.remove_callback || !torch.name || !torch.construct ||
        !torch.destroy || !torch.disable_callback || !torch.enable_callback)
        return "this build of PyTorch does not export RecordFunction";
    return calibrate() ? NULL
                       : "this version of PyTorch is not supported (its RecordFunction has an "
                         "unknown layout)";
}
