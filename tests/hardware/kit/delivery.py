"""Checks, without the agent, of how CUPTI fills small buffers and when it gives them back."""

from .probing import probe
from .trial import Trial, expect

# What a kill may lose.
MOST_DELAY_MS = 500
FLOOD_LAUNCHES = 500_000
QUICK_FLOOD_LAUNCHES = 25_000
# In a buffer of 4 KiB. A kernel's record has 208 bytes or more, depending on the release.
LEAST_KERNELS_A_BUFFER = 12
MOST_KERNELS_A_BUFFER = 19


def busy_gpu(trial: Trial) -> str:
    facts = probe(trial, "busy-delivery", "small-buffers")
    launches, delay_ms = facts["launches"], facts["most_delay_ms"]
    expect(facts["timed"] == launches, f"{facts['timed']} of {launches} kernels have right times")
    text = f"on a busy GPU, 4 KiB buffers brought each kernel at most {delay_ms} ms after its end"
    expect(delay_ms <= MOST_DELAY_MS, text)
    return text


def flood(trial: Trial) -> str:
    launches = QUICK_FLOOD_LAUNCHES if trial.setting.is_quick else FLOOD_LAUNCHES
    lines = []
    for setup in ("small-buffers", "agent"):
        facts = probe(trial, "flood", setup, launches)
        lines += [
            f"{setup}: {facts['launch_records']} records of {launches} launches at "
            f"{facts['launches_a_second']} a second, and {facts['graph_records']} of "
            f"{facts['graph_kernels']} kernels from a graph of {facts['graph_nodes']}; "
            f"{facts['dropped']} dropped, {facts['untimed']} untimed"
        ]
        counts = [facts[key] for key in ("launch_records", "graph_records", "dropped", "untimed")]
        trial.verify(counts == [launches, facts["graph_kernels"], 0, 0], lines[-1])
    return "\n".join(lines)


def long_kernel(trial: Trial) -> str:
    facts = probe(trial, "long-kernel", "small-buffers")
    expect(facts["ran_beside_it"], "the other stream's kernels did not run beside the long one")
    expect(facts["long_one_is_timed"], "the long kernel has no record, or a wrong time")
    early, held = facts["arrived_while_it_ran"], facts["held_in_its_buffer"]
    behind = facts["held_in_other_buffers"]
    text = (
        f"of another stream's {facts['short_launches']} kernels, {early} arrived while the long "
        f"one ran; {held} waited in its buffer, and {behind} in others"
    )
    expect(early + held + behind == facts["short_launches"] and held < MOST_KERNELS_A_BUFFER, text)
    return text


def one_queue(trial: Trial) -> str:
    facts = probe(trial, "one-queue", "small-buffers")
    threads, kernels, buffers = facts["threads"], facts["kernels"], facts["buffers"]
    text = f"{threads} threads with a launch each gave {kernels} records in {buffers} buffers"
    expect(kernels == threads and buffers <= threads // LEAST_KERNELS_A_BUFFER + 1, text)
    return text


def order(trial: Trial) -> str:
    facts = probe(trial, "order", "small-buffers")
    fell, earlier = facts["ids_that_did_not_rise"], facts["records_in_an_earlier_buffer"]
    text = (
        f"of {facts['calls']} calls on many threads, {fell} had no higher id than the last; "
        f"of {facts['records']} records in {facts['buffers']} buffers, {earlier} were out of order"
    )
    expect(facts["records"] == facts["calls"] and facts["buffers"] > 1, text)
    expect(not fell and not earlier, text)
    return text
