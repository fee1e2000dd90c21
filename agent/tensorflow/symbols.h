/* Finds TensorFlow's own functions, among them those that our hooks hide. */
#ifndef AGENT_TENSORFLOW_SYMBOLS_H
#define AGENT_TENSORFLOW_SYMBOLS_H

#include <stdatomic.h>

#define TENSORFLOW_EXPORT(symbol) __asm__(symbol) __attribute__((visibility("default")))

/* The C API and the kernels are in the second, and all else that we need in the first. */
#define FRAMEWORK_LIBRARY "libtensorflow_framework.so.2"
#define API_LIBRARY "libtensorflow_cc.so.2"

/* `library` is where the symbol usually is, and `caller` an address in code that can see it.
 * Takes the loader's lock, and keeps errno. Returns NULL if there is no such symbol. */
void *symbols_find(const char *symbol, const char *library, void *caller);

static inline void *symbols_find_once(void *_Atomic *found, const char *symbol, const char *library,
                                      void *caller)
{
    void *function = atomic_load_explicit(found, memory_order_acquire);
    if (!function) {
        function = symbols_find(symbol, library, caller);
        *found = function;
    }
    return function;
}

/* Declares `original` in a hook. Code that calls a hook was linked against it, so it exists. */
#define FIND_ORIGINAL(type, symbol, library)                                                       \
    static void *_Atomic found_original;                                                           \
    __typeof__(type) *original =                                                                   \
        symbols_find_once(&found_original, symbol, library, __builtin_return_address(0))

#endif
