/* These fill a model: either from one ProfileProto, or from graphs first, then steps, and op logs
 * last. Each message must be in the model's arena, and is changed. Errors name `path`. */
#ifndef TFPROF_READERS_READERS_H
#define TFPROF_READERS_READERS_H

#include "profile/base/error.h"
#include "profile/reduce/options.h"
#include "tfprof/model/model.h"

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

/* Reads what is in `model->packed`: nodes get their ExecProfiles, and execs their `memory`. */
void model_unpack(struct model *model);

/* Refuses a loop in the graph that passes no NextIteration. */
int model_check_cycles(const struct model *model, const char *path, struct error *error);

#endif
