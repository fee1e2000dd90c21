#include "agent/pytorch/roots.h"

#include "tape/names.h"

#include <stdio.h>

enum {
    MAX_ROOTS = 1024,
    /* Further ones share a name, so that a job that leaks modules does not fill the name table. */
    MAX_ROOTS_PER_CLASS = 100,
    MAX_CLASS_NAME = 200
};

static struct root roots[MAX_ROOTS], overflow;
static size_t touched;

static struct root *find_taken(tape_name name)
{
    for (size_t i = 0; i < touched; i++) {
        if (roots[i].users && roots[i].name == name)
            return &roots[i];
    }
    return NULL;
}

static struct root *take(tape_name name)
{
    size_t i = 0;
    while (i < touched && roots[i].users)
        i++;
    if (i == MAX_ROOTS) {
        overflow.name = tape_intern_string("(more modules)");
        return &overflow;
    }
    touched += i == touched;
    roots[i].name = name;
    return &roots[i];
}

struct root *roots_choose(const char *class_name)
{
    char text[MAX_CLASS_NAME + sizeof("_more")];
    int length = snprintf(text, sizeof(text), "%.*s", MAX_CLASS_NAME, class_name);
    for (int next = 1; next <= MAX_ROOTS_PER_CLASS; next++) {
        tape_name name = tape_intern_string(text);
        if (!find_taken(name))
            return take(name);
        snprintf(text + length, sizeof(text) - length, "_%d", next);
    }
    snprintf(text + length, sizeof(text) - length, "_more");
    tape_name name = tape_intern_string(text);
    struct root *shared = find_taken(name);
    return shared ? shared : take(name);
}

void roots_retain(struct root *root)
{
    root->users++;
}

void roots_release(struct root *root)
{
    if (root)
        root->users--;
}
