/* These fill a model: either from one ProfileProto, or from graphs first, then steps, and op logs
 * last. Each message must be in the model's arena, and is changed. Errors name `path`.
 *
 * A reader checks each message before it uses any figure of it, and load.c checks the finished
 * model, so that no later arithmetic on a model overflows. */
#pragma once

#include "tfprof/model/model.h"

#define MODEL_MAX_MICROS (INT64_C(1) << 51)   /* about 70 years, which fit in nanoseconds */
#define MODEL_MAX_DURATION (INT64_C(1) << 39) /* six days */
#define MODEL_MAX_BYTES (INT64_C(1) << 48)

int model_add_graph(struct model *model, Tfprof__GraphDef *graph, const char *path,
                    struct error *error);
int model_add_step_stats(struct model *model, int64_t number, Tfprof__StepStats *stats,
                         const char *path, struct error *error);
void model_add_op_log(struct model *model, Tfprof__OpLogProto *log);
int model_add_profile_proto(struct model *model, Tfprof__ProfileProto *proto, const char *path,
                            struct error *error);

/* Adds the file as that step, and what was lost of it to `model->losses`. */
int tensorflow_timeline_read(struct model *model, int64_t step, const char *path, char ***warnings,
                             struct error *error);

/* Reduces a finished model into a new profile. */
void model_input_reduce(const struct model *model, struct profile *profile,
                        const struct reduce_options *options);

/* Parses what is in `model->packed`: nodes get their ExecProfiles, and execs their `memory`. */
void model_unpack(struct model *model);

/* Refuses a loop in the graph that passes no NextIteration. */
int model_check_cycles(const struct model *model, const char *path, struct error *error);

/* These two checks add the message's figures to the sums of the model and the step, and return what
 * is impossible about it, or NULL. */
const char *model_fault_of_record(struct model *model, struct model_step *step,
                                  const Tfprof__NodeExecStats *record);
const char *model_fault_of_exec_profile(struct model *model, struct model_step *step,
                                        const Tfprof__ExecProfile *exec_profile);

/* Refuses parameters and float ops whose sums would not fit. */
int model_check_counts(const struct model *model, const char *graph_path, const char *op_log_path,
                       struct error *error);

/* Refuses steps that last impossibly long, as when a file's devices have different clocks. */
int model_check_span(const struct model *model, const char *path, struct error *error);
