#include "profile/reduce/host/contexts.h"

#include <inttypes.h>

void contexts_name_module(struct contexts *contexts, const struct tape_module *module)
{
    map_put(&contexts->module_paths, module->id, module->path);
}

void contexts_forget_module(struct contexts *contexts, int64_t module)
{
    map_remove(&contexts->module_paths, module);
}

string_id contexts_module_path(struct contexts *contexts, int64_t module)
{
    return module ? map_get(&contexts->module_paths, module, 0) : 0;
}

static string_id source_of(struct contexts *contexts, string_id file, int64_t line)
{
    string_id source = map_get(&contexts->sources, pair_key(file, line), 0);
    if (source)
        return source;
    struct profile *profile = contexts->nodes->profile;
    char *text = must_format("%s:%" PRId64, profile_text(profile, file), line);
    map_put(&contexts->sources, pair_key(file, line),
            source = strings_add_text(&profile->strings, text));
    free(text);
    return source;
}

struct context contexts_resolve(struct contexts *contexts, const struct tape_context *record)
{
    return (struct context){
        .module = contexts_module_path(contexts, record->module),
        .source =
            record->file && record->line > 0 ? source_of(contexts, record->file, record->line) : 0,
        .site = record->site,
        .is_compiled = record->flags & TAPE_IN_COMPILED_CODE,
    };
}

int64_t contexts_enter(struct contexts *contexts, int64_t scope, string_id from, string_id to)
{
    if (!to || to == from)
        return scope;
    string_id relative = from ? map_get(&contexts->relative_paths, pair_key(from, to), 0) : to;
    if (!relative) {
        struct profile *profile = contexts->nodes->profile;
        const char *outer = profile_text(profile, from), *inner = profile_text(profile, to);
        size_t length = strlen(outer);
        bool is_within = strncmp(inner, outer, length) == 0 && inner[length] == '/';
        relative = is_within ? strings_add_text(&profile->strings, inner + length + 1) : to;
        map_put(&contexts->relative_paths, pair_key(from, to), relative);
    }
    return nodes_child(contexts->nodes, scope, relative);
}

void contexts_free(struct contexts *contexts)
{
    map_free(&contexts->module_paths);
    map_free(&contexts->sources);
    map_free(&contexts->relative_paths);
}
