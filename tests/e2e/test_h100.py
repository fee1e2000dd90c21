"""Recordings of the hardware kit's jobs on an H100, with driver 580, CUPTI 13.0 and PyTorch 2.11.

Expected values are what each job printed, or what torch.profiler gave for it on that machine.
docs/internals/hardware-kit.md says how to renew the recordings.
"""

import lzma
import shutil

import pytest
from support import ROOT, SIMGPU, STEPTAPE, WORKLOAD, ask, run, steps_of, steptape, summary_of

pytestmark = pytest.mark.sanitized

RECORDINGS = ROOT / "tests/recordings/h100"


@pytest.fixture
def recording(tmp_path):
    """Reading writes a digest, so it is never done in the source tree."""
    return lambda name: shutil.copytree(RECORDINGS / name, tmp_path / name)


def peaks(summary):
    return [summary["memory"]["0"][f"peak_{level}_bytes"] for level in ("allocated", "reserved")]


def test_device_events_are_torch_profilers(recording):
    summary = summary_of(recording("mlp"))
    assert not summary["simulated"] and summary["lost"] == {} and len(summary["steps"]) == 5
    assert [summary[kind]["count"] for kind in ("kernels", "memcpys", "memsets")] == [182, 21, 10]
    # The profiler timed another run of the job.
    assert summary["kernels"]["sum_ns"] == pytest.approx(983_679, rel=0.05)
    events = {row["op"]: row["device_events"] for row in summary["top_ops"]}
    assert (events["aten::addmm"], events["aten::mm"], events["aten::sum"]) == (45, 35, 15)
    assert peaks(summary) == [94_623_232, 96_468_992]


def test_expandable_segments_are_counted_once(recording):
    """CUPTI reports each mapping too. Only cuBLAS's two blocks of 64 MiB are outside PyTorch."""
    summary = summary_of(recording("expandable"))
    assert peaks(summary) == [94_623_232, 113_246_208]
    outside = summary["driver_memory"]["0"]["peak_allocated_bytes"] - 113_246_208
    assert outside == pytest.approx(128 << 20, rel=0.01)


def test_a_replay_is_charged_to_the_ops_that_were_captured(recording):
    summary = summary_of(recording("graph"))
    assert [step["device_events"] for step in summary["steps"]][1:] == [4] * 19
    assert summary["graph_events_without_op"] == 0
    ops = {"aten::addmm", "aten::sigmoid", "aten::copy_", "aten::sum"}
    assert {row["node"] for row in summary["top_nodes"] if row["accelerator_ns_per_step"]} == ops


def test_a_hang_has_its_line_and_its_kernel(recording):
    folder = recording("hang")
    summary = summary_of(folder)
    (wait,) = [row for row in summary["open_ops"] if row["cuda_call"]]
    assert wait["source"].endswith("spinning.py:73")
    assert "spin_kernel" in summary["unfinished_launches"][-1]["kernel"]
    assert "cudaLaunchKernel of at::cuda::spin_kernel" in steptape("summary", folder).stdout


def test_a_job_that_is_killed_while_a_kernel_is_stuck_is_told_so(recording):
    folder = recording("hang")
    (finding,) = ask("advise", folder)["findings"]
    assert finding["evidence"] == (
        "Died: the job was killed by SIGKILL after step 9, "
        "when it had waited 1.15 s for unfinished kernels."
    )
    assert finding["remedy"].startswith("A kernel may be stuck")
    assert "for unfinished kernels" in ask("diff", folder, recording("graph"))["verdict"]


def test_a_small_peak_is_not_shown_as_zero(recording):
    text = steptape("memory", recording("hang")).stdout
    assert "gpu:0 peak memory: 512 B allocated, 2.10 MB reserved\n" in text
    assert "until the end  aten::empty (spinning.py:70)" in text


def test_a_kernel_that_asserts_is_the_first_suspect_though_it_has_no_times(recording):
    folder = recording("assert")
    summary = summary_of(folder)
    first = summary["device_error"]["suspects"][0]
    assert (first["source"].endswith("failing.py:36"), first["state"]) == (True, "unknown")
    assert (summary["exception"], len(steps_of(folder))) == ("AcceleratorError", 8)
    assert peaks(summary) == [154_339_840, 180_355_072]


def test_a_late_rank_under_real_nccl(recording):
    ranks = ask("ranks", recording("ranks"))
    assert (ranks["matched_collectives"], ranks["unmatched_collectives"]) == (22, 0)
    assert ranks["late"]["rank"] == 1
    assert ranks["late"]["waited_for_ns_per_step"] == pytest.approx(100.1e6, rel=0.02)


@pytest.mark.parametrize(
    ("name", "count", "sum_ns"), [("cuda", 550, 4_623_903), ("graph", 69, 240_576)]
)
def test_the_agent_reads_real_buffers(tmp_path, name, count, sum_ns):
    """The figures are those of the kit's own CUPTI client."""
    saved = tmp_path / "buffers"
    saved.write_bytes(lzma.decompress((RECORDINGS / f"{name}.buffers.xz").read_bytes()))
    job = [STEPTAPE, "run", "-o", tmp_path / "out", "--", WORKLOAD, "idle"]
    run(SIMGPU, "--replay-buffers", saved, "--", *job)
    assert summary_of(tmp_path / "out")["kernels"] == {"count": count, "sum_ns": sum_ns}
