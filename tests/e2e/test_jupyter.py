"""The kernel that records, in a real Jupyter client; and `run --exec`, on which it rests."""

import ast
import importlib
import json
import shutil
import site
import sys

import pytest
from support import (
    RESULTS,
    ROOT,
    SCRIPTS,
    SIMGPU,
    STEPTAPE,
    TRAINER,
    Job,
    environment,
    python,
    run,
    summary_of,
    wait_for,
)


def environment_in(folder):
    return {
        "PYTHONPATH": ROOT / "python",
        "PATH": f"{STEPTAPE.parent}:/usr/bin:/bin",
        "JUPYTER_DATA_DIR": folder / "jupyter",
        "IPYTHONDIR": folder / "ipython",
    }


def install(folder, *options, interpreter=None, status=0):
    command = [interpreter or python("jupyter"), "-m", "steptape", "install-kernel", *options]
    return run(*command, env=environment_in(folder), cwd=folder, status=status)


def test_with_exec_the_job_is_the_process_that_was_started(tmp_path):
    out = tmp_path / "out"
    with Job(STEPTAPE, "run", "--exec", "-o", out, "--every", 2, TRAINER) as job:
        job.finish()
    wait_for(lambda: all((out / name).exists() for name in RESULTS))
    assert (summary_of(out)["pid"], summary_of(out)["step_count"]) == (job.process.pid, 10)
    assert "cannot run absent" in run(STEPTAPE, "run", "--exec", "absent", status=127).stderr


def test_a_kernel_needs_ipykernel(tmp_path):
    result = install(tmp_path, interpreter=sys.executable, status=2)
    assert "pip install ipykernel" in result.stderr


@pytest.mark.full
def test_the_kernel_records_and_shows_itself_and_survives_interrupts_and_restarts(tmp_path):
    install(tmp_path)
    assert not (tmp_path / "steptape-out").exists()
    client = [python("jupyter"), SCRIPTS / "kernel_client.py", "work"]
    seen = json.loads(run(*client, env=environment_in(tmp_path), cwd=tmp_path).stdout)
    assert "nothing has been recorded yet" in seen["at_first"]
    assert "(7 steps)" in seen["report"]["text/plain"]
    assert seen["report"]["text/html"].startswith("<iframe ")
    assert seen["frames"] == "([0, 1, 2, 3, 4, 5, 6], 'int64', 'work')"
    assert seen["interrupt"].startswith("KeyboardInterrupt") and seen["afterwards"] == "7"
    assert seen["is_our_child"] and "(3 steps)" in seen["restarted"]

    folders = sorted((tmp_path / "steptape-out").iterdir())
    wait_for(lambda: all((folder / "report.html").exists() for folder in folders))
    endings = [(each["step_count"], each["exit_status"]) for each in map(summary_of, folders)]
    assert endings == [(7, 0), (3, 0)]


@pytest.mark.full
@pytest.mark.matrix
def test_a_notebook_that_waits_for_its_user_does_not_hang(tmp_path):
    install(tmp_path)
    (torch,) = environment("torch-cu13").glob("lib/*/site-packages")
    client = [python("jupyter"), SCRIPTS / "kernel_client.py", "leave_idle", torch]
    result = run(SIMGPU, "--", *client, env=environment_in(tmp_path), cwd=tmp_path)
    steps, kinds = ast.literal_eval(json.loads(result.stdout))
    assert steps == 12 and "hang" not in kinds


@pytest.mark.full
@pytest.mark.matrix
def test_the_kernels_place_name_and_options(tmp_path):
    assert "--max-size" in install(tmp_path, "--", "--max-size", "1", status=2).stderr
    assert not (tmp_path / "jupyter/kernels/steptape").exists()
    install(tmp_path, "--prefix", "env", "--name", "mine", "--", "--shapes")
    spec = json.loads((tmp_path / "env/share/jupyter/kernels/mine/kernel.json").read_text())
    assert spec["display_name"] == "Python (mine)"
    recorder = [STEPTAPE, "run", "--exec", "--quiet", "--shapes", "--", python("jupyter")]
    assert spec["argv"][:7] == list(map(str, recorder))


@pytest.mark.full
@pytest.mark.matrix
def test_the_inline_report_draws_and_its_links_stay_in_the_frame(tmp_path):
    folder = shutil.copytree(ROOT / "tests/recordings/h100/mlp", tmp_path / "mlp")
    script = "import steptape, sys; print(steptape.load(sys.argv[1])._repr_html_())"
    frame = run(sys.executable, "-c", script, folder, env=environment_in(tmp_path)).stdout
    (notebook := tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{frame}")
    site.addsitedir(next(environment("perfetto").glob("lib/*/site-packages")))
    module = importlib.import_module("browser")
    with module.open_browser() as browser:
        page = module.Page(browser, notebook)
        browser.switch_to.frame(page.one("iframe"))
        assert "Launch-bound" in page.text("body") and page.all("canvas")
        page.one('a[href="#memory"]').click()
        wait_for(lambda: browser.execute_script("return scrollY"))
        assert browser.execute_script("return location.href") == "about:srcdoc"
        browser.execute_script("scrollTo(0, 0)")
        page.one(".finding a").click()
        assert page.text(".moment").startswith("Launch-bound")
        assert "stream:all" in page.text("#timeline .labels")
        assert page.faults() == []
