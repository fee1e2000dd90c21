"""Every check, in order: the cheap and the important first, since the budget can run out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from . import (
    assumptions,
    cuda_checks,
    deaths,
    delivery,
    health,
    jax_checks,
    machine,
    model_checks,
    overhead,
    profilers,
    pytorch_checks,
    questions,
    sharing,
)
from .buffers import save_buffers
from .ranks import late_rank
from .trial import Trial


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[Trial], str]  # returns what it found, or raises
    limit_s: float
    question: str | None = None  # with one, the check is answered and not passed


# These run whatever else is chosen.
PRELIMINARY = [Check("driver", machine.driver, 20), Check("pytorch", machine.pytorch, 60)]

CHECKS = [
    Check("doctor", cuda_checks.doctor, 30),
    Check("cuda-sample", cuda_checks.sample, 20),
    Check("cuda-loss", cuda_checks.sample_loss, 20),
    Check("cuda-preload", cuda_checks.bare_preload, 20),
    Check("cupti-correlation", assumptions.correlation, 15),
    Check("cupti-clock", assumptions.clock, 15),
    Check("cupti-graph-nodes", assumptions.graph_nodes, 15),
    Check("cupti-partial-flush", assumptions.partial_flush, 15),
    Check("cupti-device-records", assumptions.device_records, 15),
    Check("cupti-busy-delivery", delivery.busy_gpu, 15),
    Check("cupti-flood", delivery.flood, 30),
    Check("cupti-long-kernel", delivery.long_kernel, 15),
    Check("cupti-one-queue", delivery.one_queue, 15),
    Check("cupti-order", delivery.order, 15),
    Check("cupti-waiting-calls", assumptions.waiting_calls, 15),
    Check("cupti-failed-allocation", assumptions.failed_allocation, 15),
    Check("cupti-copied-records", sharing.copied_records, 15),
    Check("cupti-other-kinds", sharing.other_kinds, 15),
    Check("cupti-return", sharing.return_alone, 15),
    Check("cupti-return-thread-ids", sharing.return_after_thread_ids, 15),
    Check("cupti-return-version-2", sharing.return_after_version_2, 15),
    Check("buffers-cuda", partial(save_buffers, "cuda"), 20),
    Check("buffers-pytorch", partial(save_buffers, "pytorch"), 45),
    Check("buffers-graph", partial(save_buffers, "graph"), 30),
    Check("pytorch-mlp", partial(pytorch_checks.beside_profiler, "mlp"), 60),
    Check("pytorch-transformer", partial(pytorch_checks.beside_profiler, "transformer"), 60),
    Check("pytorch-split", pytorch_checks.two_gpus, 40),
    Check("pytorch-expandable", pytorch_checks.expandable_segments, 60),
    Check("pytorch-graph", pytorch_checks.graph_replay, 50),
    Check("pytorch-yield", profilers.beside_pytorch, 80),
    Check("share-other-copy", profilers.beside_pytorch_with_other_copy, 80),
    Check("share-proton", profilers.beside_proton, 80),
    Check("share-jax", profilers.beside_jax, 80),
    Check("death-busy", deaths.killed_while_busy, 45),
    Check("death-hang", deaths.hang, 45),
    Check("death-oom", partial(deaths.out_of_memory, "native"), 45),
    Check("death-oom-async", partial(deaths.out_of_memory, "cudaMallocAsync"), 45),
    Check("death-assert", deaths.device_assert, 60),
    Check("death-assert-blocking", deaths.blocking_assert, 45),
    Check("death-no-sync", deaths.exit_without_sync, 45),
    Check("death-long-kernel", deaths.long_kernel, 45),
    Check("death-endless-kernel", deaths.endless_kernel, 90),
    Check("nvml-readings", health.readings, 60),
    Check("nvml-shared", health.shared, 90),
    Check("nvml-xid", health.xid, 45, "Which Xid error does NVML report for a device-side assert?"),
    Check("ranks-late", late_rank, 120),
    *(
        Check(f"model-{name}", partial(model_checks.train, name), model.limit_s)
        for name, model in model_checks.MODELS.items()
    ),
    Check("model-jax", partial(jax_checks.train, ""), 120),
    Check("model-jax-cublas", partial(jax_checks.train, jax_checks.ONLY_CUBLAS), 120),
    Check(
        "overhead",
        overhead.of_sample,
        120,
        "What do steptape and torch.profiler add to a step? Median ratio (least-most).",
    ),
    Check(
        "late-setenv",
        questions.late_setenv,
        15,
        "Does the driver see CUDA_INJECTION64_PATH if the process sets it for itself?",
    ),
    Check(
        "cuda-in-injection",
        questions.cuda_in_injection,
        15,
        "Can InitializeInjection call CUDA?",
    ),
    Check(
        "second-client",
        questions.second_client,
        15,
        "Does subscribing protect a client from one that uses only the activity API?",
    ),
    Check(
        "second-copy",
        sharing.second_copy,
        15,
        "Can a second copy of CUPTI trace, once the first has unsubscribed?",
    ),
    Check(
        "profiler-beside-subscriber",
        questions.profiler_beside_subscriber,
        40,
        "Does subscribing protect a client from this PyTorch's profiler?",
    ),
    Check(
        "context-memory",
        questions.context_memory,
        15,
        "Do memory records cover what a context itself takes?",
    ),
    Check(
        "virtual-memory",
        questions.virtual_memory,
        15,
        "Which calls of virtual memory give memory records?",
    ),
    Check(
        "event-dependencies",
        questions.event_dependencies,
        20,
        "In this CUPTI, do event records make streams wait for each other?",
    ),
    Check(
        "device-ids",
        questions.device_ids,
        15,
        "Do device ids follow CUDA_VISIBLE_DEVICES?",
    ),
    Check(
        "library-nvtx",
        questions.library_nvtx,
        40,
        "Do cuBLAS and cuDNN emit NVTX ranges while they work?",
    ),
    Check(
        "call-cost",
        questions.call_cost,
        30,
        "What does each way of tracing cost the calling thread?",
    ),
    Check(
        "graph-leak",
        questions.graph_leak,
        40,
        "Do graphs with copy and memset nodes leak, and does tracing those kinds avoid it?",
    ),
    Check(
        "long-run",
        partial(questions.long_run, "agent"),
        100,
        "With the agent's kinds, do timestamps survive 25 million graph kernels?",
    ),
    Check(
        "long-run-kernels-only",
        partial(questions.long_run, "kernels"),
        100,
        "With kernel records alone, do timestamps survive 25 million graph kernels?",
    ),
    *(
        Check(
            f"overhead-{name}",
            partial(overhead.of_model, name),
            240,
            "What does each recorder add to this step? Median ratio (least-most).",
        )
        for name in overhead.STEPS_A_ROUND
    ),
]
