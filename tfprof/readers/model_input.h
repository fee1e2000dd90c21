/* tfprof's runs through the reducer, for the reports that every kind of input shares. */
#ifndef TFPROF_READERS_MODEL_INPUT_H
#define TFPROF_READERS_MODEL_INPUT_H

#include "profile/reduce/options.h"
#include "tfprof/model/model.h"

/* Into a new profile. */
void model_input_reduce(const struct model *model, struct profile *profile,
                        const struct reduce_options *options);

#endif
