/* JAX and XLA. A graph node is looked up by its op type, and an argument by its holder. */
#include "profile/frameworks/framework.h"

static const struct name_rule rules[] = {
    {WHOLE, "[(]XLA compilation[)]", NAME_COMPILER | NAME_COMPILING},
    {WHOLE, TAPE_JAX_PUTS, NAME_TRANSFER},
    {WHOLE, "@(" TAPE_JAX_BLOCKS "|" TAPE_JAX_READS ")", NAME_HOST_WAIT},
    {WHOLE,
     "@(?(ragged-)all-@(reduce|gather|to-all)|reduce-scatter|collective-@(permute|broadcast))",
     NAME_COLLECTIVE},
    {ANY_WORD, "allreducekernelimpl|raggedalltoallkernelimpl", NAME_COMMUNICATION_KERNEL},
    /* JAX has no modules that own arrays, but jobs name their arguments much alike. */
    {ANY_CASE, "*/arguments/?(*/)@(opt?(_)state*|opt|optim?(izer)?(_state)|*_opt?(_state))?(/*)",
     NAME_OPTIMIZER_ARGUMENT},
    {ANY_CASE, "*/arguments/?(*/)@(*param?(eter)s|*weights|model|variables|batch_stats)?(/*)",
     NAME_PARAMETER_ARGUMENT},
    {0},
};

static const struct compiler_remedy compiler_remedies[] = {
    {CLUE_RECOMPILATION, "*, because the shape of *",
     "Pad that array to a few fixed shapes, and drop or pad an epoch's last batch."},
    {CLUE_RECOMPILATION, "*, because the dtype of *",
     "Give that array the same dtype in each call, from the first one on."},
    {CLUE_RECOMPILATION, "*, with another number of arrays",
     "Give the function's pytrees the same structure in each call."},
    {CLUE_RECOMPILATION, "*",
     "Call jax.jit() once, outside the loop, and pass changing values as arrays and not as static "
     "arguments. A new sharding or weak type also compiles again. "
     "JAX_EXPLAIN_CACHE_MISSES=1 says which it was."},
    {0},
};

#define COPY_REMEDY                                                                                \
    "Copy less, as with batches of uint8 or bfloat16. Unless a thread already prefetches them, "   \
    "call jax.device_put() on each batch a step before it is used."

static const struct own_remedy remedies[] = {
    {"exposed_communication",
     "Shard so that less is sent (larger batches for each GPU, 16-bit gradients), and let XLA "
     "overlap it: XLA_FLAGS=--xla_gpu_enable_latency_hiding_scheduler=true."},
    {"exposed_copies", COPY_REMEDY},
    {"pageable_copies", COPY_REMEDY},
    {"launch_bound", "Put the whole step into one jitted function, with the optimizer's update. If "
                     "it is in one, use larger batches, or run several steps in one call with "
                     "jax.lax.scan()."},
    {"allocator_churn", "Let XLA keep its pool: do not set XLA_PYTHON_CLIENT_ALLOCATOR=platform."},
    {"recompilation", "JAX_EXPLAIN_CACHE_MISSES=1 says why. Keep the shapes of arrays the same, "
                      "and call jax.jit() outside the loop."},
    {"precision", "Compute in bfloat16, as with dtype=jnp.bfloat16 in Flax's layers, and keep the "
                  "parameters in float32. Do not set jax_default_matmul_precision to \"highest\"."},
    {"undonated_state",
     "Give those arguments to jax.jit(donate_argnums=...), so that XLA updates them in place."},
    {"growth", "Something keeps these arrays, often a list of losses or outputs. Keep "
               "jax.device_get() of them instead, or let them go."},
    {0},
};

static const struct memory_remedies memory_remedies = {
    .pool = "XLA takes 75% of the GPU as its pool. If no other process needs the GPU, set "
            "XLA_PYTHON_CLIENT_MEM_FRACTION=0.95, which would hold this call.",
    .outputs = "The call's outputs are a large part of its need. If they replace its arguments, "
               "donate those with jax.jit(donate_argnums=...).",
    .temporaries = "The call's temporaries are most of its need. Use a smaller batch, "
                   "jax.checkpoint(), or bfloat16.",
    .arrays = "Live arrays are most of the need. Shard them over more GPUs, or keep data on the "
              "host until it is used. `steptape memory` shows which they are.",
};

const struct framework jax_framework = {
    .rules = rules,
    .compiler_remedies = compiler_remedies,
    .workers_settings = "your loader's worker count and prefetch depth",
    .remedies = remedies,
    .name = TAPE_JAX,
    .fragmentation_remedy = "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async",
    .memory_remedies = &memory_remedies,
    .sanitizer_setting = "XLA_PYTHON_CLIENT_ALLOCATOR=platform",
    .no_graphs_setting = "XLA_FLAGS=--xla_gpu_enable_command_buffer=",
    .why_no_memory = "This input has no allocations.",
    .names_holders = true,
    .is_never_auxiliary = true,
};
