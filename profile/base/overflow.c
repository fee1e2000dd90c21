#include "profile/base/overflow.h"

static void (*on_overflow)(void);
static bool has_happened;

void overflow_set_handler(void (*handler)(void))
{
    on_overflow = handler;
}

bool overflow_has_happened(void)
{
    return has_happened;
}

/* The compiler's checks call these. A build with UBSan has its own instead, and the runtimes of
 * other sanitizers may bring theirs. */
#ifndef STEPTAPE_SANITIZED
#define DEFINE_HANDLER(operation)                                                                  \
    __attribute__((weak)) void on_##operation##_overflow(void) __asm__(                            \
        "__ubsan_handle_" #operation "_overflow");                                                 \
    void on_##operation##_overflow(void)                                                           \
    {                                                                                              \
        has_happened = true;                                                                       \
        if (on_overflow)                                                                           \
            on_overflow();                                                                         \
    }

DEFINE_HANDLER(add)
DEFINE_HANDLER(sub)
DEFINE_HANDLER(mul)
DEFINE_HANDLER(negate)
DEFINE_HANDLER(divrem)
#endif
