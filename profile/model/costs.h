/* The rows of FLOPs and bytes. They come only from the steps that were recorded with shapes, and
 * have the GPU time of those same steps beside them. docs/reference/flops.md defines the figures.
 */
#pragma once

#include "profile/model/precision.h"
#include "profile/model/values.h"

enum work_class {
    WORK_OTHER = 0,
    WORK_MATMUL = 1,
    WORK_ATTENTION = 2,
    WORK_CONVOLUTION = 3,
    WORK_ELEMENTWISE = 4,
    WORK_REDUCTION = 5, /* and norms */
    WORK_LAYOUT = 6,
    WORK_OPTIMIZER = 7,
    WORK_COMMUNICATION = 8,
    WORK_COPY = 9,
    WORK_CLASS_COUNT
};

static inline bool work_class_multiplies(int64_t work_class)
{
    return work_class >= WORK_MATMUL && work_class <= WORK_CONVOLUTION;
}

enum cost_trait {
    COST_KNOWN = 1,           /* a formula gave its figures */
    COST_UNCOUNTED_FLOPS = 2, /* none did, though it is a product, a convolution or attention */
    COST_RECOMPUTED = 4,      /* a checkpointed forward, run again during backward */
    COST_COMPILED = 8,
    COST_BACKWARD = 16,
    COST_MISALIGNED = 32, /* a product with a size that tensor cores cannot load in whole words */
    COST_CHANNELS_FIRST = 64, /* a convolution of NCHW tensors */
    COST_ON_SCORES = 128,     /* attention without a fused kernel: an op on its matrix of scores */
    COST_FEWER_FLOPS = 256,   /* a Winograd or FFT convolution, which does less than the formula */
    COST_IN_OPTIMIZER = 512,
};

/* The calls of one op in one node that are alike, or there the runs of a kernel without a formula.
 * Everything up to `calls` tells rows apart. */
struct cost_total {
    int64_t node, device;
    int64_t is_in_step; /* in one of the steps that `cost_coverage` counts, and not elsewhere */
    string_id op;       /* that has the formula; without COST_KNOWN, the kernel's name */
    int64_t work_class, precision, traits;
    int64_t intensity; /* the number of binary digits of its FLOPs per byte */
    string_id source;
    int64_t calls, kernels, ns;
    int64_t flops;       /* as torch.utils.flop_counter counts them */
    int64_t least_flops; /* without those that a causal mask spares */
    int64_t bytes;       /* each input read once, and each output written once; 0 if unknown */
    int64_t fusable_ns;  /* what fusing it with the memory-bound ops before it would save */
    /* These are of one of the larger calls. */
    int64_t misaligned_size;
    string_id shapes;
};

/* What the user has said of the GPUs, in place of the table of peaks. Each is 0 if not given. */
struct given_peaks {
    double flops_per_second; /* of the precision that MFU goes by */
    double bytes_per_second;
};

struct cost_coverage {
    int64_t steps; /* that have shapes and kernels from start to end, and compile nothing */
};

/* One of those steps, over all devices. A long run keeps only an even selection of these rows. */
struct shaped_step {
    int64_t number;
    int64_t starts_at, ends_at; /* as in struct step */
    int64_t flops, recomputed_flops, masked_flops;
    int64_t optimizer_flops; /* such as Muon's */
    int64_t kernels, kernel_sum_ns;
};
