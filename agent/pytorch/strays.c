#include "agent/pytorch/strays.h"

#include "agent/addresses.h"
#include "tape/rings.h"

#include <stdatomic.h>

enum {
    SLOT_BITS = 13,
    SURVEYS_BEFORE_TRUST = 3,
    /* Should the line come to call a module that is held, a survey soon gives it its own path. */
    CALLS_PER_SURVEY = 256,
};

static struct stray {
    _Atomic uint64_t key;
    _Atomic int64_t id;
    _Atomic int calls_left;
    int surveys;
} strays[1 << SLOT_BITS];
static _Atomic uint64_t generation;

static uint64_t key_of(const struct module *caller, const py_object *type, uint64_t site)
{
    uint64_t key = ((uint64_t)caller->id + (generation << 40)) * HASH_MULTIPLIER;
    return ((key ^ key >> 29) + (uintptr_t)type) * HASH_MULTIPLIER ^ site;
}

int64_t strays_find(const struct module *caller, const py_object *object, uint64_t site)
{
    uint64_t key = key_of(caller, object->type, site);
    struct stray *stray = &strays[hash_address(key, SLOT_BITS)];
    if (stray->key != key || stray->calls_left <= 0)
        return 0;
    stray->calls_left--;
    int64_t id = stray->id;
    return stray->key == key ? id : 0;
}

void strays_learn(const struct module *caller, const struct module *module)
{
    uint64_t key = key_of(caller, module->type, module->first_site);
    struct stray *stray = &strays[hash_address(key, SLOT_BITS)];
    if (stray->key != key) {
        stray->calls_left = stray->surveys = 0;
        stray->key = key;
        int64_t old_id = atomic_exchange(&stray->id, 0);
        if (old_id)
            tape_put(TAPE_MODULE, &(struct tape_module){old_id, 0});
    }
    if (!stray->id && ++stray->surveys == SURVEYS_BEFORE_TRUST) {
        stray->id = modules_new_id();
        tape_put(TAPE_MODULE, &(struct tape_module){stray->id, module->path});
    }
    if (stray->id)
        stray->calls_left = CALLS_PER_SURVEY;
}

void strays_forget_all(void)
{
    generation++;
}
