"""Times `steptape summary` beside HolisticTraceAnalysis on one long PyTorch profiler trace.

Run it with the Python of `tools/env hta`. Exits with 1 if a target is missed or a figure is wrong.
"""

import argparse
import json
import math
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from processes import MEGABYTE, Cost, combine, judge, measure

HERE = Path(__file__).resolve().parent
TRACE_BYTES = 300 * MEGABYTE
LEAST_SPEEDUP = 15
MOST_MEMORY_SHARE = 1 / 5
GROWTH = 10
MOST_SLOWDOWN = 11


def unpacked_bytes(recording: Path) -> int:
    """A gzip file ends with this size."""
    with recording.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        return int.from_bytes(file.read(), "little")


def largest_recording() -> Path:
    reference = os.environ.get("STEPTAPE_REFERENCE")
    recordings = list(Path(reference, "data/kineto").rglob("*.json.gz")) if reference else []
    if not recordings:
        sys.exit("import_speed: set STEPTAPE_REFERENCE to a folder with data/kineto/*.json.gz")
    return max(recordings, key=unpacked_bytes)


def write_tiled(recording: Path, tiles: int, scratch: Path) -> Path:
    """Each trace gets its own folder, because the peer reads whole folders."""
    trace = scratch / str(tiles) / "trace.json"
    trace.parent.mkdir(exist_ok=True)
    measure(sys.executable, HERE / "tile_trace.py", recording, str(tiles), trace)
    return trace


def summarise(steptape: Path, trace: Path) -> Any:
    return json.loads(measure(steptape, "summary", "--json", trace)[1])["processes"][0]


def time_each(steptape: Path, traces: dict[int, Path]) -> dict[int, Cost]:
    """Shorter traces are repeated until they have taken as long as the longest. A single short run
    mostly misses a shared machine's slow spells, which a long one cannot."""
    means = {}
    for tiles, trace in traces.items():
        costs = [measure(steptape, "summary", trace)[0] for _ in range(max(traces) // tiles)]
        means[tiles] = combine(costs, statistics.mean)
    return means


def additive_figures(summary: Any) -> dict[str, int]:
    """Those that N copies of a recording multiply by N."""
    figures = {"steps": len({step["name"] for step in summary["steps"]})}
    figures["without launch"] = summary["device_events_without_launch"]
    for key in ("wall_ns", "device_events", "device_sum_ns"):
        figures[f"steps' {key}"] = sum(step[key] for step in summary["steps"])
    for kind in ("kernels", "memcpys", "memsets"):
        figures |= {f"{kind} {key}": value for key, value in summary[kind].items()}
    for name, device in summary["devices"].items():
        for key in ("busy_ns", "compute_ns", "communication_ns", "exposed_communication_ns"):
            figures[f"device {name} {key}"] = device[key]
    for row in summary["top_ops"]:
        figures |= {f"{row['op']} {key}": row[key] for key in ("device_events", "device_sum_ns")}
    figures |= {f"memory {name}": memory["events"] for name, memory in summary["memory"].items()}
    return figures


def check_figures(original: Any, tiled: Any, tiles: int) -> None:
    expected = {key: tiles * value for key, value in additive_figures(original).items()}
    found = additive_figures(tiled)
    wrong = [
        f"{key}: {found.get(key)}, not {expected.get(key)}"
        for key in expected | found
        if found.get(key) != expected.get(key)
    ]
    if wrong:
        sys.exit("\n".join([f"import_speed: wrong figures for {tiles} tiles", *wrong]))


def check_peer_read_all(peer_span_us: float, tiled: Any) -> None:
    """It leaves out the last step, so its span is a little shorter than ours."""
    span_us = max(device["span_ns"] for device in tiled["devices"].values()) / 1000
    if not 0.9 * span_us <= peer_span_us <= 1.01 * span_us:
        sys.exit(f"import_speed: the peer saw {peer_span_us} us of the trace's {span_us} us")


def print_cost(label: str, trace: Path, cost: Cost) -> None:
    print(
        f"{label:<28}{trace.stat().st_size / MEGABYTE:>9.0f}{cost.wall_s:>9.2f}{cost.cpu_s:>9.2f}"
        f"{cost.peak_bytes / MEGABYTE:>9.0f}"
    )


def judge_costs(ours: Cost, peer: Cost, small: Cost, large: Cost) -> bool:
    speedup = peer.wall_s / ours.wall_s
    share = ours.peak_bytes / peer.peak_bytes
    slowdown = large.wall_s / small.wall_s
    targets = {
        f"{speedup:.1f} times as fast ({peer.cpu_s / ours.cpu_s:.1f} by CPU time); "
        f"at least {LEAST_SPEEDUP}": speedup >= LEAST_SPEEDUP,
        f"{share:.3f} of the memory; at most {MOST_MEMORY_SHARE}": share <= MOST_MEMORY_SHARE,
        f"{GROWTH} times the input takes {slowdown:.1f} times as long "
        f"({large.cpu_s / small.cpu_s:.1f} by CPU time); "
        f"at most {MOST_SLOWDOWN}": slowdown <= MOST_SLOWDOWN,
    }
    return judge(targets)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--rounds", type=int, default=6, help="rounds of steptape over all traces")
    parser.add_argument(
        "--grow-from", type=int, default=1, metavar="TILES", help="the size to multiply by ten"
    )
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    steptape = args.build / "bin/steptape"
    recording = largest_recording()
    original = summarise(steptape, recording)
    main_tiles = math.ceil(TRACE_BYTES / unpacked_bytes(recording))
    few, many = args.grow_from, GROWTH * args.grow_from
    sizes = sorted({main_tiles, few, many})
    print(f"{recording.name}, in {', '.join(map(str, sizes))} tiles", flush=True)

    with tempfile.TemporaryDirectory(prefix="steptape-bench-") as scratch:
        traces = {tiles: write_tiled(recording, tiles, Path(scratch)) for tiles in sizes}
        # This also brings each trace into the page cache, for both sides.
        summaries = {tiles: summarise(steptape, trace) for tiles, trace in traces.items()}
        for tiles, summary in summaries.items():
            check_figures(original, summary, tiles)
        print(f"{len(additive_figures(original))} figures are exact multiples", flush=True)

        # The peer runs midway, so that a slow spell of the machine does not fall on one side only.
        rounds = [time_each(steptape, traces) for _ in range(args.rounds // 2)]
        peer, said = measure(sys.executable, HERE / "hta_breakdowns.py", traces[main_tiles].parent)
        rounds += [time_each(steptape, traces) for _ in range(args.rounds - len(rounds))]
        ours = {tiles: combine([r[tiles] for r in rounds], statistics.median) for tiles in sizes}
        peer_report = json.loads(said.splitlines()[-1])
        check_peer_read_all(peer_report["span_us"], summaries[main_tiles])

        print(f"\n{'':<28}{'input MB':>9}{'wall s':>9}{'CPU s':>9}{'peak MB':>9}")
        print_cost(f"HolisticTraceAnalysis {peer_report['version']}", traces[main_tiles], peer)
        for tiles, cost in ours.items():
            print_cost("steptape summary", traces[tiles], cost)
    print()
    sys.exit(0 if judge_costs(ours[main_tiles], peer, ours[few], ours[many]) else 1)


if __name__ == "__main__":
    main()
