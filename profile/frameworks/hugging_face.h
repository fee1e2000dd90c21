/* The Hugging Face Trainer's settings, as the remedies for PyTorch jobs name them. */
#pragma once

#define TRAINER_SETTING(setting) setting " in Hugging Face's Trainer"

#define TRAINER_WORKERS TRAINER_SETTING("dataloader_num_workers")
#define TRAINER_BFLOAT16 TRAINER_SETTING("bf16=True")
#define TRAINER_FLOAT16 TRAINER_SETTING("fp16=True")

/* Transformers 5 has renamed this setting, and says that version 6 will drop the old name. */
#define TRAINER_CHECKPOINTING(value)                                                               \
    TRAINER_SETTING("activation_checkpointing=" value)                                             \
    " (gradient_checkpointing=" value " in older releases)"
