/* The values that rows of every subject share.
 *
 * A row is a struct of 64-bit integers. Times and durations are nanoseconds, a string_id is a name
 * in the profile's strings, and a member called `node` is an index into the profile's nodes. */
#pragma once

#include "profile/base/containers.h"
#include "profile/base/strings.h"
#include "tape/records.h"

enum {
    NONE = -1,                      /* an unknown figure, or an index that points at nothing */
    HOST_DEVICE = TAPE_HOST_DEVICE, /* in a member called `device`, which is otherwise a GPU */
};
