#include "agent/jax/hlo_costs.h"

#include "agent/wire.h"

#include <sys/param.h>

/* The numbers of fields, from XLA's hlo.proto and xla_data.proto. */
enum {
    INSTRUCTION_WINDOW = 15,
    INSTRUCTION_CONVOLUTION_DIMENSION_NUMBERS = 16,
    INSTRUCTION_CUSTOM_CALL_TARGET = 28,
    INSTRUCTION_DOT_DIMENSION_NUMBERS = 30,
    INSTRUCTION_PRECISION_CONFIG = 51,
    SHAPE_DIMENSIONS = 3,
    SHAPE_TUPLE_SHAPES = 4,
    DOT_LHS_CONTRACTING_DIMENSIONS = 1,
    CONVOLUTION_KERNEL_OUTPUT_FEATURE_DIMENSION = 4,
    CONVOLUTION_INPUT_SPATIAL_DIMENSIONS = 11,
    CONVOLUTION_OUTPUT_SPATIAL_DIMENSIONS = 12,
    WINDOW_DIMENSIONS = 1,
    WINDOW_SIZE = 1,
    WINDOW_STRIDE = 2,
    WINDOW_PADDING_LOW = 3,
    WINDOW_WINDOW_DILATION = 5,
    WINDOW_BASE_DILATION = 6,
    PRECISION_OPERAND_PRECISION = 1,
    PRECISION_HIGHEST = 2,
};

enum {
    DEEPEST_NESTING = 4 /* of fusions in fusions */
};

#define MOST_FLOPS 0x1p56

static struct string_view operand_shape(const struct hlo_instruction *instruction, int index)
{
    const struct hlo_instruction *operand = hlo_operand(instruction, index);
    return operand ? operand->shape : view_of("");
}

/* A library call gives a tuple of its result and its workspace. */
static struct string_view result_shape(const struct hlo_instruction *instruction)
{
    struct string_view first = wire_first(instruction->shape, SHAPE_TUPLE_SHAPES);
    return first.length ? first : instruction->shape;
}

static double elements_of(struct string_view shape)
{
    return (double)array_type_of_hlo(shape).elements;
}

/* 0 if the shape has no such dimension. */
static double size_at(struct string_view shape, int64_t dimension)
{
    struct string_view sizes = wire_first(shape, SHAPE_DIMENSIONS);
    for (int64_t index = 0, size; wire_take_packed(&sizes, &size); index++) {
        if (index == dimension)
            return (double)size;
    }
    return 0;
}

static struct hlo_cost product_of(const struct hlo_instruction *instruction, double multiplies)
{
    return (struct hlo_cost){
        .flops = multiplies > 0 && multiplies < MOST_FLOPS ? 2 * (int64_t)multiplies : 0,
        .multiplies = true,
        .factors = {array_type_of_hlo(operand_shape(instruction, 0)),
                    array_type_of_hlo(operand_shape(instruction, 1))}};
}

static bool wants_highest_precision(const struct hlo_instruction *instruction)
{
    struct string_view config = wire_first(instruction->whole, INSTRUCTION_PRECISION_CONFIG);
    struct string_view precisions = wire_first(config, PRECISION_OPERAND_PRECISION);
    for (int64_t precision; wire_take_packed(&precisions, &precision);) {
        if (precision == PRECISION_HIGHEST)
            return true;
    }
    return false;
}

static struct hlo_cost cost_of_dot(const struct hlo_instruction *dot)
{
    struct string_view numbers = wire_first(dot->whole, INSTRUCTION_DOT_DIMENSION_NUMBERS);
    struct string_view contracted = wire_first(numbers, DOT_LHS_CONTRACTING_DIMENSIONS);
    double multiplies = elements_of(dot->shape);
    for (int64_t dimension; wire_take_packed(&contracted, &dimension);)
        multiplies *= size_at(operand_shape(dot, 0), dimension);
    struct hlo_cost cost = product_of(dot, multiplies);
    cost.allows_tf32 = !wants_highest_precision(dot);
    return cost;
}

/* The settings have a list like "lhs_contracting_dimensions":["1"]. No rank has two digits. */
static struct hlo_cost cost_of_cublas(const struct hlo_instruction *call, struct string_view config)
{
    struct string_view list = view_until(view_after(config, "\"lhs_contracting_dimensions\""), "]");
    double multiplies = list.length ? elements_of(result_shape(call)) : 0;
    for (size_t i = 0; i < list.length; i++) {
        if (list.text[i] >= '0' && list.text[i] <= '9')
            multiplies *= size_at(operand_shape(call, 0), list.text[i] - '0');
    }
    struct hlo_cost cost = product_of(call, multiplies);
    cost.allows_tf32 = !view_has(config, "HIGHEST");
    return cost;
}

/* Along one dimension: the share of a window's taps that fall on the input, and not on padding or
 * between the elements of a dilated input. */
static double share_on_input(struct string_view window, double inputs, double outputs)
{
    enum {
        MOST_TAPS = 1 << 24
    };
    int64_t size = (int32_t)wire_integer(window, WINDOW_SIZE);
    int64_t stride = (int32_t)wire_integer(window, WINDOW_STRIDE);
    int64_t padding = (int32_t)wire_integer(window, WINDOW_PADDING_LOW);
    int64_t dilation = (int32_t)wire_integer(window, WINDOW_WINDOW_DILATION);
    int64_t spacing = MAX((int32_t)wire_integer(window, WINDOW_BASE_DILATION), 1), taps = 0;
    if (size <= 0 || outputs <= 0 || (double)size * outputs > MOST_TAPS)
        return 1 / (double)spacing;
    for (int64_t output = 0; output < (int64_t)outputs; output++) {
        for (int64_t tap = 0; tap < size; tap++) {
            int64_t place = output * stride + tap * dilation - padding, input = place / spacing;
            taps += place >= 0 && place % spacing == 0 && (double)input < inputs;
        }
    }
    return (double)taps / ((double)size * outputs);
}

/* XLA writes a strided convolution's gradient as a convolution of a dilated input, and counts only
 * the taps that meet an element. */
static double share_of_taps(const struct hlo_instruction *convolution, struct string_view numbers)
{
    struct string_view windows = wire_first(convolution->whole, INSTRUCTION_WINDOW), window;
    struct string_view inputs = wire_first(numbers, CONVOLUTION_INPUT_SPATIAL_DIMENSIONS);
    struct string_view outputs = wire_first(numbers, CONVOLUTION_OUTPUT_SPATIAL_DIMENSIONS);
    double share = 1;
    for (int64_t input, output; wire_next(&windows, WINDOW_DIMENSIONS, &window) &&
                                wire_take_packed(&inputs, &input) &&
                                wire_take_packed(&outputs, &output);)
        share *= share_on_input(window, size_at(operand_shape(convolution, 0), input),
                                size_at(result_shape(convolution), output));
    return share;
}

/* In cuDNN's calls, both gradients cost as much as the forward pass, whose dimensions they have. */
static struct hlo_cost cost_of_convolution(const struct hlo_instruction *instruction,
                                           struct string_view target)
{
    struct string_view filter = operand_shape(instruction, 1), output = result_shape(instruction);
    if (view_has(target, "BackwardInput")) {
        output = operand_shape(instruction, 0);
    } else if (view_has(target, "BackwardFilter")) {
        filter = result_shape(instruction);
        output = operand_shape(instruction, 1);
    }
    struct string_view numbers =
        wire_first(instruction->whole, INSTRUCTION_CONVOLUTION_DIMENSION_NUMBERS);
    double features =
        size_at(filter, wire_integer(numbers, CONVOLUTION_KERNEL_OUTPUT_FEATURE_DIMENSION));
    double multiplies = features > 0 ? elements_of(output) * (elements_of(filter) / features) : 0;
    if (!view_has(target, "Backward"))
        multiplies = multiplies * share_of_taps(instruction, numbers) + 0.5;
    struct hlo_cost cost = product_of(instruction, multiplies);
    cost.is_convolution = true;
    cost.allows_tf32 = !wants_highest_precision(instruction);
    return cost;
}

static struct hlo_cost cost_of_library_call(const struct hlo_module *module,
                                            const struct hlo_instruction *call)
{
    struct string_view target = wire_first(call->whole, INSTRUCTION_CUSTOM_CALL_TARGET);
    if (view_starts_with(target, "__cublas$gemm") || view_starts_with(target, "__cublas$lt$matmul"))
        return cost_of_cublas(call, hlo_backend_config(module, call));
    if (view_starts_with(target, "__cudnn$conv"))
        return cost_of_convolution(call, target);
    return (struct hlo_cost){.multiplies = view_starts_with(target, "__cudnn$fmha")};
}

static struct hlo_cost cost_of_products(const struct hlo_module *module,
                                        const struct hlo_instruction *instruction, int depth)
{
    if (view_is(instruction->opcode, "dot"))
        return cost_of_dot(instruction);
    if (view_is(instruction->opcode, "convolution"))
        return cost_of_convolution(instruction, view_of(""));
    if (view_is(instruction->opcode, "custom-call")) {
        struct hlo_cost cost = cost_of_library_call(module, instruction);
        cost.library_flops = cost.flops;
        return cost;
    }
    const struct hlo_computation *body = hlo_body(module, instruction);
    struct hlo_cost largest = {0};
    double flops = 0, library_flops = 0;
    for (size_t i = 0; body && body->is_fused && depth < DEEPEST_NESTING && i < body->count; i++) {
        struct hlo_cost part = cost_of_products(module, &body->instructions[i], depth + 1);
        flops += (double)part.flops;
        library_flops += (double)part.library_flops;
        if (part.multiplies && part.flops >= largest.flops)
            largest = part;
    }
    largest.flops = flops < MOST_FLOPS ? (int64_t)flops : 0;
    largest.library_flops = largest.flops ? (int64_t)library_flops : 0;
    return largest;
}

/* Such an op touches only part of an operand or of its result. */
static bool is_partial(const struct hlo_instruction *instruction)
{
    struct string_view opcode = instruction->opcode;
    return view_has(opcode, "slice") || view_is(opcode, "gather") || view_is(opcode, "scatter");
}

static bool has_known_traffic(const struct hlo_module *module,
                              const struct hlo_instruction *instruction)
{
    const struct hlo_computation *body = hlo_body(module, instruction);
    if (!view_is(instruction->opcode, "fusion") || !body)
        return view_is(instruction->opcode, "copy");
    for (size_t i = 0; i < body->count; i++) {
        if (is_partial(&body->instructions[i]))
            return false;
    }
    return true;
}

static double bytes_of(struct string_view shape)
{
    struct array_type whole = array_type_of_hlo(shape);
    double bytes = (double)array_type_bytes(&whole);
    for (struct string_view part; wire_next(&shape, SHAPE_TUPLE_SHAPES, &part);) {
        struct array_type type = array_type_of_hlo(part);
        bytes += (double)array_type_bytes(&type);
    }
    return bytes;
}

struct hlo_cost hlo_cost_of(const struct hlo_module *module,
                            const struct hlo_instruction *instruction)
{
    struct hlo_cost cost = cost_of_products(module, instruction, 0);
    bool is_library_product = cost.flops && !hlo_body(module, instruction);
    if (!is_library_product && !has_known_traffic(module, instruction))
        return cost;
    double bytes = bytes_of(is_library_product ? result_shape(instruction) : instruction->shape);
    struct string_view ids = instruction->operand_ids;
    for (int64_t id; wire_take_packed(&ids, &id);) {
        const struct hlo_instruction *operand = hlo_instruction(instruction->computation, id);
        bytes += operand ? bytes_of(operand->shape) : 0;
    }
    cost.bytes = (int64_t)MIN(bytes, MOST_FLOPS);
    return cost;
}
