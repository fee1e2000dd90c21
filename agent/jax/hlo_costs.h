/* The FLOPs and bytes of one run of an instruction, from the shapes in the compiled program.
 *
 * XLA's own cost analysis gives only a program's total, and counts the body of a loop once. These
 * figures say where the FLOPs of products are, so that each counts as often as it runs. */
#pragma once

#include "agent/jax/array_types.h"
#include "agent/jax/hlo.h"

struct hlo_cost {
    int64_t flops;         /* of its products and convolutions; a multiply and an add are two */
    int64_t library_flops; /* those of them in calls of cuBLAS or cuDNN */
    int64_t bytes;         /* each operand read once, and each result written once; 0 if unknown */
    bool is_convolution, allows_tf32;
    bool multiplies;              /* also if its FLOPs are not known, as for cuDNN's attention */
    struct array_type factors[2]; /* of its largest product, if it has FLOPs */
};

struct hlo_cost hlo_cost_of(const struct hlo_module *module,
                            const struct hlo_instruction *instruction);
