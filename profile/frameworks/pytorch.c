/* PyTorch, and what is built on it. */
#include "profile/frameworks/framework.h"
#include "profile/frameworks/hugging_face.h"

#include <stdio.h>

static const struct name_rule rules[] = {
    /* Ops. */
    {WHOLE, "*::*", NAME_OP | NAME_QUALIFIED},
    {WHOLE, "aten::@(mm|addmm|bmm|baddbmm|addbmm|mv|addmv|dot|_scaled_mm|_addmm_activation)?(_)",
     NAME_BLAS},
    {WHOLE, "aten::@(cat|stack)", NAME_CONCATENATION},
    {WHOLE, "aten::@(?(new_)empty?(_like|_strided)|resize_)", NAME_BARE_ALLOCATION},
    {WHOLE, "aten::@(zeros|ones|full|arange|eye|scalar_tensor|_efficientzerotensor)", NAME_FACTORY},
    {WHOLE, "aten::@(_log_softmax?(_backward_data)|nll_loss_backward)", NAME_LOG_SOFTMAX},
    {WHOLE, "aten::@(to|pin_memory)", NAME_TRANSFER},
    {WHOLE, "aten::@(detach|clone|contiguous)", NAME_ALIAS},
    {ANY_CASE, "aten::@(item|is_nonzero|_local_scalar_dense)", NAME_SCALAR_READ},
    {ANY_WORD, "at::native::|at::cuda::", NAME_COMPUTE_KERNEL},

    /* Autograd. */
    {WHOLE, "autograd::engine::*", NAME_AUTOGRAD_ENGINE},
    {WHOLE, "autograd::engine::evaluate_function*", NAME_BACKWARD_FRAME},
    {WHOLE, "torch::autograd::*", NAME_BACKWARD_FUNCTION},
    {WHOLE, "*Backward?([0-9]|[0-9][0-9])", NAME_BACKWARD_SUFFIX},
    {WHOLE, "*Backward[0-9]?([0-9])", NAME_OP},
    {WHOLE, "CheckpointFunction", NAME_WRAPPER | NAME_TRANSPARENT},

    /* Optimizers. */
    {WHOLE, "Optimizer.*", NAME_WRAPPER},
    {WHOLE, "Optimizer.step#*", NAME_OPTIMIZER_STEP},
    {WHOLE, "Optimizer.zero_grad#*", NAME_ZERO_GRAD},
    {WHOLE, "aten::_amp_update_scale_", NAME_SCALER_UPDATE},
    {WHOLE, "_Z*amp_update_scale_cuda_kernel*", NAME_SCALER_UPDATE},
    {WHOLE, "aten::@(add*|sub|_foreach_*)_", NAME_CHANGE_IN_PLACE},

    /* Input: the DataLoader's own range, one that the user has named so, and Lightning's. */
    {ANY_CASE, "enumerate[(]DataLoader[)]*", NAME_INPUT},
    {ANY_CASE, "*([^a-z])data?([-_ ])load*", NAME_INPUT},
    {ANY_CASE, "*dataloader_next", NAME_INPUT},
    {WHOLE, "enumerate[(]DataLoader[)]#*", NAME_FETCH},
    {WHOLE, "enumerate[(]DataLoader[)]#*MultiProcessing*", NAME_WORKER_FETCH},
    {WHOLE, "aten::@(empty|random_|item)", NAME_SEEDING},

    /* torch.compile. */
    {WHOLE, "Torch-Compiled Region*", NAME_WRAPPER | NAME_COMPILED | NAME_COMPILED_REGION},
    {ANY_CASE, "Torch-Compiled Region*", NAME_COMPILED_CODE},
    {WHOLE, "@(## Call CompiledFxGraph|CompiledFunction)*", NAME_WRAPPER | NAME_COMPILED},
    {WHOLE, "CompiledFunction", NAME_COMPILED_FORWARD},
    {WHOLE, "TorchDynamo Cache Lookup", NAME_COMPILER},
    {ANY_CASE, "TorchDynamo Cache Lookup", NAME_CACHE_LOOKUP},
    {WHOLE, "*[(]dynamo_timed[)]", NAME_COMPILER},
    {ANY_CASE, "*[(]dynamo_timed[)]", NAME_COMPILING},
    {ANY_WORD, "triton_poi_|triton_red_|triton_per_|triton_tem_", NAME_FUSED_KERNEL},

    /* torch.distributed. */
    {WHOLE, "?(Distributed|FullySharded)DataParallel.forward", NAME_WRAPPER | NAME_TRANSPARENT},
    {WHOLE, "FSDP::all_gather*", NAME_WRAPPER | NAME_UNSHARDING},
    {WHOLE, "FullyShardedDataParallel._pre_@(forward|backward)*", NAME_WRAPPER | NAME_UNSHARDING},
    {WHOLE, "record_param_comms", NAME_COLLECTIVE | NAME_COLLECTIVE_NOTE},
    {ANY_CASE, "record_param_comms", NAME_BATCH_END},
    {ANY_CASE, "*:coalesced", NAME_BATCH_END},
    {WHOLE, "nccl:batch_op_issue", NAME_MESSAGE_BATCH},
    {WHOLE, "@(c10d:|nccl):*", NAME_COLLECTIVE},
    {WHOLE, "*c10d_functional::*", NAME_COLLECTIVE},
    {WHOLE, "gloo:*", NAME_COLLECTIVE | NAME_TIMED_ON_HOST},
    {ANY_CASE, "gloo:*", NAME_HOST_COLLECTIVE},
    /* Symmetric memory, without its ops that are fused with a matrix product. */
    {WHOLE, "symm_mem::@(multimem_|one_shot_|two_shot_|nvshmem_|nccl_|all_to_all|reduce_scatter)*",
     NAME_COLLECTIVE},
    {WHOLE, "symm_mem::?(multi_root_)tile_reduce", NAME_COLLECTIVE},
    {ANY_WORD,
     "multimem_all_|multimem_one_shot_|one_shot_all_reduce|two_shot_all_reduce|symmetric_memory::",
     NAME_COMMUNICATION_KERNEL},
    {WHOLE, "_C_custom_ar::@(all_reduce*|qr_all_reduce)", NAME_COLLECTIVE}, /* vLLM's */
    {0},
};

static const struct place_name place_names[] = {
    {"*enumerate[(]DataLoader[)]*", "the DataLoader", .is_only_for_input = true},
    {"?(*/)TorchDynamo Cache Lookup", "torch.compile", .is_only_for_input = false},
    {0},
};

static const struct sign_rule signs[] = {
    {STARTS_NAME, "gradients/", SIGN_BACKWARD},
    {IN_NAME, "Optimizer.", SIGN_OPTIMIZER},
    {IN_NAME, "aten::_fused_ada", SIGN_FUSED_OPTIMIZER},
    {IN_NAME, "aten::_fused_sgd", SIGN_FUSED_OPTIMIZER},
    {IN_NAME, "#Adam.step", SIGN_FUSABLE_OPTIMIZER},
    {IN_NAME, "#AdamW.step", SIGN_FUSABLE_OPTIMIZER},
    {IN_NAME, "#Adagrad.step", SIGN_FUSABLE_OPTIMIZER},
    {IN_NAME, "#SGD.step", SIGN_FUSABLE_OPTIMIZER},
    {IS_OP, "aten::isnan", SIGN_NAN_TEST},
    {IS_OP, "aten::_is_any_true", SIGN_NAN_TEST | SIGN_ANOMALY_MODE},

    {IS_OP, "c10d::broadcast_", SIGN_BROADCAST},
    {IS_OP, "nccl:broadcast", SIGN_BROADCAST},
    {IS_OP, "aten::flatten_dense_tensors", SIGN_PACKING},
    {IS_OP, "aten::unflatten_dense_tensors", SIGN_UNPACKING},
    {IS_OP, "aten::copy_", SIGN_COPY},
    {IN_NAME, "reducer::search_unused_parameters", SIGN_UNUSED_SEARCH},
    {IN_NAME, "distributed::reducer::", SIGN_DDP_REDUCER},
    {IN_NAME, "ddp.reducer::", SIGN_DDP_REDUCER},
    {IN_NAME, "_DDPSink", SIGN_UNUSED_SINK},
    {IS_OP, "aten::select", SIGN_ELEMENT_ACCESS},
    {IS_OP, "aten::fill_", SIGN_ELEMENT_ACCESS},
    {IS_OP, "aten::item", SIGN_ELEMENT_ACCESS},

    {IN_NAME, "Torch-Compiled Region", SIGN_COMPILED_FUNCTION},
    {IN_NAME, "CompiledFunction", SIGN_COMPILED_GRAPH},
    {IN_NAME, "CompiledFxGraph", SIGN_COMPILED_GRAPH},
    {IN_NAME, "triton_", SIGN_COMPILED_GRAPH},
    {0},
};

/* The reasons are Dynamo's, less the job's values. */
static const struct compiler_remedy compiler_remedies[] = {
    {CLUE_GUARD_FAILURE, "*@( size mismatch| stride mismatch|.size[(][)]|.stride[(][)])*",
     "A tensor's shape changes. Pad it to a few fixed shapes, or mark that dimension with "
     "torch._dynamo.mark_dynamic(), and do not pass dynamic=False."},
    {CLUE_GUARD_FAILURE, "tensor * mismatch*",
     "Give that tensor the same dtype, device, number of dimensions and requires_grad in each "
     "call."},
    {CLUE_GUARD_FAILURE, "GLOBAL_STATE*",
     "Call the function under the same grad mode and autocast each time."},
    {CLUE_GUARD_FAILURE, "@(len[(]|*dict.keys[(])*",
     "Give that list or dict the same length and keys in each call, or stack its items into one "
     "tensor."},
    {CLUE_GUARD_FAILURE, "@(*___check_obj_id|*___check_type_id|Cache line invalidated)*",
     "Create that object, function or class once, and reuse it in each call."},
    {CLUE_GUARD_FAILURE, "* == *",
     "Dynamo takes that Python value for a constant. Pass a changing number as a tensor, and keep "
     "other changing values, such as strings, out of the compiled function."},
    {CLUE_GUARD_FAILURE, "*",
     "Keep that the same in each call, or move its use out of the compiled function. "
     "TORCH_LOGS=recompiles shows the values."},

    {CLUE_GRAPH_BREAK, "@(generic_jump|Data-dependent branching|Data-dependent jump)*",
     "The code branches on a tensor's value. Use torch.where() or torch.cond() instead."},
    {CLUE_GRAPH_BREAK, "*@(Tensor.item|Tensor.tolist|[Dd]ata dependent operator)*",
     "The code reads a tensor's value. Keep it as a tensor, or read it outside the compiled "
     "function."},
    {CLUE_GRAPH_BREAK, "[Dd]ynamic shape operator*",
     "An op's output shape depends on its data. Use a mask of fixed shape, or set "
     "torch._dynamo.config.capture_dynamic_output_shape_ops = True."},
    {CLUE_GRAPH_BREAK, "*",
     "Move what Dynamo cannot trace, such as printing or logging, out of the compiled function. "
     "TORCH_LOGS=graph_breaks says more."},
    {0},
};

/* As in "Torch-Compiled Region: 0/1". */
static int label_head(const char *path)
{
    int length = 0;
    sscanf(path, "Torch-Compiled Region: %*[0-9N]/%n", &length);
    return length;
}

const struct framework pytorch_framework = {
    .rules = rules,
    .place_names = place_names,
    .label_head = label_head,
    .signs = signs,
    .compiler_remedies = compiler_remedies,
    .name = "PyTorch",
    .trivial_op = "aten::as_strided",
    .fragmentation_remedy = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
    .why_no_memory = "This trace has no memory records; profile with profile_memory=True.",
    .workers_settings = "num_workers, prefetch_factor; " TRAINER_WORKERS,
    .no_workers_setting = "num_workers=0",
    .async_copy_advice =
        "pin the tensor (pin_memory=True in the DataLoader) and copy it with non_blocking=True",
};
