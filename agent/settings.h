/* The agent's environment variables. They are read once, at load, before the job has threads. */
#ifndef AGENT_SETTINGS_H
#define AGENT_SETTINGS_H

#include <limits.h>
#include <stdbool.h>

struct settings {
    char library[PATH_MAX];
    char run_folder[PATH_MAX];
    int run_folder_error;
    const char *step_marker; /* NULL if there is none */
    bool is_followed;        /* by `steptape run`, which also prints the summary */
    bool is_quiet;
    bool wants_shapes;
    bool cuda_is_taken; /* by another tool's injection library */
    bool nvtx_is_taken;
};

extern struct settings settings;

/* Also sets the variables that make CUDA and NVTX load us, and child processes share our folder. */
void settings_load(void);

#endif
