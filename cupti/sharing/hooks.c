#include "cupti/sharing/hooks.h"

#include "cupti/library.h"
#include "cupti/search.h"
#include "cupti/sharing/client.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

enum {
    /* A process can have PyTorch's, Triton's and a toolkit's. */
    MOST_COPIES = 4,
    MOST_CALL_SITES = 4,
};

static const char *const names[HOOK_COUNT] = {
#define NAME(name) "cupti" #name,
    HOOKED_FUNCTIONS(NAME)
#undef NAME
};

static bool is_of_another_copy(const void *function)
{
    return cupti.holds_driver && !cupti_defines(function);
}

/* NULL if our copy lacks it. */
static void *find_in_our_copy(const char *name)
{
    int saved_errno = errno;
    void *found = dlsym(cupti.handle, name);
    dlerror();
    errno = saved_errno;
    return found;
}

static int serve(enum hooked_function function, cupti_function *original, void *a, void *b, void *c,
                 void *d)
{
    static void *_Atomic ours[HOOK_COUNT];
    if (!original)
        return CUPTI_ERROR_NOT_INITIALIZED;
    client_meet(function);
    const void *called = original;
    if (is_of_another_copy(original)) {
        if (!ours[function])
            ours[function] = find_in_our_copy(names[function]);
        original = ours[function];
    }
    return original ? client_serve(&(struct client_call){function, original, called, {a, b, c, d}})
                    : CUPTI_ERROR_NOT_SUPPORTED;
}

static bool is_an_agent(void *library)
{
    return dlsym(library, "steptape_api_table") != NULL;
}

/* Python loads its extensions privately, and then only their own handles reach CUPTI. */
static void *find_original(const char *name, const void *caller)
{
    int saved_errno = errno;
    Dl_info calling;
    void *library =
        dladdr(caller, &calling) ? dlopen(calling.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = library && !is_an_agent(library) ? dlsym(library, name) : NULL;
    if (!found && (library = cupti.handle ? cupti.handle : cupti_find_mapped()))
        found = dlsym(library, name);
    if (!found)
        found = dlsym(RTLD_NEXT, name);
    dlerror();
    errno = saved_errno;
    return found;
}

/* A profiler may read the clock in every callback, and a search takes the loader's lock. */
static cupti_function *original_for(enum hooked_function function, const void *caller)
{
    static struct {
        const void *_Atomic caller;
        void *_Atomic original;
    } sites[HOOK_COUNT][MOST_CALL_SITES];
    for (int i = 0; i < MOST_CALL_SITES; i++) {
        const void *known = sites[function][i].caller;
        if (known ? known != caller
                  : !atomic_compare_exchange_strong(&sites[function][i].caller, &known, caller))
            continue;
        if (!sites[function][i].original)
            sites[function][i].original = find_original(names[function], caller);
        return sites[function][i].original;
    }
    return find_original(names[function], caller);
}

#define PARAMETERS void *a, void *b, void *c, void *d

/* The assembler's name keeps the definition apart from NVIDIA's prototype. */
#define EXPORT(name)                                                                               \
    int export_##name(PARAMETERS) __asm__("cupti" #name) __attribute__((visibility("default")));   \
    int export_##name(PARAMETERS)                                                                  \
    {                                                                                              \
        return serve(HOOK_##name, original_for(HOOK_##name, __builtin_return_address(0)), a, b, c, \
                     d);                                                                           \
    }
HOOKED_FUNCTIONS(EXPORT)

/* Unless we attach, a pointer that dlsym gave must lead to the copy that was asked. So each copy
 * has its own wrappers. */
static void *_Atomic wrapped[HOOK_COUNT][MOST_COPIES];

#define WRAPPER(name, copy)                                                                        \
    static int wrapper_##copy##_##name(PARAMETERS)                                                 \
    {                                                                                              \
        return serve(HOOK_##name, wrapped[HOOK_##name][copy], a, b, c, d);                         \
    }
#define WRAPPERS(name) WRAPPER(name, 0) WRAPPER(name, 1) WRAPPER(name, 2) WRAPPER(name, 3)
HOOKED_FUNCTIONS(WRAPPERS)

static const struct {
    cupti_function *exported, *by_copy[MOST_COPIES];
} wrappers[HOOK_COUNT] = {
#define ROW(name)                                                                                  \
    {export_##name, {wrapper_0_##name, wrapper_1_##name, wrapper_2_##name, wrapper_3_##name}},
    HOOKED_FUNCTIONS(ROW)
#undef ROW
};

static int number_of(const char *symbol)
{
    int function = 0;
    while (function < HOOK_COUNT && strcmp(symbol, names[function]) != 0)
        function++;
    return function;
}

void *hooks_wrap(const char *symbol, void *original)
{
    int function = number_of(symbol);
    if (function == HOOK_COUNT) {
        void *ours = is_of_another_copy(original) ? find_in_our_copy(symbol) : NULL;
        return ours ? ours : original;
    }
    for (int copy = 0; copy < MOST_COPIES && original != wrappers[function].exported; copy++) {
        void *known = NULL;
        if (atomic_compare_exchange_strong(&wrapped[function][copy], &known, original) ||
            known == original)
            return wrappers[function].by_copy[copy];
    }
    return original;
}
