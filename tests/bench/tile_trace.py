"""Writes a longer PyTorch profiler trace, by repeating a recording's events one after another.

The text is kept as it is, white space included, so that parsers meet what PyTorch writes.
"""

import argparse
import gzip
import json
import re
from pathlib import Path

# Whole microseconds only: a fraction stays in the text, so times move exactly.
MOVING_NUMBER = re.compile(
    r'(?:"(ts|correlation|[Ee]xternal id|id|Sequence number)":\s*|(ProfilerStep)#)(\d+)'
)
ID_KEYS = ("correlation", "External id", "external id", "id")
GAP_US = 1000


class Tile:
    """The events' text, cut at each number that must differ from one copy to the next."""

    def __init__(self, text: str, span_us: int) -> None:
        self.parts: list[tuple[str, str, int]] = []  # text before, key, number
        position = 0
        for match in MOVING_NUMBER.finditer(text):
            self.parts.append(
                (text[position : match.start(3)], match[1] or match[2], int(match[3]))
            )
            position = match.end()
        self.tail = text[position:]
        # Flows and old external ids repeat the correlation id, so all ids move together.
        self.strides = dict.fromkeys(ID_KEYS, self.width(*ID_KEYS)) | {
            "ts": span_us + GAP_US,
            "Sequence number": self.width("Sequence number"),
            "ProfilerStep": self.width("ProfilerStep"),
        }

    def width(self, *keys: str) -> int:
        numbers = [number for _, key, number in self.parts if key in keys]
        return max(numbers) - min(numbers) + 1 if numbers else 0

    def copy(self, index: int) -> str:
        moved = (f"{text}{number + index * self.strides[key]}" for text, key, number in self.parts)
        return "".join(moved) + self.tail


def split(text: str) -> tuple[str, Tile, str]:
    """Returns what precedes the events, the events, and what follows them."""
    opening = re.search(r'\A\s*\[|"traceEvents":\s*\[', text)
    if not opening:
        raise SystemExit("tile_trace: the recording has no traceEvents")
    events, end = json.JSONDecoder().raw_decode(text, opening.end() - 1)
    timed = [event for event in events if event.get("ts")]
    span = max(e["ts"] + e.get("dur", 0) for e in timed) - min(e["ts"] for e in timed)
    return text[: opening.end()], Tile(text[opening.end() : end - 1], int(span)), text[end - 1 :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, help="a gzipped trace")
    parser.add_argument("tiles", type=int)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    head, tile, foot = split(gzip.decompress(args.recording.read_bytes()).decode())
    with args.output.open("w", encoding="utf-8") as output:
        output.write(head)
        for index in range(args.tiles):
            output.write("," * (index > 0) + tile.copy(index))
        output.write(foot)


if __name__ == "__main__":
    main()
