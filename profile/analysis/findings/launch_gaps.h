/* Judges the short gaps between a GPU's kernels: whether they are a problem of their own, and which
 * remedies the job has not used yet. docs/reference/advice.md has the rules. */
#pragma once

#include "profile/analysis/findings/finding.h"

/* Amounts are of a usual step. Copies count as kernels. */
struct launch_gaps {
    int64_t kernels, kernel_ns; /* The time is the mean of one. */
    /* This much of the gaps is neither the GPU's spacing of long kernels nor due to another loss.
     */
    int64_t own_ns;
    bool is_spacing; /* Nearly all of the gaps are the GPU's own spacing of kernels. */
    bool is_queued;  /* And synchronisations seldom empty its queue. */
    /* These are 0 unless most steps launch CUDA graphs. */
    int64_t graphs, kernels_beside_graphs;
    bool is_mostly_graphs;
    bool is_pytorch, is_compiled, has_unfused_optimizer;
};

struct launch_gaps launch_gaps_of(const struct time_split *split, const struct usual_step *usual);

bool launch_gaps_are_a_finding(const struct launch_gaps *gaps, const struct usual_step *usual);

/* Such as " A step launches 2 CUDA graphs, and 7 kernels and copies outside graphs."; or empty. */
struct label launch_gaps_graphs_text(const struct launch_gaps *gaps);

struct label launch_gaps_remedy(const struct launch_gaps *gaps);

/* The remedy of a job whose host is slow between the replays of its graphs. */
struct label launch_gaps_around_graphs_remedy(const struct launch_gaps *gaps);
