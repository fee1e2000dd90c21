/* What the findings on wasted GPU time share: whether a waste matters, what a step could gain, and
 * the words for that. docs/reference/advice.md has the rules.
 *
 * A kind adds up a `struct waste` from the detection's survey, and hands it to waste_put(). */
#pragma once

#include "profile/analysis/efficiency/waste_survey.h"
#include "profile/analysis/findings/findings.h"

enum {
    /* This is enough for a remedy of one line that leaves a job's results as they are. */
    LEAST_SMALL_PERCENT = 2
};

/* The details of each such finding start with this. Times are of a usual step. */
struct waste_details {
    int64_t ns;        /* of the kernels that it concerns */
    int64_t saving_ns; /* The finding's own is less if the host could not keep up. */
    int64_t shared_ns, idle_ns;
};

/* Frees the waste. If that saves `least_percent` of the GPU's compute time, this adds a finding and
 * returns its details, which have `size` bytes and are zeroed after the shared part; else NULL. */
void *waste_put(const struct detection *detection, struct waste *waste, int least_percent,
                size_t size);

/* Faster kernels on the other ranks would only wait longer for a late one. This is the
 * `detect_in_job` of each such kind. */
void waste_check_ranks(const struct detection *detection);

/* Such as "12.50 ms of a step". */
struct label waste_time_text(const struct description *text);

/* Completes a description that has its evidence and `action`. `symptom` follows "It" in the
 * verdict, as in "multiplies in float32". */
void waste_describe(struct description *text, const char *symptom);

/* That ends with this, which adds what limits the saving, the place's time and the figures. */
void waste_add_details(struct description *text);
