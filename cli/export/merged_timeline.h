/* This writes one step of several ranks as one timeline. The steps have been aligned to one clock,
 * and a flow joins the last rank to reach each collective with those that waited for it. */
#pragma once

#include "cli/export/chrome_trace.h"
#include "cli/format/text.h"
#include "profile/analysis/ranks/clocks.h"

int merged_timeline_write(const char *path, const struct aligned_step *steps,
                          struct timeline_counts *counts, struct error *error);

/* From a rank's arrival at a collective to that of the last rank, on the common clock. Both are 0
 * if no rank waited. */
struct longest_wait {
    int64_t start, end;
};

/* These two are for another canvas than a file. */
int64_t merged_timeline_earliest_time(const struct aligned_step *steps);
struct longest_wait merged_timeline_draw(struct canvas *canvas, const struct aligned_step *steps);

/* Adds "clocks", and "simulated" and "lost" of all ranks together. */
void merged_timeline_add_json(cJSON *object, const struct aligned_step *steps);

/* Returns a sentence on how the clocks were aligned, and how well. */
struct label merged_timeline_clocks(const struct aligned_step *steps);
