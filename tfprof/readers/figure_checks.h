/* These refuse figures that no job can have, one by one and in their sums and products, so that no
 * later arithmetic on a model overflows. A reader checks each message before it uses any figure of
 * it, and the whole model once it is finished. */
#ifndef TFPROF_READERS_FIGURE_CHECKS_H
#define TFPROF_READERS_FIGURE_CHECKS_H

#include "profile/base/error.h"
#include "tfprof/model/model.h"

#define MODEL_MAX_MICROS (INT64_C(1) << 51)   /* about 70 years, which fit in nanoseconds */
#define MODEL_MAX_DURATION (INT64_C(1) << 39) /* six days */
#define MODEL_MAX_BYTES (INT64_C(1) << 48)

/* These two add the message's figures to the sums of the model and the step, and return what is
 * impossible about it, or NULL. */
const char *model_fault_of_record(struct model *model, struct model_step *step,
                                  const Tfprof__NodeExecStats *record);
const char *model_fault_of_exec_profile(struct model *model, struct model_step *step,
                                        const Tfprof__ExecProfile *exec_profile);

/* Refuses parameters and float ops whose sums would not fit. */
int model_check_counts(const struct model *model, const char *graph_path, const char *op_log_path,
                       struct error *error);

/* Refuses steps that last impossibly long, as when a file's devices have different clocks. */
int model_check_span(const struct model *model, const char *path, struct error *error);

#endif
