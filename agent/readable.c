#include "agent/readable.h"

#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

enum {
    SMALLEST_PAGE = 4096
};

/* The kernel reports a bad address without a signal. */
bool is_readable(const void *address, size_t size)
{
    int ends[2];
    if (!address || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    bool was_read = write(ends[1], address, size) == (ssize_t)size;
    close(ends[0]);
    close(ends[1]);
    return was_read;
}

size_t readable_words(const void *object)
{
    size_t rest_of_page = SMALLEST_PAGE - (uintptr_t)object % SMALLEST_PAGE;
    return (is_readable(object, SMALLEST_PAGE) ? SMALLEST_PAGE : rest_of_page) / sizeof(void *);
}
