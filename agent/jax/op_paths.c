#include "agent/jax/op_paths.h"

enum {
    ARGUMENT_PARTS = 2,
    DEEPEST_BRACKETS = 64,
};

/* JAX wraps a scope in the transformations that it went through, as in "vmap(jvp(block0))". */
static const char *const wrappers[] = {"jit(",  "pjit(", "jvp(",   "transpose(",
                                       "vmap(", "pmap(", "shmap(", "remat("};

/* These scopes say how JAX has called a function, and nothing of the model. */
static const char *const plumbing[] = {
    "main",      "jit",       "pjit", "closed_call", "checkpoint", "remat2", "rematted_computation",
    "shard_map", "shmap_body"};

static const char *const pass_scopes[] = {
    [TAPE_FORWARD_PASS] = "",
    [TAPE_BACKWARD_PASS] = "gradients",
    [TAPE_RECOMPUTATION] = "recomputed",
};

static struct string_view without_start(struct string_view view, size_t length)
{
    return (struct string_view){view.length - length, view.text + length};
}

void op_path_add(struct op_path *path, struct string_view part)
{
    if (!part.length || path->length + part.length + 2 > sizeof(path->text))
        return;
    if (path->length)
        path->text[path->length++] = '/';
    *(char *)mempcpy(path->text + path->length, part.text, part.length) = '\0';
    path->length += part.length;
}

struct op_path op_path_joining(struct string_view first, struct string_view second)
{
    struct op_path path = {.length = 0};
    op_path_add(&path, first);
    op_path_add(&path, second);
    return path;
}

struct string_view op_path_function(struct string_view module)
{
    bool has_prefix = view_starts_with(module, "jit_") || view_starts_with(module, "pmap_");
    struct string_view function = has_prefix ? view_after(module, "_") : module;
    if (view_starts_with(function, "_lambda"))
        return view_of("<lambda>");
    return function.length ? function : view_of("(unnamed)");
}

enum tape_pass op_path_pass(struct string_view op_name)
{
    if (view_has(op_name, "rematted_computation"))
        return TAPE_RECOMPUTATION;
    return view_has(op_name, "transpose(") ? TAPE_BACKWARD_PASS : TAPE_FORWARD_PASS;
}

static size_t wrapper_length(struct string_view rest)
{
    for (size_t i = 0; i < sizeof(wrappers) / sizeof(*wrappers); i++) {
        if (view_starts_with(rest, wrappers[i]))
            return strlen(wrappers[i]);
    }
    return 0;
}

/* A wrapper may hold several scopes, and a scope's own name may have brackets. */
static struct op_path unwrap(struct string_view name)
{
    struct op_path plain = {.length = 0};
    uint64_t is_wrapper = 0; /* a bit for each open bracket */
    int depth = 0;
    bool starts_scope = true;
    while (name.length && plain.length + 1 < sizeof(plain.text) && depth < DEEPEST_BRACKETS) {
        size_t skipped = starts_scope ? wrapper_length(name) : 0;
        char next = *name.text;
        if (skipped || next == '(') {
            is_wrapper = is_wrapper << 1 | (skipped != 0);
            depth++;
        } else if (next == ')' && depth) {
            skipped = is_wrapper & 1;
            is_wrapper >>= 1;
            depth--;
        }
        if (!skipped) {
            plain.text[plain.length++] = next;
            starts_scope = next == '/';
        }
        name = without_start(name, skipped ?: 1);
    }
    return plain;
}

static bool is_plumbing(struct string_view scope)
{
    for (size_t i = 0; i < sizeof(plumbing) / sizeof(*plumbing); i++) {
        if (view_is(scope, plumbing[i]))
            return true;
    }
    return false;
}

/* XLA gives merged ops a name such as "a/x;b/y", or "scope/(x:y)" for collectives. */
static struct string_view first_name(struct string_view op_name)
{
    struct string_view name = view_until(op_name, ";"), merged = view_after(name, "/(");
    bool is_merged = merged.text && name.text[name.length - 1] == ')' && view_has(merged, ":");
    return is_merged ? (struct string_view){name.length - merged.length - 1, name.text} : name;
}

struct op_path op_path_of(struct string_view function, enum tape_pass pass,
                          struct string_view op_name)
{
    struct op_path path = op_path_joining(function, view_of(pass_scopes[pass]));
    struct op_path plain = unwrap(first_name(op_name));
    struct string_view rest = {plain.length, plain.text}, last = function;
    /* The outermost wrapper has the function itself. */
    rest = wrapper_length(op_name) ? view_after(rest, "/") : rest;
    for (; view_has(rest, "/"); rest = view_after(rest, "/")) {
        struct string_view scope = view_until(rest, "/");
        /* A checkpointed function's scope comes twice in the backward pass. */
        if (!scope.length || is_plumbing(scope) || views_are_equal(scope, last))
            continue;
        op_path_add(&path, scope);
        last = scope;
    }
    return path;
}

struct string_view op_path_type(struct string_view op_name)
{
    struct string_view type = view_until(view_after_last(first_name(op_name), "/"), "[");
    /* It is a scope if XLA has kept only what some ops have in common. */
    return view_has(type, ")") ? view_of("") : type;
}

struct op_path op_path_of_argument(struct string_view function, struct string_view argument)
{
    struct op_path path = op_path_joining(function, view_of("arguments"));
    for (int parts = 0; argument.length && parts < ARGUMENT_PARTS;) {
        struct string_view part = view_until(argument, ".[]'\"\\/");
        op_path_add(&path, part);
        parts += part.length > 0;
        argument = without_start(argument, part.length ?: 1);
    }
    return path;
}
