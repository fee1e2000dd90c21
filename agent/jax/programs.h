/* The ops of compiled programs, ready to be put on the tape when XLA says that one runs.
 *
 * XLA may run a program on any of its threads, and names it only by its module's name and number.
 * So programs are kept until the process ends, up to a limit on their memory. */
#pragma once

#include "agent/jax/hlo.h"
#include "tape/records.h"

struct program_op {
    uint64_t key; /* from programs_key() of its instruction's name */
    tape_name path, type;
    struct tape_compiled_op facts;
};

struct program {
    /* JAX compiles each op outside a jitted function as a program. That has one op, for all. */
    bool is_eager;
    uint32_t count;
    struct program_op ops[]; /* by key */
};

/* What reading a module has shown of it as a whole. */
struct program_traits {
    bool is_kept, is_eager, has_gradients, multiplies;
    bool may_hide_gradients; /* Up to JAX 0.6, only an op in a named scope shows its pass. */
    int64_t product_flops, library_flops; /* as in struct hlo_cost, each instruction counted once */
};

/* Reads a module, and keeps its ops if `keeps_ops`. It allocates. */
struct program_traits programs_add(const struct hlo_module *module, bool keeps_ops);

/* The path of the node for an op outside jitted functions, such as "eager/add". */
tape_name programs_eager_path(struct string_view function);

/* The rest is safe in any hook. A key has its lowest two bits set. `number` is a module's, or 0 for
 * an op. */
uint64_t programs_key(struct string_view name, int64_t number);

/* Programs are numbered from 1, so that a thread needs little room to say which it is in. The first
 * gives 0, and the second NULL, if there is none. */
uint16_t programs_find(uint64_t key);
const struct program *programs_at(uint16_t number);

const struct program_op *programs_find_op(const struct program *program, uint64_t key);
