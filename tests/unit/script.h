/* Writes records by hand, for the reducer's tests. Each call moves the clock on by one tick. */
#pragma once

#include "profile/model/profile.h"

enum {
    TICK = 1000,
    MAIN_THREAD = 1,
    CUPTI_THREAD = 99
};

struct script {
    struct strings names;
    struct tape_record *records;
    int64_t now, last_id, allocated;
    uint32_t thread;
};

struct script script_new(void);

/* Valid until the next record is added. */
struct tape_record *script_add(struct script *script, enum tape_kind kind);

/* These return the id of the span, the call or the block. */
int64_t script_begin(struct script *script, enum tape_span_kind kind, const char *name);
int64_t script_call(struct script *script, enum tape_call_kind kind);
int64_t script_allocate(struct script *script, int64_t bytes);

void script_end(struct script *script, int64_t span);
void script_span(struct script *script, enum tape_span_kind kind, const char *name);
void script_free(struct script *script, int64_t block, int64_t bytes);

/* Delivers a kernel now that ran at `start`. */
void script_kernel(struct script *script, int64_t call, const char *name, int64_t start,
                   int64_t duration);

/* A launch, and its kernel straight after. */
void script_launch(struct script *script, const char *name, int64_t duration);

/* An empty one that has the script's names. */
struct profile *script_profile(const struct script *script);

/* Reduces `records`, which use the script's names. */
struct profile *script_reduce_these(const struct script *script, struct tape_record *records);

/* Reduces the script with a watermark after each record, and frees it. */
struct profile *script_reduce(struct script *script);

void script_discard(struct script *script);
