#include "agent/readable.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

TEST(what_cannot_be_read_becomes_zeros)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 'x', 2 * page);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    const struct iovec parts[] = {
        {"ab", 2}, {pages + page - 1, 2}, {NULL, 1}, {(void *)-8, 1}, {pages, 1}};
    char out[7];
    errno = EDOM;
    assert_false(read_safely(out, parts, 5));
    assert_memory_equal(out, "ab\0\0\0\0x", sizeof(out));
    assert_int_equal(errno, EDOM);
    assert_true(read_safely(out, parts + 4, 1));
    assert_int_equal(out[0], 'x');
    assert_false(read_safely_in_order(out, parts, 5));
    assert_memory_equal(out, "ab\0\0\0\0x", sizeof(out));
    assert_false(read_safely_in_order(out, (struct iovec[]){{"cd", 2}, {NULL, 1}}, 2));
    assert_true(read_safely_in_order(out, (struct iovec[]){{"cd", 2}, {"e", 1}}, 2));
    assert_memory_equal(out, "cde", 3);
    munmap(pages, 2 * page);
}

/* As a container's filter may. It binds only this test's process. */
static int forbid_the_fast_way(void **state)
{
    (void)state;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(rules) / sizeof(*rules), rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_cannot_be_read_becomes_zeros),
        cmocka_unit_test_setup(what_cannot_be_read_becomes_zeros, forbid_the_fast_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
