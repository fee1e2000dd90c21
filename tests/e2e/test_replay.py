"""Recordings from real GPUs, fed through simgpu's CUPTI into the agent, shuffled and late."""

import sys

import pytest
from support import BUILD, ROOT, ask, record, run

pytestmark = pytest.mark.full

NVIDIA = [
    "a100_alexnet_sync",
    "a100_cudagraph_triton_rank0",
    "a100_ddp_nccl_rank0",
    "a100_event_sync_multistream",
    "a100_triton_driver",
    "b200_vllm_eager_rank0",
    "h100_bert_memory_stack",
    "v100_ddp_memory_rank1",
    "v100_dlrm_8rank/rank3",
    "v100_resnet50_2020",
    "v100_resnet50_2021_memory",
]
EQUAL = [
    "kernels",
    "memcpys",
    "memsets",
    "untimed_device_events",
    "device_events_without_launch",
    "top_ops",
]


def without(row, key):
    return {name: value for name, value in row.items() if name != key}


@pytest.mark.parametrize("name", NVIDIA)
def test_the_tape_gives_the_figures_of_the_import(reference, tmp_path, name):
    trace, script = reference / f"data/kineto/{name}.json.gz", tmp_path / "script"
    run(sys.executable, ROOT / "tests/simgpu/replay/from_kineto.py", trace, script)
    options = ["--devices", 8, "--quirk=late-records", "--quirk=late-completion"]
    replayed = record(tmp_path, BUILD / "bin/simgpu-replay", script, simgpu=options).summary
    (imported,) = ask("summary", trace)["processes"]

    assert {key: replayed[key] for key in EQUAL} == {key: imported[key] for key in EQUAL}
    # The replay moves all times by one constant.
    shifts = set()
    assert replayed["devices"].keys() == imported["devices"].keys()
    for device, figures in imported["devices"].items():
        assert without(replayed["devices"][device], "first_start_ns") == without(
            figures, "first_start_ns"
        )
        shifts.add(replayed["devices"][device]["first_start_ns"] - figures["first_start_ns"])
    # A tape without marks gets steps by weaker rules, and a trace does not.
    if imported["steps"]:
        # A tape's first step includes its set-up, and a trace's does not.
        assert replayed["steps"][0].pop("step_ns") >= imported["steps"][0].pop("step_ns")
        for ours, theirs in zip(replayed["steps"], imported["steps"], strict=True):
            assert without(ours, "start_ns") == without(theirs, "start_ns")
            shifts.add(ours["start_ns"] - theirs["start_ns"])
    assert len(shifts) == 1
