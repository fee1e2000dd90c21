/* The agent's environment variables. They are read once, at load, before the job has threads. */
#pragma once

#include "tape/writer.h"

struct settings {
    bool is_passive; /* switched off, or another copy of the agent does the work */
    char library[PATH_MAX];
    struct tape_writer_settings tape;
    int run_folder_error;
    char prometheus[PATH_MAX]; /* empty if it was not given */
    int prometheus_error;
    const struct tape_option_fault *fault; /* NULL if there is none */
    bool needs_follower;
    bool is_quiet;
    bool wants_shapes;
    bool cuda_is_taken; /* by another tool's injection library */
    bool nvtx_is_taken;
};

extern struct settings settings;

static inline bool settings_leave_out(enum tape_switch source)
{
    return settings.tape.options.without & source;
}

/* Also sets the variables that make CUDA and NVTX load us, and child processes share our folder. */
void settings_load(void);
