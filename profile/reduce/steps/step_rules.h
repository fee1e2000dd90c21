/* The rules for where steps end. docs/reference/steps.md explains each.
 *
 * A rule watches the records and adds the ends that it finds to its own list in `finder->ends`.
 * The finder uses the first rule in step_rules[] that applies, and cuts at that rule's ends. */
#pragma once

#include "profile/reduce/steps/finder_state.h"

/* A record, and what it means to a loop. */
struct loop_event {
    const struct tape_record *record;
    int64_t time;
    const struct span_event *span; /* if it begins or ends one */
    struct update update;
    int64_t graph; /* the key of the top-level graph launch that it ends, or 0 */
};

#define RULE_BIT(rule) (1U << (rule))
#define TRAINING_RULES (RULE_BIT(RULE_MARKS) | RULE_BIT(RULE_OPTIMIZER))
#define INFERENCE_RULES                                                                            \
    (RULE_BIT(RULE_LOADER) | RULE_BIT(RULE_GRAPH_CALLS) | RULE_BIT(RULE_REPEATS) |                 \
     RULE_BIT(RULE_MODEL_CALLS))

struct rule {
    enum step_rule id;
    unsigned gives_way_to; /* the rules that may still take over once this one is in use */
    bool is_provisional;   /* a rule that takes over retracts its steps */
    void (*watch)(struct step_finder *finder, const struct loop_event *event);
    /* Whether it has seen enough to be used. The marker's rule is never asked. */
    bool (*applies)(const struct step_finder *finder);
    /* The rest may be NULL. This adds the ends that are still in doubt, in a forced decision. */
    void (*settle)(struct step_finder *finder);
    /* While the rule is in use, this makes any cuts that its list of ends does not give. */
    void (*cut)(struct step_finder *finder);
    /* The earliest time that may still become an end, or INT64_MAX. */
    int64_t (*undecided_from)(const struct step_finder *finder);
    /* Drops what could still become an end. */
    void (*forget)(struct step_finder *finder);
};

extern const struct rule marker_rule, profiler_step_rule, loader_rule, graph_calls_rule,
    repeats_rule, model_calls_rule, windows_rule;

/* The list is in order of priority, and ends with a NULL. */
extern const struct rule *const step_rules[];

/* Whether the record switches ops as the options or the job have asked, and not by the budget. */
static inline bool switches_as_asked(const struct tape_record *record)
{
    return record->kind == TAPE_OPS && record->ops.reason <= TAPE_OPS_AS_ASKED;
}

/* Drops a rule's ends, and what could still become one. */
void step_rule_forget(struct step_finder *finder, const struct rule *rule);

static inline bool step_finder_uses(const struct step_finder *finder, enum step_rule rule)
{
    return finder->rule && finder->rule->id == rule;
}
