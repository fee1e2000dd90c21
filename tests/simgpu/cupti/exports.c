/* libcupti. The assembler names keep these definitions apart from any release's prototypes. */
#include "tests/simgpu/cupti/functions.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own parentheses. */
#define FUNCTION(name, parameters, arguments)                                                      \
    CUptiResult export_##name parameters __asm__(#name);                                           \
    CUptiResult export_##name parameters                                                           \
    {                                                                                              \
        return simgpu_##name arguments;                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#include "tests/simgpu/cupti/functions.def"
