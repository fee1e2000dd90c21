"""By default all recordings on a volume together keep to a tenth of its free space.

The volumes are real: each is a tmpfs, and the kernel says how much of it is used and free."""

import contextlib
import os
import select
import shutil
import signal
from pathlib import Path

import pytest
from support import (
    AGENT,
    GUEST,
    PACE,
    STEPTAPE,
    TRAINER,
    Job,
    children_of,
    record,
    run,
    steps_of,
    steptape,
    summary_of,
    wait_for,
    warnings,
)

MIB = 1 << 20
NAMESPACE = ["unshare", "--map-root-user", "--mount"]
pytestmark = pytest.mark.skipif(
    run(*NAMESPACE, "true", status=None).returncode != 0,
    reason="user namespaces are not allowed here, as in a chroot or most containers",
)


class Volume:
    """Jobs see it at `path`, and the test at `seen`."""

    def __init__(self, path, holder):
        self.path, self.seen = path, Path(f"/proc/{holder}/root{path}")
        self.enter = [
            "nsenter",
            f"--target={holder}",
            "--user",
            "--mount",
            "--preserve-credentials",
        ]

    def free(self):
        sizes = os.statvfs(self.seen)
        return sizes.f_bavail * sizes.f_frsize

    def recorded(self):
        sizes = os.statvfs(self.seen)
        own = sum(path.stat().st_blocks * 512 for path in self.seen.glob("*.pt"))
        return (sizes.f_blocks - sizes.f_bavail) * sizes.f_frsize - own

    def is_within_a_tenth(self):
        return self.recorded() <= self.free() / 10

    def save(self, size):
        """All at once, which leaves a recording no time to make way."""
        with open(self.seen / f"{size}.pt", "wb") as file:
            os.posix_fallocate(file.fileno(), 0, size)

    def start(self, out, steps, *flags, env=None):
        """It pauses before its last step."""
        job = [TRAINER, *PACE, f"steps={steps}", f"pause_step={steps - 1}"]
        command = [STEPTAPE, "run", "-o", self.path / out, *flags, "--", *job]
        return Job(*self.enter, *command, env=env)

    def record(self, out, steps, *flags):
        with self.start(out, steps, *flags) as job:
            return job.finish()

    def watch_until_paused(self, *jobs):
        """Returns the most that the recordings held, as a share of the free space."""
        shares = []
        for job in jobs:
            assert job.process.stdout.readline() == "ready\n"
        for job in jobs:
            while not select.select([job.process.stdout], [], [], 0.005)[0]:
                shares.append(self.recorded() / self.free())
            job.wait_until_it_says("paused")
        return max(shares)

    def segments(self, pattern):
        return sorted(self.seen.glob(f"{pattern}/0*.segment"))


@contextlib.contextmanager
def mounted(path, size):
    path.mkdir(exist_ok=True)
    script = f"mount -t tmpfs -o size={size} none {path} && echo mounted && exec cat"
    with Job(*NAMESPACE, "sh", "-c", script) as holder:
        holder.wait_until_it_says("mounted")
        yield Volume(path, holder.process.pid)


def lasting_files(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".segment"]
    return {path.name: path.read_bytes() for path in files if not path.name.startswith(".")}


def assert_has_all_steps(folder, steps):
    summary = summary_of(folder)
    assert (summary["ending"], summary["lost"]) == ("exited", {})
    assert steps_of(folder)[-1]["step"] == steps - 1


def test_a_checkpoint_of_most_of_the_volume_fits_and_the_tape_makes_way(tmp_path):
    with mounted(tmp_path, 40 * MIB) as volume, volume.start("out", 9000) as job:
        assert 0.03 < volume.watch_until_paused(job) <= 0.1
        assert volume.segments("out/*")[0].name != "000000.segment"
        before = volume.recorded()
        volume.save(volume.free() - 10 * MIB)
        assert before > 1.2 * MIB
        wait_for(volume.is_within_a_tenth)
        assert not warnings(job.finish())
        assert volume.is_within_a_tenth()
        assert_has_all_steps(volume.seen / "out", 9000)


def test_the_rows_of_steps_make_way_too(tmp_path):
    plan = [TRAINER, "ops=1", "step_us=20", "steps=150000", "pause_step=149999"]
    with (
        mounted(tmp_path, 300 * MIB) as volume,
        Job(*volume.enter, STEPTAPE, "run", "-o", volume.path / "out", "--", *plan) as job,
    ):
        job.wait_until_it_says("paused")
        wait_for(lambda: sum(p.stat().st_size for p in volume.seen.glob("out/*/*.rows")) > MIB / 2)
        run(*volume.enter, "mount", "-o", "remount,size=12m", volume.path)
        job.finish()
        assert sum(path.stat().st_size for path in volume.seen.glob("out/*/*.rows")) < MIB / 3
        assert volume.is_within_a_tenth()
        assert "150000 steps" in steptape("summary", volume.seen / "out").stdout


def test_ranks_jobs_and_spools_share_one_tenth(tmp_path):
    with mounted(tmp_path / "small", 50 * MIB) as volume, contextlib.ExitStack() as stack:
        jobs = [
            stack.enter_context(job)
            for job in (
                volume.start("a/out", 3000, env={"RANK": 0}),
                volume.start("a/out", 3000, env={"RANK": 1}),
                volume.start("b/deeper/out", 3000),
                volume.start(tmp_path / "elsewhere", 3000, "--spool", volume.path / "spool"),
            )
        ]
        assert 0.03 < volume.watch_until_paused(*jobs) <= 0.1
        # Alone, each would have had room for all of its tape.
        for tapes in ("a/out/*", "b/deeper/out/*", "spool/*"):
            assert volume.segments(tapes)[0].name != "000000.segment"
        for job in jobs:
            job.finish()
        assert volume.is_within_a_tenth() and not list(volume.seen.glob("spool/*"))


@pytest.fixture(scope="module")
def ended(tmp_path_factory):
    """A run with several segments."""
    flags = ["--max-size", "6M"]
    return record(
        tmp_path_factory.mktemp("ended"), TRAINER, *PACE, "steps=4000", flags=flags
    ).folder


@pytest.mark.xdist_group("ended")
def test_ended_runs_give_back_their_tape_and_nothing_else(tmp_path, ended):
    with mounted(tmp_path, 300 * MIB) as volume:
        for name in ("other", "out"):
            shutil.copytree(ended, volume.seen / name)
        volume.record("other", 2)
        copy = shutil.copytree(next(ended.glob("tape-*")), volume.seen / "out/tape-of-mine")
        with volume.start("out", 2) as job:
            job.wait_until_it_says("paused")
            segments = volume.segments("*/earlier-1/*")
            assert len(segments) == 2 * len(list(copy.glob("*.segment"))) > 8
            volume.save(volume.free() - 16 * MIB)
            wait_for(lambda: not any(path.exists() for path in segments))
            job.finish()
        assert len(list(copy.glob("*.segment"))) == len(segments) / 2
        for folder in (volume.seen / "other/earlier-1", volume.seen / "out/earlier-1"):
            assert lasting_files(folder) == lasting_files(ended)
            assert summary_of(folder) == summary_of(ended)
        assert (
            "(the raw records), which is gone"
            in steptape("memory", "--at", 9, folder, status=2).stderr
        )
        # A run without its tape is still known for one.
        shutil.copytree(folder, volume.seen / "again")
        assert "moved the earlier run" in volume.record("again", 2).stderr
        assert summary_of(volume.seen / "again/earlier-1") == summary_of(ended)


@pytest.mark.xdist_group("ended")
def test_the_oldest_tape_goes_first_and_only_as_much_as_needed(tmp_path, ended):
    with mounted(tmp_path, 300 * MIB) as volume:
        for number, hours in [(1, 1), (2, 2)]:
            for path in shutil.copytree(ended, volume.seen / f"out/earlier-{number}").glob("*/*"):
                os.utime(path, (0, path.stat().st_mtime - 3600 * hours))
        newer, older = (volume.segments(f"out/earlier-{number}/*") for number in (1, 2))
        volume.save(volume.free() - 10 * volume.recorded())
        run(*volume.enter, STEPTAPE, "run", "-o", volume.path / "out", GUEST, "steps", 1)
        assert volume.is_within_a_tenth()
        assert not older[0].exists() and all(path.exists() for path in [older[-1], *newer])


def test_a_killed_run_keeps_the_tape_that_its_checkpoint_lacks(tmp_path):
    with mounted(tmp_path / "small", 60 * MIB) as volume:
        with volume.start("killed", 3000) as job:
            job.wait_until_it_says("paused")
            wait_for(lambda: list(volume.seen.glob("killed/*/checkpoint")))
            for pid in (children_of(job.process.pid)["steptape"], job.process.pid):
                os.kill(pid, signal.SIGKILL)
            job.finish(-signal.SIGKILL)
        for path in volume.seen.glob("killed/*/*"):
            os.utime(path, (0, path.stat().st_mtime - 3600))
        whole = shutil.copytree(volume.seen / "killed", tmp_path / "whole")
        first = volume.segments("killed/*")[0]
        volume.save(50 * MIB)
        volume.record("out", 2)
        assert not first.exists()
        assert summary_of(volume.seen / "killed") == summary_of(whole)


def test_the_tape_makes_way_with_no_follower_at_all(tmp_path):
    env = [f"LD_PRELOAD={shutil.copy(AGENT, tmp_path)}", f"STEPTAPE_OUTPUT={tmp_path}/small/out"]
    plan = [*PACE, "steps=3000", "pause_step=2999"]
    with (
        mounted(tmp_path / "small", 1000 * MIB) as volume,
        Job(*volume.enter, "env", *env, TRAINER, *plan) as job,
    ):
        job.wait_until_it_says("paused")
        before = volume.recorded()
        run(*volume.enter, "mount", "-o", "remount,size=8m", volume.path)
        assert before > volume.free() / 10
        wait_for(volume.is_within_a_tenth)
        job.finish()


def test_min_free_holds_instead_and_no_other_job_takes_that_tape(tmp_path):
    with mounted(tmp_path, 10 * MIB) as volume:
        volume.record("out", 2000, "--min-free", "1M", "--max-size", "6M")
        segments = volume.segments("out/*")
        assert segments[0].name == "000000.segment" and not volume.is_within_a_tenth()
        assert "keep to a tenth of the free space" in volume.record("out", 200).stderr
        assert len(volume.segments("out/earlier-1/*")) == len(segments)
