/* The FLOPs and bytes of one call of an op, from its name and operands.
 *
 * op_formula_of() finds the formula for a name, and op_cost_of() applies it. products.c has the
 * formulas that give FLOPs, and traffic.c those that give only bytes. */
#pragma once

#include "profile/base/labels.h"
#include "profile/frameworks/costs/cost.h"

/* Remembers the formulas for one table of strings. A zeroed one is empty. */
struct op_formulas {
    struct known_formula {
        bool is_known;
        const struct op_formula *formula;
    } * by_name;
};

/* Returns NULL if the op has none. */
const struct op_formula *op_formula_of(struct op_formulas *formulas, const struct strings *strings,
                                       string_id name);
void op_formulas_free(struct op_formulas *formulas);

/* Returns false if an operand that the formula needs is unknown, or makes no sense. */
bool op_cost_of(const struct op_formula *formula, const struct operands *operands,
                struct op_cost *cost);

/* For an op whose compiler has given its figures. */
struct op_cost op_cost_of_compiled(const struct tape_compiled_op *op);

/* The first few tensors, such as "bfloat16[4096, 768], bfloat16[768, 50257]". */
struct label operands_text(const struct operands *operands);
