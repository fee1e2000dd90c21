#include "profile/reducer/nodes.h"

#include "profile/base/kernel_names.h"

#include <fnmatch.h>

/* Ranges with serial numbers in their names, or that are never closed, would grow without end. */
enum {
    MAX_NODES = 1 << 19,
    MAX_SCOPE_LENGTH = 2048
};

static const struct {
    const char *pattern;
    unsigned traits;
} rules[] = {
    /* The first match wins. */
    {"autograd::engine::evaluate_function*", TRAIT_EVALUATE},
    {"record_param_comms", TRAIT_COLLECTIVE | TRAIT_COLLECTIVE_NOTE},
    {"c10d::*", TRAIT_COLLECTIVE},
    {"*c10d_functional::*", TRAIT_COLLECTIVE},
    {"nccl:*", TRAIT_COLLECTIVE},
    {"gloo:*", TRAIT_COLLECTIVE},
    {"Optimizer.step#*", TRAIT_WRAPPER | TRAIT_OPTIMIZER_STEP},
    {"Optimizer.*", TRAIT_WRAPPER},
    {"Torch-Compiled Region*", TRAIT_WRAPPER},
    {"## Call CompiledFxGraph*", TRAIT_WRAPPER},
    {"CompiledFunction*", TRAIT_WRAPPER},
    {"*::*", TRAIT_REAL_OP},
    {"*Backward[0-9]", TRAIT_REAL_OP},
    {"*Backward[0-9][0-9]", TRAIT_REAL_OP},
};

static const char *const bare_allocations[] = {
    "aten::empty",          "aten::empty_like",        "aten::empty_strided", "aten::new_empty",
    "aten::new_empty_like", "aten::new_empty_strided", "aten::resize_",
};

static unsigned find_traits(const char *name)
{
    unsigned traits = TRAIT_KNOWN;
    if (strcasestr(name, "nccl") || strcasestr(name, "rccl"))
        traits |= TRAIT_COMMUNICATION;
    for (size_t i = 0; i < COUNT_OF(bare_allocations); i++)
        traits |= strcmp(name, bare_allocations[i]) == 0 ? TRAIT_BARE_ALLOCATION : 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (fnmatch(rules[i].pattern, name, 0) == 0)
            return traits | rules[i].traits;
    }
    return traits;
}

unsigned nodes_traits(struct nodes *nodes, string_id name)
{
    if (name >= arrlen(nodes->traits) || !nodes->traits[name])
        *array_at(nodes->traits, name) = find_traits(profile_text(nodes->profile, name));
    return nodes->traits[name];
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
    *nodes = (struct nodes){.profile = profile};
    string_id name = strings_add_text(&profile->strings, NO_OP_NAME);
    arrput(profile->nodes, ((struct node){.name = name, .op = name, .scope = ROOT_NODE}));
    map_put(&nodes->by_name, name, ROOT_NODE);
}

void nodes_free(struct nodes *nodes)
{
    map_free(&nodes->by_scope_and_op);
    map_free(&nodes->by_name);
    map_free(&nodes->gradient_scopes);
    map_free(&nodes->short_kernel_names);
    map_free(&nodes->qualified_names);
    arrfree(nodes->traits);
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
    int64_t node = map_get(&nodes->by_name, name, NONE);
    if (node == NONE) {
        map_put(&nodes->by_name, name, node = arrlen(profile->nodes));
        arrput(profile->nodes, ((struct node){.name = name, .op = op, .scope = scope}));
    }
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

int64_t nodes_child_named(struct nodes *nodes, int64_t scope, const char *op)
{
    return nodes_child(nodes, scope, strings_add_text(&nodes->profile->strings, op));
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

string_id nodes_qualified_name(struct nodes *nodes, string_id domain, string_id name)
{
    string_id qualified = map_get(&nodes->qualified_names, pair_key(domain, name), NONE);
    if (qualified == NONE) {
        qualified = intern(nodes, must_format("%s:%s", profile_text(nodes->profile, domain),
                                              profile_text(nodes->profile, name)));
        map_put(&nodes->qualified_names, pair_key(domain, name), qualified);
    }
    return qualified;
}
