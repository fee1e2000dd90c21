/* TensorFlow's __LOG_MEMORY__ lines, amid any other output. */
#ifndef PROFILE_INPUTS_MEMORY_LOG_INPUT_H
#define PROFILE_INPUTS_MEMORY_LOG_INPUT_H

#include "profile/base/error.h"
#include "profile/reducer/options.h"

#define MEMORY_LOG_MARK "__LOG_MEMORY__"

/* Returns 0; -ENOMSG, leaving `error` as it is, if the file has no such line; or another error. */
int memory_log_input_load(const char *path, const struct reduce_options *options,
                          struct profile **profile, struct error *error);

#endif
