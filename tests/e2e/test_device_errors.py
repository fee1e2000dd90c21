"""A fault on the GPU is traced back from the call that noticed it to the launches that can have
caused it. simgpu's ledger says which kernel really did."""

import json
import signal
import sys

import pytest
import tapes
from made_up_jobs import MS, SECOND, Plan, Rank
from support import SCRIPTS, TORCHRUN, ask, data_in, python, record, steptape

BAD_TOKEN = SCRIPTS / "bad_token.py"
LINES = BAD_TOKEN.read_text().splitlines()
FAULTING_LINE = f"bad_token.py:{1 + next(i for i, x in enumerate(LINES) if '# faults' in x)}"
DEVICE_ERROR = 50


def faulting(kernel="bad", records="started", launch=1, delay=1000, error="assert"):
    """The delay lets the host make all its calls first, even on a busy machine."""
    options = {"": kernel, "-records": records, "-launch": launch, "-delay": delay, "-error": error}
    return [f"--fault{name}={value}" for name, value in options.items()]


def record_calls(folder, calls, simgpu, **options):
    job = sys.executable, SCRIPTS / "driver_calls.py", *calls.split()
    return record(folder, *job, simgpu=simgpu, **options)


def kernels(error):
    return [suspect["kernel"] for suspect in error["suspects"]]


def kinds(folder):
    return [finding["kind"] for finding in ask("advise", folder)["findings"]]


@pytest.mark.parametrize(
    ("records", "suspects", "states"),
    [
        ("started", ["bad"], ["running"]),
        ("timed", ["bad", "next"], ["ended", "unknown"]),
        ("untimed", ["second", "bad", "next"], ["ended", "unknown", "unknown"]),
    ],
)
def test_finished_work_clears_what_came_before_it(tmp_path, records, suspects, states):
    calls = "launch:first launch:second launch:bad launch:next sync launch:refused"
    run = record_calls(tmp_path, calls, faulting(records=records, error="illegal-address"))
    error = run.summary["device_error"]
    assert (error["error_code"], error["error_name"]) == (700, "CUDA_ERROR_ILLEGAL_ADDRESS")
    assert (kernels(error), [row["state"] for row in error["suspects"]]) == (suspects, states)
    assert error["noticed_by"]["cuda_call"] == "cuCtxSynchronize" and error["device"] == 0
    assert error["proved"] == (records == "started")
    assert error["kernel"] == ("bad" if error["proved"] else None)
    (finding,) = ask("advise", run.folder)["findings"]
    assert error["proved"] or f"on its stream was {suspects[0]}." in finding["evidence"]
    assert "compute-sanitizer" in finding["remedy"]
    assert ("CUDA_LAUNCH_BLOCKING=1" in finding["remedy"]) != error["proved"]


@pytest.mark.parametrize(
    ("calls", "cleared"),
    [
        ("", ""),
        ("sync", "a b"),
        ("sync:one", "a"),
        ("record:e:two await:e", "b"),
        ("record:e:two wait:e:three sync:three", "b"),
        ("record:e:two wait:e:three", ""),
        ("record:e:two record:e:three await:e", ""),
        ("use:1 sync use:0", ""),
    ],
)
def test_a_synchronisation_clears_only_what_it_covers(tmp_path, calls, cleared):
    """No record comes, not even of the kernels that end well."""
    simgpu = [*faulting(records="none", delay=1), "--quirk=lost-kernels=1", "--devices=2"]
    calls = f"launch:a:one launch:b:two {calls} launch:bad:three sync"
    error = record_calls(tmp_path, calls, simgpu).summary["device_error"]
    assert kernels(error) == [name for name in ("a", "b", "bad") if name not in cleared.split()]


def test_another_streams_progress_clears_nothing(tmp_path):
    calls = "launch:bad:one launch:behind:one launch:a:two launch:b:two sync:two launch:c:two sync"
    error = record_calls(tmp_path, calls, faulting()).summary["device_error"]
    assert kernels(error) == ["bad", "c"]
    assert error["kernel"] == "bad" and not error["proved"]


def test_a_finished_memset_clears_the_kernel_before_it(tmp_path):
    run = record_calls(tmp_path, "launch:a fill launch:bad sync", faulting(records="untimed"))
    assert kernels(run.summary["device_error"]) == ["bad"]


def test_kernels_that_assert_come_first_but_are_not_proved(tmp_path):
    calls = "launch:gemm launch:nll_loss_forward launch:gemm launch:relu sync"
    run = record_calls(tmp_path, calls, [*faulting("nll", "none"), "--quirk=lost-kernels=1"])
    (finding,) = ask("advise", run.folder)["findings"]
    assert kernels(finding) == ["nll_loss_forward", "gemm", "relu"]
    assert [row["launches"] for row in finding["suspects"]] == [1, 2, 1]
    assert finding["suspect_launches"] == 4 and "not proved" in finding["evidence"]


def test_blocking_launches_give_the_kernel_without_any_record(tmp_path):
    simgpu = [*faulting(records="none", delay=1), "--quirk=lost-kernels=1"]
    calls = "launch:gather:one launch:a launch:bad launch:next sync"
    run = record_calls(tmp_path, calls, simgpu, env={"CUDA_LAUNCH_BLOCKING": 1})
    error = run.summary["device_error"]
    assert kernels(error) == ["bad"] and error["proved"] and error["launch_blocking"]


@pytest.mark.parametrize(("records", "first"), [("started", "bad"), ("none", "gather")])
def test_a_graph_stays_a_suspect_beside_its_kernels(tmp_path, records, first):
    calls = "capture:g:a:bad:gather replay:g sync sleep:1 replay:g launch:next sync"
    run = record_calls(tmp_path, calls, faulting("bad", records, 2))
    error = run.summary["device_error"]
    assert "\n  cuGraphLaunch" in steptape("summary", run.folder).stdout
    assert kernels(error)[0] == first and error["suspects"][0]["in_graph"]
    assert {"cuGraphLaunch"} == {x["cuda_call"] for x in error["suspects"] if not x["kernel"]}
    assert "a" not in kernels(error) and not error["proved"]


@pytest.mark.parametrize(
    ("calls", "noticer", "status"),
    [
        ("launch:refused abort", "cuLaunchKernel", -signal.SIGABRT),
        ("poll:null abort", "cuStreamQuery", -signal.SIGABRT),
        ("info describe:710 exit:1", None, 1),
    ],
)
def test_the_error_outlives_a_job_that_ends_at_once(tmp_path, calls, noticer, status):
    simgpu = faulting(delay=1)
    run = record_calls(tmp_path, f"launch:bad sleep:0.1 {calls}", simgpu, status=status)
    error = run.summary["device_error"]
    assert kernels(error) == ["bad"] and error["noticed_by"]["cuda_call"] == noticer
    assert kinds(run.folder) == ["device_error"]


@pytest.mark.parametrize(
    ("calls", "status"),
    [
        (f"allocate:{1 << 50} launch:a:null:0 launch:slow poll:null describe:2 exit:1", 1),
        ("describe:710 launch:a sync exit:1", 1),
        ("launch:a sync describe:710", 0),
    ],
)
def test_other_errors_and_mere_lookups_are_no_device_error(tmp_path, calls, status):
    run = record_calls(tmp_path, calls, faulting("slow", delay=60000), status=status)
    assert run.summary["device_error"] is None
    assert "device_error" not in kinds(run.folder)
    codes = [json.loads(line)["code"] for line in run.result.stdout.splitlines()]
    assert "allocate" not in calls or codes[:4] == [2, 1, 0, 600]


def test_a_hardware_error_blames_no_kernel(tmp_path):
    run = record_calls(tmp_path, "launch:bad sync", faulting(error="ecc", delay=1))
    (finding,) = ask("advise", run.folder)["findings"]
    assert finding["kernel"] is None and not finding["proved"] and "Xid" in finding["remedy"]


def made_up_rank(number, folder, error_at=None, code=710, dies_at=None):
    rank = Rank(Plan(ranks=2), number)
    for step in range(3):
        rank.until_gradients(step)
        rank.after_gradients(step)
    rank.launch(MS, is_lost=True)
    if error_at:
        rank.wait(error_at)
        rank.add(DEVICE_ERROR, code, "cudaError", "cudaMemcpy", 0)
    rank.wait(dies_at - (error_at or 0))
    rank.plan.exception = "RuntimeError"
    rank.add(tapes.CONTEXT, 0, "/job/train.py", 50, 0, 50)
    rank.finish(folder)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"dies_at": 5 * SECOND}, {"error_at": 3 * SECOND}, [("device_error", 1)]),
        ({"dies_at": SECOND}, {"error_at": 3 * SECOND}, [("crash", 0), ("device_error", 1)]),
        (
            {"error_at": 4 * SECOND, "code": 700, "dies_at": 5 * SECOND},
            {"error_at": 3 * SECOND},
            [("device_error", 1)],
        ),
    ],
)
def test_the_earliest_of_the_ranks_failures_leads(tmp_path, first, second, expected):
    """The rank with the error is the last to end."""
    made_up_rank(0, tmp_path, **first)
    made_up_rank(1, tmp_path, **second, dies_at=9 * SECOND)
    findings = ask("advise", tmp_path)["findings"]
    deaths = [(x["kind"], x["rank"]) for x in findings if x["kind"] in ("crash", "device_error")]
    assert deaths == expected and findings[0]["kind"] == expected[0][0]


def assert_blames_the_embedding(finding, run):
    (fault,) = [row for row in run.ledger if row["kind"] == "fault"]
    assert finding["kind"] == "device_error" and finding["error_name"] == "cudaErrorAssert"
    assert "indexSelect" in fault["name"] and "indexSelect" in finding["kernel"]
    assert finding["node"] == "Net/embed/aten::embedding"
    assert finding["source"].endswith(FAULTING_LINE)
    assert finding["suspects"][0]["module"] == "Net/embed"
    assert finding["after_step"] == 2 or finding["suspects"][0]["step"] == 3


@pytest.mark.full
@pytest.mark.parametrize(("records", "is_blocking"), [("none", 0), ("started", 0), ("none", 1)])
def test_pytorch_is_told_the_embedding_and_its_line(tmp_path, records, is_blocking):
    simgpu, env = faulting("indexSelect", records, 4), {"CUDA_LAUNCH_BLOCKING": is_blocking}
    run = record(
        tmp_path, python("torch-cu13"), BAD_TOKEN, "dies", simgpu=simgpu, env=env, status=1
    )
    assert "device-side assert triggered" in run.result.stderr
    advice = ask("advise", run.folder)
    finding = advice["findings"][0]
    assert_blames_the_embedding(finding, run)
    assert finding["proved"] == (records == "started" or is_blocking)
    assert (finding["noticed_by"]["node"] == finding["node"]) == is_blocking
    assert "crash" not in kinds(run.folder) and advice["bound"] == "device_error"

    verdict = advice["verdict"]
    assert verdict.startswith("Device error") and FAULTING_LINE in verdict
    assert verdict == run.summary["verdict"] and verdict in run.result.stderr
    assert steptape("summary", run.folder).stdout.startswith(verdict)
    assert data_in(run.folder / "report.html")["advice"]["verdict"] == verdict


@pytest.mark.full
def test_a_job_that_catches_the_error_is_still_told(tmp_path):
    simgpu = faulting("indexSelect", "started", 4)
    run = record(tmp_path, python("torch-cu13"), BAD_TOKEN, "catches", simgpu=simgpu)
    assert_blames_the_embedding(ask("advise", run.folder)["findings"][0], run)
    assert run.summary["step_count"] > 30 and run.summary["exit_status"] == 0


@pytest.mark.full
def test_the_rank_that_faulted_leads_those_that_die_after_it(tmp_path):
    simgpu = [*faulting("indexSelect", "none", 4), "--devices=2"]
    job = python("torch-cu13"), *TORCHRUN, BAD_TOKEN, "ranks"
    run = record(tmp_path, *job, simgpu=simgpu, status=1)
    advice = ask("advise", run.folder)
    assert_blames_the_embedding(advice["findings"][0], run)
    assert advice["findings"][0]["rank"] == 1 and "crash" not in kinds(run.folder)
    assert "Device error: gpu:0 of rank 1" in run.result.stderr.replace("gpu:1", "gpu:0")
