/* What PyTorch's names say about memory that a job had not allocated yet, or cannot do without. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The state that an optimizer keeps, in tensors of each parameter's size. An optimizer's options
 * decide between the two. */
struct optimizer_state {
    int64_t least, most;
};

/* `path` is a node's. Gives `most` of 0 unless it lies in the range of a known optimizer. */
struct optimizer_state optimizer_state_of(const char *path);
bool is_in_optimizer(const char *path); /* in its step() or its zero_grad() */
bool optimizer_shards_state(const char *path);

/* Whether that innermost op copies a tensor to another type, as autocast does with weights. */
bool op_is_cast(const char *op);

/* Whether that op is how a model's weights are made on a GPU, or moved to one. */
bool op_may_load_weights(const char *op);

/* Whether that op may give a smaller image or sequence than it is given, as a stride does. */
bool op_may_downsample(const char *op);

/* Whether the module lies in a model that has a vocabulary but makes no logits over it. */
bool module_is_of_classifier(const char *path);

/* Whether the modules at both paths are of one model. */
bool modules_share_root(const char *a, const char *b);
