#include "profile/frameworks/work_classes.h"

#include "profile/frameworks/kernel_names.h"
#include "profile/frameworks/signs.h"

/* `texts` are joined by "|", and one must be somewhere in the name, in either case. */
struct class_rule {
    const char *texts;
    int value;
};

/* The first match wins. Inductor names a kernel after every op near it, and PyTorch's templates
 * after their arguments, so those come before the words that they may contain. */
static const struct class_rule kernel_rules[] = {
    {"triton_poi_|triton_for_", WORK_ELEMENTWISE},
    {"triton_red_|triton_per_|triton_spl_", WORK_REDUCTION},
    {"memcpy|memset|CatArrayBatchedCopy|copyBuffer|fillBuffer", WORK_COPY},
    {"elementwise_kernel|multi_tensor_apply|fused_dropout|act_and_mul|rotary", WORK_ELEMENTWISE},
    {"nchwToNhwc|nhwcToNchw|nhwcAddPadding|tensorTransform|transpose|SwapDimension", WORK_LAYOUT},
    {"reshape_and_cache", WORK_COPY},
    {"flash|fmha|attention|attn|sdpa", WORK_ATTENTION},
    {"convol|conv1d|conv2d|conv3d|conv_|fprop|dgrad|wgrad|winograd|scudnn|hcudnn|8cudnn|16cudnn|"
     "im2col|col2im|igemm",
     WORK_CONVOLUTION},
    {"gemm|gemv|nvjet|matmul|cijk_|bmm_|triton_tem_|splitKreduce|dot_kernel|marlin|fused_moe",
     WORK_MATMUL},
    {"norm|reduce|softmax|bn_fw|bn_bw|GammaBeta|Moments|pool|nll_loss|cross_entropy|scan",
     WORK_REDUCTION},
    {"EigenMetaKernel|_fusion|wrapped_", WORK_ELEMENTWISE}, /* TensorFlow's and XLA's */
    {0},
};

static const struct class_rule trait_rules[] = {
    {"tf32|tensorop|wmma|gmma|nvjet|s884|s1688|s16816", KERNEL_USES_TENSOR_CORES},
    {"winograd|fft", KERNEL_DOES_FEWER_FLOPS},
    {"sparse|csrmm|csrmv|spmm", KERNEL_IS_SPARSE},
    {0},
};

/* These are for the op of a node: PyTorch's, its backward function's, or TensorFlow's type. */
static const struct class_rule op_rules[] = {
    {"scaled_dot_product|ScaledDotProduct|flash_attn|FlashAttn|flex_attention", WORK_ATTENTION},
    {"convolution|conv1d|conv2d|conv3d|conv_transpose", WORK_CONVOLUTION},
    {"aten::linear|aten::mm|aten::addmm|aten::bmm|aten::baddbmm|_scaled_mm|_grouped_mm|matmul|"
     "mmBackward",
     WORK_MATMUL},
    {"aten::contiguous", WORK_LAYOUT},
    {"norm|softmax", WORK_REDUCTION},
    {0},
};

static bool matches(const struct class_rule *rule, const char *name)
{
    char *rest = strdupa(rule->texts);
    for (const char *text; (text = strsep(&rest, "|"));) {
        if (strcasestr(name, text))
            return true;
    }
    return false;
}

static uint8_t first_match(const struct class_rule *rule, const char *name)
{
    while (rule->texts && !matches(rule, name))
        rule++;
    return rule->value;
}

struct classified_name classify_kernel(struct work_classifier *classifier, string_id kernel)
{
    const char *symbol = profile_text(classifier->names.profile, kernel);
    struct classified_name *known = array_at(classifier->kernels, *symbol ? kernel : 0);
    if (known->is_known)
        return *known;
    /* A kernel's parameters say little, unless it only launches the kernel that they name. */
    char *name = kernel_short_name(symbol), *whole = kernel_demangled(symbol);
    *known = (struct classified_name){true, .work_class = first_match(kernel_rules, name)};
    if (!known->work_class)
        known->work_class = first_match(kernel_rules, whole);
    for (const struct class_rule *rule = trait_rules; rule->texts; rule++)
        known->traits |= matches(rule, whole) ? rule->value : 0;
    free(whole);
    free(name);
    return *known;
}

static enum work_class class_of_node(struct work_classifier *classifier, int64_t node)
{
    const struct profile *profile = classifier->names.profile;
    struct classified_name *known = array_at(classifier->nodes, node);
    string_id op = profile->nodes[node].op;
    if (!known->is_known && (signs_of_node(profile, node) & SIGN_OPTIMIZER ||
                             name_has(&classifier->names, op, NAME_UPDATE)))
        *known = (struct classified_name){true, .work_class = WORK_OPTIMIZER};
    /* Inductor's kernels are nodes, and must not be taken for the ops in their names. */
    if (!known->is_known)
        *known = (struct classified_name){
            true, .work_class = name_has(&classifier->names, op, NAME_FUSED_KERNEL)
                                    ? WORK_OTHER
                                    : first_match(op_rules, profile_text(profile, op))};
    return known->work_class;
}

enum work_class work_class_of(struct work_classifier *classifier, int64_t node, string_id kernel)
{
    enum work_class own = classify_kernel(classifier, kernel).work_class;
    enum work_class nodes = class_of_node(classifier, node);
    if (own == WORK_COPY)
        return own;
    if (classifier->names.profile->nodes[node].is_collective ||
        name_has(&classifier->names, kernel, NAME_COMMUNICATION_KERNEL))
        return WORK_COMMUNICATION;
    /* cuDNN runs some convolutions as plain products. A node's casts keep their own class. */
    bool goes_by_node = !own || nodes == WORK_OPTIMIZER || nodes == WORK_LAYOUT ||
                        nodes == WORK_ATTENTION ||
                        (own == WORK_MATMUL && nodes == WORK_CONVOLUTION);
    return goes_by_node ? nodes : own;
}

bool work_multiplies(struct work_classifier *classifier, int64_t node, string_id kernel)
{
    return work_class_multiplies(classify_kernel(classifier, kernel).work_class
                                     ?: class_of_node(classifier, node));
}

void work_classifier_free(struct work_classifier *classifier)
{
    names_free(&classifier->names);
    arrfree(classifier->kernels);
    arrfree(classifier->nodes);
}
