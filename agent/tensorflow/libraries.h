/* Where TensorFlow's symbols usually are. A process may hold several copies of them. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

/* The C API and the kernels are in the second, and all else that we need in the first. */
#define FRAMEWORK_LIBRARY "libtensorflow_framework.so.2"
#define API_LIBRARY "libtensorflow_cc.so.2"

enum {
    MAX_HOOKED_FUNCTIONS = 64
};

/* Copies may be of different versions, so what we learn of one is kept by the original function
 * that led to it. Returns its place among `functions`, adding it if need be, or -1 if full. */
static inline int slot_of_function(const void *_Atomic *functions, const void *function)
{
    for (int i = 0; i < MAX_HOOKED_FUNCTIONS; i++) {
        const void *known = functions[i];
        if (!known && atomic_compare_exchange_strong(&functions[i], &known, function))
            return i;
        if (known == function)
            return i;
    }
    return -1;
}
