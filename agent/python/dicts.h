/* Reads an entry of a dict without the GIL. Another thread may change, resize or free the dict
 * meanwhile, so every read is one that cannot fault, and none follows the pointer that it finds. */
#pragma once

#include "agent/python/api.h"

/* Where the entry was last found, which saves system calls. It starts as zeros. Threads may share
 * it: a mix of two is checked like any other. */
struct dict_hint {
    const void *_Atomic keys, *_Atomic values, *_Atomic key_at, *_Atomic value_at;
};

/* `key` is an interned string. Returns NULL if it is not among the dict's first entries, or if the
 * dict is being changed. The result may only be compared. */
const py_object *python_peek_at_entry(const py_object *dict, const py_object *key,
                                      struct dict_hint *hint);
