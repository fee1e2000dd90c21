"""Checks two NCCL ranks that share one GPU, of which one is late."""

import statistics
from pathlib import Path

from .recording import ask, recorded, tape_folder, verify_complete, verify_peaks, verify_step_count
from .trial import Ended, NotApplicable, Trial, Variables, Word, expect, job

STEPS = 12
LATE_RANK = 1
LATE_S = 0.1
# Two processes take turns on one GPU, which blurs each wait by some milliseconds.
WAIT_TOLERANCE = 0.25


def run_ranks(trial: Trial, name: str, tape: Path | None) -> list[Ended]:
    """As srun would start them. They meet in a file, and NCCL's sockets are on loopback."""
    ranks = []
    for rank in range(2):
        late_s = LATE_S * (rank == LATE_RANK)
        command: list[Word] = job("rank.py", trial.folder / name, STEPS, late_s)
        # NCCL refuses two ranks on one GPU, unless it takes them for two hosts.
        variables: Variables = {"RANK": rank, "WORLD_SIZE": 2, "NCCL_HOSTID": f"rank{rank}"}
        command = recorded(tape, *command) if tape else command
        ranks.append(trial.start(*command, variables=variables))
    # Ranks that hang leave half of the time for a second try.
    spared_s = trial.seconds_left() / 2
    return [rank.finish(max(1, trial.seconds_left() - spared_s)) for rank in ranks]


def late_rank(trial: Trial) -> str:
    tape = tape_folder(trial, "run")
    ranks = run_ranks(trial, "store", tape)
    if any(rank.status != 0 for rank in ranks):
        for rank in run_ranks(trial, "plain-store", None):
            if rank.status != 0:
                raise NotApplicable(f"even without steptape, a rank {rank.how}")
    facts = [dict(rank.require_success().facts()) for rank in ranks]
    processes = ask(trial, "summary", tape)["processes"]
    found = [process["rank"] for process in processes]
    expect(found == [0, 1], f"the recording has the ranks {found}")
    for process, own in zip(processes, facts, strict=True):
        verify_complete(trial, process)
        verify_step_count(trial, process, STEPS)
        verify_peaks(trial, process, own["peak_bytes"])

    trial.figures["ranks"] = answer = ask(trial, "ranks", tape)
    # Step 0 sets NCCL up, and is left out.
    collectives = (STEPS - 1) * facts[0]["collectives_a_step"]
    matched, unmatched = answer["matched_collectives"], answer["unmatched_collectives"]
    trial.verify(
        (matched, unmatched) == (collectives, 0),
        f"of {collectives} collectives, {matched} are matched and {unmatched} are not",
    )
    late = answer["late"]
    expect(late and late["rank"] == LATE_RANK, f"rank {LATE_RANK} is late, but steptape has {late}")
    arrivals = zip(
        facts[LATE_RANK]["arrivals_ns"], facts[1 - LATE_RANK]["arrivals_ns"], strict=True
    )
    theirs = statistics.mean([last - first for last, first in arrivals][1:])
    ours = late["waited_for_ns_per_step"]
    text = (
        f"rank {LATE_RANK} is {ours / 1e6:.1f} ms late, and {theirs / 1e6:.1f} by the job's clock"
    )
    trial.verify(abs(ours - theirs) <= WAIT_TOLERANCE * theirs, text)
    return f"{text}; {matched} collectives are matched, and steps and peaks are each rank's"
