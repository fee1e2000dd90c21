/* Reads a tensorflow::OpKernel. Nothing is remembered by its address, which is soon reused. */
#pragma once

#include "tape/records.h"

#include <stdbool.h>

/* Fills in the span's name, domain and kind. `compute` is the function that is to run the kernel.
 * Returns false, having warned once, if kernels have an unknown layout. */
bool kernels_describe(const void *compute, const void *kernel, const void *context,
                      struct tape_span_begin *span);

/* Whether it takes the next element of a dataset or a queue. */
bool kernels_wait_for_input(const void *kernel);
