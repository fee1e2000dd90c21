"""Makes up PyTorch training jobs whose true figures are known, as tapes. Times are nanoseconds."""

from dataclasses import dataclass, field
from functools import partial

import tapes

US, MS, SECOND = 10**3, 10**6, 10**9
OP, BACKWARD, LABEL, COLLECTIVE = 0, 1, 2, 6
LAUNCH, COPY, SYNC = 1, 3, 5
SAVING, EVALUATING, AFTER_PROMPT = 2, 4, 8
MAIN_STREAM, SIDE_STREAM = 7, 9
LATENCY = 5 * US
AT_RANDOM = 3


@dataclass
class Plan:
    steps: int = 12
    framework: str = "PyTorch"
    kernel: int = 10 * MS  # of the forward pass, and again of the backward pass
    fetch: int = 0
    python: int = 0
    synchronises: bool = True  # or else the host runs ahead
    rollout: int = 0
    evaluate_every: int = 0
    save_every: int = 0
    save: int = 50 * MS
    only_first_rank: bool = False  # evaluates and saves
    barrier: bool = False  # after each save
    has_groups: bool = True  # as from NCCL 2.25 on
    stalls: dict = field(default_factory=dict)  # by step
    in_notebook: bool = False  # the stalls lie between cells
    lost_kernels: tuple = ()  # steps
    without_ops: range = range(0)
    sampled: range | tuple = ()  # If given, no other step after the first 100 has ops.
    op_cost: int = 0  # of recording each
    prefetch: int = 0  # a copy on a side stream
    second_gpu: int = 0
    ranks: int = 1
    lateness: int = 0  # of the last rank
    exception: str = ""
    runs_out_of_memory: bool = False
    peak: int = 0
    set_up: int = SECOND


@dataclass
class Period:
    kind: str
    ns: int  # with its stall
    compute: int


class Rank:
    """A host and its GPUs. `periods` gets the truth, as docs/reference/time.md defines it."""

    def __init__(self, plan, number):
        self.plan, self.number, self.tape, self.periods = plan, number, tapes.Tape(), []
        self.now = self.last_end = self.start = 1000 * SECOND
        self.free_at, self.ids, self.compute, self.has_ops = {}, 0, 0, True
        ranked = plan.ranks > 1
        identity = [100 + number, number if ranked else -1, "host", "python", 0, 0, 0, "", 0, -1, 0]
        self.add(tapes.PROCESS, *identity, plan.ranks if ranked else 0)
        self.add(tapes.SOURCE, 1, 1, plan.framework, 0)
        self.add(tapes.SOURCE, 2, 1, "libcupti.so", 130000)
        self.add(tapes.MODULE, 1, "Net")
        for _ in range(4):
            self.span("aten::normal_", 5, lambda: self.launch(US, "fill"))
            self.wait(plan.set_up // 4)
        if plan.peak:
            self.add(tapes.BLOCK, 0, 4096, plan.peak, plan.peak, plan.peak, 1)

    def add(self, kind, *fields):
        self.tape.add(self.now, kind, *fields)

    def span(self, name, line, body=None, kind=OP, module=0, flags=0, sequence=-1):
        is_recorded = self.has_ops or kind not in (OP, BACKWARD)
        self.ids += 1
        span = self.ids
        if is_recorded:
            self.add(tapes.CONTEXT, module, "/job/train.py", line, flags, line)
            self.add(tapes.SPAN_BEGIN, span, name, kind, sequence, 1, 0, "", kind == LABEL)
            self.now += self.plan.op_cost if kind != LABEL else 0
        self.now += 2 * US
        result = body() if body else None
        self.now += 2 * US
        if is_recorded:
            self.add(tapes.SPAN_END, span)
        return result

    def call(self, name, kind, until=0):
        self.ids += 1
        self.add(tapes.CALL_BEGIN, self.ids, name, kind, 0)
        self.now = max(self.now + 3 * US, until)
        self.add(tapes.CALL_END, 0)

    def next_start(self, device=0, stream=MAIN_STREAM):
        return max(self.now + LATENCY, self.free_at.get((device, stream), 0))

    def launch(self, ns, name="gemm", device=0, stream=MAIN_STREAM, is_lost=False):
        is_copy = name.startswith("Memcpy")
        self.call("cudaMemcpyAsync" if is_copy else "cudaLaunchKernel", COPY if is_copy else LAUNCH)
        start = self.next_start(device, stream)
        self.free_at[device, stream] = start + ns
        self.compute += ns if name == "gemm" and device == 0 else 0
        if not is_lost:
            work = int(is_copy), self.ids, name, device, stream, start, ns, -1
            self.tape.add(start + ns + US, tapes.WORK, *work)

    def wait(self, ns):
        self.now += ns

    def synchronise(self):
        self.call("cudaStreamSynchronize", SYNC, self.free_at[0, MAIN_STREAM] + US)

    def end_period(self, kind):
        mains = [end for (_, stream), end in self.free_at.items() if stream == MAIN_STREAM]
        end = max(self.now, self.last_end, *mains)
        self.periods.append(Period(kind, end - self.last_end, self.compute))
        self.last_end, self.compute = end, 0

    def infer(self, ns, line):
        self.span("aten::linear", line, lambda: self.launch(ns), module=1, flags=EVALUATING)
        self.span("aten::item", line + 1, self.synchronise)

    def switch_at_random(self):
        self.has_ops = not self.has_ops
        self.add(tapes.OPS, int(self.has_ops), AT_RANDOM)

    def update(self, step):
        self.span("aten::add_", 21, lambda: self.launch(20 * US))
        if not self.has_ops and step + 1 in self.plan.sampled:
            self.switch_at_random()

    def until_gradients(self, step):
        plan = self.plan
        if plan.without_ops and self.has_ops == (step in plan.without_ops):
            self.has_ops = not self.has_ops
            self.add(tapes.OPS, int(self.has_ops))
        if plan.sampled and step >= 100 and self.has_ops and step not in plan.sampled:
            self.switch_at_random()
        self.span("Optimizer.zero_grad#SGD.zero_grad", 10, kind=LABEL)
        self.wait(plan.stalls.get(step, 0))
        fetch = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
        after_stall = AFTER_PROMPT if plan.in_notebook and step in plan.stalls else 0
        self.span("aten::detach", 11, flags=after_stall)
        self.span(fetch, 12, lambda: self.wait(plan.fetch), LABEL)
        self.wait(plan.python + (plan.lateness if self.number == plan.ranks - 1 else 0))
        if plan.prefetch:
            copy = "Memcpy HtoD (Pinned -> Device)"
            self.span("aten::to", 13, lambda: self.launch(plan.prefetch, copy, stream=SIDE_STREAM))
        if plan.rollout:
            self.infer(plan.rollout, 14)
        self.span("aten::linear", 16, lambda: self.launch(plan.kernel), module=1, sequence=step)
        if plan.second_gpu:
            self.span("aten::sum", 17, lambda: self.launch(plan.second_gpu, device=1))
        is_lost = step in plan.lost_kernels
        self.span(
            "AddmmBackward0", 18, lambda: self.launch(plan.kernel, is_lost=is_lost), BACKWARD,
            sequence=step,
        )  # fmt: skip

    def all_reduce(self, end):
        def launch():
            self.add(tapes.COLLECTIVE, "0x1" if self.plan.has_groups else "", -1, 1 << 20)
            self.now += 3 * US
            ns = end - self.next_start()
            self.now -= 3 * US
            self.launch(ns, "ncclDevKernel_AllReduce_Sum_f32_RING_LL")

        self.span("NCCL:ncclAllReduce", 19, launch, COLLECTIVE)

    def after_gradients(self, step):
        plan = self.plan
        if plan.synchronises:
            self.span("aten::item", 20, self.synchronise)
        self.span("Optimizer.step#SGD.step", 21, partial(self.update, step), LABEL)
        self.end_period("step")
        if step == plan.steps - 1 or (plan.only_first_rank and self.number):
            return
        if plan.evaluate_every and step % plan.evaluate_every == plan.evaluate_every - 1:
            self.infer(3 * plan.kernel, 30)
            self.end_period("evaluation")
        elif plan.save_every and step % plan.save_every == plan.save_every - 1:
            self.span("aten::copy_", 40, self.synchronise, flags=SAVING)
            self.wait(plan.save)
            self.end_period("save")

    def finish(self, folder):
        self.now = max([self.now, *self.free_at.values()]) + MS
        if self.plan.runs_out_of_memory:
            self.add(tapes.CONTEXT, 0, "/job/train.py", 18, 0, 18)
            self.add(tapes.SPAN_BEGIN, 0, "AddmmBackward0", BACKWARD, -1)
            self.add(tapes.OUT_OF_MEMORY, 0, 0, 1 << 30, self.plan.peak, self.plan.peak, 2)
            self.add(tapes.SPAN_END, 0)
            self.add(tapes.JOB_ERROR, 1, "OutOfMemoryError", 1)
        if self.plan.exception:
            self.add(tapes.JOB_ERROR, 0, self.plan.exception, 1)
        self.add(tapes.WATERMARK)
        self.add(tapes.END, 0)
        self.tape.save(folder / f"tape-host-{100 + self.number}")


def make_job(plan, folder):
    """Returns its ranks."""
    ranks = [Rank(plan, number) for number in range(plan.ranks)]
    for step in range(plan.steps):
        for rank in ranks:
            rank.until_gradients(step)
        end = max(rank.next_start() for rank in ranks) + 100 * US
        for rank in ranks:
            if plan.ranks > 1:
                rank.all_reduce(end)
            rank.after_gradients(step)
        if plan.barrier and step % plan.save_every == plan.save_every - 1:
            end = max(rank.next_start() for rank in ranks) + 100 * US
            for rank in ranks:
                rank.span("c10d::barrier", 41, partial(rank.all_reduce, end))
    for rank in ranks:
        rank.finish(folder)
    return ranks
