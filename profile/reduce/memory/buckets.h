/* Finds the buckets in which DistributedDataParallel gathers gradients for their all-reduce.
 *
 * No record names them. They are flat tensors that one site has allocated with no op to fill them,
 * and together they are as large as a model's trainable parameters. DDP makes them when it wraps
 * the model, and again inside an early forward pass. */
#pragma once

#include "profile/frameworks/names.h"
#include "profile/reduce/memory/live_block.h"

/* Sets `is_bucket` in those of a device's live blocks that are. It goes through all of them. */
void buckets_find(struct names *names, struct live_block *blocks, int64_t count);
