/* Reads that cannot fault: for checking a layout, while any pointer may still be wild, and for
 * memory that another thread may free. The kernel does the reading, so all make system calls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

enum {
    MAX_READ_BYTES = 4096
};

/* Copies the parts to `out`, one after the other: at most 512, of MAX_READ_BYTES in all. A part
 * that cannot be read becomes zeros, and then the result is false. Keeps errno. Freed memory is
 * mostly still readable, so the caller must check what it got. Whatever the caller reads next is
 * read later, so a second look can confirm the first. */
bool read_safely(void *out, const struct iovec *parts, size_t count);

/* The same for at least one part, of which the last is read after the others. */
bool read_safely_in_order(void *out, const struct iovec *parts, size_t count);

bool is_readable(const void *address, size_t size);

/* How many words may be searched from the start of an object whose size is not known. */
size_t readable_words(const void *object);
