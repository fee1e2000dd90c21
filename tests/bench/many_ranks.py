"""Times `steptape ranks` on 1,024 generated ranks of 1,000 steps. Exits with 1 if it misses."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from processes import MEGABYTE, bytes_in, judge, reap_all

RANKS, STEPS, LATE_RANK = 1024, 1000, 700
COLLECTIVES_PER_STEP = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    programs = parser.parse_args().build / "bin"
    with tempfile.TemporaryDirectory(prefix="steptape-ranks-") as folder:
        plan = [str(number) for number in (RANKS, STEPS, LATE_RANK)]
        subprocess.run([programs / "bench-many-ranks", folder, *plan], check=True)
        print(f"{bytes_in(Path(folder)) / MEGABYTE:.0f} MB of digests")
        began = time.monotonic()
        command = [f"{programs}/steptape", "ranks", "--json", folder]
        reader = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert reader.stdout
        report = json.load(reader.stdout)
        usage = reap_all()[reader.pid]
        seconds = time.monotonic() - began

    late, matched = (report["late"] or {}).get("rank"), report["matched_collectives"]
    is_right = [len(report["ranks"]), late, matched] == [
        RANKS,
        LATE_RANK,
        (STEPS - 1) * COLLECTIVES_PER_STEP,
    ]
    targets = {
        f"{len(report['ranks'])} ranks and {matched} collectives; rank {late} is late": is_right,
        f"it takes {seconds:.2f} s, {usage.cpu_s:.2f} s of CPU time; under 10 s": seconds < 10,
        f"and {usage.peak_bytes / MEGABYTE:.0f} MB; under 1 GB": usage.peak_bytes < 1000 * MEGABYTE,
    }
    sys.exit(0 if judge(targets) else 1)


if __name__ == "__main__":
    main()
