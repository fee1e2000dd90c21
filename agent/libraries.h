/* The process's loaded libraries, and how the loader would bind their symbols without us. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct address_range {
    uintptr_t start, end;
};

/* Gives the addresses of the library that holds `address`, or returns false if none does. */
bool libraries_find_range(const void *address, struct address_range *range);

/* The functions below take the loader's lock, and return NULL if they find nothing. They never give
 * a hook of ours. The libraries involved stay loaded from then on, so results stay valid. */

/* Some address in the loaded library of that name. */
const void *libraries_address_in(const char *file);

/* The definition that the library at `address` would have been bound to. */
void *libraries_bind(const char *symbol, const void *address);

/* Whether a definition of a hooked symbol belongs to a library that was preloaded before us, such
 * as another copy of the agent. That passes its calls on to us, so we must not pass them back. */
bool libraries_wraps_our_hook(const char *symbol, const void *definition);

/* For when it is not known who asks: a global definition, or that of the library named `likely`, or
 * else that of any library. */
void *libraries_find_anywhere(const char *symbol, const char *likely);
