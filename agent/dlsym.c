/* Wraps dlsym, for the profilers that find CUPTI with it: XLA's, Triton's and PyTorch's Cuspy.
 * JAX finds the entry of its CUDA plugin with it too.
 *
 * dlsym looks at its return address to know who asks, for RTLD_NEXT and RTLD_DEFAULT. So every
 * other request goes on by a jump, which leaves that address as it is. */
#include "agent/jax/adapter.h"
#include "agent/settings.h"
#include "cupti/sharing/hooks.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

/* Sanitizers call dlsym while they start, before they can check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))

/* The oldest version that glibc has for the processor. */
#if defined(__x86_64__)
#define DLSYM_VERSION "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define DLSYM_VERSION "GLIBC_2.17"
#endif

typedef void *dlsym_function(void *library, const char *symbol);

/* The linker's bounds of the agent. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char end_of_agent[] __asm__("_end") __attribute__((visibility("hidden")));

/* Tools that share a GPU among containers wrap dlsym too, with no version, so we ask for the next.
 */
UNCHECKED static dlsym_function *next_dlsym(void)
{
    static dlsym_function *next;
    dlsym_function *found = __atomic_load_n(&next, __ATOMIC_RELAXED);
    if (!found) {
        dlsym_function *glibcs = dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
        found = glibcs(RTLD_NEXT, "dlsym");
        __atomic_store_n(&next, found, __ATOMIC_RELAXED);
    }
    return found;
}

static void *find_in_cupti(void *library, const char *symbol)
{
    void *found = next_dlsym()(library, symbol);
    return found ? hooks_wrap(symbol, found) : NULL;
}

static void *find_in_plugin(void *library, const char *symbol)
{
    void *found = next_dlsym()(library, symbol);
    return found && strcmp(symbol, JAX_PLUGIN_ENTRY) == 0 ? jax_wrap_entry(found) : found;
}

UNCHECKED static bool starts_with(const char *symbol, const char *prefix)
{
    while (*prefix && *prefix == *symbol)
        prefix++, symbol++;
    return !*prefix;
}

/* Returns the function to jump to. A search of the whole process finds our exports anyway. */
dlsym_function *dlsym_choose(void *library, const char *symbol, uintptr_t caller);
UNCHECKED __attribute__((used)) dlsym_function *dlsym_choose(void *library, const char *symbol,
                                                             uintptr_t caller)
{
    bool is_ours = caller >= (uintptr_t)__ehdr_start && caller < (uintptr_t)end_of_agent;
    if (library == RTLD_NEXT || library == RTLD_DEFAULT || is_ours || !symbol ||
        settings.is_passive)
        return next_dlsym();
    return starts_with(symbol, "cupti")            ? find_in_cupti
           : starts_with(symbol, JAX_PLUGIN_ENTRY) ? find_in_plugin
                                                   : next_dlsym();
}

/* clang-format off */
__asm__(".text\n"
        ".globl dlsym\n"
        ".type dlsym, %function\n"
        "dlsym:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "endbr64\n"
        "mov (%rsp), %rdx\n"
        "sub $24, %rsp\n"
        ".cfi_adjust_cfa_offset 24\n"
        "mov %rdi, (%rsp)\n"
        "mov %rsi, 8(%rsp)\n"
        "call dlsym_choose\n"
        "mov (%rsp), %rdi\n"
        "mov 8(%rsp), %rsi\n"
        "add $24, %rsp\n"
        ".cfi_adjust_cfa_offset -24\n"
        "jmp *%rax\n"
#elif defined(__aarch64__)
        "hint 34\n" /* bti c */
        "stp x29, x30, [sp, -32]!\n"
        ".cfi_adjust_cfa_offset 32\n"
        ".cfi_rel_offset x30, 8\n"
        "stp x0, x1, [sp, 16]\n"
        "mov x2, x30\n"
        "bl dlsym_choose\n"
        "mov x16, x0\n"
        "ldp x0, x1, [sp, 16]\n"
        "ldp x29, x30, [sp], 32\n"
        ".cfi_adjust_cfa_offset -32\n"
        ".cfi_restore x30\n"
        "br x16\n"
#endif
        ".cfi_endproc\n"
        ".size dlsym, . - dlsym\n");
/* clang-format on */
