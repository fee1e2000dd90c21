/* Reads a trace of PyTorch's profiler (Kineto), of any schema since 2020, from CUDA or ROCm. */
#ifndef PROFILE_INPUTS_KINETO_INPUT_H
#define PROFILE_INPUTS_KINETO_INPUT_H

#include "profile/base/error.h"
#include "profile/reducer/options.h"

/* Returns 0; -ENOMSG if the file is something else; or another negative errno. */
int kineto_input_load(const char *path, const struct reduce_options *options,
                      struct profile **profile, char ***warnings, struct error *error);

#endif
