/* Which CUDA calls are recorded, and what each one means. */
#pragma once

#include "tape/records.h"

enum call_effect {
    NO_EFFECT,
    ENDS_CONTEXT,
    BEGINS_CAPTURE,
    ENDS_CAPTURE,
    AWAITS_STREAM,
    AWAITS_EVENT,
    RECORDS_EVENT,
    STALLS_STREAM,
    COPIES_GRAPH,
    AWAITS_CONTEXT,
    /* These two are watched only for device errors, and leave no record of the call. */
    POLLS,
    DESCRIBES_ERROR,
};

struct call_rule {
    const char *pattern;
    enum tape_call_kind kind;
    enum call_effect effect;
};

static inline bool call_rule_is_silent(const struct call_rule *rule)
{
    return rule->effect == POLLS || rule->effect == DESCRIBES_ERROR;
}

/* Whether the call only puts something into a stream's queue. */
static inline bool call_rule_is_brief(const struct call_rule *rule)
{
    return rule->kind == TAPE_CALL_LAUNCH || rule->kind == TAPE_CALL_GRAPH ||
           rule->kind == TAPE_CALL_MEMSET || rule->effect == RECORDS_EVENT ||
           rule->effect == STALLS_STREAM;
}

enum {
    CALL_NAME_SIZE = 128
};

/* cudaLaunchKernel_ptsz_v7000 is cudaLaunchKernel to its users. */
void call_plain_name(char name[static CALL_NAME_SIZE], const char *versioned);

/* `name` has no version or other suffix. Returns NULL for a call that is not followed. */
const struct call_rule *call_rule_for(const char *name);
