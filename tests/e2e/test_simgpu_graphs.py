"""simgpu's graphs that are built by hand, nested and updated, and what its CUPTI says of them."""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path

import pytest
from test_simgpu import PROGRAMS, WORK, Run, client_work, ledger_work, simgpu, trace

GRAPH_CREATED, GRAPH_DESTROYED, NODE_CREATED, NODE_DESTROYED = 9, 10, 13, 14
NODE_UPDATED, NODE_SET = 22, 23


def origins(run: Run) -> dict[int, list[str]]:
    """For each node, the calls that made its first ancestor and each copy of that."""
    found: dict[int, list[str]] = {}
    call = ""
    for line in run.saw("enter", "created", "cloned"):
        call = line.get("function", call)
        if line["what"] != "enter":
            found[line["node"]] = [*found.get(line["original"], []), call]
    return found


def test_graph_calls_good_and_bad(tmp_path: Path) -> None:
    run = simgpu(tmp_path, "", sys.executable, PROGRAMS / "graph_calls.py")
    assert (run.stdout, run.stderr) == ("checked\n", "")


def test_updates_change_the_work_and_keep_the_ids(tmp_path: Path) -> None:
    run = trace(tmp_path, "built-graph 1")
    assert client_work(run) == ledger_work(run)
    work = run.ran(*WORK)
    steps = [work[first : first + 5] for first in range(0, len(work), 5)]
    assert len(steps) == 3
    for number, step in enumerate(steps, 1):
        clear, _, _, spin, store = step
        assert (clear["bytes"], store["bytes"]) == (1024 * number, 1024 * number)
        assert spin["duration_ns"] == 100_000 * number
        assert [line["graph_node"] & 0xFFFFFFFF for line in step] == [0, 1, 4, 5, 3]
    built, widened, updated = (step[1]["duration_ns"] for step in steps)
    assert built == updated < widened
    assert len({(line["graph"], line["graph_node"] >> 32) for line in work}) == 1


def test_a_childs_nodes_lead_back_through_two_copies(tmp_path: Path) -> None:
    run = trace(tmp_path, "built-graph 1", client="print-calls")
    made_by, last = origins(run), "cuGraphInstantiateWithFlags"
    assert [
        made_by[line["node"]] for line in sorted(run.saw(*WORK), key=lambda x: x["start"])
    ] == 3 * [
        ["cuGraphAddMemsetNode", last],
        ["cuGraphAddKernelNode_v2", last],
        ["cuGraphAddKernelNode_v2", "cuGraphAddChildGraphNode", last],
        ["cuGraphAddKernelNode_v2", "cuGraphAddChildGraphNode", last],
        ["cuGraphAddMemcpyNode", last],
    ]


@pytest.mark.parametrize(("version", "set_", "updated"), [("12.8", 0, 0), ("13.0", 4, 2 + 6)])
def test_graph_callbacks(tmp_path: Path, version: str, set_: int, updated: int) -> None:
    run = trace(tmp_path, "built-graph 1", f"--cupti-version {version}", "print-graphs")

    def told(event: int, key: str) -> list[int]:
        return sorted(line[key] for line in run.saw("graph-event") if line["id"] == event)

    assert told(GRAPH_CREATED, "graph") == told(GRAPH_DESTROYED, "graph") != []
    assert told(NODE_CREATED, "node") == told(NODE_DESTROYED, "node") != []
    changed = Counter(told(NODE_SET, "graph")), Counter(told(NODE_UPDATED, "graph"))
    executable = run.ran("kernel")[0]["graph"]
    assert changed == (Counter({executable: set_}), Counter({executable: updated}))


def test_a_kernel_in_a_child_graph_can_fault(tmp_path: Path) -> None:
    run = trace(tmp_path, "built-graph", "--fault shift --fault-launch 3", status=1)
    launches = [line["correlation"] for line in run.ran("kernel") if "shift" in line["name"]]
    assert [line["correlation"] for line in run.ran("fault")] == launches[2:]
