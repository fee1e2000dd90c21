#include "agent/pytorch/clues.h"

#include "agent/pytorch/survey.h"
#include "tape/rings.h"

#include <dlfcn.h>

#define ANOMALY_MODE "_ZN5torch8autograd11AnomalyMode8_enabledE"

enum {
    /* While compiled code runs, Dynamo's lists are read at most so often. */
    COMPILER_SURVEY_PERIOD_NS = 10000000
};

static const bool *detects_anomalies;

static _Atomic int64_t next_compiler_survey;

/* The thread has made a DataLoader's iterator, and has fetched nothing since. */
static TAPE_THREAD_LOCAL bool has_new_loader;

void clues_start(void *library)
{
    detects_anomalies = dlsym(library, ANOMALY_MODE);
}

static void note_compiled_code(void)
{
    int64_t now = tape_now();
    if (now < next_compiler_survey)
        return;
    next_compiler_survey = now + COMPILER_SURVEY_PERIOD_NS;
    survey_want(SURVEY_COMPILER);
}

/* With persistent workers, a new epoch reuses the iterator. */
static bool starts_loader(const struct stack *stack)
{
    if (stack->is_making_loader)
        return has_new_loader = true;
    if (!stack->is_fetching || !has_new_loader)
        return false;
    has_new_loader = false;
    return true;
}

int64_t clues_in_stack(const struct stack *stack)
{
    if (stack->is_compiled)
        note_compiled_code();
    bool is_anomaly_mode =
        detects_anomalies && __atomic_load_n(detects_anomalies, __ATOMIC_RELAXED);
    return (starts_loader(stack) ? TAPE_STARTS_LOADER : 0) |
           (is_anomaly_mode && stack->site ? TAPE_IN_ANOMALY_MODE : 0);
}
