/*
 * A weak definition of every function in NAME_LIST, so that any program can be loaded. One that
 * has no stand-in says so when it is called, and fails with NOT_SUPPORTED.
 */
int simgpu_not_modelled(const char *function, int result);

#define NAME(name)                                                                                 \
    __attribute__((weak)) int name(void)                                                           \
    {                                                                                              \
        return simgpu_not_modelled(#name, NOT_SUPPORTED);                                          \
    }
#include NAME_LIST
