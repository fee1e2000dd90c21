"""Which rank a process is, however it was started."""

import sys

import pytest
from support import RESULTS, SCRIPTS, TRAINER, ask, on, python, record

SLURM = {"SLURM_PROCID": 1, "SLURM_NTASKS": 2}


def ranks_in(folder):
    return [row["rank"] for row in ask("ranks", folder)["ranks"]]


@pytest.mark.parametrize(
    ("env", "rank", "size"),
    [
        ({"LOCAL_RANK": 3, "NODE_RANK": 0, "WORLD_SIZE": 4} | SLURM, 3, 4),
        ({"LOCAL_RANK": 1, "NODE_RANK": 1, "WORLD_SIZE": 4, "LOCAL_WORLD_SIZE": 2}, 3, 4),
        ({"LOCAL_RANK": 1, "NODE_RANK": 1, "WORLD_SIZE": 4} | SLURM, None, 0),
        ({"LOCAL_RANK": 0, "WORLD_SIZE": 2} | SLURM, 1, 2),
        ({"LOCAL_RANK": 0, "RANK": 2, "WORLD_SIZE": 3} | SLURM, 2, 3),
    ],
)
def test_a_launchers_variables_give_the_rank(tmp_path, env, rank, size):
    report = ask("ranks", record(tmp_path, TRAINER, env=env).folder)
    assert [row["rank"] for row in report["ranks"]] == [rank]
    assert report["missing_ranks"] == [other for other in range(size) if other != rank]


# It uses the GPU, as a launcher does that builds the model.
LAUNCHER = f"""import ctypes, os, subprocess
cuda, context, block = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
assert not cuda.cuCtxSetCurrent(context) and not cuda.cuMemAlloc_v2(ctypes.byref(block), 64)
for rank in "10":
    subprocess.run(["{TRAINER}", "gpu=1"], env=os.environ | {{"RANK": rank}}, check=True)
"""


def test_a_launcher_that_inherits_a_rank_has_none(tmp_path):
    recording = record(tmp_path, sys.executable, "-c", LAUNCHER, simgpu=[], env=SLURM)
    assert sorted(ranks_in(recording.folder), key=str) == [0, 1, None]
    named = [line for line in recording.result.stderr.splitlines() if line.startswith("rank ")]
    assert [line.partition(", pid ")[0] for line in named] == ["rank 0, test-trainer"]
    assert recording.result.stderr.count("steptape: ") == 1


def test_a_rank_may_be_set_after_the_tape_has_begun(tmp_path):
    job = LAUNCHER.partition("for rank")[0] + "os.environ.update(RANK='5', WORLD_SIZE='6')"
    recording = record(tmp_path, sys.executable, "-c", job, simgpu=[], env=SLURM)
    assert recording.summary["rank"] == 5 and "\nrank 5, " in recording.result.stderr


def launch(tmp_path, build, start, ending, **options):
    (store := tmp_path / "store").unlink(missing_ok=True)
    return record(tmp_path, python(build), SCRIPTS / "launched.py", start, store, ending, **options)


@pytest.mark.full
@pytest.mark.parametrize(
    ("build", "start", "ending", "bare"),
    [on("torch-cu13", "spawn", "destroyed", False), on("torch-oldest", "fork", "killed", True)],
)
def test_the_process_group_outranks_the_environment(tmp_path, build, start, ending, bare):
    recording = launch(tmp_path, build, start, ending, bare=bare, env={"SLURM_PROCID": 0})
    assert [process["rank"] for process in recording.processes] == [0, 1]
    assert ask("ranks", recording.folder)["late"]["rank"] == 1
    assert recording.result.stderr.count("steptape: ") == 1
    # The summary has the figures of the rank that died or was late.
    assert "\nrank 1, " in recording.result.stderr
    # Rank 1 ends first, and yet its results are in its own folder.
    (second,) = ask("summary", "--rank", 1, recording.folder)["processes"]
    (results,) = recording.folder.glob("tape-*/profile.pb")
    assert str(second["pid"]) in results.parent.name
    assert all((recording.folder / name).exists() for name in RESULTS)


@pytest.mark.full
@pytest.mark.matrix
def test_ranks_are_chosen_by_a_group_that_is_made_late(tmp_path):
    recording = launch(tmp_path, "torch-cpu", "spawn", "destroyed", flags=["--ranks", 1])
    assert (recording.summary["rank"], len(recording.summary["steps"])) == (1, 8)
    assert len(list(recording.folder.glob("tape-*"))) == 1
    assert "\nrank 1, " in recording.result.stderr
    assert (recording.folder / "report.html").exists()
