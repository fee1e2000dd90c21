/* Decides when each period ends: a step, an evaluation, a save, or what lies outside those.
 *
 * A period ends at the latest of its mark on the host, the end of the period before, and the end of
 * the work that it launched on each GPU's main stream. So a host that runs ahead changes nothing,
 * and a prefetch or a posted receive on a side stream holds no step open. */
#pragma once

#include "profile/reduce/host/host_activity.h"
#include "profile/reduce/slices.h"

struct step_ends {
    /* A checkpoint stores these two member by member. */
    struct last_end {
        int64_t time, is_unknown;
    } last;
    struct main_stream {
        int64_t device, stream, is_optimizers;
    } * main_streams;
    /* What the current period has launched on each stream. */
    struct stream_use {
        int64_t device, stream;
        int64_t optimizer_kernels, kernels, events; /* the first two only of compute */
        int64_t last_end;
    } * streams;
    struct map stream_indexes;
};

/* Notes the work that a slice of the current period has launched. */
void step_ends_add(struct step_ends *ends, struct names *names, const struct slice *slice);

/* Ends the current period, and returns when. */
int64_t step_ends_close(struct step_ends *ends, int64_t mark, bool lacks_kernels, bool is_step);

/* For the first step of a trace, after step_ends_close(): when the GPUs had finished the work of
 * steps that the trace does not have, or 0. */
int64_t step_ends_backlog(const struct step_ends *ends, const struct detail *detail);

void step_ends_save(const struct step_ends *ends, struct state_row **rows);
void step_ends_restore(struct step_ends *ends, const struct state_row *row);
void step_ends_free(struct step_ends *ends);
