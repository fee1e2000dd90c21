/* The few libstdc++ types that cross TensorFlow's hooks. Their mangled names rule out libc++. */
#pragma once

#include "agent/string_view.h"

struct cxx_string {
    char *text;
    size_t length;
    char short_text[16];
};

enum cxx_operation {
    CXX_GET_TYPE,
    CXX_GET_POINTER,
    CXX_CLONE,
    CXX_DESTROY
};

/* std::function<void()>, which is moved by copying its bytes. */
struct cxx_function {
    struct cxx_functor {
        void *words[2];
    } functor;
    bool (*manage)(struct cxx_functor *to, const struct cxx_functor *from, enum cxx_operation);
    void (*invoke)(const struct cxx_functor *functor);
};
