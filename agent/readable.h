/* For checking a layout, while any pointer may still be wild. Both make system calls. */
#ifndef AGENT_READABLE_H
#define AGENT_READABLE_H

#include <stdbool.h>
#include <stddef.h>

bool is_readable(const void *address, size_t size);

/* How many words may be searched from the start of an object whose size is not known. */
size_t readable_words(const void *object);

#endif
