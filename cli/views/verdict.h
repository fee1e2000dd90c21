/* The verdict: the top of a job's findings, in a sentence or two. */
#ifndef CLI_VIEWS_VERDICT_H
#define CLI_VIEWS_VERDICT_H

#include "cli/format/json.h"
#include "cli/format/text.h"
#include "profile/analysis/findings/findings.h"

struct label verdict_text(const struct findings *findings);

/* The same as a line, followed by what else must be known of the ranks and GPUs. */
void verdict_print(FILE *out, const struct findings *findings);

/* "verdict" and "bound". */
void verdict_add_json(cJSON *object, const struct findings *findings);

/* Such as "gpu:0", or among several ranks "gpu:1 of rank 3". */
struct label verdict_device(const struct findings *findings, int64_t rank, int64_t device);

/* Such as "Out of memory on gpu:0 in the backward pass of step 3." */
struct label verdict_death(const struct findings *findings, const struct finding *death);

/* Why time could not be judged, such as "nothing ran on a GPU"; NULL if it could. */
const char *verdict_lack(const struct findings *findings);

/* What its findings leave out, such as "the stall in step 12"; may be empty. */
struct label verdict_one_offs(const struct judgement *judgement);

struct label verdict_between_steps(const struct findings *findings,
                                   const struct between_steps *between);

/* Of one of `findings->idle_gpus`. */
struct label verdict_idle_gpu(const struct findings *findings, const struct finding *idle);

/* The lines that verdict_print() puts after the verdict. */
void verdict_print_notes(FILE *out, const struct findings *findings);

#endif
