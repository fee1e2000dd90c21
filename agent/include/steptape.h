/* Optional marks for steptape, for C and C++ programs.
 *
 * Include this header; there is nothing to link (before glibc 2.34, add -ldl). Without the agent,
 * each call does nothing. All are thread-safe, and none keeps the name that it is given. */
#ifndef STEPTAPE_H
#define STEPTAPE_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int64_t steptape_op;

/* What the agent exports. Later versions only add members, and `size` tells which exist. */
struct steptape_api {
    size_t size;
    void (*step)(void);
    void (*range_push)(const char *name);
    void (*range_pop)(void);
    int64_t (*now)(void);
    steptape_op (*op_start)(const char *name, int64_t scheduled);
    void (*op_compute_start)(steptape_op op);
    void (*op_compute_end)(steptape_op op);
    void (*op_end)(steptape_op op);
    void (*pool_block)(int device, const void *address, int64_t bytes);
    void (*select)(int on);
    void (*keep)(int64_t steps);
    size_t (*latest)(char *json, size_t size);
};

/* The agent, or NULL if the program runs without it. */
static inline const struct steptape_api *steptape_agent(void)
{
    static const struct steptape_api absent = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    static const struct steptape_api *cached;
    const struct steptape_api *api = __atomic_load_n(&cached, __ATOMIC_ACQUIRE);
    if (!api) {
        /* A null handle is RTLD_DEFAULT, whose name needs _GNU_SOURCE. */
        api = (const struct steptape_api *)dlsym(NULL, "steptape_api_table");
        api = api ? api : &absent;
        __atomic_store_n(&cached, api, __ATOMIC_RELEASE);
    }
    return api->size ? api : NULL;
}

/* Ends a training step. Once called, it alone decides where steps are. */
static inline void steptape_step(void)
{
    if (steptape_agent())
        steptape_agent()->step();
}

/* Switches the recording of ops on or off, at once and whatever the budget or --steps says. Steps,
 * ranges, memory and device work are recorded either way. */
static inline void steptape_select(int on)
{
    if (steptape_agent())
        steptape_agent()->select(on);
}

/* Keeps the last `steps` steps in full, and records and keeps as many more. */
static inline void steptape_keep(int64_t steps)
{
    if (steptape_agent())
        steptape_agent()->keep(steps);
}

/* Copies this process's latest figures, as a JSON object of numbers, and returns that text's
 * length. If it is not less than `size`, nothing was copied. It is 0 while nothing is known, as in
 * the first seconds after the first call. This never waits. */
static inline size_t steptape_latest(char *json, size_t size)
{
    const struct steptape_api *api = steptape_agent();
    if (size)
        *json = '\0';
    return api && api->size > offsetof(struct steptape_api, latest) ? api->latest(json, size) : 0;
}

/* Opens a named range on this thread. Ranges nest, and their names join into a path. */
static inline void steptape_range_push(const char *name)
{
    if (steptape_agent())
        steptape_agent()->range_push(name);
}

static inline void steptape_range_pop(void)
{
    if (steptape_agent())
        steptape_agent()->range_pop();
}

/* The time to pass as `scheduled`: take it when an op is queued. */
static inline int64_t steptape_now(void)
{
    return steptape_agent() ? steptape_agent()->now() : 0;
}

/* Starts an op, which owns the kernels and memory of this thread until it ends.
 * `scheduled` comes from steptape_now(), or is 0 for an op that did not wait. */
static inline steptape_op steptape_op_start(const char *name, int64_t scheduled)
{
    return steptape_agent() ? steptape_agent()->op_start(name, scheduled) : 0;
}

/* Optional: these two set the op's own work apart from preparing inputs and handling outputs. */
static inline void steptape_op_compute_start(steptape_op op)
{
    if (steptape_agent())
        steptape_agent()->op_compute_start(op);
}

static inline void steptape_op_compute_end(steptape_op op)
{
    if (steptape_agent())
        steptape_agent()->op_compute_end(op);
}

/* May be called on another thread than the one that started the op. */
static inline void steptape_op_end(steptape_op op)
{
    if (steptape_agent())
        steptape_agent()->op_end(op);
}

/* For a pool of your own: reports a block that it gives out on a GPU, or takes back. Call these
 * under the pool's lock, so that they are in its order. */
static inline void steptape_pool_allocate(int device, const void *address, size_t bytes)
{
    if (steptape_agent() && bytes)
        steptape_agent()->pool_block(device, address, (int64_t)bytes);
}

static inline void steptape_pool_free(int device, const void *address, size_t bytes)
{
    if (steptape_agent() && bytes)
        steptape_agent()->pool_block(device, address, -(int64_t)bytes);
}

#ifdef __cplusplus
}
#endif

#endif
