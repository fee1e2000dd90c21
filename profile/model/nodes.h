/* The rows that say what ran and where: nodes, devices, and the totals of their work. */
#pragma once

#include "profile/model/values.h"

/* These names stand in where an op or a launch is missing. */
#define NO_OP_NAME "(no op)"
#define NO_LAUNCH_NAME "(no launch)"
#define PYTHON_NAME "(Python)" /* of time that is known from samples */

enum {
    ROOT_NODE = 0 /* what lies outside every op */
};

/* A place in the model, such as an op within a module. Scopes are nodes too. */
struct node {
    string_id name; /* the whole path */
    string_id op;   /* its last part */
    int64_t scope;  /* the node that it lies in */
    int64_t is_collective;
};

/* A node's figures on one device and source line, for one step or summed over several. */
struct node_figures {
    int64_t node, device;
    string_id source;   /* a stack; in a profile's kernel_totals, the kernel's name */
    int64_t step_class; /* in sums: enum step_class */
    int64_t execs, device_events;
    int64_t host_ns, accelerator_ns;
    int64_t host_micros, accelerator_micros; /* rounded once per step */
    /* These four are sums of the figures that struct share describes. */
    int64_t requested_bytes, peak_bytes, residual_bytes, persistent_bytes;
    /* The most that the node had on the device, from all its lines, in any one step. */
    int64_t most_persistent_bytes;
};

/* A GPU, and its work over the whole run. */
struct device {
    int64_t device;
    string_id name, uuid;
    int64_t memory_bytes; /* its capacity */
    int64_t events;       /* kernels, copies and memsets */
    int64_t first_start, last_end;
    int64_t busy_ns, compute_ns, communication_ns, kernel_busy_ns; /* overlaps count once */
};

/* Device work by the innermost op of its launch. */
struct op_total {
    string_id op;
    int64_t events, sum_ns;
};

/* The work of all devices together. */
struct work_totals {
    int64_t count[3], sum_ns[3]; /* by enum tape_work_kind */
    int64_t copy_bytes, copies_without_bytes;
    int64_t untimed, without_launch; /* counts of work that has no times, or no known launch */
    int64_t unfinished_launches;     /* of kernels, with no record of the kernel */
    int64_t unmapped_graph_work;     /* replayed, from a capture that was not seen */
};
