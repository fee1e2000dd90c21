/* Shared by the parts of the cuDNN stand-in. */
#pragma once

#include "tests/simgpu/libraries/library.h"

/* All that is kept of a descriptor. It is copied from tensors up to the plan, by value. */
struct descriptor {
    const char *kernel;     /* NULL until a convolution is part of it. */
    double elements, first; /* A tensor's size, and its first dimension. */
    double filter_per_channel, output_elements;
};

int cudnn_launch(const struct handle *handle, const char *name, double operations);
