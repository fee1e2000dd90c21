/* Chooses the few steps in which ops are recorded with their operands, which give their FLOPs.
 *
 * Those are the first steps, then ever rarer ones, and more again when shapes change. A change
 * shows in two sums over a step's new tensors, so other steps read no operand.
 * Everything here is safe on any thread. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For a framework that can record operands: `set` switches that on and off. */
void shape_sampling_set_switch(void (*set)(bool on));

/* For one whose ops always have their FLOPs, so that it has nothing to switch. */
void shape_sampling_use(void);

bool shape_sampling_is_on(void);

/* Tells a new tape how things stand. */
void shape_sampling_start(void);

/* Returns whether the job has settled on shapes that no sample has, so that the next step needs
 * ops. */
bool shape_sampling_end_step(void);

/* These follow selection.h. `has_ops` says whether the step that is about to begin is selected.
 * Where steps are only approximate, a sample takes three, so that one is whole. */
void shape_sampling_before_step(bool has_ops, bool is_approximate);
void shape_sampling_in_step(bool has_ops, bool is_capturing);
void shape_sampling_restart(void);

/* Two threads may lose each other's updates of these, which only moves a sample. */
extern struct shape_sampling_counts {
    _Atomic int64_t ops_left; /* in the window; 0 once a step has ended */
    /* These are of this step: on the host, and on GPUs. */
    struct new_tensors {
        _Atomic uint64_t elements;
        _Atomic uint64_t
            hashes; /* of the sizes of the large ones, which tell 8 x 512 from 4 x 1024 */
    } tensors[2];
} shape_sampling_counts;

void shape_sampling_end_window(void);

/* Call this before an op's span begins. A job whose steps the agent cannot see, as in inference, is
 * sampled in windows of ops. */
static inline void shape_sampling_note_op(void)
{
    int64_t left = atomic_load_explicit(&shape_sampling_counts.ops_left, memory_order_relaxed);
    if (left > 1)
        atomic_store_explicit(&shape_sampling_counts.ops_left, left - 1, memory_order_relaxed);
    else if (left)
        shape_sampling_end_window();
}

static inline void shape_sampling_add(_Atomic uint64_t *sum, uint64_t amount)
{
    atomic_store_explicit(sum, atomic_load_explicit(sum, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static inline void shape_sampling_note_tensor(bool is_on_gpu, const int64_t *sizes, size_t rank,
                                              uint64_t elements)
{
    enum {
        LARGE_ELEMENTS = 1 << 14
    };
    struct new_tensors *sums = &shape_sampling_counts.tensors[is_on_gpu];
    shape_sampling_add(&sums->elements, elements);
    if (elements < LARGE_ELEMENTS)
        return;
    uint64_t hash = 0;
    for (size_t i = 0; i < rank; i++)
        hash = (hash ^ hash >> 29 ^ (uint64_t)sizes[i]) * UINT64_C(0x9e3779b97f4a7c15);
    shape_sampling_add(&sums->hashes, hash);
}
