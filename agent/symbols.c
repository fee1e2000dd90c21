#include "agent/symbols.h"

#include "agent/libraries.h"
#include "tape/rings.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>

enum {
    NO_LIBRARY = -1,
    NO_ROOM = -2
};

/* The libraries that have called a hook. They stay loaded, and an entry counts once it has its end.
 * Threads that meet may add one twice, which does no harm. */
static struct {
    _Atomic uintptr_t start, end;
} callers[MAX_CALLING_LIBRARIES];
static _Atomic int caller_count;

/* Its address stands for the original of a library that cannot see the symbol. */
static char not_visible;

static TAPE_THREAD_LOCAL const void *last_original;

static int add_caller(const void *address)
{
    struct address_range range;
    if (!libraries_find_range(address, &range))
        return NO_LIBRARY;
    int index = caller_count;
    while (index < MAX_CALLING_LIBRARIES &&
           !atomic_compare_exchange_weak(&caller_count, &index, index + 1))
        continue;
    if (index == MAX_CALLING_LIBRARIES)
        return NO_ROOM;
    callers[index].start = range.start;
    callers[index].end = range.end;
    return index;
}

static bool is_in_caller(int index, const void *address)
{
    return (uintptr_t)address < callers[index].end && (uintptr_t)address >= callers[index].start;
}

static int index_of_caller(const void *address)
{
    for (int i = 0, count = caller_count; i < count; i++) {
        if (is_in_caller(i, address))
            return i;
    }
    return add_caller(address);
}

void *symbols_find(const char *symbol, const void *address)
{
    int saved_errno = errno;
    void *found = libraries_bind(symbol, address);
    dlerror();
    errno = saved_errno;
    return found;
}

static void *find_original(const char *symbol, const void *address)
{
    int saved_errno = errno;
    void *found = symbols_find(symbol, address);
    found = libraries_wraps_our_hook(symbol, found) ? NULL : found;
    dlerror();
    errno = saved_errno;
    return found;
}

static void *original_for(struct originals *originals, const char *symbol, const void *address)
{
    int index = address ? index_of_caller(address) : NO_LIBRARY;
    if (index == NO_LIBRARY)
        return NULL;
    void *original = index == NO_ROOM ? NULL : originals->by_caller[index];
    if (original == &not_visible)
        return NULL;
    if (original) {
        atomic_store_explicit(&originals->recent_caller, index, memory_order_relaxed);
        return original;
    }
    original = find_original(symbol, address);
    if (index != NO_ROOM)
        originals->by_caller[index] = original ? original : &not_visible;
    return original;
}

void symbols_prepare(struct originals *originals, const char *symbol, const void *address)
{
    original_for(originals, symbol, address);
}

static void *original_for_unknown_caller(struct originals *originals, const char *symbol,
                                         const char *library)
{
    if (!originals->for_unknown_caller) {
        int saved_errno = errno;
        originals->for_unknown_caller = libraries_find_anywhere(symbol, library);
        dlerror();
        errno = saved_errno;
    }
    return originals->for_unknown_caller;
}

static __attribute__((noinline)) void *search(struct originals *originals, const char *symbol,
                                              const char *library, const void *table,
                                              const void *caller)
{
    void *original = original_for(originals, symbol, table);
    if (!original)
        original = original_for(originals, symbol, caller);
    /* A tail call shows the caller's own caller, which may be us or a stranger to the symbol. The
     * thread is then most likely still in the library that we last led it to. */
    if (!original)
        original = original_for(originals, symbol, last_original);
    if (!original)
        original = original_for_unknown_caller(originals, symbol, library);
    return original;
}

void *symbols_original(struct originals *originals, const char *symbol, const char *library,
                       const void *table, const void *caller)
{
    int recent = atomic_load_explicit(&originals->recent_caller, memory_order_relaxed);
    void *original =
        is_in_caller(recent, table ? table : caller) ? originals->by_caller[recent] : NULL;
    if (!original || original == &not_visible)
        original = search(originals, symbol, library, table, caller);
    last_original = original;
    return original;
}
