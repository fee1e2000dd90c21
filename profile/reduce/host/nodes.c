#include "profile/reduce/host/nodes.h"

#include "tape/label_patterns.h"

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
    {"NCCL:nccl@(Send|Recv)", TRAIT_COLLECTIVE},
    {"c10d::*", TRAIT_COLLECTIVE},
    {"*c10d_functional::*", TRAIT_COLLECTIVE},
    {"nccl:*", TRAIT_COLLECTIVE},
    {"gloo:*", TRAIT_COLLECTIVE},
    /* Not the ops of symmetric memory that are fused with a matrix product. */
    {"symm_mem::@(multimem_|one_shot_|two_shot_|nvshmem_|nccl_|all_to_all|reduce_scatter)*",
     TRAIT_COLLECTIVE},
    {"symm_mem::?(multi_root_)tile_reduce", TRAIT_COLLECTIVE},
    {"_C_custom_ar::@(all_reduce*|qr_all_reduce)", TRAIT_COLLECTIVE}, /* vLLM's */
    /* TensorFlow's op types. */
    {"?(_)Nccl@(AllReduce|Reduce|Broadcast)?(Send|Recv)", TRAIT_COLLECTIVE},
    {"Collective@(Reduce|ReduceScatter|Gather|BcastSend|BcastRecv|AllToAll)?(V[0-9])",
     TRAIT_COLLECTIVE},
    {"Optimizer.step#*", TRAIT_WRAPPER | TRAIT_OPTIMIZER_STEP},
    {"Optimizer.*", TRAIT_WRAPPER},
    {"Torch-Compiled Region*", TRAIT_WRAPPER | TRAIT_COMPILED},
    {"## Call CompiledFxGraph*", TRAIT_WRAPPER | TRAIT_COMPILED},
    {"CompiledFunction*", TRAIT_WRAPPER | TRAIT_COMPILED},
    {"DistributedDataParallel.forward", TRAIT_WRAPPER | TRAIT_TRANSPARENT},
    {"FullyShardedDataParallel.forward", TRAIT_WRAPPER | TRAIT_TRANSPARENT},
    {"DataParallel.forward", TRAIT_WRAPPER | TRAIT_TRANSPARENT},
    {"CheckpointFunction", TRAIT_WRAPPER | TRAIT_TRANSPARENT},
    {"FSDP::all_gather*", TRAIT_WRAPPER | TRAIT_UNSHARDING},
    {"FullyShardedDataParallel._pre_@(forward|backward)*", TRAIT_WRAPPER | TRAIT_UNSHARDING},
    {"aten::@(mm|addmm|bmm|baddbmm|addbmm|mv|addmv|dot|_scaled_mm|_addmm_activation)?(_)",
     TRAIT_REAL_OP | TRAIT_BLAS},
    {"aten::@(cat|stack)", TRAIT_REAL_OP | TRAIT_CONCATENATION},
    {"*::*", TRAIT_REAL_OP},
    {"*Backward[0-9]", TRAIT_REAL_OP},
    {"*Backward[0-9][0-9]", TRAIT_REAL_OP},
    {"?(*/)gradient@(s|_tape)?(_+([0-9]))/*", TRAIT_GRADIENT},
    {TAPE_EAGER_BACKWARD, TRAIT_GRADIENT},
    {"?(Resource)?(Sparse)Apply[A-Z]*", TRAIT_UPDATE},
    /* Keras 3 updates with ordinary ops, in a scope that has the optimizer's name. */
    {"?(*/)@(SGD|adadelta|adafactor|adagrad|adam|adamax|adamw|ftrl|lamb|lion|muon|nadam|rmsprop)"
     "?(_+([0-9]))/*",
     TRAIT_UPDATE},
};

static const char *const bare_allocations[] = {
    "aten::empty",          "aten::empty_like",        "aten::empty_strided", "aten::new_empty",
    "aten::new_empty_like", "aten::new_empty_strided", "aten::resize_",
};

static unsigned find_traits(const char *name)
{
    unsigned traits = TRAIT_KNOWN;
    for (size_t i = 0; i < COUNT_OF(bare_allocations); i++)
        traits |= strcmp(name, bare_allocations[i]) == 0 ? TRAIT_BARE_ALLOCATION : 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (fnmatch(rules[i].pattern, name, FNM_EXTMATCH) == 0)
            return traits | rules[i].traits;
    }
    return traits;
}

unsigned nodes_traits(struct nodes *nodes, string_id name)
{
    if (IS_INDEX(name, nodes->traits) && nodes->traits[name])
        return nodes->traits[name];
    /* A checkpoint's rows may hold any number as a name. */
    const char *text = profile_text(nodes->profile, name);
    return *array_at(nodes->traits, *text ? name : 0) = find_traits(text);
}

enum kernel_purpose nodes_kernel_purpose(struct nodes *nodes, string_id name)
{
    int64_t purpose = map_get(&nodes->kernel_purposes, name, NONE);
    if (purpose == NONE) {
        purpose = kernel_purpose_of(profile_text(nodes->profile, name));
        map_put(&nodes->kernel_purposes, name, purpose);
    }
    return (enum kernel_purpose)purpose;
}

bool nodes_is_update(struct nodes *nodes, const struct tape_span_begin *span)
{
    unsigned traits = nodes_traits(nodes, span->name);
    return tape_is_graph_node(span->kind)
               ? (traits | nodes_traits(nodes, span->domain)) & TRAIT_UPDATE
               : traits & TRAIT_OPTIMIZER_STEP;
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
    map_free(&nodes->kernel_purposes);
    map_free(&nodes->joined_names);
    map_free(&nodes->label_names);
    map_free(&nodes->label_variants);
    map_free(&nodes->counted_variants);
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
    /* Each label has its own copy of the model's nodes, and must leave room for those without. */
    if (arrlen(nodes->profile->nodes) > MAX_NODES / 2 &&
        map_size(&nodes->label_names) > MAX_VARIANTS && nodes_traits(nodes, name) == TRAIT_KNOWN)
        return strings_add_text(&nodes->profile->strings, TAPE_OTHER_LABELS);
    string_id numbered = pattern_of(nodes, name, LABEL_FOLD_NUMBERS, &is_one_of_many);
    bool is_new_variant = counted == name || map_get(&nodes->counted_variants, counted, 0) == 1;
    return map_add(&nodes->label_variants, numbered, is_new_variant) > MAX_VARIANTS ? numbered
                                                                                    : name;
}

string_id nodes_label_op(struct nodes *nodes, string_id name)
{
    string_id op = map_get(&nodes->label_names, name, NONE);
    if (op == NONE) {
        op = choose_label_op(nodes, name);
        map_put(&nodes->label_names, name, op);
    }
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
    bool is_collective = nodes_traits(nodes, type) & TRAIT_COLLECTIVE;
    arrput(profile->nodes, ((struct node){name, op, ROOT_NODE, is_collective}));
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
