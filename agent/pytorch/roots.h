/* The first parts of module paths. Each is taken for as long as a live module's path has it.
 * These need the GIL. */
#pragma once

#include "tape/records.h"

struct root {
    tape_name name;
    int64_t users;
};

/* The first free one of `Class`, `Class_1`, `Class_2` and so on. It has no users yet. */
struct root *roots_choose(const char *class_name);

void roots_retain(struct root *root);

/* Takes NULL. */
void roots_release(struct root *root);
