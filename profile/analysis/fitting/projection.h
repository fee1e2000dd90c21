/* Predicts the peak of a job that ran out of memory, after a change to it.
 *
 * Each recorded moment is added up again with its blocks changed. To those come the moments that
 * the job never reached, or that a change brings about. The highest is the peak. */
#pragma once

#include "profile/analysis/fitting/need.h"

/* A zeroed one changes nothing. */
struct changes {
    int64_t batch_divisor; /* training then accumulates gradients over that many batches */
    int64_t loss_chunks;
    int64_t state_divisor;
    bool checkpoints_layers;
    bool fuses_optimizer; /* it then needs no scratch tensors */
    bool halves_weights;  /* and with them the gradients and the state */
    bool uses_autocast;   /* in the failing pass */
    bool skips_autograd;  /* in the failing pass */
    bool doubts_batch; /* tensors that are only assumed to have a batch dimension keep their size */
    /* Says which blocks would have been freed. They leave `bytes_kept` in their place. */
    bool (*frees)(const struct need_block *block);
    double bytes_kept[GUESS_COUNT];
};

double projected_peak(const struct need *need, const struct changes *changes, enum guess guess);

/* Whether the job had been through all that the failing step or evaluation would have done. If not,
 * even the high guess may be too low. */
bool need_is_whole(const struct need *need, const struct changes *changes);

/* The bytes of parameters, gradients and optimizer state, which no smaller batch changes. */
double need_model_bytes(const struct need *need, enum guess guess);

/* The most bytes that the forward pass of each layer keeps. The caller frees
 * the array. */
double *need_layer_activations(const struct need *need);
