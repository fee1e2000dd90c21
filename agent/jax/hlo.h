/* Reads XLA's HloModuleProto: the program as it runs, after all of the compiler's passes.
 * Every view points into the bytes that were read, and every reference in those is checked. */
#pragma once

#include "agent/string_view.h"

#include <stdint.h>

struct hlo_instruction {
    int64_t id;
    struct string_view name, opcode, shape, metadata;
    struct string_view operand_ids, called_ids; /* packed */
    struct string_view whole;                   /* for the fields that few instructions have */
    const struct hlo_computation *computation;
};

struct hlo_computation {
    int64_t id, root_id;
    struct hlo_instruction *instructions; /* by id */
    size_t count;
    bool is_fused; /* It is part of one kernel, like the body of a fusion or of a reduction. */
};

struct hlo_list {
    struct string_view *items;
    size_t count;
};

struct hlo_module {
    int64_t id, entry_id;
    struct string_view name, aliases;
    struct hlo_computation *computations; /* by id */
    size_t count;
    struct hlo_list files, functions, locations, frames; /* of Python's stacks */
    struct hlo_list payloads;
};

/* Returns false if it has no entry computation, or memory ran out. Free it in either case. */
bool hlo_read(struct hlo_module *module, struct string_view proto);
void hlo_free(struct hlo_module *module);

/* These three give NULL if there is none. */
const struct hlo_computation *hlo_computation(const struct hlo_module *module, int64_t id);
const struct hlo_instruction *hlo_instruction(const struct hlo_computation *computation,
                                              int64_t id);
const struct hlo_instruction *hlo_operand(const struct hlo_instruction *instruction, int index);

/* The body of a fusion or of an asynchronous op. NULL for any other instruction. */
const struct hlo_computation *hlo_body(const struct hlo_module *module,
                                       const struct hlo_instruction *instruction);

/* Negative if it is no parameter. */
int64_t hlo_parameter_number(const struct hlo_instruction *instruction);

/* Whether the program returns one of its arguments there, or a mere copy of one. */
bool hlo_output_is_argument(const struct hlo_module *module, int output);

/* JAX's name for it, with its scopes. It is empty for what the compiler has made up. */
struct string_view hlo_op_name(const struct hlo_instruction *instruction);

/* The settings of a library call, as JSON. */
struct string_view hlo_backend_config(const struct hlo_module *module,
                                      const struct hlo_instruction *instruction);

struct hlo_frame {
    struct string_view file, function;
    int64_t line, column;
    int64_t caller; /* 0 if it has none */
};

/* The innermost frame of the Python code that an instruction was traced from, and a frame by its
 * number. `line` is 0 if there is none. */
struct hlo_frame hlo_source(const struct hlo_module *module,
                            const struct hlo_instruction *instruction);
struct hlo_frame hlo_frame(const struct hlo_module *module, int64_t id);
