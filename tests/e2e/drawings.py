"""Reads the timelines that a report has packed. Times are nanoseconds from a timeline's origin."""

import base64
import itertools
import json
import zlib
from dataclasses import dataclass


@dataclass
class Slice:
    group: str
    lane: str
    category: str
    name: str
    start: int
    end: int
    args: dict

    @property
    def ns(self):
        return self.end - self.start


class Drawing:
    def __init__(self, shown):
        data = json.loads(zlib.decompress(base64.b64decode(shown["drawing"]["packed"])))
        texts, lanes, flows = data["texts"], data["lanes"], data["flows"]
        groups = [texts[title] for title in data["groups"]]
        args = [
            {texts[key]: texts[value] for key, value in zip(pairs[::2], pairs[1::2], strict=True)}
            for pairs in data["argSets"]
        ]
        columns = [data[key] for key in ("lane", "category", "name", "length", "args")]
        self.slices = [
            Slice(
                groups[lanes[3 * lane]],
                texts[lanes[3 * lane + 2]],
                texts[category],
                texts[name],
                start,
                start + length,
                args[own],
            )
            for lane, category, name, length, own, start in zip(
                *columns, itertools.accumulate(data["start"]), strict=True
            )
        ]
        ends = [itertools.accumulate(flows[first::3]) for first in (1, 2)]
        self.flows = [
            (texts[name], self.slices[source], self.slices[target])
            for name, source, target in zip(flows[::3], *ends, strict=True)
        ]
        self.series = {
            (groups[each["group"]], texts[each["name"]]): list(
                itertools.accumulate(each["points"][1::2])
            )
            for each in data["series"]
        }

    def of(self, *categories):
        return [each for each in self.slices if each.category in categories]


def drawing_of(process, step):
    (shown,) = [each for each in process["kept"]["steps"] if each["step"] == step]
    return Drawing(shown)


def moment_of(data, kind):
    """That finding's moment, and the drawing that it is in."""
    finding = [each["kind"] for each in data["advice"]["findings"]].index(kind)
    ((moment, process),) = [
        (moment, process)
        for process in data["processes"]
        for moment in process["kept"]["moments"]
        if moment["finding"] == finding
    ]
    return moment, drawing_of(process, moment["step"])
