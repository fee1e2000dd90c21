/* The functions that GCC calls in code compiled with -fsanitize=thread. */
#include "tests/ordering/weak_memory.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define ACCESS                                                                                     \
    (struct weak_access)                                                                           \
    {                                                                                              \
        address, sizeof(*address), order, __builtin_return_address(0)                              \
    }

#define DEFINE_COMPARISON(bits, strength)                                                          \
    bool __tsan_atomic##bits##_compare_exchange_##strength(                                        \
        uint##bits##_t *address, uint##bits##_t *expected, uint##bits##_t value, int order)        \
    {                                                                                              \
        uint##bits##_t hoped = *expected;                                                          \
        *expected = weak_update(ACCESS, WEAK_COMPARE, value, hoped);                               \
        return *expected == hoped;                                                                 \
    }

#define DEFINE_UPDATE(bits, name, how, operand)                                                    \
    uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t *address, uint##bits##_t value,     \
                                                int order)                                         \
    {                                                                                              \
        return weak_update(ACCESS, how, operand, 0);                                               \
    }

#define DEFINE_ATOMICS(bits)                                                                       \
    uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t *address, int order)                  \
    {                                                                                              \
        return weak_load(ACCESS);                                                                  \
    }                                                                                              \
    void __tsan_atomic##bits##_store(uint##bits##_t *address, uint##bits##_t value, int order)     \
    {                                                                                              \
        weak_store(ACCESS, value);                                                                 \
    }                                                                                              \
    DEFINE_UPDATE(bits, exchange, WEAK_EXCHANGE, value)                                            \
    DEFINE_UPDATE(bits, fetch_add, WEAK_ADD, value)                                                \
    DEFINE_UPDATE(bits, fetch_sub, WEAK_ADD, -value)                                               \
    DEFINE_COMPARISON(bits, weak)                                                                  \
    DEFINE_COMPARISON(bits, strong)

DEFINE_ATOMICS(8)
DEFINE_ATOMICS(32)
DEFINE_ATOMICS(64)

/* An access is known by its first byte. */
#define DEFINE_PLAIN(size)                                                                         \
    void __tsan_read##size(void *address)                                                          \
    {                                                                                              \
        weak_touch(address, false);                                                                \
    }                                                                                              \
    void __tsan_write##size(void *address)                                                         \
    {                                                                                              \
        weak_touch(address, true);                                                                 \
    }

DEFINE_PLAIN(1)
DEFINE_PLAIN(4)
DEFINE_PLAIN(8)
DEFINE_PLAIN(16)
DEFINE_PLAIN(_range)

/* These say nothing of the order between threads. */
#define IGNORE(name)                                                                               \
    void __tsan_##name(void)                                                                       \
    {                                                                                              \
    }

IGNORE(init)
IGNORE(func_entry)
IGNORE(func_exit)
IGNORE(atomic_signal_fence)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
