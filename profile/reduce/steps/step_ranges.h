/* Follows ProfilerStep#N ranges, until the step finder knows whether they are the job's steps.
 *
 * torch.profiler opens a range when it starts and at each step(), and closes the last one when it
 * stops. So its ranges may cover only a part of the run, and the last is usually no iteration. */
#ifndef PROFILE_REDUCE_STEPS_STEP_RANGES_H
#define PROFILE_REDUCE_STEPS_STEP_RANGES_H

#include "profile/reduce/steps/span_classifier.h"

/* The most telling thing that a range has in it. */
enum range_content {
    HOLDS_NOTHING,
    HOLDS_WORK,
    HOLDS_MODEL_CALL,
    HOLDS_UPDATE,
};

struct step_range {
    int64_t id, sequence;
    int64_t start, end; /* the end is INT64_MAX while it is open */
    bool is_lost;       /* its end may be among lost records */
    bool is_begun;      /* the cut at its start has been made */
};

struct step_ranges {
    struct step_range *held;           /* in the order of their starts; the user takes them away */
    enum range_content content_before; /* of the range before the last */
    enum range_content last_content;
    bool has_update_outside;
};

void step_ranges_watch(struct step_ranges *ranges, const struct tape_record *record);
void step_ranges_note(struct step_ranges *ranges, enum range_content content);

static inline bool step_ranges_are_open(const struct step_ranges *ranges)
{
    return arrlen(ranges->held) && arrlast(ranges->held).end == INT64_MAX &&
           !arrlast(ranges->held).is_lost;
}

/* Whether the last range has less in it than the one before, and so is only what was left over. */
bool step_ranges_end_with_remnant(const struct step_ranges *ranges);

/* Whether the iterations that end at these times show that the held ranges cover only a part of the
 * job's loop. They do not if each range has many of them and few lie outside, as with a warm-up. */
bool step_ranges_miss(const struct step_ranges *ranges, const int64_t *ends);

#endif
