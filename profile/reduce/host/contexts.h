/* Where a thread's Python is, in the names that its user knows. */
#ifndef PROFILE_REDUCE_HOST_CONTEXTS_H
#define PROFILE_REDUCE_HOST_CONTEXTS_H

#include "profile/base/map.h"
#include "profile/reduce/host/nodes.h"

struct context {
    string_id module; /* its path, or 0 */
    string_id source; /* file:line, or 0 */
    int64_t site;
    bool is_compiled;
};

struct contexts {
    struct nodes *nodes;
    struct map module_paths, sources, relative_paths;
};

/* Names may be given ahead of their time, but are forgotten only in their turn. */
void contexts_name_module(struct contexts *contexts, const struct tape_module *module);
void contexts_forget_module(struct contexts *contexts, int64_t module);

/* 0 for no module, or one that has no name yet. */
string_id contexts_module_path(struct contexts *contexts, int64_t module);

struct context contexts_resolve(struct contexts *contexts, const struct tape_context *record);

/* The scope for what runs in module `to`, given a scope that lies in module `from`. */
int64_t contexts_enter(struct contexts *contexts, int64_t scope, string_id from, string_id to);

void contexts_free(struct contexts *contexts);

#endif
