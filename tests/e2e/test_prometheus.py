"""--prometheus, judged by Prometheus's own tools and against `top` and `summary`."""

import contextlib
import json
import os
import re
import signal
import socket
import stat
import subprocess
import time
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from support import (
    AGENT,
    ROOT,
    STEPTAPE,
    TORCHRUN,
    TRAINER,
    Job,
    ask,
    children_of,
    python,
    record,
    run,
    start_trainer,
    steptape,
    wait_for,
    warnings,
)

MANUAL = (ROOT / "docs/reference/prometheus.md").read_text()
(RULES,) = re.findall("```yaml\n(.*?)```", MANUAL, flags=re.DOTALL)
PAUSING = ["steps=30", "pause_step=20", "step_us=2000"]
ON_A_GPU = [*PAUSING, "gpu=1", "spin_us=100"]
AFTER_THE_END = {
    "steps_total",
    "start_timestamp_seconds",
    "updated_timestamp_seconds",
    "recording",
    "ended",
    "failed",
    "simulated",
}


def samples_in(place):
    """The name, labels and value of each series in a file, or in a folder's files."""
    samples = []
    for file in sorted(place.glob("*.prom")) if place.is_dir() else [place] * place.exists():
        for name, labels, value in re.findall(
            r"^steptape_(\w+){(.*)} (.*)", file.read_text(), re.M
        ):
            pairs = re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', labels)
            samples.append((name, {key: json.loads(text) for key, text in pairs}, float(value)))
    return samples


def values(samples, name, by="rank"):
    return {labels[by]: value for each, labels, value in samples if each == name}


def value(samples, name):
    (only,) = [value for each, _, value in samples if each == name]
    return only


def wait_for_steps(place, steps, count=1):
    def look():
        samples = samples_in(place)
        return list(values(samples, "steps_total", "id").values()).count(steps) == count and samples

    return wait_for(look)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "collector").mkdir()
    return tmp_path / "collector"


def paused_trainer(out, place, *plan, flags=(), **options):
    return start_trainer(out, *(plan or PAUSING), flags=["--prometheus", place, *flags], **options)


def test_the_figures_are_those_of_top_and_summary(tmp_path, folder):
    out, began = tmp_path / "out", time.time()
    with paused_trainer(out, folder, *ON_A_GPU, simgpu=[]) as job:
        job.wait_until_it_says("paused")
        wait_for(lambda: ask("summary", out)["processes"][0]["kernels"]["count"] == 81)
        asked = time.time()
        wait_for(
            lambda: value(wait_for_steps(folder, 20), "updated_timestamp_seconds") > asked + 0.5
        )
        samples = samples_in(folder)
        (top,), (summary,) = ask("top", out)["processes"], ask("summary", out)["processes"]
        steps = ask("steps", out)["processes"][0]["steps"][1:]
        job.go_on()
        assert not warnings(job.finish())

    (device,) = top["devices"]
    assert value(samples, "step_time_seconds") == top["step_time_ns"] / 1e9
    assert value(samples, "median_step_time_seconds") == summary["median_step_ns"] / 1e9
    assert value(samples, "busy_ratio") == pytest.approx(device["busy_share"], rel=1e-12)
    assert values(samples, "memory_allocated_bytes", "device") == {"gpu:0": 1 << 20}
    assert value(samples, "memory_peak_allocated_bytes") == (1 << 20) + 4 * 1024

    parts = values(samples, "step_part_seconds", "part")
    assert parts["compute"] == pytest.approx(4 * 100e-6, rel=0.02)
    for part, seconds in parts.items():
        ns = sum(step["time_split"]["0"]["categories_ns"].get(part, 0) for step in steps)
        assert seconds == ns // len(steps) / 1e9 and f"`{part}`" in MANUAL
    assert sum(parts.values()) == pytest.approx(value(samples, "step_time_seconds"), abs=2e-8)

    last, now = (value(samples, f"{name}_timestamp_seconds") for name in ("last_step", "updated"))
    assert began < value(samples, "start_timestamp_seconds") <= last < asked < now
    assert value(samples, "last_step_age_seconds") == pytest.approx(now - last, abs=0.002)
    assert [value(samples, flag) for flag in ("recording", "ended", "simulated")] == [1, 0, 1]
    # This job has no FLOPs, its pool reserves nothing, and it has not yet ended.
    names = {name for name, _, _ in samples}
    assert not names & {"mfu_ratio", "flops_per_second", "memory_reserved_bytes", "failed"}
    assert all(f"`{name}`" in MANUAL for name in names)
    assert {(labels["run"], labels["pid"]) for _, labels, _ in samples} == {
        (str(out), str(top["pid"]))
    }

    samples = samples_in(folder)
    assert {name for name, _, _ in samples} == AFTER_THE_END
    flags = [value(samples, name) for name in ("steps_total", "recording", "ended", "failed")]
    assert flags == [30, 0, 1, 0]
    assert len(list(folder.iterdir())) == 1


@pytest.mark.sanitized
def test_live_figures_change_no_result(tmp_path, folder):
    """The copies of the follower share its open files, and old rows are written meanwhile."""
    plan = ["steps=15000", "ops=1", "step_us=150"]
    recording = record(tmp_path, TRAINER, *plan, flags=["--prometheus", folder])
    assert list(recording.folder.glob("tape-*/*.rows"))
    assert [row["step"] for row in recording.steps] == list(range(15000))
    assert recording.summary["lost"] == {}


def test_a_bare_preload_with_ranks_and_a_spool(tmp_path, folder):
    secret = "hunter2"
    (folder := folder / secret).mkdir()
    env = {
        "LD_PRELOAD": AGENT,
        "STEPTAPE_OUTPUT": tmp_path / "out",
        "STEPTAPE_SPOOL": tmp_path / "spool",
        "STEPTAPE_PROMETHEUS": "collector/%q{KEY}",
        "KEY": secret,
    }
    # The path is relative to where the job started, and the exporter is not the job's user.
    shell = ["env", "-C", "/", "sh", "-c", 'umask 077 && exec "$@"', "sh", TRAINER]
    with contextlib.chdir(tmp_path):
        first = Job(*shell, *PAUSING, env=env | {"RANK": 0})
        second = Job(*shell, *PAUSING, f"fate={signal.SIGKILL}", env=env | {"RANK": 1})
    with first, second:
        samples = wait_for_steps(folder, 20, count=2)
        assert values(samples, "ended") == {"0": 0, "1": 0}
        (file,) = folder.glob("*.prom")
        assert stat.S_IMODE(file.stat().st_mode) == 0o644
        second.finish(-signal.SIGKILL)
        wait_for(lambda: values(samples_in(file), "failed") == {"1": 1})
        assert list(values(samples_in(file), "last_step_timestamp_seconds")) == ["0"]
        assert not warnings(first.finish())
    wait_for(lambda: values(samples_in(file), "failed") == {"0": 0, "1": 1})
    wait_for(lambda: len(list(tmp_path.glob("out/tape-*/summary.txt"))) == 2)
    assert not list(tmp_path.glob("spool/steptape-*"))
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not [path for path in files if secret.encode() in path.read_bytes()]


def test_two_jobs_that_are_given_one_file_both_keep_their_series(tmp_path, folder):
    file = folder / "job.prom"
    with paused_trainer(tmp_path / "a", file) as first:
        wait_for_steps(file, 20)
        with paused_trainer(tmp_path / "b", file) as second:
            wait_for_steps(folder, 20, count=2)
            first.finish()
            second.finish()
    assert values(samples_in(file), "ended", "run") == {str(tmp_path / "a"): 1}
    assert list(values(samples_in(folder), "ended", "run").values()) == [1, 1]
    # Once its job has ended, the name is free again.
    run(STEPTAPE, "run", "-o", tmp_path / "c", "--prometheus", file, TRAINER, "step_us=20000")
    assert values(samples_in(file), "ended", "run") == {str(tmp_path / "c"): 1}


@pytest.mark.parametrize("kind", ["file", "link"])
def test_a_file_that_is_not_steptapes_is_left_alone(tmp_path, folder, kind):
    theirs, file = tmp_path / "theirs", folder / "backup.prom"
    theirs.write_text("backup_ok 1\n")
    (file.symlink_to if kind == "link" else file.hardlink_to)(theirs)
    recording = record(tmp_path, TRAINER, "step_us=20000", flags=["--prometheus", file])
    assert file.samefile(theirs) and theirs.read_text() == "backup_ok 1\n"
    (warning,) = warnings(recording.result)
    assert "not steptape's" in warning and value(samples_in(folder), "steps_total") == 10


def test_only_steptapes_old_files_are_deleted(tmp_path, folder):
    def train(name):
        before = set(folder.iterdir())
        record(tmp_path / name, TRAINER, "step_us=20000", flags=["--prometheus", folder])
        (new,) = set(folder.iterdir()) - before
        return new

    old, recent, theirs = train("old"), train("recent"), folder / "steptape-notes.prom"
    theirs.write_text("notes 1\n")
    for file, age in ((old, 3700), (recent, 3500), (theirs, 3700)):
        os.utime(file, (time.time() - age,) * 2)
    assert {train("new"), recent, theirs} == set(folder.iterdir())


@pytest.mark.parametrize("bare", [False, True], ids=["run", "preload"])
@pytest.mark.parametrize(
    ("place", "cause"), [("absent/a.prom", "No such file"), ("plain", "Not a directory")]
)
def test_a_bad_folder_costs_one_warning(tmp_path, bare, place, cause):
    (tmp_path / "plain").touch()
    env = {"STEPTAPE_PROMETHEUS": place}
    recording = record(tmp_path, TRAINER, "step_us=20000", env=env, bare=bare)
    (warning,) = warnings(recording.result)
    assert cause in warning and place.partition("/")[0] in warning
    assert len(recording.steps) == 10


def test_a_bad_pattern_is_refused(tmp_path):
    result = steptape("run", "--prometheus", "%x", "true", cwd=tmp_path, status=2)
    assert "bad --prometheus" in result.stderr and "%q{VAR}" in result.stderr


def test_a_folder_that_goes_away_costs_one_warning(tmp_path, folder):
    with paused_trainer(tmp_path / "out", folder) as job:
        wait_for_steps(folder, 20)
        folder.rename(tmp_path / "moved")
        (warning,) = warnings(job.finish())
    assert "Prometheus" in warning and "No such file" in warning
    assert ask("summary", tmp_path / "out")["processes"][0]["step_count"] == 30


def test_a_recording_that_stops_is_no_hang_and_no_end(tmp_path, folder):
    with paused_trainer(tmp_path / "out", folder) as job:
        wait_for_steps(folder, 20)
        (tmp_path / "out/stop").touch()
        wait_for(lambda: value(samples_in(folder), "recording") == 0)
        assert {name for name, _, _ in samples_in(folder)} == AFTER_THE_END - {"ended", "failed"}
        job.finish()


def test_lost_records_are_counted_by_cause(tmp_path, folder):
    flags, quirk = ["--prometheus", folder], ["--quirk=lost-kernels"]
    recording = record(tmp_path, TRAINER, "gpu=1", "step_us=20000", flags=flags, simgpu=quirk)
    lost = recording.summary["lost"]
    assert lost and values(samples_in(folder), "lost_records_total", "cause") == lost


@pytest.mark.full
@pytest.mark.matrix
def test_a_new_follower_takes_the_file_over(tmp_path, folder):
    def follower_of(runner):
        children = Path(f"/proc/{runner}/task/{runner}/children").read_text().split()
        (leader,) = [int(pid) for pid in children if os.getsid(int(pid)) == int(pid)]
        return leader

    with paused_trainer(tmp_path / "out", folder) as job:
        before = wait_for_steps(folder, 20)
        os.kill(follower_of(job.process.pid), signal.SIGKILL)
        killed = time.time()
        wait_for(lambda: value(samples_in(folder), "updated_timestamp_seconds") > killed)
        assert values(samples_in(folder), "steps_total", "id") == values(
            before, "steps_total", "id"
        )
        job.finish()


@pytest.mark.full
@pytest.mark.matrix
def test_ranks_have_series_and_their_launcher_and_loaders_have_none(tmp_path, folder):
    (script := tmp_path / "train.py").write_text(
        "import torch\n"
        "model = torch.nn.Linear(8, 8, device='cuda')\n"
        "optimizer = torch.optim.SGD(model.parameters(), lr=0.1)\n"
        "for batch in torch.utils.data.DataLoader(torch.ones(6, 8), num_workers=1):\n"
        "    model(batch.cuda()).sum().backward()\n"
        "    optimizer.step()\n"
    )
    job = [python("torch-cu13"), *TORCHRUN, script]
    recording = record(tmp_path, *job, flags=["--prometheus", folder], simgpu=[])
    assert len(list(recording.folder.glob("tape-*"))) > 2
    series = [
        (labels["rank"], n) for name, labels, n in samples_in(folder) if name == "steps_total"
    ]
    assert sorted(series) == [("0", 6), ("1", 6)]


@pytest.fixture(scope="module")
def tools():
    return Path(run(ROOT / "tools/prometheus").stdout.strip())


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextlib.contextmanager
def server(*command):
    with subprocess.Popen([str(word) for word in command], stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def query(address, expression):
    """The value of each series by its run folder, or nothing until the server answers."""
    url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            series = json.load(answer)["data"]["result"]
    except OSError:
        return {}
    return {each["metric"].get("run"): float(each["value"][1]) for each in series}


@pytest.mark.full
def test_prometheus_scrapes_two_jobs_and_alerts_on_the_one_that_hangs(tmp_path, folder, tools):
    (rules := tmp_path / "rules.yml").write_text(RULES)
    run(tools / "promtool", "check", "rules", rules)
    assert RULES.count("> 600") == 1
    rules.write_text(RULES.replace("> 600", "> 1"))
    exporter, address = free_address(), free_address()
    config = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(rules)],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [exporter]}]}],
    }
    (tmp_path / "config.yml").write_text(json.dumps(config))
    hung, ends = tmp_path / 'a "b"\\n\ngröße\udcff', tmp_path / "ends"
    label = str(hung).replace("\udcff", "\ufffd")

    def alerts(name):
        return query(address, f'ALERTS{{alertname="{name}",alertstate="firing"}}')

    with (
        server(
            tools / "prometheus-node-exporter",
            f"--web.listen-address={exporter}",
            "--collector.disable-defaults",
            "--collector.textfile",
            f"--collector.textfile.directory={folder}",
        ),
        server(
            tools / "prometheus",
            f"--web.listen-address={address}",
            f"--config.file={tmp_path / 'config.yml'}",
            f"--storage.tsdb.path={tmp_path / 'data'}",
        ),
        paused_trainer(hung, folder, *ON_A_GPU, flags=["--quiet"], simgpu=[]) as hanging,
        paused_trainer(ends, folder) as ending,
    ):
        wait_for(lambda: query(address, "steptape_steps_total") == {label: 20, str(ends): 20})
        ending.finish()
        wait_for(lambda: query(address, "steptape_ended") == {label: 0, str(ends): 1})
        wait_for(lambda: alerts("TrainingHangs") == {label: 1})
        assert query(address, "node_textfile_scrape_error") == {None: 0}
        assert query(address, "steptape_memory_allocated_bytes")[label] == 1 << 20
        parts = query(address, "sum by (run) (steptape_step_part_seconds)")
        assert parts == pytest.approx(query(address, "steptape_step_time_seconds"), abs=2e-8)
        for file in folder.glob("*.prom"):
            result = run(tools / "promtool", "check", "metrics", input=file.read_text())
            assert result.stdout + result.stderr == ""

        os.kill(children_of(hanging.process.pid)["test-trainer"], signal.SIGKILL)
        hanging.finish(-signal.SIGKILL)
        wait_for(lambda: alerts("TrainingFailed") == {label: 1} and not alerts("TrainingHangs"))
