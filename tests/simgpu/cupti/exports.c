/* libcupti. The assembler names keep these definitions apart from any release's prototypes. */
#include "tests/simgpu/cupti/functions.h"

/* Its address tells this copy of the library from others. */
static const char this_copy;

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own parentheses. */
#define FUNCTION(name, parameters, arguments)                                                      \
    CUptiResult export_##name parameters __asm__(#name);                                           \
    CUptiResult export_##name parameters                                                           \
    {                                                                                              \
        return simgpu_serves_copy(&this_copy, #name)                                               \
                   ? simgpu_##name arguments                                                       \
                   : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#include "tests/simgpu/cupti/functions.def"
