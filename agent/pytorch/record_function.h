/* at::RecordFunction, which PyTorch makes for each op and range and shows to global callbacks. */
#pragma once

#include "agent/pytorch/inputs.h"

#include <stdint.h>

/* at::RecordScope */
enum {
    SCOPE_OP = 0,
    SCOPE_BACKWARD = 1,
    SCOPE_USER = 7,
    SCOPE_COUNT = 10
};

/* Several times the size of an at::RecordFunction in any release. */
enum {
    RECORD_FUNCTION_WORDS = 256
};

/* at::RecordFunctionCallback */
struct callback {
    void *(*start)(void **context, const void *op);
    void (*end)(const void *op, void *context);
    double sampling_probability;
    bool scopes[SCOPE_COUNT];
    bool needs_inputs, needs_outputs, needs_ids;
};

extern struct torch_api {
    uint64_t (*add_callback)(struct callback callback);
    void (*remove_callback)(uint64_t handle);
    void (*disable_callback)(uint64_t handle);
    void (*enable_callback)(uint64_t handle);
    const char *(*name)(const void *op);
    void (*construct)(void *op, uint8_t scope);
    void (*destroy)(void *op);
} torch;

/* Byte offsets. The accessors are inline, so we find these in objects of our own making. */
extern struct record_function_layout {
    size_t thread, scope, sequence, forward_thread;
} record_function;

/* Fills in those two. Returns why ops cannot be recorded, or NULL. */
const char *record_function_load(void *library);

struct inputs record_function_inputs(const void *op);
