"""A small PyTorch job that gives most kinds of record, and dies of a lack of memory."""

import json
import os

import torch
from torch import nn

STEPS = 10

torch.distributed.init_process_group(
    "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1
)
model = nn.Sequential(nn.Linear(8, 4, bias=False)).cuda()
optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
inputs, leaked = torch.ones(2, 8).cuda(), []
for step in range(STEPS):
    optimizer.zero_grad()
    loss = model(inputs).sum()
    loss.backward()
    torch.distributed.all_reduce(model[0].weight.grad)
    leaked.append(loss.detach())
    optimizer.step()
    if step == 2:
        loss.item()
        torch.save(model.state_dict(), os.devnull)
torch.cuda.synchronize()
peak = {
    "allocated": torch.cuda.max_memory_allocated(),
    "reserved": torch.cuda.max_memory_reserved(),
}
print(json.dumps({"peak": peak}), flush=True)
torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
