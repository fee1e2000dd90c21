/* A module's global variables, which are read from the symbols of a cubin. */
#pragma once

#include "tests/simgpu/driver/model.h"

struct variables {
    struct variable *items;
    size_t count;
};

/* Other kinds of image have none. They take none of the device's memory. */
struct variables variables_load(const void *image, CUcontext context);
void variables_unload(struct variables *variables);
CUresult variables_find(const struct variables *variables, const char *name, CUdeviceptr *address,
                        size_t *bytes);
