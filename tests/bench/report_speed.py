"""Times how long Chromium takes to open a report, and to paint a large step of its timeline.

It exits with 1 if a target is missed.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from processes import MEGABYTE, judge

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from browser import UNTIL_PAINTED, open_browser

ROUNDS = 5
# Each op launches a kernel, and so gives three events.
JOBS = {
    "10 steps": ["steps=10", "ops=20"],
    "100,000 steps": ["steps=100000", "ops=20"],
    "steps of 51,000 events": ["steps=10", "ops=17000"],
}
# It zooms from the whole step to a thousandth of it, and times each frame until its pixels exist.
FRAME_TIMES = """const {view} = document.querySelector('.timeline'), {canvas, painter} = view;
return Array.from({length: 60}, () => {
    const start = performance.now();
    painter.paint(view.scene, canvas.clientWidth, canvas.clientHeight);
    painter.context.getImageData(0, 0, 1, 1);
    view.zoom(0.89);
    return performance.now() - start;
})"""
FRAME_MS = 1000 / 60


class Visit(NamedTuple):
    open_seconds: float
    frame_ms: float  # Nine frames in ten take at most this long.


def record(programs: Path, out: Path, plan: list[str]) -> Path:
    job = [f"{programs}/test-trainer", "gpu=1", *plan]
    recorder = [f"{programs}/steptape", "run", "--quiet", "-o", str(out), "--"]
    subprocess.run([f"{programs}/simgpu", "--", *recorder, *job], check=True, capture_output=True)
    return out / "report.html"


def visit(page: Path) -> Visit:
    with open_browser() as browser:
        browser.get(page.as_uri())
        browser.execute_async_script(UNTIL_PAINTED)
        seconds = browser.execute_script("return performance.now() / 1000")
        if not browser.find_elements("css selector", ".tracks") or browser.get_log("browser"):
            sys.exit(f"{page} did not open")
        if "are drawn as one" in browser.find_element("id", "timeline").text:
            sys.exit(f"{page} does not have every slice of its step")
        return Visit(seconds, statistics.quantiles(browser.execute_script(FRAME_TIMES), n=10)[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    programs = parser.parse_args().build / "bin"
    with tempfile.TemporaryDirectory(prefix="steptape-report-") as folder:
        pages = [record(programs, Path(folder, name), plan) for name, plan in JOBS.items()]
        rounds = [[visit(page) for page in pages] for _ in range(ROUNDS)]
        sizes = [page.stat().st_size / MEGABYTE for page in pages]
    medians = [
        Visit(*map(statistics.median, zip(*visits, strict=True)))
        for visits in zip(*rounds, strict=True)
    ]
    targets: dict[str, bool] = {}
    for name, megabytes, (seconds, frame_ms) in zip(JOBS, sizes, medians, strict=True):
        ratio = seconds / medians[0].open_seconds
        targets |= {
            f"{name}: the page has {megabytes:.2f} MB; under 5": megabytes < 5,
            f"{name}: it opens in {seconds:.2f} s, {ratio:.2f} of the first's; under 2": seconds
            < 2,
            f"{name}: a frame takes {frame_ms:.1f} ms; under {FRAME_MS:.1f}": frame_ms < FRAME_MS,
        }
    sys.exit(0 if judge(targets) else 1)


if __name__ == "__main__":
    main()
