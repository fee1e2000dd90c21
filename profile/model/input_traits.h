/* What each kind of input can and cannot tell.
 *
 * Every input becomes the same records and the same profile, but a tape and another profiler's file
 * promise different things. Code that depends on such a promise asks for it by name, as in
 * `profile_input(profile)->has_boot_clock`, and never asks which kind of input it has. */
#pragma once

#include <stdbool.h>

enum input_kind {
    INPUT_TAPE = 0,   /* a digest does not store the kind, and so reads as this */
    INPUT_KINETO,     /* a trace of PyTorch's profiler */
    INPUT_TFPROF,     /* a profile, RunMetadata or timeline of TensorFlow's profiler */
    INPUT_MEMORY_LOG, /* TensorFlow's __LOG_MEMORY__ lines */
    INPUT_KIND_COUNT,
};

struct input_traits {
    /* The profile's origin is a tape folder, which also holds its digest, row files and results. */
    bool has_tape_folder;
    /* It follows one process to its end, so it knows the process and how it ended. */
    bool follows_process;
    /* It begins when the job does: no memory is allocated yet, and step 0 holds the set-up. */
    bool starts_with_job;
    /* It may be of any length, and its device records come late, so the reducer must bound its
     * memory and wait for them. Any other input is sorted in memory, with each kernel beside its
     * launch. */
    bool is_streamed;
    /* It has the device records of every launch or says why not, so a missing one is a loss. */
    bool promises_kernels;
    /* It has every call of NCCL's, with its size and its peer. Counting gives sequence numbers. */
    bool has_every_collective;
    /* Its times are on the host's monotonic clock, which the processes of one host share. */
    bool has_boot_clock;
    /* The job paid for steptape's recording, and the records give an estimate of how much. */
    bool has_own_cost;
    /* The file says where its steps are, so no rule has to look for them. */
    bool gives_steps;
    /* Those steps are calls of Session.run, each recorded whole, and not ProfilerStep ranges. */
    bool has_session_steps;
    /* Each span has an end. In a live job a range may never be closed. */
    bool ends_every_span;
    /* A host block's free may give only its address, and the size comes from its allocation. */
    bool frees_by_address;
    /* The host's memory is worth showing even beside a GPU's. */
    bool lists_host_memory;
    /* It leaves out some host blocks, so the host's peak is a lower bound. */
    bool lacks_host_blocks;
};

extern const struct input_traits input_traits[INPUT_KIND_COUNT];
