/* A recording to replay, as lines in time order. docs/internals/simgpu.md gives the format. */
#pragma once

#include "tests/simgpu/common/bridge.h"
#include "tests/simgpu/driver/work.h"

struct action {
    int64_t time_ns;
    size_t thread;
    enum {
        ACTION_BEGIN,
        ACTION_ENTER,
        ACTION_END,
        ACTION_WORK
    } kind;
    const char *name;
    union {
        uint64_t range;       /* BEGIN: its NVTX id, once it has begun. */
        struct api_call call; /* ENTER */
        size_t opening;       /* END: the index of the BEGIN or ENTER that it closes. */
        struct work *work;    /* WORK, with the script's times. */
    };
};

struct script {
    struct action *actions;
    size_t count, thread_count;
    int device_count;
};

/* Ends the process, with the line's number, if the script is not valid. Nothing is ever freed. */
struct script script_read(const char *path);
