#include "profile/frameworks/nccl.h"

#include "profile/frameworks/framework.h"

static const struct name_rule rules[] = {
    {WHOLE, "NCCL:nccl@(Send|Recv)", NAME_COLLECTIVE},
    {ANY_CASE, "*:ncclGroupEnd", NAME_BATCH_END},
    {ANY_CASE, "*:?(nccl)@(broadcast|bcast|reduce|gather|scatter)?(_)", NAME_ROOTED},
    {ANY_WORD,
     "nccl|rccl|msccl|oneccl|nvshmem|rocshmem|"
     "deep_ep::|dpsk::ep::|"                                      /* DeepEP */
     "cross_device_reduce|quickreduce::|"                         /* vLLM and SGLang */
     "oneshotallreduce|twoshotallreduce|allreduce_fusion_kernel|" /* TensorRT-LLM and FlashInfer */
     "userbuffers_fp|kuserbuffers_",                              /* Transformer Engine */
     NAME_COMMUNICATION_KERNEL},
    {0},
};

const struct framework nccl_framework = {.rules = rules};

/* Such as "NCCL:ncclSend", "c10d::recv_" or "gloo:isend". Only what follows the last colon counts,
 * which a pattern cannot say plainly. */
enum direction direction_of(const char *op)
{
    const char *name = strrchr(op, ':');
    if (!name++)
        return DIRECTION_NONE;
    name += strncmp(name, "nccl", 4) == 0 ? 4 : *name == 'i';
    return strncasecmp(name, "send", 4) == 0   ? DIRECTION_SEND
           : strncasecmp(name, "recv", 4) == 0 ? DIRECTION_RECEIVE
                                               : DIRECTION_NONE;
}
