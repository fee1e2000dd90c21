#include "profile/reduce/host/nodes.h"

#include "profile/frameworks/kernel_names.h"
#include "tape/label_patterns.h"

#include <inttypes.h>

/* Ranges with serial numbers in their names, or that are never closed, would grow without end. */
enum {
    MAX_NODES = 1 << 19,
    MAX_SCOPE_LENGTH = 2048
};

bool nodes_is_update(struct nodes *nodes, const struct tape_span_begin *span)
{
    struct names *names = &nodes->names;
    if (tape_is_graph_node(span->kind))
        return name_has(names, span->name, NAME_UPDATE) ||
               name_has(names, span->domain, NAME_UPDATE);
    return name_has(names, span->name, NAME_OPTIMIZER_STEP | NAME_COLLECTIVE) ==
           NAME_OPTIMIZER_STEP;
}

/* Takes ownership of `text`. */
static string_id intern(struct nodes *nodes, char *text)
{
    string_id id = strings_add_text(&nodes->profile->strings, text);
    free(text);
    return id;
}

void nodes_init(struct nodes *nodes, struct profile *profile)
{
    *nodes = (struct nodes){.profile = profile, .names.profile = profile};
    string_id name = strings_add_text(&profile->strings, NO_OP_NAME);
    if (!arrlen(profile->nodes))
        arrput(profile->nodes, ((struct node){.name = name, .op = name, .scope = ROOT_NODE}));
    array_for_each (node, profile->nodes)
        map_put(&nodes->by_name, node->name, node - profile->nodes);
}

void nodes_free(struct nodes *nodes)
{
    map_free(&nodes->by_scope_and_op);
    map_free(&nodes->by_name);
    map_free(&nodes->gradient_scopes);
    map_free(&nodes->short_kernel_names);
    map_free(&nodes->joined_names);
    map_free(&nodes->sources);
    map_free(&nodes->relative_paths);
    map_free(&nodes->label_names);
    map_free(&nodes->label_variants);
    map_free(&nodes->counted_variants);
    names_free(&nodes->names);
}

static int64_t add_child(struct nodes *nodes, int64_t scope, string_id op)
{
    struct profile *profile = nodes->profile;
    if (strlen(profile_node_name(profile, scope)) > MAX_SCOPE_LENGTH)
        scope = profile->nodes[scope].scope;
    if (!op)
        op = strings_add_text(&profile->strings, "(unnamed)");
    string_id name = scope == ROOT_NODE
                         ? op
                         : intern(nodes, must_format("%s/%s", profile_node_name(profile, scope),
                                                     profile_text(profile, op)));
    /* A label with a slash in it can spell a path that exists. */
    int64_t node = map_get_or_put(&nodes->by_name, name, arrlen(profile->nodes));
    if (node == arrlen(profile->nodes))
        arrput(profile->nodes, ((struct node){.name = name, .op = op, .scope = scope}));
    return node;
}

int64_t nodes_child(struct nodes *nodes, int64_t scope, string_id op)
{
    int64_t node = map_get(&nodes->by_scope_and_op, pair_key(scope, op), NONE);
    if (node == NONE && scope != ROOT_NODE && arrlen(nodes->profile->nodes) >= MAX_NODES) {
        profile_add_loss(nodes->profile, "scopes_over_limit", 1);
        scope = ROOT_NODE;
        node = map_get(&nodes->by_scope_and_op, pair_key(scope, op), NONE);
    }
    if (node == NONE)
        map_put(&nodes->by_scope_and_op, pair_key(scope, op), node = add_child(nodes, scope, op));
    return node;
}

static string_id pattern_of(struct nodes *nodes, string_id name, enum label_folding folding,
                            bool *is_one_of_many)
{
    const char *label = profile_text(nodes->profile, name);
    char *text = must_calloc(strlen(label) + 1, 1);
    *is_one_of_many = label_fold(text, label, strlen(label), folding).is_one_of_many;
    return intern(nodes, text);
}

/* "iteration 7" and "iteration 8" are one place, but "layer 7" and "layer 8" are two. */
static string_id choose_label_op(struct nodes *nodes, string_id name)
{
    enum {
        MAX_COUNTED_VARIANTS = 8,
        MAX_VARIANTS = 512,
    };
    bool is_one_of_many;
    string_id counted = pattern_of(nodes, name, LABEL_FOLD_COUNTERS, &is_one_of_many);
    if (counted != name &&
        (is_one_of_many || map_add(&nodes->counted_variants, counted, 1) > MAX_COUNTED_VARIANTS))
        return nodes_label_op(nodes, counted);
    /* Each label has its own copy of the model's nodes, so labels may take only half of all. */
    if (arrlen(nodes->profile->nodes) > MAX_NODES / 2 &&
        map_size(&nodes->label_names) > MAX_VARIANTS &&
        !name_has(&nodes->names, name, NAME_NODE_KINDS))
        return strings_add_text(&nodes->profile->strings, TAPE_OTHER_LABELS);
    string_id numbered = pattern_of(nodes, name, LABEL_FOLD_NUMBERS, &is_one_of_many);
    bool is_new_variant = counted == name || map_get(&nodes->counted_variants, counted, 0) == 1;
    return map_add(&nodes->label_variants, numbered, is_new_variant) > MAX_VARIANTS ? numbered
                                                                                    : name;
}

string_id nodes_label_op(struct nodes *nodes, string_id name)
{
    string_id op = map_get(&nodes->label_names, name, NONE);
    if (op == NONE)
        map_put(&nodes->label_names, name, op = choose_label_op(nodes, name));
    return op;
}

int64_t nodes_label(struct nodes *nodes, int64_t scope, string_id name)
{
    string_id op = nodes_label_op(nodes, name);
    return scope != ROOT_NODE && nodes->profile->nodes[scope].op == op
               ? scope
               : nodes_child(nodes, scope, op);
}

int64_t nodes_child_named(struct nodes *nodes, int64_t scope, const char *op)
{
    return nodes_child(nodes, scope, strings_add_text(&nodes->profile->strings, op));
}

int64_t nodes_enter_module(struct nodes *nodes, int64_t scope, string_id from, string_id to)
{
    if (!to || to == from)
        return scope;
    string_id relative = from ? map_get(&nodes->relative_paths, pair_key(from, to), 0) : to;
    if (!relative) {
        struct profile *profile = nodes->profile;
        const char *outer = profile_text(profile, from), *inner = profile_text(profile, to);
        size_t length = strlen(outer);
        bool is_within = strncmp(inner, outer, length) == 0 && inner[length] == '/';
        relative = is_within ? strings_add_text(&profile->strings, inner + length + 1) : to;
        map_put(&nodes->relative_paths, pair_key(from, to), relative);
    }
    return nodes_child(nodes, scope, relative);
}

int64_t nodes_of_graph(struct nodes *nodes, string_id name, string_id type)
{
    struct profile *profile = nodes->profile;
    string_id op = type ? type : name;
    int64_t node = map_get(&nodes->by_name, name, NONE);
    /* Two graphs may give one name to different ops. */
    if (node != NONE && profile->nodes[node].op != op) {
        name = nodes_joined_name(nodes, name, ':', op);
        node = map_get(&nodes->by_name, name, NONE);
    }
    if (node != NONE)
        return node;
    if (!name || arrlen(profile->nodes) >= MAX_NODES) {
        profile_add_loss(profile, "scopes_over_limit", name != 0);
        return nodes_child(nodes, ROOT_NODE, type);
    }
    map_put(&nodes->by_name, name, arrlen(profile->nodes));
    bool is_collective = name_has(&nodes->names, type, NAME_COLLECTIVE);
    arrput(profile->nodes,
           ((struct node){
               .name = name, .op = op, .scope = ROOT_NODE, .is_collective = is_collective}));
    return arrlen(profile->nodes) - 1;
}

int64_t nodes_gradient_scope(struct nodes *nodes, int64_t forward)
{
    int64_t scope = map_get(&nodes->gradient_scopes, forward, NONE);
    if (scope != NONE)
        return scope;
    scope = nodes_child_named(nodes, ROOT_NODE, "gradients");
    if (forward != NONE) {
        char *name = must_format("%s_grad", profile_node_name(nodes->profile, forward));
        scope = nodes_child(nodes, scope, intern(nodes, name));
    }
    map_put(&nodes->gradient_scopes, forward, scope);
    return scope;
}

int64_t nodes_of_work(struct nodes *nodes, int64_t scope, const struct work *work)
{
    string_id op = work->kind == TAPE_KERNEL ? map_get(&nodes->short_kernel_names, work->name, NONE)
                                             : work->name;
    if (op == NONE) {
        op = intern(nodes, kernel_short_name(profile_text(nodes->profile, work->name)));
        map_put(&nodes->short_kernel_names, work->name, op);
    }
    return nodes_child(nodes, scope, op);
}

string_id nodes_joined_name(struct nodes *nodes, string_id first, char separator, string_id second)
{
    int64_t key = pair_key(2 * first + (separator == '/'), second);
    string_id joined = map_get(&nodes->joined_names, key, NONE);
    if (joined == NONE) {
        joined = intern(nodes, must_format("%s%c%s", profile_text(nodes->profile, first), separator,
                                           profile_text(nodes->profile, second)));
        map_put(&nodes->joined_names, key, joined);
    }
    return joined;
}

string_id nodes_source_name(struct nodes *nodes, string_id file, int64_t line)
{
    string_id source = map_get(&nodes->sources, pair_key(file, line), 0);
    if (!source) {
        source =
            intern(nodes, must_format("%s:%" PRId64, profile_text(nodes->profile, file), line));
        map_put(&nodes->sources, pair_key(file, line), source);
    }
    return source;
}
