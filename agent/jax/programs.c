#include "agent/jax/programs.h"

#include "agent/jax/handles.h"
#include "agent/jax/hlo_costs.h"
#include "agent/jax/op_paths.h"
#include "agent/jax/sources.h"
#include "tape/names.h"
#include "tape/warnings.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MOST_PROGRAMS = 1 << 15,
    MOST_PROGRAM_BYTES = 64 << 20,
    /* Paths and shapes may take this much of the table of names. */
    MOST_NAMES = TAPE_MAX_NAMES / 4,
    MOST_NAME_BYTES = TAPE_NAME_BYTES / 3,
    DEEPEST_NESTING = 4,
};

static _Atomic int64_t last_number, bytes_in_programs;
static struct handles numbers = {.bits = 16}, by_number = {.bits = 16};

/* Returns 0 for a new text once its share of names is used up. */
static tape_name name_within_share(const char *text)
{
    static _Atomic int64_t names, bytes;
    size_t length = strlen(text);
    tape_name known = tape_find_name(text, length);
    if (known || names >= MOST_NAMES || bytes >= MOST_NAME_BYTES)
        return known;
    names++;
    bytes += (int64_t)length;
    return tape_intern(text, length);
}

uint64_t programs_key(struct string_view name, int64_t number)
{
    return XXH3_64bits_withSeed(name.text, name.length, number) | 3;
}

/* XLA puts no work on a GPU for these. A call, as of a command buffer, only holds others. */
static bool is_bookkeeping(const struct hlo_instruction *instruction)
{
    static const char *const opcodes[] = {"parameter",         "constant",  "tuple", "bitcast",
                                          "get-tuple-element", "after-all", "call"};
    for (size_t i = 0; i < sizeof(opcodes) / sizeof(*opcodes); i++) {
        if (view_is(instruction->opcode, opcodes[i]))
            return true;
    }
    return false;
}

static bool has_op_name(const struct hlo_instruction *instruction)
{
    return !view_is(instruction->opcode, "parameter") && view_has(hlo_op_name(instruction), "/");
}

static bool is_product(const struct hlo_instruction *instruction)
{
    return view_is(instruction->opcode, "dot") || view_is(instruction->opcode, "convolution");
}

/* The last instruction with a name, inside a fusion, that is a product if `wants_product`. */
static const struct hlo_instruction *named_inside(const struct hlo_module *module,
                                                  const struct hlo_instruction *fusion,
                                                  bool wants_product, int depth)
{
    const struct hlo_computation *body = hlo_body(module, fusion);
    for (size_t i = body && depth < DEEPEST_NESTING ? body->count : 0; i > 0; i--) {
        const struct hlo_instruction *inner = &body->instructions[i - 1];
        if (!has_op_name(inner) || (wants_product && !is_product(inner)))
            inner = named_inside(module, inner, wants_product, depth + 1);
        if (inner)
            return inner;
    }
    return NULL;
}

/* A fusion goes by its product, or else by the op that XLA has named it after. */
static const struct hlo_instruction *namesake(const struct hlo_module *module,
                                              const struct hlo_instruction *instruction)
{
    return named_inside(module, instruction, true, 0)
               ?: has_op_name(instruction) ? instruction
                                           : named_inside(module, instruction, false, 0);
}

/* Such as "all-reduce"; empty for any other instruction. */
static struct string_view collective_of(const struct hlo_module *module,
                                        const struct hlo_instruction *instruction)
{
    static const char *const collectives[] = {
        "all-reduce",        "all-gather",         "reduce-scatter",      "all-to-all",
        "ragged-all-to-all", "collective-permute", "collective-broadcast"};
    const struct hlo_computation *body = hlo_body(module, instruction);
    const struct hlo_instruction *root = body ? hlo_instruction(body, body->root_id) : NULL;
    for (size_t i = 0; i < sizeof(collectives) / sizeof(*collectives); i++) {
        if (view_starts_with((root ?: instruction)->opcode, collectives[i]))
            return view_of(collectives[i]);
    }
    return view_of("");
}

static struct tape_compiled_op facts_of(const struct hlo_cost *cost)
{
    struct tape_compiled_op facts = {.flops = cost->flops, .bytes = cost->bytes};
    if (!cost->flops || !cost->factors[0].element)
        return facts;
    char shapes[2 * sizeof(struct array_text) + 2];
    snprintf(shapes, sizeof(shapes), "%s, %s", array_type_text(&cost->factors[0]).text,
             array_type_text(&cost->factors[1]).text);
    facts.shapes = name_within_share(shapes);
    facts.dtype = cost->factors[0].element->dtype;
    facts.allows_tf32 = cost->allows_tf32;
    facts.is_convolution = cost->is_convolution;
    return facts;
}

static struct program_op describe_op(const struct hlo_module *module,
                                     const struct hlo_instruction *instruction)
{
    const struct hlo_instruction *named = namesake(module, instruction);
    struct string_view op_name = named ? hlo_op_name(named) : instruction->opcode;
    struct string_view function = op_path_function(module->name);
    struct hlo_cost cost = hlo_cost_of(module, instruction);
    enum tape_pass pass = op_path_pass(op_name);
    /* A product or a collective may be named after an op that it has taken in or serves. */
    struct string_view type = !cost.flops           ? collective_of(module, instruction)
                              : cost.is_convolution ? view_of("conv_general_dilated")
                                                    : view_of("dot_general");
    type = type.length ? type : op_path_type(op_name);
    type = type.length ? type : instruction->opcode;
    struct op_path path = op_path_of(function, pass, op_name);
    op_path_add(&path, type);
    struct program_op op = {programs_key(instruction->name, 0), name_within_share(path.text),
                            tape_intern(type.text, type.length), facts_of(&cost)};
    op.facts.stack = sources_name(module, hlo_source(module, named ?: instruction));
    op.facts.pass = pass;
    if (!op.path) {
        tape_count_loss("scopes_over_limit", 1);
        op.path = tape_intern_string(op_path_joining(function, type).text);
    }
    return op;
}

/* Whether one of an instruction's frames is in a function of that name. */
static bool is_traced_in(const struct hlo_module *module, struct string_view function)
{
    for (size_t i = 0; i < module->functions.count; i++) {
        if (views_are_equal(view_after_last(module->functions.items[i], "."), function))
            return true;
    }
    return false;
}

/* JAX leaves its own frames out of stacks. So all ops of one of its own functions, such as
 * jnp.mean(), come from the one place that called it. */
static struct program_traits traits_of(const struct hlo_module *module)
{
    struct program_traits traits = {0};
    struct hlo_frame first = {.line = 0};
    bool has_several_places = false;
    for (size_t i = 0; i < module->count; i++) {
        const struct hlo_computation *computation = &module->computations[i];
        for (size_t j = 0; j < computation->count; j++) {
            const struct hlo_instruction *instruction = &computation->instructions[j];
            struct hlo_frame place = hlo_source(module, instruction);
            first = first.line ? first : place;
            has_several_places |=
                place.line && (place.line != first.line || place.column != first.column);
            struct string_view op_name = hlo_op_name(instruction);
            /* Only differentiation makes this op. */
            traits.has_gradients |= op_path_pass(op_name) != TAPE_FORWARD_PASS ||
                                    view_is(op_path_type(op_name), "add_any");
            traits.may_hide_gradients |= view_has(op_name, "/jit(main)/");
            if (computation->is_fused)
                continue;
            struct hlo_cost cost = hlo_cost_of(module, instruction);
            traits.multiplies |= cost.multiplies;
            if (traits.product_flops >= INT64_MAX / 2)
                continue;
            traits.product_flops += cost.flops;
            traits.library_flops += cost.library_flops;
        }
    }
    /* A job can switch stacks off. */
    traits.is_eager =
        first.line ? !has_several_places && !is_traced_in(module, op_path_function(module->name))
                   : !traits.has_gradients && module->count <= 3;
    return traits;
}

tape_name programs_eager_path(struct string_view function)
{
    return tape_intern_string(op_path_joining(view_of("eager"), function).text);
}

/* Its stack is that of the first call, so the thread's own is the better one. */
static struct program_op describe_eager(const struct hlo_module *module)
{
    struct string_view function = op_path_function(module->name);
    struct program_op op = {.path = programs_eager_path(function),
                            .type = tape_intern(function.text, function.length)};
    const struct hlo_computation *entry = hlo_computation(module, module->entry_id);
    struct hlo_cost whole = {0};
    int kernels = 0;
    for (size_t i = 0; i < entry->count; i++) {
        if (is_bookkeeping(&entry->instructions[i]))
            continue;
        struct hlo_cost cost = hlo_cost_of(module, &entry->instructions[i]);
        int64_t flops = whole.flops + cost.flops;
        whole = cost.flops >= whole.flops ? cost : whole;
        whole.flops = flops < INT64_MAX / 2 ? flops : 0;
        kernels++;
    }
    whole.bytes = kernels == 1 ? whole.bytes : 0;
    op.facts = facts_of(&whole);
    return op;
}

static int by_key(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* Returns how many ops the module has, and describes them unless `ops` is NULL. */
static uint32_t list_ops(const struct hlo_module *module, struct program_op *ops)
{
    uint32_t count = 0;
    for (size_t i = 0; i < module->count; i++) {
        const struct hlo_computation *computation = &module->computations[i];
        for (size_t j = 0; !computation->is_fused && j < computation->count; j++) {
            const struct hlo_instruction *instruction = &computation->instructions[j];
            if (is_bookkeeping(instruction))
                continue;
            if (ops)
                ops[count] = describe_op(module, instruction);
            count++;
        }
    }
    return count;
}

static bool keep_ops(const struct hlo_module *module, const struct program_traits *traits)
{
    uint32_t count = traits->is_eager ? 1 : list_ops(module, NULL);
    size_t size = sizeof(struct program) + count * sizeof(struct program_op);
    if (last_number + 1 >= MOST_PROGRAMS || bytes_in_programs + (int64_t)size > MOST_PROGRAM_BYTES)
        return false;
    int64_t number = atomic_fetch_add(&last_number, 1) + 1;
    struct program *program = number < MOST_PROGRAMS ? malloc(size) : NULL;
    if (!program)
        return false;
    bytes_in_programs += (int64_t)size;
    program->is_eager = traits->is_eager;
    program->count = count;
    if (traits->is_eager)
        program->ops[0] = describe_eager(module);
    else
        qsort(program->ops, list_ops(module, program->ops), sizeof(*program->ops), by_key);
    for (uint32_t i = 0; i < count; i++)
        program->ops[i].facts.id = number << 32 | i;
    if (handles_put(&by_number, number, (uintptr_t)program))
        return handles_put(&numbers, programs_key(module->name, module->id), number);
    free(program);
    return false;
}

struct program_traits programs_add(const struct hlo_module *module, bool keeps_ops)
{
    struct program_traits traits = traits_of(module);
    traits.is_kept = keeps_ops && keep_ops(module, &traits);
    if (keeps_ops && !traits.is_kept)
        tape_count_loss("programs_over_limit", 1);
    return traits;
}

uint16_t programs_find(uint64_t key)
{
    return (uint16_t)handles_get(&numbers, key);
}

const struct program *programs_at(uint16_t number)
{
    return (const void *)(uintptr_t)handles_get(&by_number, number);
}

const struct program_op *programs_find_op(const struct program *program, uint64_t key)
{
    return bsearch(&key, program->ops, program->count, sizeof(*program->ops), by_key);
}
