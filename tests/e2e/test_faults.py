"""Faults that are planted in a real PyTorch script on simgpu, and their healthy twins."""

import json
import signal

import pytest
from support import (
    SCRIPTS,
    SIMGPU,
    STEPTAPE,
    TORCHRUN,
    Job,
    ask,
    events,
    python,
    record,
    steptape,
    wait_for,
)

pytestmark = pytest.mark.full

FAULTS = SCRIPTS / "faults.py"
HEALTHY = ["healthy", "healthy-again", "item-free", "regression"]
FINDINGS = {
    "loader": "input_bound",
    "item": "synchronisation",
    "sync": "synchronisation",
    "tiny": "launch_bound",
    "pageable": "pageable_copies",
    "python": "host_bound",
    "compile": "recompilation",
    "churn": "allocator_churn",
    "growth": "growth",
}


def line_of(variant):
    lines = FAULTS.read_text().splitlines()
    marked = [n for n, line in enumerate(lines, 1) if line.endswith(f"  # {variant}")]
    return f"{FAULTS}:{marked[0]}" if marked else None


@pytest.fixture(scope="module")
def tapes(tmp_path_factory):
    job = [python("torch-cu13"), FAULTS, *HEALTHY, *FINDINGS]
    recording = record(tmp_path_factory.mktemp("faults"), *job, simgpu=[])
    pids = json.loads(recording.result.stdout)
    return {name: next(recording.folder.glob(f"tape-*-{pid}")) for name, pid in pids.items()}


@pytest.mark.xdist_group("faults")
class TestOneProcess:
    @pytest.mark.parametrize("variant", FINDINGS)
    def test_the_fault_is_the_top_finding_at_its_line(self, tapes, variant):
        top = ask("advise", tapes[variant])["findings"][0]
        assert top["kind"] == FINDINGS[variant]
        assert variant == "tiny" or top["source"] == line_of(variant)

    @pytest.mark.parametrize("variant", HEALTHY)
    def test_a_healthy_twin_has_none(self, tapes, variant):
        assert ask("advise", tapes[variant])["findings"] == []
        assert steptape("summary", tapes[variant]).stdout.startswith("GPU-bound")

    def test_the_verdict_names_the_item_and_its_line(self, tapes):
        verdict = steptape("summary", tapes["item"]).stdout.splitlines()[0]
        assert verdict.startswith("Synchronisation-bound")
        assert verdict.endswith(f"after aten::item ({line_of('item').split('/')[-1]}).")

    def test_a_tenth_more_fails_diff_and_a_second_run_does_not(self, tapes):
        gate = ["diff", "--fail-above", "5%", tapes["healthy"]]
        steptape(*gate, tapes["healthy-again"])
        report = json.loads(steptape(*gate, tapes["regression"], "--json", status=1).stdout)
        top = report["processes"][0]["device_ns_by_node"][0]
        assert top["node"] == "Sequential/5/at::cuda::spin_kernel"
        assert top["change"] == pytest.approx(top["before"] * 8 / 10, rel=0.01)

    def test_the_path_is_on_the_device_when_healthy_and_in_a_slow_loader(self, tapes):
        path = ask("path", tapes["healthy"])
        assert path["device_ns"] > 0.95 * path["total_ns"]
        assert ask("path", tapes["loader"])["nodes"][0]["source"] == line_of("loader")


def two_ranks(variant):
    return [python("torch-cu13"), *TORCHRUN, FAULTS, variant]


def test_one_slow_rank_of_two_is_named_with_what_it_was_doing(tmp_path):
    out = record(tmp_path, *two_ranks("straggler"), simgpu=["--devices", 2]).folder
    report = ask("ranks", out)
    assert [(row["rank"], row["device"]) for row in report["ranks"]] == [(0, 0), (1, 1)]
    late = report["late"]
    # An all-reduce in each step but the first, and two broadcasts when DDP orders its buckets.
    assert (late["rank"], late["collectives"]) == (1, 13 + 2) and late["arrived_last"] >= 13
    assert (late["doing"][0]["part"], late["doing"][0]["source"]) == ("input", line_of("loader"))
    top = ask("advise", out)["findings"][0]
    assert (top["kind"], top["rank"]) == ("straggler", 1)

    steptape("timeline", "-o", tmp_path / "t", out)
    flows = {e["name"] for e in events(json.loads((tmp_path / "t").read_text()), "s")}
    assert flows == {"launch", "backward", "event", "stream wait", "collective"}
    # Any step may have the median time, and in step 1 rank 0 already waits in DDP's broadcast.
    for step, collective in ((1, "c10d::broadcast_"), (7, "c10d::allreduce_")):
        path = ask("path", "--rank", 0, "--step", step, out)
        assert path["nodes"][0]["node"].endswith(collective) and path["inferred_waits"] == 0


def test_two_healthy_ranks_have_no_finding_until_one_hangs(tmp_path):
    out = tmp_path / "out"
    with Job(
        SIMGPU, "--devices", 2, "--", STEPTAPE, "run", "-o", out, "--", *two_ranks("hang")
    ) as job:
        try:
            job.wait_until_it_says("stuck")
            (hang,) = wait_for(lambda: ask("ranks", out)["hangs"])
            assert [finding["kind"] for finding in ask("advise", out)["findings"]] == ["hang"]
        finally:
            job.process.send_signal(signal.SIGTERM)
            job.process.wait()
    assert (hang["waiting_ranks"], hang["never_arrived"][0]["rank"]) == ([0], 1)
    assert hang["node"].endswith("c10d::allreduce_") and hang["may_pass"]
    text = steptape("ranks", out).stdout
    assert text.startswith(f"Hang: rank 1 never arrived at collective {hang['sequence']}")
    assert ask("ranks", out)["late"] is None
    assert [finding["kind"] for finding in ask("advise", out)["findings"]] == ["crash", "hang"]
    verdict = json.loads(steptape("diff", "--json", out, out, status=None).stdout)["verdict"]
    assert verdict.startswith("Still dies. The second run: Hang: rank 1 never arrived at")
