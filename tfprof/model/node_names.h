/* These give a profile's nodes and devices the names that they have in tfprof's views and files.
 * The caller frees each text. */
#pragma once

#include "profile/base/map.h"
#include "profile/model/profile.h"

#define NO_SOURCE_NAME "(no source line)"

char *node_device_name(const struct profile *profile, int64_t device);

/* Maps each node to the number of devices that it executed on. */
struct map node_device_counts(const struct profile *profile);

/* tfprof keeps a node on one device, so one that ran on several becomes NAME@gpu:N for each. */
char *node_name_on_device(const struct profile *profile, const struct map *device_counts,
                          int64_t node, int64_t device);

/* Returns NAME for gradients/NAME_grad/..., and NULL for a node that is no backward work. */
char *node_forward_name(const char *name);
