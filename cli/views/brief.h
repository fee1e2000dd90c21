/* The brief is the summary that ends a run on stderr. Its first line is the verdict. Then come the
 * place and the remedy, and the main figures, as far as one screen has room for them. A `job` holds
 * the finished findings of the ranks that were read, and `profile` is one of those. */
#pragma once

#include "profile/analysis/findings/findings.h"

#include <stdio.h>

/* Prints at most `rows` rows of cli/format/screen.h, with each sentence on one line. */
void brief_print(FILE *out, const struct profile *profile, const struct findings *job, int rows);

/* Returns the command that has what the brief leaves out, such as "memory --rank 1". */
struct label brief_next_command(const struct profile *profile, const struct findings *job);

/* Whether a printed brief is of a job that ran out of memory. */
bool brief_says_out_of_memory(const char *brief);
