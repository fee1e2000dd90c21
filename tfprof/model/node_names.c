#include "tfprof/model/node_names.h"

#include <inttypes.h>

#define GRADIENT_PREFIX "gradients/"
#define GRADIENT_SUFFIX "_grad/"

char *node_device_name(const struct profile *profile, int64_t device)
{
    return must_format("/job:localhost/replica:0/task:%" PRId64 "/device:%s:%" PRId64,
                       MAX(profile->process.rank, 0), device == HOST_DEVICE ? "cpu" : "gpu",
                       MAX(device, 0));
}

struct map node_device_counts(const struct profile *profile)
{
    struct map seen = {0}, counts = {0};
    array_for_each (figures, profile->node_totals) {
        if (map_add(&seen, pair_key(figures->node, figures->device), 1) == 1)
            map_add(&counts, figures->node, 1);
    }
    map_free(&seen);
    return counts;
}

char *node_name_on_device(const struct profile *profile, const struct map *device_counts,
                          int64_t node, int64_t device)
{
    const char *name = profile_node_name(profile, node);
    return map_get(device_counts, node, 0) < 2
               ? must_format("%s", name)
               : must_format("%s@%s:%" PRId64, name, device == HOST_DEVICE ? "cpu" : "gpu",
                             MAX(device, 0));
}

char *node_forward_name(const char *name)
{
    const char *prefix = strstr(name, GRADIENT_PREFIX), *suffix = strstr(name, GRADIENT_SUFFIX);
    const char *start = prefix ? prefix + strlen(GRADIENT_PREFIX) : NULL;
    if (!start || !suffix || suffix == start)
        return NULL;
    return must_format("%.*s", (int)(suffix > start ? (size_t)(suffix - start) : strlen(start)),
                       start);
}
