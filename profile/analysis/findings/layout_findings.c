/* This finding is of kernels that only rearrange tensors for convolutions. They are measured by
 * their names, or else expected from the convolutions' operands. Their time counts as compute, so a
 * GPU-bound job can have it. */
#include "profile/analysis/findings/waste.h"
#include "profile/frameworks/signs.h"

#include <inttypes.h>

/* Conversions take 28% of the convolutions' time in a trace of ResNet-50 on an A100. */
#define CONVERTING_SHARE 0.25

struct layout_details {
    struct waste_details waste;
    int64_t kernels; /* that convert in a mean step; NONE if the saving is an estimate */
};

static bool is_convolution(const struct cost_total *row)
{
    return row->work_class == WORK_CONVOLUTION;
}

/* Returns whether any kernel converts. They are a finding even if the GPU also idles, since their
 * time is measured and a conversion costs the host a launch too. */
static bool detect_kernels(const struct detection *detection)
{
    const struct time_split *split = detection->splits;
    const struct node_figures *largest = NULL;
    int64_t ns = 0, kernels = 0;
    array_for_each (row, split->profile->kernel_totals) {
        if (row->step_class != split->node_class || row->device != split->device ||
            !(signs_of_kernel(profile_text(split->profile, row->source)) & SIGN_LAYOUT_CONVERSION))
            continue;
        ns += row->accelerator_ns;
        kernels += row->execs;
        largest = largest && largest->accelerator_ns >= row->accelerator_ns ? largest : row;
    }
    const struct usual_step *usual = &detection->timing->usual;
    int64_t saving = MIN(ns / split->node_steps, usual->categories[CATEGORY_COMPUTE]);
    if (!largest || !is_worth_saving(saving, split->mean.categories[CATEGORY_COMPUTE]))
        return largest;
    struct finding *finding = findings_put(detection, detection->rank);
    struct layout_details *details = finding->details = must_malloc(sizeof(*details));
    double shared_ns = (double)saving * waste_claimed_share(detection->survey, is_convolution);
    *details = (struct layout_details){{saving, saving, .shared_ns = (int64_t)shared_ns},
                                       kernels / split->node_steps};
    finding->device = split->device;
    finding->follows_losses = !usual_step_is_gpu_bound(usual);
    finding->saving = saving;
    finding->whole = usual->wall_ns;
    const struct node_figures *line =
        array_find(row, split->profile->node_totals,
                   row->node == largest->node && row->step_class == split->node_class);
    struct time_total place = {
        .node = largest->node, .source = line ? line->source : 0, .ns = largest->accelerator_ns};
    finding->place =
        ranks_place(&detection->findings->ranks, split->profile, &place, split->node_steps);
    return true;
}

/* Without tensor cores, NCHW is the faster layout. cuDNN uses TF32 by default where a GPU has it,
 * and on a known GPU the kernel shows whether it did. */
static bool wants_channels_last(const struct waste_survey *survey, const struct cost_total *row)
{
    if (!(row->traits & COST_CHANNELS_FIRST) || row->traits & COST_FEWER_FLOPS ||
        survey->tensor_cores == TENSOR_CORES_NONE)
        return false;
    return row->precision >= PRECISION_TF32 ||
           (row->precision == PRECISION_FLOAT32 && survey->tensor_cores == TENSOR_CORES_UNKNOWN);
}

static void detect_conversions(const struct detection *detection)
{
    if (detection->timing->lack || detect_kernels(detection))
        return;
    const struct waste_survey *survey = detection->survey;
    struct waste waste = {0};
    array_for_each (row, survey->costs.rows) {
        if (wants_channels_last(survey, row))
            waste_add_row(&waste, survey, row, (double)row->ns * CONVERTING_SHARE);
    }
    struct layout_details *details =
        waste_put(detection, &waste, LEAST_SAVING_PERCENT, sizeof(*details));
    if (details)
        details->kernels = NONE;
}

static void describe_estimate(struct description *text)
{
    text->evidence = text_label(
        "%s spends %s in convolutions of NCHW tensors, and tensor cores need NHWC. No kernels that "
        "convert them were recorded, so the saving assumes a quarter of that time, as was measured "
        "for ResNet-50 on an A100.",
        text->device.text, waste_time_text(text).text);
    text->action = text_label("channels-last tensors");
    waste_describe(text, "convolves NCHW tensors");
}

static void describe_conversions(struct description *text)
{
    const struct finding *finding = text->finding;
    const struct layout_details *details = finding->details;
    text->figures[0] = (struct finding_figure){"kernels", details->kernels};
    if (details->kernels == NONE) {
        describe_estimate(text);
        return;
    }
    struct short_text share =
        text_percent(finding->saving, text->timing->mean.categories[CATEGORY_COMPUTE]);
    text->clause = text_label("spends %s of its compute time on layout conversions", share.text);
    text->evidence = text_label(
        "%s %s: in %s, cuDNN runs %" PRId64 " kernels that only turn NCHW into NHWC or back.",
        text->device.text, text->clause.text, timing_whole(text->timing), details->kernels);
    text->action = text_label("channels-last tensors");
    waste_add_details(text);
}

const struct finding_kind layout_findings[] = {
    {"memory_layout", "Layout conversions", detect_conversions, waste_check_ranks,
     describe_conversions, .saves_compute = true, .kernel_signs = SIGN_LAYOUT_CONVERSION,
     .next_command = "efficiency",
     .remedy = "Keep the model and its inputs channels-last: in PyTorch, call "
               ".to(memory_format=torch.channels_last) on both, or channels_last_3d for volumes."},
    {0},
};
