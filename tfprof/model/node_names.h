/* Nodes and devices under the names that tfprof's views and files give them. The caller frees each
 * text. */
#ifndef TFPROF_MODEL_NODE_NAMES_H
#define TFPROF_MODEL_NODE_NAMES_H

#include "profile/model/profile.h"

#define NO_SOURCE_NAME "(no source line)"

char *node_device_name(const struct profile *profile, int64_t device);

/* On how many devices each node has run. */
struct map node_device_counts(const struct profile *profile);

/* tfprof keeps a node on one device, so one that ran on several becomes NAME@gpu:N for each. */
char *node_name_on_device(const struct profile *profile, const struct map *device_counts,
                          int64_t node, int64_t device);

/* Of the node that gradients/NAME_grad/... is the backward work of; or NULL. */
char *node_forward_name(const char *name);

#endif
