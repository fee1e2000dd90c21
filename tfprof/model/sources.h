/* The ways to fill a model. Messages must be in its arena, and are changed. Errors name `path`. */
#ifndef TFPROF_MODEL_SOURCES_H
#define TFPROF_MODEL_SOURCES_H

#include "profile/base/error.h"
#include "tfprof/model/model.h"

/* A little over 70 years, which still fits in nanoseconds. */
#define MODEL_MAX_MICROS (INT64_C(1) << 51)
/* Six days. */
#define MODEL_MAX_DURATION (INT64_C(1) << 39)
#define MODEL_MAX_BYTES (INT64_C(1) << 48)

/* Graphs come first, and op logs last. */
int model_add_graph(struct model *model, Tfprof__GraphDef *graph, const char *path,
                    struct error *error);
int model_add_step_stats(struct model *model, int64_t number, Tfprof__StepStats *stats,
                         const char *path, struct error *error);
void model_add_op_log(struct model *model, Tfprof__OpLogProto *log);

/* Only into an empty model. */
int model_add_profile_proto(struct model *model, Tfprof__ProfileProto *proto, const char *path,
                            struct error *error);

/* Of the step `only`, or with NULL of each step that was kept whole. It borrows the profile's
 * names of kernels. */
struct model *model_from_profile(const struct profile *profile, const struct detail *only);

/* For those above, before they use any figure of the message. They add its figures to the sums of
 * the model and the step, and return what is impossible about it, or NULL. */
const char *model_fault_of_record(struct model *model, struct model_step *step,
                                  const Tfprof__NodeExecStats *record);
const char *model_fault_of_exec(struct model *model, struct model_step *step,
                                const Tfprof__ExecProfile *exec);

/* For a finished model: refuses parameters and float ops whose sums would not fit. */
int model_check_counts(const struct model *model, const char *graph_path, const char *op_log_path,
                       struct error *error);

/* Refuses steps that last impossibly long, as when a file's devices have different clocks. */
int model_check_span(const struct model *model, const char *path, struct error *error);

/* For those above. A loop is sound only if it passes a NextIteration. */
int model_check_cycles(const struct model *model, const char *path, struct error *error);

/* For those above: adds the step's runs and allocations from these on to their ExecProfiles. */
void model_account(struct model *model, const struct model_step *step, int64_t first_run,
                   int64_t first_allocation);

#endif
