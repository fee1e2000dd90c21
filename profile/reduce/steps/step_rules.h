/* The rules for where steps end, as one table in order of priority. docs/steps.md explains each.
 *
 * A rule watches the records and adds the ends that it finds to its own list in the step finder.
 * The finder chooses among the rules by what the table says. */
#ifndef PROFILE_REDUCE_STEPS_STEP_RULES_H
#define PROFILE_REDUCE_STEPS_STEP_RULES_H

#include "profile/reduce/steps/finder_state.h"

/* A record, and what it means to a loop. */
struct loop_event {
    const struct tape_record *record;
    int64_t time;
    const struct span_event *span; /* if it begins or ends one */
    struct update update;
    int64_t graph; /* the key of the top-level graph launch that it ends, or 0 */
};

/* Why the finder asks a rule whether it has found the job's steps. */
enum urgency {
    NO_HURRY,
    OUT_OF_ROOM, /* too many records are held back */
    AT_THE_END,
};

#define RULE_BIT(rule) (1U << (rule))

struct rule {
    enum step_rule id;
    /* The rules that may still take over once this one is in use. */
    unsigned gives_way_to;
    /* Its steps are a guess: a rule that takes over retracts them. Nothing is set apart from them.
     */
    bool is_provisional;
    void (*watch)(struct step_finder *finder, const struct loop_event *event);
    /* Whether it has seen enough to be used. */
    bool (*applies)(const struct step_finder *finder, enum urgency urgency);
    /* The rest may be NULL. This decides on what has been seen, when the finder cannot wait. */
    void (*settle)(struct step_finder *finder, enum urgency urgency);
    /* Makes the cuts, for a rule that has more to say than a list of ends. */
    void (*cut)(struct step_finder *finder, enum urgency urgency);
    /* The earliest time that may still become an end, or INT64_MAX. */
    int64_t (*undecided_from)(const struct step_finder *finder);
    /* Drops what could still become an end. */
    void (*forget)(struct step_finder *finder);
};

extern const struct rule step_rules[STEP_RULE_COUNT];

/* Connects the rules' detectors to the finder's lists. */
void step_rules_init(struct step_finder *finder);

/* NULL for a number that is no rule's. */
const struct rule *step_rule_numbered(int64_t id);

/* Drops a rule's ends, and what could still become one. */
void step_rule_forget(struct step_finder *finder, const struct rule *rule);

static inline bool step_finder_uses(const struct step_finder *finder, enum step_rule rule)
{
    return finder->rule && finder->rule->id == rule;
}

#endif
