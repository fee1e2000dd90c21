/* Chooses the steps whose detail is kept: the first ones, a typical one, the slowest, the one with
 * the highest memory, and one that was asked for. */
#ifndef PROFILE_REDUCER_KEEPER_H
#define PROFILE_REDUCER_KEEPER_H

#include "profile/profile.h"

struct keeper {
    struct profile *profile;
    int64_t asked_step; /* or NONE */
    int64_t first_items;
    int64_t best_class, offered_of_class, sample_stride;
    int64_t wall_to_beat;
    struct memory_mark {
        bool is_on_gpu;
        int64_t bytes;
    } highest;
};

/* Takes the detail's arrays if it is kept, and leaves it empty then. */
void keeper_offer(struct keeper *keeper, struct detail *detail);

void keeper_finish(struct keeper *keeper);

#endif
