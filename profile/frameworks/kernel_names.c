#include "profile/frameworks/kernel_names.h"

#include "profile/base/containers.h"

#include <ctype.h>

#define ANONYMOUS "(anonymous namespace)::"

/* From the C++ runtime, whose header is not C. */
char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

char *kernel_demangled(const char *name)
{
    int status;
    char *demangled =
        strncmp(name, "_Z", 2) == 0 ? __cxa_demangle(name, NULL, NULL, &status) : NULL;
    return demangled ? demangled : must_format("%s", name);
}

char *kernel_brief_name(const char *name)
{
    static const char *const noise[] = {ANONYMOUS, "at::native::"};
    char *text = kernel_demangled(name), *out = text;
    const char *in = strncmp(text, "void ", 5) == 0 ? text + 5 : text;
    for (int depth = 0; *in;) {
        size_t skipped = 0;
        for (size_t i = 0; !skipped && i < COUNT_OF(noise); i++)
            skipped = strncmp(in, noise[i], strlen(noise[i])) == 0 ? strlen(noise[i]) : 0;
        /* After a space it is no list of parameters, as in "Memset (Device)". */
        if (!skipped && !depth && *in == '(' && out > text && out[-1] != ' ')
            break;
        depth += (*in == '<') - (*in == '>' && depth);
        if (!skipped)
            *out++ = *in;
        in += skipped ? skipped : 1;
    }
    *out = '\0';
    return text;
}

char *kernel_short_name(const char *name)
{
    char *text = kernel_demangled(name), *out = text;
    const char *in = strncmp(text, "void ", 5) == 0 ? text + 5 : text;
    for (int depth = 0; *in; in++) {
        if (!depth && strncmp(in, ANONYMOUS, strlen(ANONYMOUS)) == 0)
            in += strlen(ANONYMOUS) - 1;
        else if (!depth && *in == '(' && out > text)
            break;
        else if (*in == '<')
            depth++;
        else if (*in == '>' && depth)
            depth--;
        else if (!depth && *in == ' ' && memmem(text, out - text, "enable_if", 9))
            out = text; /* that was the return type */
        else if (!depth)
            *out++ = *in;
    }
    while (out > text && out[-1] == ' ')
        out--;
    *out = '\0';
    if (*text)
        return text;
    free(text);
    return must_format("%s", *name ? name : "(unnamed kernel)");
}

/* Each text must start a word, so that "CpAsyncCluster" is not NCCL. Case is ignored, and the first
 * match wins. */
static const struct {
    enum kernel_purpose purpose;
    const char *words[16];
} libraries[] = {
    /* torch.compile names a kernel after the ops around it, collectives among them. */
    {KERNEL_COMPUTES, {"triton_poi_", "triton_red_", "triton_per_", "triton_tem_"}},
    {KERNEL_COMMUNICATES, {"nccl", "rccl", "msccl", "oneccl", "nvshmem", "rocshmem"}},
    /* PyTorch's symmetric memory. */
    {KERNEL_COMMUNICATES,
     {"multimem_all_", "multimem_one_shot_", "one_shot_all_reduce", "two_shot_all_reduce",
      "symmetric_memory::"}},
    /* DeepEP. */
    {KERNEL_COMMUNICATES, {"deep_ep::", "dpsk::ep::"}},
    /* vLLM and SGLang. */
    {KERNEL_COMMUNICATES, {"cross_device_reduce", "quickreduce::"}},
    /* TensorRT-LLM and FlashInfer. */
    {KERNEL_COMMUNICATES, {"oneshotallreduce", "twoshotallreduce", "allreduce_fusion_kernel"}},
    /* Transformer Engine. */
    {KERNEL_COMMUNICATES, {"userbuffers_fp", "kuserbuffers_"}},
    /* XLA. */
    {KERNEL_COMMUNICATES, {"allreducekernelimpl", "raggedalltoallkernelimpl"}},
    /* The rest matter only inside a collective op, which may also pack, scale or check its data. */
    {KERNEL_COMPUTES,
     {"at::native::", "at::cuda::", "cub::", "thrust::", "eigen::", "cutlass", "cublas", "cudnn",
      "nvjet", "cijk_"}},
    {KERNEL_COMPUTES,
     {"gemm", "sgemm", "hgemm", "gemv", "elementwise", "copy", "memcpy", "fill", "cast", "div",
      "scale", "quant", "dequant", "checkfornan"}},
};

static bool has_word(const char *text, const char *word)
{
    for (const char *found = text; (found = strstr(found, word)); found++) {
        if (found == text || !isalpha((unsigned char)found[-1]))
            return true;
    }
    return false;
}

enum kernel_purpose kernel_purpose_of(const char *name)
{
    char *text = kernel_demangled(name);
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    enum kernel_purpose purpose = KERNEL_UNKNOWN;
    for (size_t i = 0; !purpose && i < COUNT_OF(libraries); i++) {
        for (const char *const *word = libraries[i].words; !purpose && *word; word++)
            purpose = has_word(text, *word) ? libraries[i].purpose : KERNEL_UNKNOWN;
    }
    free(text);
    return purpose;
}

const char *kernel_demangled_once(char ***cache, const struct strings *strings, string_id name)
{
    if (!*strings_get(strings, name))
        return "";
    char **demangled = array_at(*cache, name);
    return *demangled ? *demangled : (*demangled = kernel_demangled(strings_get(strings, name)));
}

void kernel_names_free(char **cache)
{
    array_for_each (name, cache)
        free(*name);
    arrfree(cache);
}
