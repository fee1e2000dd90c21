#include "agent/returned_objects.h"

#ifdef __aarch64__
/* A jump through x16 may land wherever a call may. */
ASSEMBLY_FUNCTION("call_with_result_in_x8", "ldp x8, x16, [x0]\n"
                                            "mov x0, x1\nmov x1, x2\nmov x2, x3\nmov x3, x4\n"
                                            "mov x4, x5\nmov x5, x6\nmov x6, x7\n"
                                            "br x16\n");
#endif
