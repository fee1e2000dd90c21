/* Gives places to the time of steps without ops that has none of its own.
 *
 * Such steps say how much time a category takes, and name the line of a wait or a stall. But they
 * do not say between which ops the short gaps lie, or where in the backward pass anything was. So
 * that time is shared out as it lies in the steps with ops. No sum changes. */
#pragma once

#include "profile/model/profile.h"

struct place_sharing {
    const struct profile *profile;
    int64_t device;
    int64_t steps_with_ops, steps_without;
    struct time_total *places; /* of that device, in any order */
};

void unrecorded_places_share_out(struct place_sharing *sharing);
