/* The few ops that are recorded even while ops are off, because steps are found from them: the
 * start of a backward pass, and the regions of torch.compile.
 *
 * They have the scope of ordinary ops, so no callback can ask for them alone. But their
 * at::RecordFunction is made by a constructor that the dispatcher does not use. We hook that, and
 * learn which of its callers make landmarks. No callback is switched for them as a rule: each
 * switch has every thread take a lock of PyTorch's, which a fork could leave locked in its child.
 */
#pragma once

#include "agent/pytorch/record_function.h"

enum landmark {
    NO_LANDMARK,
    LANDMARK_CACHE_LOOKUP,
    LANDMARK_REGION,
    LANDMARK_COMPILED_FORWARD, /* of a graph that has a backward */
    LANDMARK_BACKWARD,
};

/* While ops are off, the functions of `callback` are given the ops of compiled code, and
 * `on_backward` is called as a backward pass begins. */
void landmarks_start(start_function *start, end_function *end, void (*on_backward)(void));

/* For an op that has begun, with ops on or off. */
enum landmark landmarks_identify(const void *op, const char *name);
void landmarks_end_op(const void *op);

/* Python has run since the last backward function, so another pass may follow. */
void landmarks_expect_backward(void);
