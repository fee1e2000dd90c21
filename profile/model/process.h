/* The rows about the process as a whole: who it was, how it ended, and how well it was recorded. */
#pragma once

#include "profile/model/input_traits.h"
#include "profile/model/values.h"

/* The cause of a loss. */
#define UNKNOWN_DEVICE_EVENTS "unknown_device_events"

enum ending {
    ENDING_UNKNOWN = 0,
    ENDING_EXITED = 1,
    ENDING_CUT_OFF = 2,
    ENDING_RUNNING = 3,
    ENDING_STOPPED = 4, /* the tape stopped, while the process went on */
};

/* The recorded process. A profile has exactly one. */
struct process {
    int64_t pid, rank; /* NONE if unknown */
    string_id host, program, framework;
    int64_t world_size; /* the number of ranks; 0 if unknown */
    int64_t input_kind; /* enum input_kind; not stored, since only a tape has a digest */
    int64_t has_base_time, base_time; /* add it to a time for nanoseconds since 1970 */
    int64_t first_time, last_time;    /* of its records */
    string_id step_marker;            /* a regular expression, or 0 */
    string_id cupti_path;
    int64_t cupti_version;
    int64_t kernels_off_since; /* 0 unless CUPTI was given up or refused */
    string_id kernels_off_reason;
    int64_t ending;      /* enum ending */
    int64_t stop_reason; /* enum tape_end_reason */
    int64_t exit_status; /* NONE if unknown */
    int64_t signal;      /* that ended it; 0 if none is known to have */
    string_id exception; /* the class of one that nothing caught */
};

static inline const struct input_traits *process_input(const struct process *process)
{
    return &input_traits[process->input_kind];
}

static inline bool process_has_failed(const struct process *process)
{
    return process_input(process)->follows_process &&
           (process->ending == ENDING_CUT_OFF || process->signal || process->exception ||
            process->exit_status > 0);
}

/* Facts about the tape or file, and not about the job. */
struct recording {
    int64_t max_size, min_free, runner; /* as in struct tape_process */
    int64_t peak_flops, peak_bytes;     /* likewise */
    int64_t selects_steps;              /* ops were recorded in some steps only */
    int64_t has_glances;                /* and the others have the places that idle time needs */
    int64_t extra_buffer_bytes;         /* lent to CUPTI beyond the agent's fixed memory */
    int64_t seen_until;                 /* the last watermark */
    /* The input has no clock. Its times only put events in order, and must never be shown. */
    int64_t lacks_times;
    int64_t unrecorded_ns;       /* between the profiling windows of an import that has several */
    int64_t splits_host_windows; /* as a version 1 digest does, and not step times */
    /* How long CUPTI was off before it came back, and when it went off again after that, or 0. */
    int64_t kernels_paused_ns, kernels_off_again;
};

/* What had begun and not ended when the tape did: a span, a CUDA call, or a launch's kernel. */
struct unended {
    int64_t thread;
    string_id name;
    int64_t is_call;
    int64_t start;
    int64_t node;
    string_id source;
    string_id kernel;      /* for a launch: mangled, or 0 if unknown */
    int64_t precedes_sync; /* for a launch: some later synchronisation has returned */
    int64_t is_overtaken;  /* for a launch: later work is known to have ended */
    /* A forced flush found its kernel unfinished, as the first one on this device and stream. */
    int64_t is_stuck, device, stream;
};

/* Where a thread's Python was, once the job had run no op or kernel for seconds. */
struct thread_stack {
    int64_t thread;
    string_id source;  /* with the frames of PyTorch and Python's library too */
    int64_t activity;  /* enum tape_activity */
    string_id sampled; /* of a thread that launches kernels, as in struct tape_sample; or 0 */
    int64_t since;     /* the job's last op or launch */
};

struct thread_name {
    int64_t thread;
    string_id name;
};

/* How many records were lost for one cause. */
struct loss {
    string_id cause;
    int64_t count;
};

/* A message for the user about the recording. */
struct warning {
    string_id text;
};

/* The order in which processes are listed: by rank, with those that have none last, then path. */
static inline int rank_order(int64_t rank, const char *origin, int64_t other_rank,
                             const char *other_origin)
{
    return ORDER((uint64_t)rank, (uint64_t)other_rank) ?: strverscmp(origin, other_origin);
}
