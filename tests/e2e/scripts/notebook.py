"""Runs cells in Jupyter's real kernel, which talks to us on loopback."""

from jupyter_client.manager import start_new_kernel

CELLS = [
    "import time\ndef prepare():\n    time.sleep(0.02)",
    "import torch\nnet = torch.nn.Linear(8, 8).cuda()\nsgd = torch.optim.SGD(net.parameters())",
    "kept = torch.ones(1 << 22, device='cuda')",
    "for _ in range(20):\n    prepare()\n    net(kept[:8]).sum().backward()\n    sgd.step()",
]

manager, client = start_new_kernel(startup_timeout=300)
for cell in CELLS:
    reply = client.execute_interactive(cell, timeout=300)
    assert reply["content"]["status"] == "ok", reply
manager.shutdown_kernel()
