"""The models of the overhead benchmark. Each comes tiny, so that the host limits it, and large."""

from collections.abc import Callable

import torch
from torch import nn

Step = Callable[[], None]


def trainer(
    loss_of: Callable[[], torch.Tensor], optimizer: torch.optim.Optimizer, reads_loss: bool
) -> Step:
    """A job that never read its loss would run so far ahead of the GPU that no cost could show."""

    def step() -> None:
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        optimizer.step()
        if reads_loss:
            loss.item()

    return step


def mlp(is_large: bool) -> Step:
    width = 2048 if is_large else 8
    with torch.device("cuda"):
        model = nn.Sequential(*(m for _ in range(8) for m in (nn.Linear(width, width), nn.ReLU())))
        inputs = torch.ones(width, width)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    return trainer(lambda: model(inputs).sum(), optimizer, is_large)


def llama(is_large: bool) -> Step:
    from transformers import LlamaConfig, LlamaForCausalLM

    width = 2048 if is_large else 64
    config = LlamaConfig(
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=2,
        num_attention_heads=width // 16,
        vocab_size=width,
        use_cache=False,
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).train()
        tokens = torch.zeros((16, 64) if is_large else (1, 8), dtype=torch.long)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    return trainer(lambda: model(input_ids=tokens, labels=tokens).loss, optimizer, is_large)


MODELS = {"mlp": mlp, "llama": llama}
