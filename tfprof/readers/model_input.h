/* This sends a model's execs and allocations through the reducer, so that tfprof's files get the
 * reports that every input has. */
#ifndef TFPROF_READERS_MODEL_INPUT_H
#define TFPROF_READERS_MODEL_INPUT_H

#include "profile/reduce/options.h"
#include "tfprof/model/model.h"

/* The profile must be new. */
void model_input_reduce(const struct model *model, struct profile *profile,
                        const struct reduce_options *options);

#endif
