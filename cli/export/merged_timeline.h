/* This writes one step of several ranks as one timeline. The steps have been aligned to one clock,
 * and a flow joins the last rank to reach each collective with those that waited for it. */
#pragma once

#include "cli/export/chrome_trace.h"
#include "cli/format/text.h"
#include "profile/analysis/ranks/clocks.h"

int merged_timeline_write(const char *path, const struct aligned_step *steps,
                          struct timeline_counts *counts, struct error *error);

/* Adds "clocks", and "simulated" and "lost" of all ranks together. */
void merged_timeline_add_json(cJSON *object, const struct aligned_step *steps);

/* Returns a sentence on how the clocks were aligned, and how well. */
struct label merged_timeline_clocks(const struct aligned_step *steps);
