/* These write a model to a file: in a format of TensorFlow's tools, or as a timeline. The step must
 * be one that the model has. An export also takes NONE, for all steps. */
#pragma once

#include "cli/export/chrome_trace.h"
#include "tfprof/tfprof.h"

int tensorflow_write(const char *path, struct model *model, enum model_format format, int64_t step,
                     struct error *error);

/* The profile is the one that was loaded with the model. */
int tensorflow_write_timeline(const char *path, const struct model *model, int64_t step,
                              const struct profile *profile, struct timeline_counts *counts,
                              struct error *error);
