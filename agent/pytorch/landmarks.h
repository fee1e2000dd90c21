/* The few ops that are recorded even while ops are off, because steps are found from them: the
 * first function of a backward pass, and the regions of torch.compile.
 *
 * PyTorch gives those regions the scope of ordinary ops, so no callback can ask for them alone. But
 * their at::RecordFunction is made by a constructor that the dispatcher does not use. We learn the
 * calls of it that make regions, and switch a callback on for just those. */
#pragma once

#include "agent/pytorch/record_function.h"

enum landmark {
    NO_LANDMARK,
    LANDMARK_CACHE_LOOKUP,
    LANDMARK_REGION,
    LANDMARK_COMPILED_FORWARD, /* of a graph that has a backward */
    LANDMARK_BACKWARD,
};

/* The functions of `callback` are given each landmark that begins while ops are off. */
void landmarks_add_callbacks(struct callback callback);

/* For an op that has begun, with ops on or off. */
enum landmark landmarks_identify(const void *op, const char *name);
void landmarks_end_op(const void *op);

/* Python has run since the last backward function, so another pass may follow. */
void landmarks_expect_backward(void);
