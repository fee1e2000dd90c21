/* The kernels and variables that nvcc's start-up code registers, by their host addresses. */
#pragma once

#include <cuda.h>

/* NULL if `stub` is not known. */
CUfunction registry_function(const void *stub);

/* Makes a kernel's handle known as its own stub. */
void registry_add_handle(CUfunction function);

/* Gives a variable device memory when it is first used. Returns a runtime error. */
int registry_variable(const void *shadow, void **address);
