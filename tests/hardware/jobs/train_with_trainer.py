"""Usage: train_with_trainer.py small|full STEPS. Trains GPT-2 with Transformers' Trainer, with
gradient accumulation, one evaluation and one save, and states its own figures."""

import sys
from typing import Any

import models
import torch
from facts import fact
from job_parts import peak_bytes
from step_clock import StepClock
from transformers import Trainer, TrainerCallback, TrainingArguments

EVALUATE_AFTER, SAVE_AFTER, TIME_AFTER = 2, 3, 4
BATCH = 2


class Schedule(TrainerCallback):
    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_evaluate = state.global_step == EVALUATE_AFTER
        control.should_save = state.global_step == SAVE_AFTER

    def on_optimizer_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        steps = state.global_step + 1
        if steps == TIME_AFTER:
            self.clock = StepClock()
        elif steps > TIME_AFTER:
            self.clock.end_step()
        if steps == args.max_steps:
            self.clock.stop()


def main() -> None:
    is_small, steps = sys.argv[1] == "small", int(sys.argv[2])
    texts = torch.randint(1000, (2 * BATCH * steps, 16 if is_small else 512))
    data = [{"input_ids": text, "labels": text} for text in texts]
    arguments = TrainingArguments(
        output_dir="checkpoints",
        max_steps=steps,
        per_device_train_batch_size=BATCH,
        per_device_eval_batch_size=BATCH,
        gradient_accumulation_steps=2,
        bf16=True,
        save_strategy="no",
        save_only_model=True,
        report_to="none",
        disable_tqdm=True,
    )
    trainer = Trainer(
        model=models.gpt2_model(is_small),
        args=arguments,
        train_dataset=data,
        eval_dataset=data[: 4 * BATCH],
        callbacks=[Schedule()],
    )
    fact("steps", trainer.train().global_step)
    fact("set_apart", ["evaluation", "save"])
    fact("peak_bytes", peak_bytes())


if __name__ == "__main__":
    main()
