/* TensorFlow's __LOG_MEMORY__ lines, amid any other output. */
#ifndef TFPROF_READERS_MEMORY_LOG_INPUT_H
#define TFPROF_READERS_MEMORY_LOG_INPUT_H

#include "profile/base/error.h"
#include "profile/reduce/options.h"
#include "tfprof/readers/memory_log_text.h"

/* Returns 0; -ENOMSG if the file has no such line; or another negative errno. */
int memory_log_input_load(const char *path, const struct reduce_options *options,
                          struct profile **profile, char ***warnings, struct error *error);

#endif
