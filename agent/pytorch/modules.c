#include "agent/pytorch/modules.h"

#include "agent/addresses.h"
#include "agent/python/objects.h"
#include "agent/pytorch/roots.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <stdatomic.h>
#include <stddef.h>

enum {
    SLOT_BITS = 17,
    SLOT_COUNT = 1 << SLOT_BITS,
    WINDOW = 16, /* an address is in one of this many slots, so freeing one needs no tombstone */
    FREE = 0,
    CLAIMED = 1,
};

/* An address is stored after its entry is filled in. Untouched pages cost no memory. */
static _Atomic uintptr_t addresses[SLOT_COUNT];
static struct module entries[SLOT_COUNT];
static _Atomic uint64_t noted[SLOT_COUNT / 64];
static struct module *oldest, *newest;
static struct python_name training = {.text = "training"};

/* Neighbours in memory get neighbouring slots, so that a model touches few pages of `entries`. */
static size_t slot_for(const py_object *object, size_t attempt)
{
    uintptr_t address = (uintptr_t)object;
    return (hash_address(address >> 14, SLOT_BITS) + (address >> 4 & 1023) + attempt) % SLOT_COUNT;
}

/* The type tells most new modules from a freed one whose note has not been dropped yet. */
static struct module *find(py_object *object)
{
    for (size_t attempt = 0; attempt < WINDOW; attempt++) {
        size_t slot = slot_for(object, attempt);
        if (atomic_load_explicit(&addresses[slot], memory_order_acquire) == (uintptr_t)object &&
            (entries[slot].dict || entries[slot].type == object->type))
            return &entries[slot];
    }
    return NULL;
}

static struct module *add(py_object *object)
{
    static _Atomic int64_t last_id;
    for (size_t attempt = 0; attempt < WINDOW; attempt++) {
        size_t slot = slot_for(object, attempt);
        uintptr_t expected = FREE;
        if (!atomic_compare_exchange_strong(&addresses[slot], &expected, CLAIMED))
            continue;
        entries[slot] = (struct module){.id = ++last_id, .object = object, .type = object->type};
        addresses[slot] = (uintptr_t)object;
        noted[slot / 64] |= UINT64_C(1) << slot % 64;
        return &entries[slot];
    }
    return NULL;
}

struct module *modules_note(py_object *object, bool *is_new)
{
    struct module *module = find(object);
    if (!module)
        module = add(object);
    *is_new |= module && !module->dict;
    return module;
}

struct module *modules_find_watched(py_object *object)
{
    struct module *module = find(object);
    return module && module->dict ? module : NULL;
}

/* PyDict_Next() only reads, and we follow neither of the pointers that it gives. */
enum module_mode module_mode(const struct module *module)
{
    py_object *dict = module->dict ? *module->dict : NULL, *key, *value;
    ssize_t position = module->training_position;
    if (!dict || position < 0 || !py.PyDict_Next(dict, &position, &key, &value) ||
        key != training.string)
        return MODE_UNKNOWN;
    return value == py._Py_FalseStruct ? MODE_EVALUATION : MODE_TRAINING;
}

static ssize_t find_training_position(py_object *dict)
{
    py_object *key, *value;
    for (ssize_t before = 0, after = 0; python_next_entry(dict, &after, &key, &value);
         before = after) {
        if (key == python_string(&training))
            return before;
    }
    return -1;
}

static py_object *on_module_freed(py_object *slot_number, py_object *weak_reference)
{
    size_t slot = py.PyLong_AsLong(slot_number);
    struct module *module = &entries[slot];
    *(module->previous ? &module->previous->next : &oldest) = module->next;
    *(module->next ? &module->next->previous : &newest) = module->previous;
    if (module->path)
        tape_put(TAPE_MODULE, &(struct tape_module){module->id, 0});
    roots_release(module->root);
    addresses[slot] = FREE;
    py.Py_DecRef(weak_reference);
    py.Py_IncRef(py._Py_NoneStruct);
    return py._Py_NoneStruct;
}

static py_object *refer_weakly(py_object *object, size_t slot)
{
    static struct py_function definition = {"steptape", on_module_freed, PY_ONE_ARGUMENT, NULL};
    py_object *number = py.PyLong_FromLong((long)slot);
    py_object *callback = number ? py.PyCFunction_NewEx(&definition, number, NULL) : NULL;
    py_object *reference = callback ? py.PyWeakref_NewRef(object, callback) : NULL;
    py.Py_DecRef(callback);
    py.Py_DecRef(number);
    if (!reference)
        py.PyErr_Clear();
    return reference;
}

struct module *modules_watch(py_object *object)
{
    bool is_new = false;
    struct module *module = modules_note(object, &is_new);
    static bool has_warned;
    if (!module && !has_warned) {
        has_warned = true;
        tape_warn("this job has too many modules; some are not named");
    }
    if (!is_new)
        return module;
    py_object **dict = py._PyObject_GetDictPtr(object);
    module->weak_reference = dict ? refer_weakly(object, module - entries) : NULL;
    if (!module->weak_reference)
        return NULL;
    module->training_position = find_training_position(*dict);
    module->dict = dict;
    module->previous = newest;
    *(newest ? &newest->next : &oldest) = module;
    newest = module;
    return module;
}

struct module *modules_next(const struct module *module)
{
    struct module *next = module ? module->next : oldest;
    /* One that is being freed stays on the list until Python gets to our weak reference. */
    while (next && (uint32_t)next->object->references == 0)
        next = next->next;
    return next;
}

void modules_drop_notes(void)
{
    for (size_t word = 0; word < SLOT_COUNT / 64; word++) {
        if (!atomic_load_explicit(&noted[word], memory_order_relaxed))
            continue;
        for (uint64_t bits = atomic_exchange(&noted[word], 0); bits; bits &= bits - 1) {
            size_t slot = word * 64 + __builtin_ctzll(bits);
            if (!entries[slot].dict)
                addresses[slot] = FREE;
        }
    }
}

bool module_is_fully_sharded(py_object *object)
{
    static struct python_name method = {.text = "_get_fsdp_state"};
    return python_string(&method) && py._PyType_Lookup(object->type, method.string);
}
