/* at::RecordFunction, which PyTorch makes for each op and range and shows to global callbacks. */
#pragma once

#include "agent/pytorch/inputs.h"
#include "agent/returned_objects.h"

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

/* It returns a std::unique_ptr in `context`. Ours are all null. */
typedef void *start_function(void **context, const void *op);
typedef void end_function(const void *op, void *context);

/* at::RecordFunctionCallback */
struct callback {
    object_entry *start; /* of a start_function */
    end_function *end;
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
