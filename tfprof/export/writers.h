/* These turn an unpacked model into the formats of TensorFlow's tools. Each takes the step `only`,
 * or with NULL all steps. The messages are in the model's arena. */
#ifndef TFPROF_EXPORT_WRITERS_H
#define TFPROF_EXPORT_WRITERS_H

#include "tfprof/model/model.h"

/* With a step, this takes the others out of the model. */
ProtobufCMessage *profile_proto_of(struct model *model, const struct model_step *only);

/* A RunMetadata holds one step, so `only` is not NULL. */
ProtobufCMessage *run_metadata_of(struct model *model, const struct model_step *only);

ProtobufCMessage *cost_graph_of(struct model *model, const struct model_step *only);
void memory_log_write(FILE *out, struct model *model, const struct model_step *only);

/* The writers share these two. The caller frees the array of outputs. */
Tfprof__NodeOutput **exec_outputs(struct model *model, const struct model_exec *exec);
char *allocator_name(struct model *model, int64_t device);

#endif
