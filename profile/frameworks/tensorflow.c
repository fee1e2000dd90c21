/* TensorFlow and Keras. A graph node is looked up both by its name and by its op type. */
#include "profile/frameworks/framework.h"

static const struct name_rule rules[] = {
    {WHOLE, "?(*/)gradient@(s|_tape)?(_+([0-9]))/*", NAME_GRADIENT},
    {WHOLE, TAPE_EAGER_BACKWARD, NAME_GRADIENT},
    {WHOLE, "?(Resource)?(Sparse)Apply[A-Z]*", NAME_UPDATE},
    /* Keras 3 updates with ordinary ops, in a scope that has the optimizer's name. */
    {WHOLE,
     "?(*/)@(SGD|adadelta|adafactor|adagrad|adam|adamax|adamw|ftrl|lamb|lion|muon|nadam|rmsprop)"
     "?(_+([0-9]))/*",
     NAME_UPDATE},
    {WHOLE, "SaveV2", NAME_SAVING_OP},
    {ANY_CASE, "@(?(MultiDevice)IteratorGetNext|QueueDequeue)*", NAME_INPUT},
    {WHOLE, "?(_)Nccl@(AllReduce|Reduce|Broadcast)?(Send|Recv)", NAME_COLLECTIVE},
    {WHOLE, "Collective@(Reduce|ReduceScatter|Gather|BcastSend|BcastRecv|AllToAll)?(V[0-9])",
     NAME_COLLECTIVE},
    {ANY_WORD, "eigen::", NAME_COMPUTE_KERNEL},
    {0},
};

static const struct own_remedy remedies[] = {
    {"exposed_communication",
     "Send less (16-bit gradients), use larger batches for each GPU, or overlap communication with "
     "compute (bytes_per_pack in tf.distribute's CommunicationOptions)."},
    {"pageable_copies", "Copy less, or copy each batch ahead of its step with "
                        "tf.data.experimental.prefetch_to_device()."},
    {"allocator_churn", "Let TensorFlow keep its pool: do not set TF_GPU_ALLOCATOR=cuda_malloc, "
                        "and keep the shapes of tensors the same."},
    {0},
};

const struct framework tensorflow_framework = {
    .rules = rules,
    .name = TAPE_TENSORFLOW,
    .fragmentation_remedy = "TF_GPU_ALLOCATOR=cuda_malloc_async",
    .why_no_memory =
        "This input has no allocations; a RunMetadata with trace_level=FULL_TRACE does.",
    .workers_settings = "num_parallel_calls and prefetch() in tf.data",
    .remedies = remedies,
    .why_no_flops = "steptape has no formulas for TensorFlow's ops. With tfprof's op log, "
                    "`steptape show op --select float_ops` has TensorFlow's own counts",
    .is_never_auxiliary = true,
};
