/* Where CUPTI and CUDA may be called from, and what happens when a rule is broken. */
#pragma once

#include "tests/simgpu/common/catalog.h"

#include <cupti.h>

/* What the thread is running: the program, or one of the client's callbacks. */
enum site {
    SITE_PROGRAM,
    SITE_INJECTION,
    SITE_API_CALLBACK,
    SITE_STATE_CALLBACK,
    SITE_RESOURCE_CALLBACK, /* Synchronise callbacks too. */
    SITE_BUFFER_CALLBACK,
};

enum site rules_site(void);
enum site rules_move_to(enum site site); /* Returns the site that was left. */

#define CALL_CLIENT(where, call)                                                                   \
    do {                                                                                           \
        enum site left_ = rules_move_to(where);                                                    \
        call;                                                                                      \
        rules_move_to(left_);                                                                      \
    } while (0)

/* Reports a misuse and ends the process. It returns only if the misuse is allowed. */
void reject(enum misuse misuse, const char *function);

/* The same, unless the call comes from a framework's profiler, which is not on trial. */
void reject_unless_framework(enum misuse misuse, const char *function);

/* From now on a forked child may not use CUDA or CUPTI. */
void rules_watch_forks(void);
bool rules_in_forked_child(void);

void rules_note_driver_started(void);
void rules_note_refusal(void);
void rules_note_teardown(bool is_under_way);
void rules_check_cuda_call(const char *function);

/* For the CUPTI calls that are made for each record or op, and so must be cheap. */
void rules_check_frequent_call(const char *function);

/* For calls that only give information, and work even where CUPTI cannot start. */
void rules_check_query(const char *function);

/* For all others. An error means that CUPTI cannot start. */
CUptiResult rules_check_control(const char *function);

/* Opens a CUPTI function that needs a working CUPTI. */
#define BEGIN_CONTROL(function)                                                                    \
    do {                                                                                           \
        CUptiResult refusal_ = rules_check_control(#function);                                     \
        if (refusal_ != CUPTI_SUCCESS)                                                             \
            return refusal_;                                                                       \
    } while (0)
