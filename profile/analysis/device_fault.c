#include "profile/analysis/device_fault.h"

#include "profile/frameworks/kernel_names.h"
#include "profile/model/stacks.h"
#include "profile/model/step_rows.h"

#include <inttypes.h>

static const struct meaning {
    int64_t code;
    const char *phrase;
    bool is_hardware;
} meanings[] = {
    {214, "an uncorrectable ECC error", true},
    {220, "an uncorrectable NVLink error", true},
    {226, "a bad access to another GPU, or a hardware fault", false},
    {700, "an illegal memory access", false},
    {702, "a kernel's timeout", false},
    {DEVICE_ASSERT_CODE, "a device-side assert", false},
    {714, "an overflowed or corrupt call stack", false},
    {715, "an illegal instruction", false},
    {716, "a misaligned address", false},
    {717, "an address in the wrong address space", false},
    {718, "an invalid program counter", false},
    {719, "an exception in a kernel", false},
    {721, "a leak of tensor memory", false},
};

static struct meaning meaning_of(const struct device_fault *fault)
{
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (meanings[i].code == fault->error.code)
            return meanings[i];
    }
    return (struct meaning){.phrase = "a fault"};
}

static string_id copy_text(struct strings *texts, const struct profile *profile, string_id id)
{
    return strings_add_text(texts, profile_text(profile, id));
}

static string_id copy_node(struct strings *texts, const struct profile *profile, int64_t node)
{
    return node == ROOT_NODE ? 0 : copy_text(texts, profile, profile->nodes[node].name);
}

static string_id take_text(struct strings *texts, char *text)
{
    string_id id = strings_add_text(texts, text);
    free(text);
    return id;
}

static struct named_suspect copy_suspect(struct strings *texts, const struct profile *profile,
                                         struct suspect row)
{
    const char *symbol = profile_text(profile, row.kernel);
    row.kernel = take_text(texts, kernel_demangled(symbol));
    row.call = copy_text(texts, profile, row.call);
    row.node = copy_node(texts, profile, row.node);
    row.module = copy_text(texts, profile, row.module);
    row.source = copy_text(texts, profile, row.source);
    const struct step *step = profile_step_at(profile, row.last_launched_at);
    return (struct named_suspect){row, *symbol ? take_text(texts, kernel_short_name(symbol)) : 0,
                                  step ? step->number : NONE};
}

struct device_fault *device_fault_of(const struct profile *profile, struct strings *texts)
{
    if (!profile_has_device_error(profile))
        return NULL;
    int64_t count = arrlen(profile->suspects);
    struct device_fault *fault = must_malloc(sizeof(*fault) + count * sizeof(*fault->suspects));
    struct device_error error = profile->device_error;
    error.name = copy_text(texts, profile, error.name);
    error.call = copy_text(texts, profile, error.call);
    error.node = copy_node(texts, profile, error.node);
    error.source = copy_text(texts, profile, error.source);
    const struct step *step = profile_step_before(profile, error.time);
    *fault = (struct device_fault){error, step ? step->number : NONE, count};
    for (int64_t i = 0; i < count; i++)
        fault->suspects[i] = copy_suspect(texts, profile, profile->suspects[i]);
    return fault;
}

bool device_fault_is_hardware(const struct device_fault *fault)
{
    return meaning_of(fault).is_hardware;
}

bool device_fault_is_exact(const struct device_fault *fault)
{
    return fault->suspect_count == 1 && fault->suspects->row.kernel &&
           !fault->error.may_lack_suspects && !device_fault_is_hardware(fault);
}

const struct named_suspect *device_fault_culprit(const struct device_fault *fault)
{
    if (!fault->suspect_count || device_fault_is_hardware(fault))
        return NULL;
    const struct suspect *first = &fault->suspects->row;
    bool stands_out =
        fault->suspect_count == 1 || first->state == SUSPECT_RUNNING || first->is_asserting;
    return stands_out ? fault->suspects : NULL;
}

struct label device_fault_name(const struct device_fault *fault, const struct strings *texts)
{
    return text_label("%s (%s, %" PRId64 ")", meaning_of(fault).phrase,
                      strings_get(texts, fault->error.name), fault->error.code);
}

/* Such as "cudaMemcpy in aten::to (train.py:9)", or "cudaMemcpy at train.py:9". */
static struct label placed(const char *what, const struct strings *texts, string_id node,
                           string_id source)
{
    const char *stack = strings_get(texts, source);
    if (node)
        return text_label("%s in %s", what, text_place(strings_get(texts, node), stack, "").text);
    return text_label("%s%s%s", what, source ? " at " : "", stack_text(stack).text);
}

struct label suspect_text(const struct named_suspect *suspect, const struct strings *texts)
{
    const struct suspect *row = &suspect->row;
    struct label text = placed(strings_get(texts, suspect->short_kernel ?: row->call), texts,
                               row->node, row->source);
    if (row->launches > 1 || suspect->step == NONE)
        return text;
    return text_label("%s, launched in step %" PRId64, text.text, suspect->step);
}

const char *suspect_remark(const struct named_suspect *suspect)
{
    const struct suspect *row = &suspect->row;
    if (row->state == SUSPECT_RUNNING)
        return row->is_in_graph ? "was still running, in a CUDA graph" : "was still running";
    if (row->is_asserting)
        return row->is_in_graph ? "is a kernel that can raise this assert, and is in a CUDA graph"
                                : "is a kernel that can raise this assert";
    return row->state == SUSPECT_ENDED ? "was the last on its stream to end" : "";
}

struct label device_fault_notice(const struct device_fault *fault, const struct strings *texts)
{
    const struct device_error *error = &fault->error;
    struct label call = placed(error->call ? strings_get(texts, error->call) : "a CUDA call", texts,
                               error->node, error->source);
    return error->is_blocking
               ? text_label("Under CUDA_LAUNCH_BLOCKING=1, CUDA reported the error in %s.",
                            call.text)
               : text_label("CUDA only reported the error later, in %s.", call.text);
}
