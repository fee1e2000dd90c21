/* Finds a framework's own functions, among them those that our hooks hide.
 *
 * Several libraries in one process may define the same symbol, and all their calls come to our one
 * hook. So the original is looked up for each calling library, on its first call. That takes the
 * loader's lock; later calls take none. All functions here keep errno. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
#define EXPORTED_AS(symbol) __asm__(symbol) EXPORTED

/* Calls from further libraries are passed on too, but are looked up each time. */
enum {
    MAX_CALLING_LIBRARIES = 128
};

/* What has been found for one hooked symbol. It starts as zeros. */
struct originals {
    /* The library that called last, which is tried first. */
    _Atomic int recent_caller;
    void *_Atomic by_caller[MAX_CALLING_LIBRARIES];
    void *_Atomic for_unknown_caller;
};

/* The symbol as the library at `address` sees it, or NULL. Always takes the loader's lock. */
void *symbols_find(const char *symbol, const void *address);

/* The function that a call would have reached without us. `library` names where it usually is.
 * `table` is the virtual table that the call went through, or NULL; `caller` its return address. */
void *symbols_original(struct originals *originals, const char *symbol, const char *library,
                       const void *table, const void *caller);

/* Looks up the original for the library at `address` now, for a hook that runs under its locks. */
void symbols_prepare(struct originals *originals, const char *symbol, const void *address);

static inline const void *virtual_table_of(const void *object)
{
    return object ? *(const void *const *)object : NULL;
}

/* These declare `original` in a hook. Code that calls a hook was linked against it, so it exists.
 */
#define FIND_ORIGINAL_IN(originals, type, symbol, library, table)                                  \
    __typeof__(type)(*original) =                                                                  \
        symbols_original(originals, symbol, library, table, __builtin_return_address(0))

#define FIND_ORIGINAL(type, symbol, library)                                                       \
    static struct originals originals;                                                             \
    FIND_ORIGINAL_IN(&originals, type, symbol, library, NULL)

/* A virtual call belongs to the library that made the object, whichever library calls. */
#define FIND_ORIGINAL_METHOD(type, symbol, library, object)                                        \
    static struct originals originals;                                                             \
    FIND_ORIGINAL_IN(&originals, type, symbol, library, virtual_table_of(object))
