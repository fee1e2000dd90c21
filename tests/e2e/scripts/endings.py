"""Trains for a while and then comes to grief, having printed the line at fault."""

import sys

import torch


def next_line():
    print(f"{__file__}:{sys._getframe(1).f_lineno + 1}", flush=True)


class Stuck(torch.nn.Module):
    def forward(self, inputs):
        torch.cuda._sleep(10**12)
        next_line()
        return inputs.sum().item()


model = torch.nn.Linear(4, 4).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(150):
    model(torch.ones(4, device="cuda")).sum().backward()
    optimizer.step()
if sys.argv[1] == "hang":
    Stuck()(model.bias)
if sys.argv[1] == "exception":
    raise ValueError("the loss is NaN")
next_line()
hogs = [torch.empty(1 << 26, device="cuda") for _ in range(100)]
