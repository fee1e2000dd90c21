#include "profile/analysis/findings/device_error_finding.h"

#include "profile/analysis/findings/phrases.h"

#include <inttypes.h>

/* Hosts' clocks differ, and a killed process loses its last records. */
#define SAME_MOMENT_NS SECOND_NS

const struct device_fault *finding_device_fault(const struct finding *finding)
{
    return finding->kind->detect == device_error_detect ? finding->details : NULL;
}

void device_error_detect(const struct detection *detection)
{
    struct device_fault *fault =
        device_fault_of(detection->profile, &detection->findings->ranks.strings);
    if (!fault)
        return;
    struct finding *finding = findings_put(detection, detection->rank);
    finding->details = fault;
    finding->device = fault->error.device;
    const struct named_suspect *culprit = device_fault_culprit(fault);
    if (culprit)
        finding->place =
            (struct timed_place){PART_COMPUTE, culprit->row.node, .source = culprit->row.source};
}

/* It counts from 1970. */
static int64_t time_of(const struct findings *findings, const struct finding *finding)
{
    const struct rank *rank = findings_rank(findings, finding->process);
    const struct device_fault *fault = finding_device_fault(finding);
    return fault ? fault->error.time + rank->process.base_time : rank->seen_until;
}

/* A rank that is killed can give its peers an illegal address, as its memory goes. It cannot trip
 * their asserts, so only there is a close call settled for the device error. */
static bool follows_from(const struct findings *findings, const struct finding *death,
                         const struct finding *error)
{
    bool is_assert = finding_device_fault(error)->error.code == DEVICE_ASSERT_CODE;
    return death->kind->priority == PRIORITY_DEATH &&
           (death->process == error->process ||
            time_of(findings, death) >=
                time_of(findings, error) - (is_assert ? SAME_MOMENT_NS : 0));
}

void device_error_detect_in_job(const struct detection *detection)
{
    struct findings *findings = detection->findings;
    struct finding first = {0};
    array_for_each (finding, findings->all) {
        if (finding_device_fault(finding) &&
            (!first.kind || time_of(findings, finding) < time_of(findings, &first)))
            first = *finding;
    }
    if (!first.kind)
        return;
    array_for_each (finding, findings->all) {
        if (finding->details == first.details || !follows_from(findings, finding, &first))
            continue;
        free(finding->details);
        finding->kind = NULL;
    }
    array_keep_if(finding, findings->all, finding->kind);
}

static struct label cause_sentence(const struct device_fault *fault, const struct strings *texts)
{
    const struct named_suspect *culprit = device_fault_culprit(fault);
    int64_t launches = fault->error.launches;
    if (device_fault_is_hardware(fault))
        return text_label("That comes from the hardware, and not from the job's code.");
    if (!fault->suspect_count)
        return text_label("No recorded launch can have caused it.");
    if (device_fault_is_exact(fault))
        return text_label("It came from %s.", suspect_text(culprit, texts).text);
    if (!culprit)
        return text_label("Any of %" PRId64 " launches can have caused it, such as %s.", launches,
                          suspect_text(fault->suspects, texts).text);
    if (fault->suspect_count == 1)
        return text_label("Of the recorded launches, only %s can have caused it.",
                          suspect_text(culprit, texts).text);
    return text_label("The likely cause, though not proved, is %s: it %s.",
                      suspect_text(culprit, texts).text, suspect_remark(culprit));
}

static struct label narrowing_sentence(const struct device_fault *fault)
{
    if (device_fault_is_hardware(fault) || !fault->suspect_count)
        return text_label("%s", "");
    int64_t launches = fault->error.launches;
    return text_label(" Kernels that finished and later synchronisations rule out all but %" PRId64
                      " launch%s%s.",
                      launches, launches == 1 ? "" : "es",
                      fault->error.may_lack_suspects ? ", and any whose records were lost" : "");
}

/* If no records were lost, the fault is in that kernel or the next. */
static struct label last_ended_sentence(const struct device_fault *fault,
                                        const struct strings *texts)
{
    for (int64_t i = 0; fault->suspect_count > 1 && i < fault->suspect_count; i++) {
        if (fault->suspects[i].row.state == SUSPECT_ENDED && !device_fault_is_hardware(fault))
            return text_label(" The last kernel to end on its stream was %s.",
                              strings_get(texts, fault->suspects[i].short_kernel));
    }
    return text_label("%s", "");
}

static struct label remedy_of(const struct device_fault *fault, const struct framework *framework)
{
    if (device_fault_is_hardware(fault))
        return text_label("Run the job on another GPU, and have this one checked: `nvidia-smi -q` "
                          "counts its errors, and `dmesg` has its Xid messages.");
    struct label fix = text_label(
        "Run the job under `compute-sanitizer`, with %s, to find the bad access or instruction.",
        framework->sanitizer_setting ?: "PYTORCH_NO_CUDA_MEMORY_CACHING=1 for PyTorch");
    if (fault->error.code == DEVICE_ASSERT_CODE)
        fix = text_label(
            "Check the kernel's inputs: an assert usually means an index out of range, such as a "
            "token id beyond the embedding's size or a label beyond the number of classes. The "
            "job's own output has the assert's message.");
    bool has_graph = false;
    for (int64_t i = 0; i < fault->suspect_count; i++)
        has_graph |= !fault->suspects[i].row.kernel;
    if (device_fault_is_exact(fault) || (fault->error.is_blocking && !has_graph))
        return fix;
    return text_label("%s To be sure of the kernel, record again with CUDA_LAUNCH_BLOCKING=1%s%s.",
                      fix.text, has_graph ? " and " : "",
                      has_graph ? framework->no_graphs_setting ?: "without CUDA graphs" : "");
}

void device_error_describe(struct description *text)
{
    const struct device_fault *fault = text->finding->details;
    const struct strings *texts = &text->ranks->strings;
    const struct rank *rank = findings_rank(text->findings, text->finding->process);
    struct label subject = text->finding->device != NONE  ? text->device
                           : arrlen(text->ranks->all) > 1 ? rank_name(text->ranks, rank)
                                                          : text_label("the job");
    struct label when = fault->after_step == NONE
                            ? text_label("before the first step ended")
                            : text_label("after step %" PRId64, fault->after_step);
    struct label name = device_fault_name(fault, texts);
    struct label cause = cause_sentence(fault, texts);
    text->headline = text_label("Device error: %s", name.text);
    text->verdict = text_label("Device error: %s reported %s %s. %s", subject.text, name.text,
                               when.text, cause.text);
    text->evidence =
        text_label("%s%s%s %s", cause.text, narrowing_sentence(fault).text,
                   last_ended_sentence(fault, texts).text, device_fault_notice(fault, texts).text);
    text->remedy = remedy_of(fault, text->timing->framework);
}
