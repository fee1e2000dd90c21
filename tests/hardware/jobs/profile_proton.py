"""Usage: profile_proton.py STEPS. Launches kernels, for a while under Triton's profiler."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from job_parts import DEVICE
from profiled_phases import run_phases
from triton import profiler as proton


def kernels_under(node: Any) -> Counter[str]:
    if not node["children"]:
        return Counter({node["frame"]["name"]: node["metrics"].get("count", 0)})
    return sum(map(kernels_under, node["children"]), Counter())


def stop(folder: Path) -> Counter[str]:
    proton.finalize()
    return +kernels_under(json.loads((folder / "profile.hatchet").read_text())[0])


def main() -> None:
    values = torch.ones(1024, device=DEVICE)

    def launch() -> None:
        values.sigmoid_().neg_()
        # This goes through the driver's API, as Triton's kernels do.
        torch.special.i0e(values)
        torch.cuda.synchronize()

    run_phases(launch, lambda folder: proton.start(str(folder / "profile"), backend="cupti"), stop)


if __name__ == "__main__":
    main()
