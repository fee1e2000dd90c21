/*
 * The driver library implements each CUPTI function as simgpu_NAME. A libcupti only forwards, so
 * each can leave out the symbols that its release lacks.
 */
#pragma once

#include <cupti.h>
#include <stdbool.h>

/* The driver serves only the first copy that subscribes, for good. */
bool simgpu_serves_copy(const void *copy, const char *function);

#define FUNCTION(name, parameters, arguments) CUptiResult simgpu_##name parameters;
#include "tests/simgpu/cupti/functions.def"
#undef FUNCTION
