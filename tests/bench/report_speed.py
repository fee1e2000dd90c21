"""Times how long Chromium takes to open the report of 100,000 steps. Exits with 1 if it misses."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import MEGABYTE, judge

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from browser import open_browser

ROUNDS = 5
# The second frame after loading starts once the first has been drawn.
UNTIL_DRAWN = """const done = arguments[0];
requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now() / 1000)))"""


def record(programs: Path, out: Path, steps: int) -> Path:
    job = [f"{programs}/test-trainer", f"steps={steps}", "gpu=1", "ops=20"]
    recorder = [f"{programs}/steptape", "run", "--quiet", "-o", str(out), "--"]
    subprocess.run([f"{programs}/simgpu", "--", *recorder, *job], check=True, capture_output=True)
    return out / "report.html"


def seconds_to_open(page: Path) -> float:
    with open_browser() as browser:
        browser.get(page.as_uri())
        seconds = browser.execute_async_script(UNTIL_DRAWN)
        if not browser.find_elements("css selector", "#time canvas") or browser.get_log("browser"):
            sys.exit(f"{page} did not open")
        return float(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    programs = parser.parse_args().build / "bin"
    with tempfile.TemporaryDirectory(prefix="steptape-report-") as folder:
        pages = [record(programs, Path(folder, str(steps)), steps) for steps in (10, 100_000)]
        rounds = [[seconds_to_open(page) for page in pages] for _ in range(ROUNDS)]
        megabytes = pages[1].stat().st_size / MEGABYTE
    short, long = map(statistics.median, zip(*rounds, strict=True))
    targets = {
        f"the page has {megabytes:.2f} MB; under 5": megabytes < 5,
        f"it opens in {long:.2f} s, {long / short:.2f} times as long as 10 steps'; under 2 s": long
        < 2,
    }
    sys.exit(0 if judge(targets) else 1)


if __name__ == "__main__":
    main()
