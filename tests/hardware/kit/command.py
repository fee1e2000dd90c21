"""Runs the checks one after another, each within its own time limit and all within the budget."""

import argparse
import fnmatch
import json
import os
import platform
import signal
import tempfile
import time
import traceback
from pathlib import Path

from . import results
from .plan import CHECKS, PRELIMINARY, Check
from .questions import UNANSWERABLE
from .results import Result
from .trial import KIT, Failure, NotApplicable, Setting, Trial

BUDGET_S = 2400
RESERVE_S = 5  # of the budget, for killing a last check and saving the results
LEAST_CHECK_S = 2
# Inherited from a shell, these would redirect or trace every process here.
TOOL_PREFIXES = ("STEPTAPE_", "CUDA_INJECTION", "NVTX_INJECTION", "CUPTI_CAPTURE_", "CUPTI_PROBE_")
NO_NETWORK = {
    "HF_HUB_OFFLINE": "1",
    "USE_HUB_KERNELS": "0",
    "NCCL_SOCKET_IFNAME": "lo",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
}


class OutOfTime(BaseException):
    """Not an Exception, so that nothing inside a check can swallow it."""


def on_alarm(*_: object) -> None:
    raise OutOfTime


def within_limit(check: Check, trial: Trial) -> str:
    signal.setitimer(signal.ITIMER_REAL, trial.seconds_left())
    try:
        return check.run(trial)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def run_check(check: Check, setting: Setting, budget_left_s: float) -> Result:
    result = Result(check.name, check.question)
    if budget_left_s < LEAST_CHECK_S:
        result.finding = "the budget was spent"
        return result
    start, limit_s = time.monotonic(), min(check.limit_s, budget_left_s)
    trial = Trial(check.name, setting, limit_s)
    try:
        result.finding = within_limit(check, trial)
        result.status = "answered" if check.question else "passed"
    except NotApplicable as reason:
        result.status, result.finding = "not applicable", str(reason)
    except Failure as failure:
        result.status, result.finding = "failed", str(failure)
    except OutOfTime:
        whose = "its limit" if limit_s == check.limit_s else "the rest of the budget"
        result.status, result.finding = "failed", f"stopped after {limit_s:.0f} s, {whose}"
    except Exception as error:  # a missing program, or output that no check expected
        result.status, result.finding = "failed", f"{type(error).__name__}: {error}"
        setting.log.append(traceback.format_exc())
    finally:
        trial.close()
    if trial.complaints:
        last = [result.finding] * (result.status == "failed")
        result.status, result.finding = "failed", "\n".join(trial.complaints + last)
    result.seconds, result.figures = round(time.monotonic() - start, 1), trial.figures
    return result


def parse_arguments() -> tuple[argparse.Namespace, list[Check]]:
    parser = argparse.ArgumentParser(
        description="Checks steptape on this machine's GPU. Run it with a Python that has PyTorch.",
        epilog=f"Checks: {', '.join(check.name for check in CHECKS)}.",
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("hardware-results"))
    parser.add_argument("--budget", type=float, default=BUDGET_S, help="seconds for everything")
    parser.add_argument(
        "--quick", action="store_true", help="make the measurements short and the models small"
    )
    parser.add_argument("patterns", nargs="*", metavar="CHECK", help="a name or a shell pattern")
    args = parser.parse_args()
    names = [check.name for check in CHECKS]
    for pattern in args.patterns:
        if not fnmatch.filter(names, pattern):
            parser.error(f"no check matches {pattern}")
    if not (KIT / "build.json").exists():
        parser.error("this is the kit's source; `make hardware-kit` builds the kit")
    try:
        results.clear(args.output)
    except OSError as error:
        parser.error(f"cannot write to {args.output}: {error.strerror}")
    chosen = {name for pattern in args.patterns or ["*"] for name in fnmatch.filter(names, pattern)}
    return args, PRELIMINARY + [check for check in CHECKS if check.name in chosen]


def run_all(checks: list[Check], setting: Setting, deadline: float) -> list[Result]:
    found = [Result(check.name, check.question) for check in checks]
    try:
        for index, check in enumerate(checks):
            found[index] = run_check(check, setting, deadline - time.monotonic())
            results.save(setting, found, UNANSWERABLE)
            print(results.result_text(found[index]), flush=True)
    except KeyboardInterrupt:
        print("interrupted")
    results.save_tapes(setting)
    results.save(setting, found, UNANSWERABLE)
    return found


def main() -> int:
    args, checks = parse_arguments()
    deadline = time.monotonic() + args.budget - RESERVE_S
    signal.signal(signal.SIGALRM, on_alarm)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in [name for name in os.environ if name.startswith(TOOL_PREFIXES)]:
        del os.environ[name]
    os.environ.update(NO_NETWORK)

    with tempfile.TemporaryDirectory(prefix="steptape-kit-", ignore_cleanup_errors=True) as scratch:
        setting = Setting(args.output.resolve(), Path(scratch), args.quick)
        setting.machine = {
            "kit": json.loads((KIT / "build.json").read_text()),
            "system": platform.platform(),
            "cores": len(os.sched_getaffinity(0)),
            "python": platform.python_version(),
        }
        found = run_all(checks, setting, deadline)
    print(f"\n{results.verdict(setting, found)}\nThe results are in {args.output}.")
    return int(any(result.status in ("failed", "not run") for result in found))
