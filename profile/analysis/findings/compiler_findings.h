/* Why torch.compile or JAX compiled again, why the former broke its graphs, and the findings that
 * come of that. */
#pragma once

#include "profile/analysis/findings/findings.h"

/* Lists the job's reasons of one kind, with a remedy. It is empty if a finding tells of them. */
struct label compiler_reasons_note(const struct findings *findings, enum clue_kind kind);

/* Gives a finding of recompilation its reason and the remedy for that, if they are known. */
void refine_recompilation(struct description *text);
