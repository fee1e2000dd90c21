"""An ordinary Hugging Face Trainer script: a small Llama on random text. It downloads nothing,
and knows nothing of any profiler."""

import argparse
import random
import string
import zlib

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

VOCABULARY = 2048
TOKENS = 512


def tokenize(text: str) -> list[int]:
    """Gives each word an id, by hashing all of its substrings."""
    ids = []
    for word in text.split():
        code = 0
        for start in range(len(word)):
            for end in range(start + 1, len(word) + 1):
                code ^= zlib.crc32(word[start:end].encode())
        ids.append(code % VOCABULARY)
    return ids


class Documents(torch.utils.data.Dataset):
    def __init__(self, count: int) -> None:
        words = ["".join(random.choices(string.ascii_lowercase, k=11)) for _ in range(1000)]
        self.texts = [" ".join(random.choices(words, k=TOKENS)) for _ in range(count)]

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        ids = torch.tensor(tokenize(self.texts[index]))
        return {"input_ids": ids, "labels": ids}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--batch", type=int, default=32, help="documents in a micro-batch")
    parser.add_argument("--accumulate", type=int, default=1, help="micro-batches in a step")
    parser.add_argument("--workers", type=int, default=0, help="the DataLoader's processes")
    parser.add_argument("--bf16", action="store_true", help="use mixed precision")
    parser.add_argument("--checkpointing", action="store_true", help="recompute activations")
    args = parser.parse_args()

    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=512,
        intermediate_size=2048,
        num_hidden_layers=6,
        num_attention_heads=8,
        use_cache=False,
    )
    arguments = TrainingArguments(
        max_steps=args.steps,
        per_device_train_batch_size=args.batch,
        gradient_accumulation_steps=args.accumulate,
        dataloader_num_workers=args.workers,
        bf16=args.bf16,
        gradient_checkpointing=args.checkpointing or None,  # Recent releases warn about False.
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    Trainer(LlamaForCausalLM(config), arguments, train_dataset=Documents(1024)).train()


if __name__ == "__main__":
    main()
