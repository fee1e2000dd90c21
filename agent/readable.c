#include "agent/readable.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SMALLEST_PAGE = 4096
};

/* Raw system calls, because a sanitizer's wrappers would check the memory. */
static bool copy_through_pipe(struct iovec out, const struct iovec *parts, size_t count)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    bool is_whole = syscall(SYS_writev, ends[1], parts, count) == (long)out.iov_len &&
                    read(ends[0], out.iov_base, out.iov_len) == (ssize_t)out.iov_len;
    close(ends[0]);
    close(ends[1]);
    return is_whole;
}

static bool copy(struct iovec out, const struct iovec *parts, size_t count)
{
    static _Atomic bool is_forbidden; /* as some sandboxes have it */
    if (!is_forbidden) {
        /* Not process_vm_readv(): the kernel pins the pages of each remote part, which is slow. */
        long copied = syscall(SYS_process_vm_writev, getpid(), parts, count, &out, 1UL, 0UL);
        if (copied >= 0 || errno == EFAULT)
            return copied == (long)out.iov_len;
        is_forbidden = true;
    }
    return copy_through_pipe(out, parts, count);
}

/* A system call does not keep a later load from overtaking its own. On x86-64 none ever does. */
#ifdef __x86_64__
#define LOADS_KEEP_ORDER true
#define finish_loads()
#else
#define LOADS_KEEP_ORDER false
#define finish_loads() __asm__ volatile("dmb ishld" ::: "memory")
#endif

bool read_safely(void *out, const struct iovec *parts, size_t count)
{
    int saved_errno = errno;
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    bool is_whole = !size || copy((struct iovec){out, size}, parts, count);
    char *next = out;
    for (size_t i = 0; !is_whole && i < count; next += parts[i++].iov_len) {
        if (!copy((struct iovec){next, parts[i].iov_len}, &parts[i], 1))
            memset(next, 0, parts[i].iov_len);
    }
    finish_loads();
    errno = saved_errno;
    return is_whole;
}

bool read_safely_in_order(void *out, const struct iovec *parts, size_t count)
{
    if (LOADS_KEEP_ORDER)
        return read_safely(out, parts, count);
    char *last = out;
    for (size_t i = 0; i + 1 < count; i++)
        last += parts[i].iov_len;
    bool has_others = read_safely(out, parts, count - 1);
    return read_safely(last, &parts[count - 1], 1) && has_others;
}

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
