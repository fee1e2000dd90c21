"""Checks of steptape on a JAX job, against JAX's own figures."""

import json

from .model_checks import QUICK_STEPS, STEPS, verify_step_time
from .recording import record, tape_folder, verify_complete, verify_peaks, verify_step_count
from .trial import STEPTAPE, Trial, Variables, job, require_libraries

# XLA puts cuBLAS's calls into a command buffer as child graphs, and its own kernels as nodes.
ONLY_CUBLAS = "--xla_gpu_enable_triton_gemm=false"
NO_AUTOTUNING = "--xla_gpu_autotune_level=0"
MOST_ELEMENTWISE_SHARE = 0.01


def train(flags: str, trial: Trial) -> str:
    require_libraries("jax")
    width, steps = (1024, QUICK_STEPS) if trial.setting.is_quick else (4096, STEPS)
    variables: Variables = {
        "XLA_FLAGS": f"{flags} {NO_AUTOTUNING}" if trial.setting.is_quick else flags
    }
    command = job("train_with_jax.py", width, steps)
    ended, summary = record(trial, "run", *command, variables=variables)
    facts = dict(ended.facts())
    trial.figures = {key: summary[key] for key in ("verdict", "kernels", "top_nodes")}

    verify_complete(trial, summary)
    verify_step_count(trial, summary, steps)
    verify_peaks(trial, summary, facts["peak_bytes"])
    set_apart = [non_step["kind"] for non_step in summary["set_apart"]]
    trial.verify(set_apart == ["evaluation"], f"steptape set apart {set_apart}")
    unmapped = summary["graph_events_without_op"]
    trial.verify(not unmapped, f"{unmapped} events of command buffers were not traced to an op")
    shown = trial.run(STEPTAPE, "show", "scope", "--all", "--json", tape_folder(trial, "run"))
    nodes = json.loads(shown.stdout)["nodes"]
    for layer in facts["layers"]:
        product = nodes.get(f"train_step/{layer}/dot_general", {})
        trial.verify(product.get("accelerator_exec_micros"), f"{layer}'s product has no GPU time")
    flops = summary["efficiency"]["flops_per_step"] or 0
    trial.verify(
        facts["flops"] <= flops <= (1 + MOST_ELEMENTWISE_SHARE) * facts["flops"],
        f"a step has {flops} FLOPs, but the job's products have {facts['flops']}",
    )
    times = verify_step_time(trial, summary, facts["clock"])
    return f"{steps} steps, their products' nodes, the FLOPs and both peaks are the job's; {times}"
