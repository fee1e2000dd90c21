/* Finds a framework's own functions, among them those that our hooks hide. */
#ifndef AGENT_SYMBOLS_H
#define AGENT_SYMBOLS_H

#include <stdatomic.h>

#define EXPORTED __attribute__((visibility("default")))
#define EXPORTED_AS(symbol) __asm__(symbol) EXPORTED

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
