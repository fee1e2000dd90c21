/* Phrases about a failed request, which the finding and the views of memory share. */
#pragma once

#include "profile/analysis/fitting/remedies.h"

/* Gives a word for JSON, or NULL if the phase is unknown. */
const char *memory_phase_key(enum memory_phase phase);

/* Gives such as "in the backward pass after step 7". */
struct label failure_moment_text(const struct profile *profile, const struct snapshot *failure);

/* Says what had piled up within the step or evaluation, or how the failing pass differed
 * from earlier ones. It may be empty. */
struct label failure_growth_text(const struct profile *profile, const struct remedies *remedies);

/* Gives the advice for a GPU that the ranked remedies lack, or an empty text. */
struct label failure_advice_text(const struct profile *profile, const struct snapshot *failure,
                                 const struct remedies *remedies);

/* Gives "about 1.20 GB" or "at least 1.20 GB". */
struct label prediction_text(struct prediction prediction);

/* Gives such as "float32[8, 512, 768]", or an empty text. */
struct label shape_text(const struct shape *shape);
