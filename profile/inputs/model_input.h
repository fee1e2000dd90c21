/* tfprof's runs through the reducer, for the reports that every kind of input shares. */
#ifndef PROFILE_INPUTS_MODEL_INPUT_H
#define PROFILE_INPUTS_MODEL_INPUT_H

#include "profile/reducer/options.h"
#include "profile/tfprof/model.h"

/* Into a new profile. */
void model_input_reduce(const struct model *model, struct profile *profile,
                        const struct reduce_options *options);

#endif
