#include "agent/tensorflow/api.h"

#include "agent/settings.h"
#include "agent/symbols.h"
#include "agent/tensorflow/libraries.h"
#include "tape/warnings.h"

enum {
    NOT_LOADED,
    USABLE,
    INCOMPLETE
};

struct tensorflow_api tf;
static _Atomic int state;

static void *find(const char *name, void *beside, bool *is_complete)
{
    void *function = symbols_find(name, API_LIBRARY, beside);
    *is_complete &= function != NULL;
    return function;
}

/* Threads that meet here all store the same values, so none has to wait. */
static void load(void *beside)
{
    bool is_complete = true;
#define LOAD_FUNCTION(result, name, ...) tf.name = find(#name, beside, &is_complete);
    TENSORFLOW_FUNCTIONS(LOAD_FUNCTION)
    if (atomic_exchange(&state, is_complete ? USABLE : INCOMPLETE) == NOT_LOADED && !is_complete)
        tape_warn("TensorFlow's steps are not recorded: this build lacks part of the C API");
}

bool tensorflow_api_is_usable(void *beside)
{
    if (state == NOT_LOADED && !settings.is_passive)
        load(beside);
    return state == USABLE;
}
