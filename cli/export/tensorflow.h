/* A model in the formats of TensorFlow's tools. Each takes the step `only`, or with NULL all. */
#ifndef CLI_EXPORT_TENSORFLOW_H
#define CLI_EXPORT_TENSORFLOW_H

#include "cli/export/chrome_trace.h"
#include "tfprof/model/model.h"

/* A ProfileProto. With a step, it takes the others out of the model. */
int tfprof_write(const char *path, struct model *model, const struct model_step *only,
                 struct error *error);

/* This holds one step, so `only` is not NULL. */
int run_metadata_write(const char *path, struct model *model, const struct model_step *only,
                       struct error *error);

/* A CostGraphDef. */
int cost_model_write(const char *path, struct model *model, const struct model_step *only,
                     struct error *error);

int memory_log_write(const char *path, struct model *model, const struct model_step *only,
                     struct error *error);

/* In the lanes of tfprof's own timeline. */
int model_timeline_write(const char *path, const struct model *model, const struct model_step *step,
                         const struct profile *profile, struct timeline_counts *counts,
                         struct error *error);

/* For those above. The caller frees the array; its messages are in the model's arena. */
Tfprof__NodeOutput **run_outputs(struct model *model, const struct model_run *run);
char *allocator_name(struct model *model, int64_t device);

#endif
