/* These findings are of matrix products, convolutions and attention that could run faster. They
 * need shapes. docs/reference/advice.md gives the basis of each saving. */
#include "profile/analysis/findings/waste.h"
#include "profile/frameworks/hugging_face.h"
#include "profile/frameworks/pytorch_waste.h"

#include <inttypes.h>

/* Large products in bfloat16 reach 55 to 80% of an H100's peak. */
#define REACHED_SHARE (2.0 / 3)
#define LEAST_FLOAT32_SHARE 0.25
/* Products of one intensity differ by less than this. Convolutions differ more. */
#define SLOW_PRODUCT_FACTOR 1.25
#define SLOW_CONVOLUTION_FACTOR 2.0

enum {
    /* Under 16 FLOPs a byte, casting the operands costs what tensor cores would save. */
    LEAST_INTENSITY = 5,
    SHORTEST_PRODUCT_NS = 4000,
    /* These are assumed where the peaks are unknown. cuDNN uses TF32 by default. */
    PRODUCT_SPEED_UP = 4,
    CONVOLUTION_SPEED_UP = 2,
    LARGE_SIZE = 1024,
    LARGE_ALIGNMENT = 64,
};

static bool multiplies(const struct cost_total *row)
{
    return row->flops > 0 && work_class_multiplies(row->work_class);
}

/* Float32. */

struct precision_details {
    struct waste_details waste;
    enum tensor_cores tensor_cores;
    const char *model; /* of the GPU, if the saving goes by its peaks */
    int64_t tf32_ns, convolution_ns;
    bool is_mixed; /* Much of the job is in 16 bits already. */
};

/* The FLOPs of a job, by how they run. */
struct formats {
    double narrow, wide;           /* in 16 bits or fewer, and on float32 tensors */
    double tf32_plain, slow_plain; /* of float32 matrix products, with TF32 and without */
};

/* The math backend of attention widens its inputs, which is the attention finding's business. */
static struct formats formats_of(const struct waste_survey *survey)
{
    struct formats formats = {0};
    double on_scores = 0;
    array_for_each (row, survey->costs.rows) {
        double flops = multiplies(row) ? (double)row->flops : 0;
        if (row->precision > PRECISION_TF32)
            formats.narrow += flops;
        else if (row->precision >= PRECISION_FLOAT32)
            *(row->traits & COST_ON_SCORES ? &on_scores : &formats.wide) += flops;
        if (row->work_class == WORK_MATMUL && row->precision == PRECISION_TF32)
            formats.tf32_plain += flops;
        else if (row->work_class == WORK_MATMUL && row->precision == PRECISION_FLOAT32)
            formats.slow_plain += flops;
    }
    formats.wide += formats.narrow > 0 ? 0 : on_scores;
    return formats;
}

/* Tensor cores speed a row up by no more than the ratio of the peaks, and halve its bytes. */
static double saving_in_16_bits(const struct waste_survey *survey, const struct cost_total *row)
{
    if (!multiplies(row) || row->intensity < LEAST_INTENSITY ||
        (row->precision != PRECISION_FLOAT32 && row->precision != PRECISION_TF32))
        return 0;
    const struct gpu_peaks *peaks = &survey->peaks;
    double ns = (double)row->ns, peak = peaks->flops[PRECISION_FLOAT16];
    double then_ns =
        ns / (row->work_class == WORK_CONVOLUTION ? CONVOLUTION_SPEED_UP : PRODUCT_SPEED_UP);
    if (peaks->model) {
        double memory_s =
            peaks->bytes_per_second > 0 ? (double)row->bytes / 2 / peaks->bytes_per_second : 0;
        double least_ns = MAX((double)row->flops / peak, memory_s) * SECOND_NS;
        then_ns = MAX(least_ns / REACHED_SHARE, ns * peaks->flops[row->precision] / peak);
    }
    return MAX(ns - MAX(then_ns, (double)row->calls * SHORTEST_PRODUCT_NS), 0);
}

static void detect_float32(const struct detection *detection)
{
    const struct waste_survey *survey = detection->survey;
    struct formats formats = formats_of(survey);
    if (survey->tensor_cores == TENSOR_CORES_NONE || formats.tf32_plain > formats.slow_plain ||
        formats.wide <= (formats.wide + formats.narrow) * LEAST_FLOAT32_SHARE)
        return;
    struct waste waste = {0};
    double tf32_ns = 0, convolution_ns = 0;
    array_for_each (row, survey->costs.rows) {
        double saving_ns = saving_in_16_bits(survey, row);
        if (saving_ns <= 0 || (formats.narrow > 0 && row->traits & COST_ON_SCORES))
            continue;
        waste_add_row(&waste, survey, row, saving_ns);
        tf32_ns += row->precision == PRECISION_TF32 ? arrlast(waste.places).ns : 0;
        convolution_ns += row->work_class == WORK_CONVOLUTION ? arrlast(waste.places).ns : 0;
    }
    struct precision_details *details =
        waste_put(detection, &waste, LEAST_SAVING_PERCENT, sizeof(*details));
    if (details)
        *details = (struct precision_details){
            details->waste,   survey->tensor_cores,    survey->peaks.model,
            (int64_t)tf32_ns, (int64_t)convolution_ns, .is_mixed = formats.narrow > 0};
}

static struct label float32_remedy(const struct precision_details *details, bool has_products)
{
    enum tensor_cores cores = details->tensor_cores;
    const char *where = details->is_mixed ? "these ops too, unless they need float32,"
                                          : "the forward pass and the loss";
    if (cores == TENSOR_CORES_FLOAT16)
        return text_label("Run %s under torch.autocast(\"cuda\", dtype=torch.float16), and scale "
                          "the loss with torch.amp.GradScaler()%s.",
                          where, details->is_mixed ? "" : ", or set " TRAINER_FLOAT16);
    return text_label(
        "Run %s under torch.autocast(\"cuda\", dtype=torch.bfloat16)%s.%s%s", where,
        details->is_mixed ? "" : ", or set " TRAINER_BFLOAT16,
        has_products && cores != TENSOR_CORES_BFLOAT16
            ? " To keep float32 tensors and get part of the saving, allow TF32 with "
              "torch.set_float32_matmul_precision(\"high\")."
            : "",
        cores == TENSOR_CORES_UNKNOWN
            ? " On a GPU older than Ampere, use torch.float16 and torch.amp.GradScaler() instead."
            : "");
}

static void describe_float32(struct description *text)
{
    const struct precision_details *details = text->finding->details;
    int64_t ns = details->waste.ns;
    bool has_products = details->convolution_ns < ns - ns / 10;
    bool has_convolutions = details->convolution_ns > ns / 10;
    struct label tf32 = {""};
    if (details->tf32_ns > ns / 10)
        tf32 = text_label(" Of that, %s is in TF32, which has half the speed of 16 bits.",
                          text_percent(details->tf32_ns, ns).text);
    struct label basis = text_label("This GPU is not in the table of peaks, so the saving assumes "
                                    "that 16 bits make matrix products %d "
                                    "times and convolutions %d times as fast.",
                                    PRODUCT_SPEED_UP, CONVOLUTION_SPEED_UP);
    if (details->model)
        basis = text_label("The saving assumes that in 16 bits they reach two thirds of the %s's "
                           "peak or bandwidth.",
                           details->model);
    text->evidence = text_label("%s spends %s in %s of float32 tensors.%s %s", text->device.text,
                                waste_time_text(text).text,
                                !has_convolutions ? "matrix products"
                                : has_products    ? "matrix products and convolutions"
                                                  : "convolutions",
                                tf32.text, basis.text);
    text->remedy = float32_remedy(details, has_products);
    text->action = text_label("mixed precision");
    waste_describe(text, "multiplies in float32");
}

/* Misaligned sizes. */

struct alignment_details {
    struct waste_details waste;
    int64_t size, aligned_size;
    int64_t flops_per_second, aligned_flops_per_second;
    string_id shapes; /* in the strings of the ranks */
};

/* The job's aligned rows, summed by kind_of(). */
struct aligned_work {
    struct map flops, ns;
};

static int64_t kind_of(const struct cost_total *row, int64_t intensity)
{
    return pair_key(row->work_class * PRECISION_COUNT + row->precision, intensity);
}

static struct aligned_work aligned_work_of(const struct waste_survey *survey)
{
    struct aligned_work work = {0};
    array_for_each (row, survey->costs.rows) {
        if (!multiplies(row) || row->traits & (COST_MISALIGNED | COST_FEWER_FLOPS))
            continue;
        map_add(&work.flops, kind_of(row, row->intensity), row->flops);
        map_add(&work.ns, kind_of(row, row->intensity), row->ns);
    }
    return work;
}

/* Returns the FLOPs a nanosecond of the aligned rows that are most like this one, or 0. One that is
 * more intense would be faster anyway, so it does not count. */
static double aligned_speed(const struct aligned_work *work, const struct cost_total *row)
{
    for (int64_t intensity = row->intensity; intensity >= MAX(row->intensity - 2, 1); intensity--) {
        int64_t ns = map_get(&work->ns, kind_of(row, intensity), 0);
        if (ns > 0)
            return (double)map_get(&work->flops, kind_of(row, intensity), 0) / (double)ns;
    }
    return 0;
}

/* Tensor cores load 16 bytes at a time, and whole tiles suit a large size better still. */
static int64_t aligned_size(const struct cost_total *row)
{
    int64_t multiple = row->precision == PRECISION_TF32       ? 4
                       : row->precision <= PRECISION_BFLOAT16 ? 8
                                                              : 16;
    multiple = row->misaligned_size >= LARGE_SIZE ? LARGE_ALIGNMENT : multiple;
    return (MIN(row->misaligned_size, INT64_MAX / 2) / multiple + 1) * multiple;
}

static void detect_misalignment(const struct detection *detection)
{
    const struct waste_survey *survey = detection->survey;
    struct aligned_work aligned = aligned_work_of(survey);
    const struct cost_total *worst = NULL;
    struct waste waste = {0};
    double flops = 0, worst_ns = 0;
    array_for_each (row, survey->costs.rows) {
        if ((row->traits & (COST_MISALIGNED | COST_ON_SCORES)) != COST_MISALIGNED ||
            row->precision < PRECISION_TF32 || !multiplies(row) || row->misaligned_size <= 0 ||
            survey->tensor_cores == TENSOR_CORES_NONE)
            continue;
        double speed = aligned_speed(&aligned, row);
        double padding = (double)aligned_size(row) / (double)row->misaligned_size;
        double then_ns = speed > 0 ? (double)row->flops * padding / speed : (double)row->ns;
        then_ns = MAX(then_ns, (double)row->kernels * SHORTEST_PRODUCT_NS);
        if ((double)row->ns < then_ns * (row->work_class == WORK_CONVOLUTION
                                             ? SLOW_CONVOLUTION_FACTOR
                                             : SLOW_PRODUCT_FACTOR))
            continue;
        waste_add_row(&waste, survey, row, (double)row->ns - then_ns);
        flops += (double)row->flops * survey->per_step;
        if (!worst || (double)row->ns - then_ns > worst_ns) {
            worst = row;
            worst_ns = (double)row->ns - then_ns;
        }
    }
    map_free(&aligned.flops);
    map_free(&aligned.ns);
    struct alignment_details *details =
        waste_put(detection, &waste, LEAST_SMALL_PERCENT, sizeof(*details));
    if (!details || !worst)
        return;
    details->size = worst->misaligned_size;
    details->aligned_size = aligned_size(worst);
    details->flops_per_second = amount_per_second(flops, waste.ns);
    details->aligned_flops_per_second = amount_per_second(flops, waste.ns - waste.saving_ns);
    details->shapes = strings_add_text(&detection->findings->ranks.strings,
                                       profile_text(survey->profile, worst->shapes));
}

static void describe_misalignment(struct description *text)
{
    const struct alignment_details *details = text->finding->details;
    const char *shapes = ranks_text(text->ranks, details->shapes);
    text->evidence = text_label(
        "%s spends %s in matrix products with a size that is not aligned for tensor cores, such "
        "as %" PRId64 "%s%s. They reach %.0f TFLOP/s. At the speed of this job's aligned products "
        "they would reach %.0f.",
        text->device.text, waste_time_text(text).text, details->size, *shapes ? " in " : "", shapes,
        (double)details->flops_per_second / 1e12, (double)details->aligned_flops_per_second / 1e12);
    text->action = text_label("padding the size %" PRId64 " to %" PRId64, details->size,
                              details->aligned_size);
    text->remedy = text_label("Pad the size %" PRId64 " to %" PRId64 ".", details->size,
                              details->aligned_size);
    if (details->size >= LARGE_SIZE)
        text->remedy = text_label("%s If it is the vocabulary of a Hugging Face model, call "
                                  "model.resize_token_embeddings(%" PRId64 ").",
                                  text->remedy.text, details->aligned_size);
    text->figures[0] = (struct finding_figure){"size", details->size};
    text->figures[1] = (struct finding_figure){"aligned_size", details->aligned_size};
    waste_describe(text, "has products that miss the tensor cores' alignment");
}

/* Attention without a fused kernel. */

struct attention_details {
    struct waste_details waste;
    bool is_fallback;
};

/* A fused kernel still does the products, and in the job's own precision. None takes float64. */
static void detect_unfused_attention(const struct detection *detection)
{
    const struct waste_survey *survey = detection->survey;
    bool is_narrow = formats_of(survey).narrow > 0;
    struct map fallbacks = {0}; /* These nodes also cast and mask for the math backend. */
    array_for_each (row, survey->costs.rows) {
        if (row->traits & COST_ON_SCORES &&
            is_in_attention_call(profile_node_name(survey->profile, row->node)))
            map_put(&fallbacks, row->node, true);
    }
    struct waste waste = {0};
    double fallback_ns = 0;
    array_for_each (row, survey->costs.rows) {
        bool is_fallback = map_get(&fallbacks, row->node, false);
        bool is_unfused = row->traits & COST_ON_SCORES ||
                          (is_fallback && !row->flops && !(row->traits & COST_UNCOUNTED_FLOPS));
        if (!is_unfused || survey->costs.precision == PRECISION_FLOAT64)
            continue;
        waste_add_row(&waste, survey, row,
                      !row->flops ? (double)row->ns
                      : is_narrow ? saving_in_16_bits(survey, row)
                                  : 0);
        fallback_ns += is_fallback ? arrlast(waste.places).ns : 0;
    }
    map_free(&fallbacks);
    struct attention_details *details =
        waste_put(detection, &waste, LEAST_SAVING_PERCENT, sizeof(*details));
    if (details)
        details->is_fallback = fallback_ns > waste.ns / 4;
}

static void describe_unfused_attention(struct description *text)
{
    const struct attention_details *details = text->finding->details;
    text->evidence = text_label(
        "%s spends %s in attention that writes its whole matrix of scores to memory%s. A fused "
        "kernel does only the products, and needs far less memory.",
        text->device.text, waste_time_text(text).text,
        details->is_fallback ? ", because scaled_dot_product_attention uses its math backend" : "");
    if (details->is_fallback)
        text->remedy = text_label(
            "Remove any setting that forces the math backend. Then call it under "
            "torch.nn.attention.sdpa_kernel([SDPBackend.FLASH_ATTENTION, "
            "SDPBackend.EFFICIENT_ATTENTION]), which warns why each is refused. They need inputs "
            "of 4 dimensions whose last is contiguous, and usually a multiple of 8.");
    text->action = text_label("a fused attention kernel");
    waste_describe(text, "runs attention as separate ops");
}

const struct finding_kind product_findings[] = {
    {"precision", "Float32 matrix products", detect_float32, waste_check_ranks, describe_float32,
     .saves_compute = true, .next_command = "efficiency", .remedy = ""},
    {"alignment", "Misaligned sizes", detect_misalignment, waste_check_ranks, describe_misalignment,
     .saves_compute = true, .next_command = "efficiency", .remedy = ""},
    {"unfused_attention", "Unfused attention", detect_unfused_attention, waste_check_ranks,
     describe_unfused_attention, .saves_compute = true, .next_command = "efficiency",
     .remedy = "Call torch.nn.functional.scaled_dot_product_attention(q, k, v), with "
               "is_causal=True for a causal mask. Pass attn_implementation=\"sdpa\" to a Hugging "
               "Face model, or need_weights=False to nn.MultiheadAttention. If the scores get more "
               "than a scale, a mask and dropout, as in soft-capping, use flex_attention instead."},
    {0},
};
