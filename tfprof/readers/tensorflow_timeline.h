/* This reads a timeline as tfprof or tensorflow.python.client.timeline writes one. Either is a
 * drawing of one step's StepStats. The reader makes those again, so that a timeline gives all that
 * a RunMetadata does, except memory. */
#ifndef TFPROF_READERS_TENSORFLOW_TIMELINE_H
#define TFPROF_READERS_TENSORFLOW_TIMELINE_H

#include "profile/base/error.h"
#include "tfprof/model/model.h"

/* Adds the file as that step, and what was lost of it to `model->losses`. */
int tensorflow_timeline_read(struct model *model, int64_t step, const char *path, char ***warnings,
                             struct error *error);

#endif
