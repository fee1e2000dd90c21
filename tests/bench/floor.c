/* An empty PyTorch callback on the agent's scopes: what any recorder of ops or steps must cost. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* at::RecordFunctionCallback */
struct callback {
    void *(*start)(void **context, const void *op);
    void (*end)(const void *op, void *context);
    double sampling_probability;
    bool scopes[10];
    bool needs_inputs, needs_outputs, needs_ids;
};

static void *on_start(void **context, const void *op)
{
    (void)op;
    *context = NULL;
    return context;
}

static void on_end(const void *op, void *context)
{
    (void)op, (void)context;
}

/* Returns whether it is in place. PyTorch must be loaded. */
__attribute__((visibility("default"))) bool add_empty_callback(bool on_ops)
{
    void *torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    uint64_t (*add)(struct callback) =
        torch ? dlsym(torch, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") : NULL;
    return add && add((struct callback){.start = on_start,
                                        .end = on_end,
                                        .sampling_probability = 1,
                                        .scopes = {[0] = on_ops, [1] = on_ops, [7] = true}});
}
