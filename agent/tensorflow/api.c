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

static const void *_Atomic functions[MAX_HOOKED_FUNCTIONS];
static struct copy {
    struct tensorflow_api api;
    _Atomic int state;
} copies[MAX_HOOKED_FUNCTIONS];

static void *find(const char *name, const void *beside, bool *is_complete)
{
    void *function = symbols_find(name, beside);
    *is_complete &= function != NULL;
    return function;
}

/* Threads that meet here all store the same values, so none has to wait. */
static void load(struct copy *copy, const void *beside)
{
    static _Atomic bool has_warned;
    bool is_complete = true;
#define LOAD_FUNCTION(result, name, ...) copy->api.name = find(#name, beside, &is_complete);
    TENSORFLOW_FUNCTIONS(LOAD_FUNCTION)
    copy->state = is_complete ? USABLE : INCOMPLETE;
    if (!is_complete && !atomic_exchange(&has_warned, true))
        tape_warn("TensorFlow's steps are not recorded: this build lacks part of the C API");
}

const struct tensorflow_api *tensorflow_api_beside(const void *function)
{
    int slot = settings.is_passive ? -1 : slot_of_function(functions, function);
    if (slot < 0)
        return NULL;
    if (copies[slot].state == NOT_LOADED)
        load(&copies[slot], function);
    return copies[slot].state == USABLE ? &copies[slot].api : NULL;
}
