/* What is known of each executable that JAX has loaded. It is read once, which allocates. */
#pragma once

#include "agent/jax/array_types.h"
#include "agent/jax/pjrt.h"

struct executable_argument {
    struct array_type type;
    tape_name holder; /* as in struct tape_argument */
};

struct executable_output {
    struct array_type type;
    bool is_on_gpu;
    bool is_state; /* It is like weights, and the only output that is matched to some argument. */
    int64_t donor; /* the argument whose memory it takes, if that is donated; or -1 */
};

struct executable {
    tape_name function;
    bool is_eager;                         /* as in struct program */
    _Atomic enum tape_span_kind call_kind; /* unless it is eager */
    tape_name outputs_path, temporaries_path;
    int64_t temporary_bytes;
    /* On each device: what XLA's cost analysis counts, and how much of that is not in products. */
    int64_t flops, other_flops;
    const pjrt_device *const *devices;
    size_t device_count, argument_count, output_count;
    struct executable_argument *arguments; /* none if its program could not be read */
    struct executable_output *outputs;
    int64_t compile_ns;
    /* False if its program is not kept, or was compiled while jax.profiler had XLA's ranges. */
    bool names_its_ops;
    _Atomic bool has_run;
    _Atomic int64_t peaks_before; /* pools_peak_count() before its last call */
};

/* Reads an executable that is not known yet. Returns NULL if that fails. The result lasts until
 * executables_forget(). */
struct executable *executables_find(const pjrt_loaded *loaded);

void executables_forget(const pjrt_loaded *loaded);
