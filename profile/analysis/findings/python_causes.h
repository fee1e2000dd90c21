/* Names the Python functions behind a loss of time, and gives the remedy that fits what they did.
 */
#pragma once

#include "profile/analysis/findings/findings.h"

enum {
    MAX_PYTHON_CAUSES = 3
};

/* The longest comes first. Their texts are in the strings of the findings' ranks. */
struct python_causes {
    int count;
    bool waits_for_workers;   /* of a DataLoader, which are not sampled */
    int64_t core_shortage_ns; /* in a mean step, if more workers would find no core; or 0 */
    struct python_cause {
        struct timed_place place;
        int64_t activity;
        struct label doing;
    } all[MAX_PYTHON_CAUSES];
};

/* Finds those of the finding's category, unless samples explain little of it. */
struct python_causes python_causes_of(const struct detection *detection,
                                      const struct finding *finding);

/* Adds them to the evidence of a description that is otherwise whole, and may replace its remedy.
 */
void python_causes_describe(const struct python_causes *causes, struct description *text);

/* The remedy for time of that category in a sampled stack. `activity` is an enum tape_activity. */
struct label python_remedy(const struct framework *framework, const char *source, int64_t activity,
                           enum time_category category);
