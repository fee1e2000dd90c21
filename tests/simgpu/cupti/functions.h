/*
 * The driver library implements each CUPTI function as simgpu_NAME. A libcupti only forwards, so
 * every copy shares one state, and each can leave out the symbols that its release lacks.
 */
#pragma once

#include <cupti.h>

#define FUNCTION(name, parameters, arguments) CUptiResult simgpu_##name parameters;
#include "tests/simgpu/cupti/functions.def"
#undef FUNCTION
