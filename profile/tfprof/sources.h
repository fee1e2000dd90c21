/* The ways to fill a model. Messages must be in its arena, and are changed. Errors name `path`. */
#ifndef PROFILE_TFPROF_SOURCES_H
#define PROFILE_TFPROF_SOURCES_H

#include "profile/base/error.h"
#include "profile/tfprof/model.h"

/* A little over 70 years, which still fits in nanoseconds. */
#define MODEL_MAX_MICROS (INT64_C(1) << 51)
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

/* For those above. A loop is sound only if it passes a NextIteration. */
int model_check_cycles(const struct model *model, const char *path, struct error *error);

/* For those above: adds the step's runs and allocations from these on to their ExecProfiles. */
void model_account(struct model *model, const struct model_step *step, int64_t first_run,
                   int64_t first_allocation);

#endif
