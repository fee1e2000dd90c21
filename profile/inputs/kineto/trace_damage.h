/* Recovers from broken JSON in a trace, and counts what was mended or skipped.
 *
 * The parser calls one of the two `pass` functions at each fault. They move the lexer to the next
 * place where parsing can go on. At the end trace_damage_warn() words the counts for the user. */
#pragma once

#include "profile/inputs/io/json_lexer.h"

struct trace_faults {
    int64_t count, bytes;
    int64_t first_offset;
    const char *first_cause;
};

struct trace_damage {
    struct trace_faults mended, skipped; /* events that were rewritten and read, or were lost */
    struct trace_faults in_header;       /* faults outside the events */
    int64_t cut_at;                      /* the size of a trace that lacks its end, or 0 */
    int64_t malformed_events;            /* sound JSON, but with a key twice or with no phase */
    int64_t long_names;
};

enum trace_recovery {
    RECOVERY_RESUMED,
    RECOVERY_ENDED, /* the rest of the file was skipped */
    RECOVERY_FAILED,
};

/* Resumes in the array of events, which is `depth` deep. `*mended` is then the damaged event as
 * sound JSON, which the caller frees, or NULL. */
enum trace_recovery trace_damage_pass_event(struct trace_damage *damage, struct json_lexer *lexer,
                                            int64_t depth, char **mended);

/* Resumes at the next key of the top level that matters. Fails if events come before that. */
enum trace_recovery trace_damage_pass_header(struct trace_damage *damage, struct json_lexer *lexer);

/* Returns the kind of fault that came first in the file, or NULL if there was none. */
const struct trace_faults *trace_damage_first(const struct trace_damage *damage);

void trace_damage_warn(const struct trace_damage *damage, const char *path, char ***warnings);
