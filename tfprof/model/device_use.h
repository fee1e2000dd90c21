/* What tfprof's sums cannot tell: how busy and how full each device was. */
#ifndef TFPROF_MODEL_DEVICE_USE_H
#define TFPROF_MODEL_DEVICE_USE_H

#include "tfprof/model/model.h"

struct device_use {
    int64_t device;
    int64_t busy_ns;    /* the union of its kernels and copies, per step */
    int64_t peak_bytes; /* the most at any moment; NONE if unknown */
};

struct model_use {
    int64_t wall_ns;            /* per step, from its first start to its last end */
    struct device_use *devices; /* the caller frees the array */
};

/* Of one step. With NONE, times are means over the steady steps, and peaks are of all. */
struct model_use model_use_of(const struct model *model, int64_t number);

#endif
