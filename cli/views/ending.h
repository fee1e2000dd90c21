/* This module tells how a process ended, and what it was in the middle of: the ops that were open
 * on each thread, and the launches whose kernels left no record. It gives both as text and JSON. */
#pragma once

#include "cli/format/json.h"
#include "cli/format/text.h"
#include "profile/model/profile.h"

/* Returns one sentence on how the process ended. It is empty for an import, or for a process that
 * exited with 0. */
struct label ending_text(const struct process *process, const char *exception);

/* Prints the open ops, and a device error or else the unfinished launches, if there are any. */
void ending_print_unended(FILE *out, const struct profile *profile);

/* These print the first and the last part of that. */
void ending_print_open_spans(FILE *out, const struct profile *profile);
void ending_print_unfinished_launches(FILE *out, const struct profile *profile);

/* Both add how the process ended. The second also adds what ending_print_unended() prints. */
void ending_add_status_json(cJSON *object, const struct process *process, const char *exception);
void ending_add_json(cJSON *object, const struct profile *profile);
