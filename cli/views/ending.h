/* How a process ended, and what it was in the middle of. */
#ifndef CLI_VIEWS_ENDING_H
#define CLI_VIEWS_ENDING_H

#include "cli/format/json.h"
#include "cli/format/text.h"
#include "profile/model/profile.h"

#include <stdio.h>

/* One line, or none for an import or a process that exited with 0. */
struct label ending_text(const struct process *process, const char *exception);
void ending_print(FILE *out, const struct profile *profile);

/* Of a process that failed, such as "was killed by SIGKILL". */
struct label ending_phrase(const struct process *process, const char *exception);

/* The ops that were open on each thread, and the launches whose kernels did not come. */
void ending_print_unended(FILE *out, const struct profile *profile);

/* The second adds what was open too. */
void ending_add_status_json(cJSON *object, const struct process *process, const char *exception);
void ending_add_json(cJSON *object, const struct profile *profile);

#endif
