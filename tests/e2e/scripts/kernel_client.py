"""Uses the kernel named steptape as a notebook does, and prints what it saw as JSON.

The first argument names what it does.
"""

import json
import os
import sys
import time

from jupyter_client.manager import KernelManager

TRAIN = """
import time, steptape
for _ in range({steps}):
    with steptape.range("work"):
        time.sleep(0.002)
    steptape.step()
"""
TRAIN_ON_A_GPU = """
import steptape, torch
model = torch.nn.Linear(8, 8, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(12):
    model(torch.ones(8, device="cuda")).sum().backward()
    optimizer.step()
"""
WAIT = "while len(steptape.load().steps) < {steps}: pass"


def execute(client, code, on_output=lambda: None):
    """Returns the cell's result by its MIME types, or else the name of its error."""
    shown = {}

    def take(message):
        if message["msg_type"] == "execute_result":
            shown.update(message["content"]["data"])
        elif message["msg_type"] == "stream":
            on_output()

    reply = client.execute_interactive(code, output_hook=take, timeout=120, stop_on_error=False)
    error = reply["content"]
    return shown if error["status"] == "ok" else f"{error['ename']}: {error['evalue']}"


def work(manager, client):
    seen = {}
    seen["at_first"] = execute(client, "import steptape; steptape.load()")
    execute(client, TRAIN.format(steps=7) + WAIT.format(steps=7))
    seen["report"] = execute(client, "steptape.load()")
    seen["frames"] = execute(
        client,
        "import pandas; run = steptape.load(); frame = pandas.DataFrame(run.steps)\n"
        "(frame.step.tolist(), str(frame.step_ns.dtype), pandas.DataFrame(run.nodes).node[0])",
    )["text/plain"]
    endless = "print(flush=True)\nwhile True: time.sleep(0.01)"
    seen["interrupt"] = execute(client, endless, on_output=manager.interrupt_kernel)
    seen["afterwards"] = execute(client, "len(run.steps)")["text/plain"]
    parent = execute(client, "import os; os.getppid()")["text/plain"]
    seen["is_our_child"] = int(parent) == os.getpid()

    manager.restart_kernel()
    client.wait_for_ready(120)
    execute(client, TRAIN.format(steps=3) + WAIT.format(steps=3))
    seen["restarted"] = execute(client, "steptape.load()")["text/plain"]
    return seen


def leave_idle(manager, client):
    """Python's threads are listed once a job has started no op for some seconds."""
    execute(client, f"import site; site.addsitedir({sys.argv[2]!r})\n{TRAIN_ON_A_GPU}")
    has_threads = "bool((run := steptape.load()).summary['processes'][0]['python_threads'])"
    while execute(client, has_threads)["text/plain"] != "True":
        time.sleep(1)
    return execute(client, "len(run.steps), [each.kind for each in run.findings]")["text/plain"]


def main():
    manager = KernelManager(kernel_name="steptape", transport="ipc", ip=os.path.abspath("socket"))
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(120)
        seen = globals()[sys.argv[1]](manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
    print(json.dumps(seen))


main()
