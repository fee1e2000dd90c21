/* The formulas of PyTorch's matrix products, convolutions and attention. A multiplication and its
 * addition are two FLOPs, and a bias or a softmax is none, as in torch.utils.flop_counter. */
#include "profile/frameworks/costs/formula.h"
#include "profile/frameworks/costs/op_cost.h"

#include <fnmatch.h>

enum {
    TENSOR_CORE_WORD_BYTES = 16,
    /* cuDNN has kernels of its own for the few channels of an image. */
    MOST_IMAGE_CHANNELS = 4,
};

static enum precision precision_of(const struct tape_operand *tensor)
{
    static const char *const patterns[PRECISION_COUNT] = {
        [PRECISION_FLOAT64] = "float64", [PRECISION_FLOAT32] = "float32",
        [PRECISION_FLOAT16] = "float16", [PRECISION_BFLOAT16] = "bfloat16",
        [PRECISION_FLOAT8] = "float8*",  [PRECISION_INT8] = "int8",
        [PRECISION_FLOAT4] = "float4*",
    };
    const char *name = tape_dtype(tensor->dtype).name;
    for (int i = 0; name && i < PRECISION_COUNT; i++) {
        if (patterns[i] && fnmatch(patterns[i], name, 0) == 0)
            return i;
    }
    return PRECISION_NONE;
}

static void take_type(struct op_cost *cost, const struct tape_operand *factor)
{
    cost->precision = precision_of(factor);
    cost->is_on_host = (factor->traits & TAPE_IS_ON_HOST) != 0;
}

static void check_alignment(struct op_cost *cost, const struct tape_operand *factor, int64_t size)
{
    int64_t bytes = tape_dtype(factor->dtype).bytes;
    if (bytes && size > 1 && size % (TENSOR_CORE_WORD_BYTES / bytes)) {
        cost->traits |= COST_MISALIGNED;
        cost->misaligned_size = MAX(cost->misaligned_size, size);
    }
}

/* Only the size of the dense dimension matters. */
static void check_matrix(struct op_cost *cost, const struct tape_operand *matrix)
{
    if (matrix->traits & TAPE_HAS_LAYOUT)
        check_alignment(cost, matrix,
                        size_at(matrix, matrix->traits & TAPE_IS_COLUMN_MAJOR ? -2 : -1));
}

/* In a grouped product, a factor of rank 2 has its groups side by side. So a batch counts only if
 * both factors have one. The offsets are on the GPU, and every row is taken to be in a group. */
static bool matrix_product(const struct op_formula *formula, const struct operands *operands,
                           struct amounts *amounts, struct op_cost *cost)
{
    const struct tape_operand *a = tensor_at(operands, formula->first, 2);
    const struct tape_operand *b = tensor_at(operands, formula->first + 1, 2);
    if (!a || !b || size_at(a, -1) != size_at(b, -2))
        return false;
    take_type(cost, a);
    double batch = a->rank > 2 && b->rank > 2 ? (double)size_at(a, 0) : 1;
    double results = batch * (double)size_at(a, -2) * (double)size_at(b, -1);
    double values_per_element = cost->precision == PRECISION_FLOAT4 ? 2 : 1;
    amounts->flops = amounts->least_flops =
        2 * results * (double)size_at(a, -1) * values_per_element;
    amounts->bytes = bytes_to_read(a) + bytes_to_read(b) + results * element_bytes(a);
    cost->shape_key = key_of_shape(size_from(a, 0), size_at(a, -1));
    cost->result_key = key_of_shape(results, size_at(b, -1));
    check_matrix(cost, a);
    check_matrix(cost, b);
    check_alignment(cost, a, size_at(b, -1));
    return true;
}

static bool vector_product(const struct op_formula *formula, const struct operands *operands,
                           struct amounts *amounts, struct op_cost *cost)
{
    const struct tape_operand *a = tensor_at(operands, formula->first, 1);
    const struct tape_operand *b = tensor_at(operands, formula->first + 1, 1);
    if (!a || !b)
        return false;
    take_type(cost, a);
    amounts->flops = amounts->least_flops = 2 * size_from(a, 0);
    amounts->bytes = bytes_to_read(a) + bytes_to_read(b);
    return true;
}

static void take_filter(struct op_cost *cost, const struct tape_operand *input,
                        const struct tape_operand *weight)
{
    take_type(cost, input);
    cost->shape_key = mixed_key(key_of_shape(size_from(input, 0), size_at(input, -1)),
                                key_of_shape(size_from(weight, 0), size_at(weight, -1)));
    /* A depthwise convolution has no use for tensor cores. */
    if (size_at(weight, 1) == 1)
        return;
    int64_t layouts = input->traits | weight->traits;
    if (input->rank >= 4 && size_from(input, 2) > 1 && size_at(input, 2) > 1 &&
        layouts & TAPE_HAS_LAYOUT && !(layouts & TAPE_IS_CHANNELS_LAST))
        cost->traits |= COST_CHANNELS_FIRST;
    for (int i = 0; i < 2; i++) {
        if (size_at(weight, i) > MOST_IMAGE_CHANNELS)
            check_alignment(cost, input, size_at(weight, i));
    }
}

/* The forward pass and each gradient take the same FLOPs, and go through the same three tensors. */
static void add_passes(struct amounts *amounts, const struct tape_operand *input,
                       const struct tape_operand *weight, double outputs, bool is_transposed,
                       int passes)
{
    amounts->flops = amounts->least_flops =
        passes * 2 * (is_transposed ? size_from(input, 0) : outputs) * size_from(weight, 1);
    amounts->bytes =
        passes * (bytes_to_write(input) + bytes_to_write(weight) + outputs * element_bytes(input));
}

/* The arguments are input, weight, bias, stride, padding, dilation, transposed, output_padding and
 * groups. */
static bool convolution(const struct op_formula *formula, const struct operands *operands,
                        struct amounts *amounts, struct op_cost *cost)
{
    (void)formula;
    const struct tape_operand *input = tensor_at(operands, 0, 3);
    const struct tape_operand *weight = tensor_at(operands, 1, 3);
    if (!input || !weight || input->rank != weight->rank)
        return false;
    take_filter(cost, input, weight);
    int64_t is_transposed = setting_at(operands, 6, 0);
    if (is_transposed == NONE) {
        cost->roles |= OP_AWAITS_BACKWARD;
        return true;
    }
    double outputs =
        (double)size_at(input, 0) *
        (is_transposed ? (double)size_at(weight, 1) * (double)setting_at(operands, 8, 0)
                       : (double)size_at(weight, 0));
    for (int i = 2; i < input->rank; i++) {
        double stride = (double)setting_at(operands, 3, i - 2);
        double padding = (double)setting_at(operands, 4, i - 2);
        double dilation = (double)setting_at(operands, 5, i - 2);
        if (stride < 1 || padding < 0 || dilation < 1)
            return false;
        double reach = dilation * ((double)size_at(weight, i) - 1) + 1;
        double size = (double)size_at(input, i);
        outputs *= is_transposed ? (size - 1) * stride - 2 * padding + reach +
                                       (double)MAX(setting_at(operands, 7, i - 2), 0)
                                 : __builtin_floor((size + 2 * padding - reach) / stride) + 1;
    }
    add_passes(amounts, input, weight, outputs, is_transposed, 1);
    return true;
}

/* The arguments start with grad_output, input and weight. The mask says which gradients to make. */
static bool convolution_backward(const struct op_formula *formula, const struct operands *operands,
                                 struct amounts *amounts, struct op_cost *cost)
{
    (void)formula;
    const struct tape_operand *gradient = tensor_at(operands, 0, 3);
    const struct tape_operand *input = tensor_at(operands, 1, 3);
    const struct tape_operand *weight = tensor_at(operands, 2, 3);
    int64_t is_transposed = setting_at(operands, 7, 0);
    if (!gradient || !input || !weight || is_transposed == NONE ||
        setting_at(operands, 10, 0) == NONE)
        return false;
    take_filter(cost, input, weight);
    add_passes(amounts, input, weight, size_from(gradient, 0), is_transposed,
               (setting_at(operands, 10, 0) != 0) + (setting_at(operands, 10, 1) != 0));
    return true;
}

/* Before PyTorch 1.11 the arguments start with input, grad_output and weight. */
static bool old_convolution_backward(const struct op_formula *formula,
                                     const struct operands *operands, struct amounts *amounts,
                                     struct op_cost *cost)
{
    (void)formula;
    const struct tape_operand *input = tensor_at(operands, 0, 3);
    const struct tape_operand *gradient = tensor_at(operands, 1, 3);
    const struct tape_operand *weight = tensor_at(operands, 2, 3);
    if (!gradient || !input || !weight)
        return false;
    take_filter(cost, input, weight);
    add_passes(amounts, input, weight, size_from(gradient, 0), false, 1);
    return true;
}

static bool pass_of_parent(const struct op_formula *formula, const struct operands *operands,
                           struct amounts *amounts, struct op_cost *cost)
{
    (void)formula, (void)operands, (void)amounts, (void)cost;
    return true;
}

/* `sequence` is the dimension of the tokens. Backward has the gradient before the query, and makes
 * the scores again. A mask that is not known counts as causal, which gives the fewest FLOPs. */
static bool attention(const struct op_formula *formula, const struct operands *operands,
                      int sequence, struct amounts *amounts, struct op_cost *cost)
{
    const struct tape_operand *query = tensor_at(operands, formula->first, 4);
    const struct tape_operand *key = tensor_at(operands, formula->first + 1, 4);
    const struct tape_operand *value = tensor_at(operands, formula->first + 2, 4);
    if (!query || !key || !value || !size_at(query, -1))
        return false;
    take_type(cost, query);
    bool is_backward = formula->first > 0;
    double width = (double)size_at(query, -1), value_width = (double)size_at(value, -1);
    double rows = size_from(query, 0) / width;
    double queries = (double)size_at(query, sequence), keys = (double)size_at(key, sequence);
    amounts->flops =
        2 * rows * keys * (is_backward ? 3 * width + 2 * value_width : width + value_width);
    double unmasked = MIN(queries, keys) / MAX(keys, 1) / 2;
    amounts->least_flops =
        amounts->flops * (setting_at(operands, formula->causal, 0) ? unmasked : 1);
    amounts->bytes =
        (1 + is_backward) * (bytes_to_read(query) + bytes_to_read(key) + bytes_to_read(value) +
                             rows * value_width * element_bytes(query));
    return true;
}

static bool heads_first_attention(const struct op_formula *formula, const struct operands *operands,
                                  struct amounts *amounts, struct op_cost *cost)
{
    return attention(formula, operands, -2, amounts, cost);
}

static bool tokens_first_attention(const struct op_formula *formula,
                                   const struct operands *operands, struct amounts *amounts,
                                   struct op_cost *cost)
{
    if (!attention(formula, operands, -3, amounts, cost))
        return false;
    /* FlashAttention's next argument is its window to the left, which is -1 if there is none. */
    double window = (double)setting_at(operands, formula->causal + 1, 0) /
                    (double)MAX(size_at(&operands->at[formula->first + 1], -3), 1);
    if (window >= 0 && window < 1)
        amounts->least_flops =
            MIN(amounts->least_flops, amounts->flops * window * (1 - window / 2));
    return true;
}

#define FUSED(backends) "aten::_scaled_dot_product_" backends

const struct op_formula product_formulas[] = {
    {"aten::@(mm|_int_mm|_scaled_mm?(_v2)|?(_scaled)_grouped_mm?(_v2))", matrix_product,
     .work_class = WORK_MATMUL},
    {"aten::@(addmm?(_)|addbmm?(_)|_addmm_activation)", matrix_product, WORK_MATMUL, .first = 1},
    {"aten::bmm", matrix_product, WORK_MATMUL, .roles = OP_IS_BATCHED_PRODUCT},
    {"aten::baddbmm?(_)", matrix_product, WORK_MATMUL, OP_IS_BATCHED_PRODUCT, .first = 1},
    {"aten::@(mv|dot|vdot)", vector_product, .work_class = WORK_MATMUL},
    {"aten::addmv?(_)", vector_product, WORK_MATMUL, .first = 1},

    {"aten::?(_)convolution", convolution, .work_class = WORK_CONVOLUTION},
    {"aten::convolution_backward", convolution_backward, .work_class = WORK_CONVOLUTION},
    {"aten::cudnn_convolution_backward", old_convolution_backward, WORK_CONVOLUTION,
     .roles = OP_GIVES_ONE_PASS},
    {"aten::cudnn_convolution_backward_@(input|weight)", pass_of_parent, WORK_CONVOLUTION,
     .roles = OP_IS_PASS_OF_PARENT},

    {FUSED("flash_attention?(_for_cpu)"), heads_first_attention, WORK_ATTENTION, .causal = 4},
    {FUSED("@(efficient|cudnn)_attention"), heads_first_attention, WORK_ATTENTION, .causal = 6},
    {FUSED("@(flash|efficient)_attention_backward"), heads_first_attention, WORK_ATTENTION,
     .first = 1, .causal = 11},
    {FUSED("cudnn_attention_backward"), heads_first_attention, WORK_ATTENTION, .first = 1,
     .causal = 14},
    {FUSED("flash_attention_for_cpu_backward"), heads_first_attention, WORK_ATTENTION, .first = 1,
     .causal = 7},
    {"flash_attn::_flash_attn_forward", tokens_first_attention, WORK_ATTENTION, .causal = 5},
    {"flash_attn::_flash_attn_backward", tokens_first_attention, WORK_ATTENTION, .first = 1,
     .causal = 11},
    {0},
};

struct op_cost op_cost_of_compiled(const struct tape_compiled_op *op)
{
    struct op_cost cost = {
        .work_class = WORK_ELEMENTWISE, .bytes = op->bytes, .traits = COST_KNOWN};
    if (!op->flops)
        return cost;
    cost.work_class = op->is_convolution ? WORK_CONVOLUTION : WORK_MATMUL;
    cost.flops = cost.least_flops = op->flops;
    cost.precision = precision_of(&(struct tape_operand){.dtype = op->dtype});
    if (cost.precision == PRECISION_FLOAT32 && op->allows_tf32)
        cost.precision = PRECISION_TF32;
    return cost;
}
