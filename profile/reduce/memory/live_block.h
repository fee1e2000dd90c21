/* A block of memory as the tracker follows it, and the judgement of what it is for. */
#pragma once

#include "profile/model/profile.h"

/* A checkpoint stores the first members in their order. */
struct live_block {
    int64_t key; /* its address */
    int64_t bytes, time;
    int64_t ordinal; /* among the table's events */
    int64_t steps_before, site;
    string_id owner;            /* the module that it is a parameter or state of, or 0 */
    int64_t role;               /* enum tape_role, or 0 */
    int64_t exec_traits;        /* of the exec that allocated it */
    int64_t is_from_blas;       /* a matrix product on a GPU allocated it */
    int64_t follows_allocation; /* in the same op */
    struct request_facts request;
    int64_t is_trainable;
    int64_t first_bytes; /* as in struct held_block */
    int64_t is_bucket;   /* of DDP's gradients */
    /* Its holder as a JAX function's argument, or 0; and the table's count of events by then. */
    string_id argument;
    int64_t argument_since;
    /* The rest is not stored. */
    int64_t exec, slice;  /* a serial and a number, or NONE */
    int32_t event;        /* in that slice */
    bool saw_optimizer;   /* no roles are known, and it was live when an optimizer step began */
    bool serves_one_step; /* as a batch does */
    bool outlives_steps;  /* it has been live through two whole ones */
    bool is_collected;    /* as in struct held_block */
    bool is_freed, is_freed_in_exec;
};

/* What a block is for, judged from its role, where it was allocated and when it was freed. */
enum block_kind live_block_kind(const struct live_block *block);
