/* These turn a model into the formats of TensorFlow's tools, once model_export() has unpacked it.
 * Each takes the step `only`, or with NULL all steps. The messages are in the model's arena. */
#pragma once

#include "tfprof/model/model.h"

/* A RunMetadata holds one step, so `only` is not NULL. */
ProtobufCMessage *run_metadata_of(struct model *model, const struct model_step *only);

ProtobufCMessage *cost_graph_of(struct model *model, const struct model_step *only);
void memory_log_write(FILE *out, struct model *model, const struct model_step *only);

/* Returns the exec's outputs, as recorded or made from its bytes. The caller frees the array. */
Tfprof__NodeOutput **exec_outputs(struct model *model, const struct model_exec *exec);

/* These make the name of a device's allocator, and a tensor of which only the block is known. */
char *allocator_name(struct model *model, int64_t device);
Tfprof__TensorDescription *tensor_of(struct model *model, char *allocator, int64_t bytes);
