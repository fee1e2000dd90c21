"""An ordinary PyTorch training script, on random data. It knows nothing of any profiler."""

import argparse
import json

import torch
from torch import nn

CLASSES = 10
WIDTH = 256
TOKENS = 32
VOCABULARY = 1000


def mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, 1024),
        nn.ReLU(),
        nn.Linear(1024, 1024),
        nn.ReLU(),
        nn.Linear(1024, outputs),
    )


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, nhead=4, dim_feedforward=512, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, num_layers=2)
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(self.embedding(tokens)).mean(dim=1))


class SplitModel(nn.Module):
    """Half on each of two GPUs."""

    def __init__(self) -> None:
        super().__init__()
        self.first = mlp(WIDTH, WIDTH).to("cuda:0")
        self.second = mlp(WIDTH, CLASSES).to("cuda:1")

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.second(self.first(inputs).to("cuda:1"))


def build_model(name: str, device: str) -> nn.Module:
    if name == "split":
        return SplitModel()
    return (Transformer() if name == "transformer" else mlp(WIDTH, CLASSES)).to(device)


def make_batch(name: str, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    if name == "transformer":
        tokens = torch.randint(VOCABULARY, (size, TOKENS))
        return tokens, tokens[:, 0] % CLASSES
    inputs = torch.randn(size, WIDTH)
    return inputs, inputs[:, :CLASSES].argmax(dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["mlp", "transformer", "split"], default="mlp")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--batch", type=int, default=64)
    args = parser.parse_args()

    torch.manual_seed(0)
    device = "cuda:0" if torch.cuda.is_available() else "cpu"
    model = build_model(args.model, device)
    optimizer = torch.optim.Adam(model.parameters())
    losses = []
    for _ in range(args.steps):
        inputs, labels = make_batch(args.model, args.batch)
        optimizer.zero_grad()
        outputs = model(inputs.to(device))
        loss = nn.functional.cross_entropy(outputs, labels.to(outputs.device))
        loss.backward()
        losses.append(loss.item())
        optimizer.step()

    peaks = {
        gpu: {
            "allocated": torch.cuda.max_memory_allocated(gpu),
            "reserved": torch.cuda.max_memory_reserved(gpu),
        }
        for gpu in range(torch.cuda.device_count())
        if torch.cuda.max_memory_allocated(gpu)
    }
    print(json.dumps({"steps": args.steps, "losses": losses, "peak_bytes": peaks}))


if __name__ == "__main__":
    main()
