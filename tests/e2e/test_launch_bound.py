"""When short gaps are a finding, and which remedies it has. Times are microseconds."""

import pytest
from support import ask
from traces import ALL_REDUCE, Trace

FETCH = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
QUEUED_GAP, LATENCY = 1.5, 5  # as on an H100
COMPILED = "Torch-Compiled Region: 0/0"


class Job(Trace):
    """A host that runs ahead of its GPU for as long as nothing stops it."""

    def __init__(self, body, steps=12):
        super().__init__()
        self.now = self.free_at = 0
        for number in range(1, steps + 1):
            self.began = self.now
            body(self)
            self.step(number, self.began, self.now)

    def run(self, length, name="kernel", gap=QUEUED_GAP, **args):
        start = max(self.free_at + gap, self.now + LATENCY)
        self.free_at = start + length
        self.work(name, start, self.free_at, **args)

    def ops(self, count, kernel, host, name="aten::mul"):
        for _ in range(count):
            self.op(name, self.now, self.now + host)
            self.now += host
            self.call("cudaLaunchKernel", self.now - 3, self.now - 1)
            self.run(kernel)

    def within(self, label, body):
        start = self.now
        self.now += 1
        body()
        self.now += 1
        self.add("user_annotation", label, start, self.now)

    def wait(self, length):
        self.now += length

    def item(self):
        end = max(self.now + 3, self.free_at + 1)
        self.op("aten::item", self.now, end + 1)
        self.call("cudaStreamSynchronize", self.now + 1, end)
        self.now = end + 1

    def copy_pageable(self, length):
        self.call("cudaMemcpyAsync", self.now + 1, max(self.free_at, self.now) + length + 10)
        self.run(length, "Memcpy HtoD (Pageable -> Device)", bytes=1 << 27)
        self.op("aten::to", self.now, self.free_at + 11)
        self.now = self.free_at + 11

    def replay(self, count, kernel):
        self.call("cudaGraphLaunch", self.now, self.now + 10)
        self.now += 10
        for _ in range(count):
            self.run(kernel, gap=0.25)

    def update(self, op="aten::_fused_adamw_"):
        self.within("Optimizer.step#AdamW.step", lambda: self.ops(2, 5, 20, op))


def advise(tmp_path, body):
    return ask("advise", Job(body).save(tmp_path / "t.json"))


def launch_finding(tmp_path, body):
    (finding,) = [f for f in advise(tmp_path, body)["findings"] if f["kind"] == "launch_bound"]
    return finding


def healthy(job):
    """The host is slower than the GPU at first, but needs only 7 ms for its 11 ms."""
    job.ops(40, 2, 50)
    job.ops(400, 26, 12)


def test_the_spacing_of_queued_kernels_is_no_finding_unless_they_are_tiny(tmp_path):
    advice = advise(tmp_path, healthy)
    assert (advice["bound"], advice["findings"]) == ("gpu", [])
    assert "short gaps" not in advice["verdict"]
    remedy = launch_finding(tmp_path, lambda job: job.ops(400, 8, 5))["remedy"]
    assert remedy.startswith("The host keeps up, but the kernels are tiny.")


def slow_loader(job):
    job.within(FETCH, lambda: job.wait(11000))


def items(job):
    for _ in range(150):
        job.ops(1, 26, 12)
        job.item()


STALLS = {
    "input_bound": slow_loader,
    "pageable_copies": lambda job: job.copy_pageable(8000),
    "synchronisation": items,
}


@pytest.mark.parametrize("kind", STALLS)
def test_gaps_that_another_fault_causes_are_no_second_finding(tmp_path, kind):
    advice = advise(tmp_path, lambda job: (STALLS[kind](job), healthy(job)))
    assert [finding["kind"] for finding in advice["findings"]] == [kind]


@pytest.mark.parametrize("kind", STALLS)
def test_a_host_that_never_keeps_up_is_a_finding_beside_that_fault(tmp_path, kind):
    advice = advise(tmp_path, lambda job: (STALLS[kind](job), job.ops(200, 26, 60)))
    assert {finding["kind"] for finding in advice["findings"]} == {kind, "launch_bound"}


def test_a_host_that_waits_after_each_few_kernels_is_not_said_to_keep_up(tmp_path):
    def body(job):
        for _ in range(40):
            job.ops(5, 8, 5)
            job.item()

    assert "keeps up" not in launch_finding(tmp_path, body)["remedy"]


def test_the_largest_loss_of_a_job_that_is_not_gpu_bound_stays_its_verdict(tmp_path):
    def body(job):
        job.ops(400, 21, 12)
        for name, length in (("Memcpy DtoD", 450), (ALL_REDUCE, 450)):
            job.call("cudaLaunchKernel", job.now, job.now + 2)
            job.wait(3)
            job.run(length, name)

    assert advise(tmp_path, body)["bound"] == "launch"


@pytest.mark.parametrize(
    ("label", "update", "offered", "in_use"),
    [
        ("forward", "aten::_foreach_add_", ["(torch.compile", "fused=True", "CUDA graphs"], []),
        ("forward", "aten::_fused_adamw_", ["(torch.compile", "CUDA graphs"], ["fused=True"]),
        (COMPILED, "aten::_foreach_add_", ["fused=True", "reduce-overhead"], ["(torch.compile"]),
        (COMPILED, "aten::_fused_adamw_", ["reduce-overhead"], ["(torch.compile", "fuse"]),
    ],
)
def test_the_remedy_leaves_out_what_the_job_does(tmp_path, label, update, offered, in_use):
    def body(job):
        job.within(label, lambda: job.ops(100, 5, 30))
        job.update(update)

    remedy = launch_finding(tmp_path, body)["remedy"]
    assert [word for word in offered + in_use if word in remedy] == offered


def test_host_work_around_graphs_is_not_told_to_use_graphs(tmp_path):
    def half(job):
        job.wait(900)
        job.ops(2, 5, 300, "aten::_foreach_copy_")
        job.replay(150, 2)

    def body(job):
        for _ in range(2):
            job.within(COMPILED, lambda: half(job))
        job.update()

    findings = {finding["kind"]: finding for finding in advise(tmp_path, body)["findings"]}
    assert findings["launch_bound"]["evidence"].endswith(
        "A step launches 2 CUDA graphs, and 6 kernels and copies outside graphs."
    )
    for kind in ("launch_bound", "host_bound"):
        assert "host's work around the replays" in findings[kind]["remedy"]
        assert "capture the whole step in one graph" in findings[kind]["remedy"]
    # The same kernels, in one graph.
    assert advise(tmp_path, lambda job: job.replay(306, 6))["findings"] == []


def test_tiny_kernels_within_a_graph_are_told_to_fuse(tmp_path):
    remedy = launch_finding(tmp_path, lambda job: (job.replay(500, 1), job.item()))["remedy"]
    assert "fuse kernels" in remedy and "capture" not in remedy and "replay" not in remedy


@pytest.mark.parametrize(("host", "bound"), [(30, "launch"), (900, "host")])
def test_a_verdict_on_the_host_says_that_the_profiler_may_be_the_cause(tmp_path, host, bound):
    job = Job(lambda job: job.ops(20, 5, host))
    advice = ask("advise", job.save(tmp_path / "ops.json"))
    assert advice["bound"] == bound and "its own cost may be the cause" in advice["verdict"]
    job.events = [event for event in job.events if event["cat"] != "cpu_op"]
    advice = ask("advise", job.save(tmp_path / "kernels.json"))
    assert advice["bound"] == bound and "profiler" not in advice["verdict"]
