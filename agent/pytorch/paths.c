#include "agent/pytorch/paths.h"

#include "agent/addresses.h"
#include "agent/python/objects.h"
#include "agent/pytorch/modules.h"
#include "agent/pytorch/roots.h"
#include "agent/pytorch/strays.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <stdio.h>

enum {
    MAX_DEPTH = 64,
    MAX_SEARCHED = 1 << 17, /* ends the search of a model whose modules refer to each other */
    MAX_PATH_LENGTH = 1024,
    HABIT_BITS = 10,
    FREE_MISSES = 2,
    VISITS_PER_MODULE = 32,
};

/* The children that stand for their parent. So does `module`, in the data-parallel classes. */
static const char *const wrapped_names[] = {"_orig_mod", "_fsdp_wrapped_module",
                                            "_checkpoint_wrapped_module"};

struct naming {
    py_object *module_class, *parallel_classes[2];
    void (*on_named)(const struct module *module);
    int searches_left;
    bool has_skipped_search;
    bool is_walk_due; /* to name all else that is new in the model where a module was found */
    uint64_t visit;   /* marks the modules that this walk has reached */
};

struct place {
    struct root *root;
    tape_name path;
    int64_t parent;
};

/* A module, under its name in another's `_modules`. */
struct link {
    py_object *parent, *child;
    const char *name;
};

/* Some jobs make a module such as nn.ReLU() for each call. To search a large model for each would
 * take time by the square. So once a model has been searched in vain for a class, further searches
 * are rationed, to VISITS_PER_MODULE on average. Small models are always searched. */
static struct habit {
    const py_object *searched, *class; /* only compared */
    int misses, visits_owed;
    uint64_t finds;
} habits[1 << HABIT_BITS];

struct children {
    py_object *dict;
    ssize_t position;
    py_object *module;
    const char *name;
};

static struct children children_of(py_object *module)
{
    static struct python_name modules = {.text = "_modules"};
    return (struct children){.dict = python_attribute(module, &modules)};
}

static bool next_child(const struct naming *naming, struct children *children)
{
    py_object *key;
    while (python_next_entry(children->dict, &children->position, &key, &children->module)) {
        children->name = python_text(key);
        if (children->name && python_is_instance(children->module, naming->module_class))
            return true;
    }
    return false;
}

static bool is_wrapped(const struct naming *naming, py_object *parent, const char *child_name)
{
    for (size_t i = 0; i < sizeof(wrapped_names) / sizeof(*wrapped_names); i++) {
        if (strcmp(child_name, wrapped_names[i]) == 0)
            return true;
    }
    return strcmp(child_name, "module") == 0 &&
           (python_is_instance(parent, naming->parallel_classes[0]) ||
            python_is_instance(parent, naming->parallel_classes[1]));
}

static py_object *unwrap(const struct naming *naming, py_object *module)
{
    struct children children = children_of(module);
    for (int depth = 0; depth < MAX_DEPTH && next_child(naming, &children);) {
        if (is_wrapped(naming, module, children.name)) {
            module = children.module;
            children = children_of(module);
            depth++;
        }
    }
    return module;
}

/* fully_shard() gives a module a new class, whose name is the old one after this prefix. */
static const char *class_name(py_object *module)
{
    static const char prefix[] = "FSDP";
    const char *name = python_type_name(module);
    bool is_renamed = strncmp(name, prefix, strlen(prefix)) == 0 && module_is_fully_sharded(module);
    return is_renamed ? name + strlen(prefix) : name;
}

static tape_name join(tape_name parent, const char *part)
{
    char path[MAX_PATH_LENGTH];
    snprintf(path, sizeof(path), "%s/%s", tape_name_text(parent), part);
    return tape_intern_string(path);
}

static void put_path(const struct module *module)
{
    tape_put(TAPE_MODULE, &(struct tape_module){module->id, module->path});
}

static bool is_named(py_object *object)
{
    const struct module *module = modules_find_watched(object);
    return module && module->root;
}

/* A module that two parents share keeps its first path, as in named_modules(). But one that was
 * taken for a model of its own joins the model that turns out to hold it. */
static bool belongs_at(const struct module *module, struct place place)
{
    return !module->root || module->is_guessed || module->parent == place.parent ||
           (!module->parent && module->root != place.root);
}

static struct place place_of(const struct module *module)
{
    return (struct place){module->root, module->path, module->parent};
}

static void name_tree(struct naming *naming, struct module *module, struct place place, int depth);

static void name_child(struct naming *naming, struct module *parent, struct link link, int depth)
{
    bool is_same = is_wrapped(naming, link.parent, link.name);
    parent->is_wrapper |= is_same;
    struct module *child = modules_watch(link.child);
    struct place below = {parent->root, parent->path, parent->id};
    if (!child || child->visit == naming->visit || !belongs_at(child, below))
        return;
    if (!is_same)
        below.path = join(parent->path, link.name);
    child->is_guessed = false;
    name_tree(naming, child, below, depth);
}

static void name_tree(struct naming *naming, struct module *module, struct place place, int depth)
{
    if (module->path != place.path) {
        if (module->path)
            strays_forget_all();
        roots_retain(place.root);
        roots_release(module->root);
        module->root = place.root;
        module->path = place.path;
        put_path(module);
        naming->on_named(module);
    }
    module->parent = place.parent;
    module->visit = naming->visit;

    struct children children = children_of(module->object);
    while (depth < MAX_DEPTH && next_child(naming, &children))
        name_child(naming, module, (struct link){module->object, children.module, children.name},
                   depth + 1);
}

static void begin_walk(struct naming *naming)
{
    static uint64_t last_visit;
    naming->visit = ++last_visit;
}

static void name_from(struct naming *naming, struct module *top, struct place place)
{
    begin_walk(naming);
    name_tree(naming, top, place, 0);
}

/* Names a module that no other one holds, and its descendants; or only new ones among those, if it
 * has a name. `caller` is the module that is calling it, or NULL. */
static void name_top(struct naming *naming, py_object *object, const struct module *caller)
{
    struct module *module = modules_watch(object);
    if (!module)
        return;
    py_object *unwrapped = unwrap(naming, object);
    struct place place = {0};
    if (module->root) {
        place = place_of(module);
    } else if (is_named(unwrapped)) {
        place = place_of(modules_find_watched(unwrapped));
        place.parent = 0;
    } else if (caller) {
        place = (struct place){caller->root, join(caller->path, class_name(unwrapped)), 0};
    } else {
        place.root = roots_choose(class_name(unwrapped));
        place.path = place.root->name;
    }
    name_from(naming, module, place);
}

/* Sets `link` to the first step of the way to `wanted` that leads to a module with no name. */
static bool search(struct naming *naming, py_object *parent, py_object *wanted, int levels,
                   struct link *link)
{
    if (!levels)
        return false;
    struct children children = children_of(parent);
    while (naming->searches_left-- > 0 && next_child(naming, &children)) {
        if (children.module != wanted && !search(naming, children.module, wanted, levels - 1, link))
            continue;
        if (!is_named(children.module))
            *link = (struct link){parent, children.module, children.name};
        return true;
    }
    return false;
}

static bool holds(struct naming *naming, py_object *parent, py_object *wanted, struct link *link)
{
    struct habit *habit =
        &habits[hash_address((uintptr_t)parent ^ (uintptr_t)wanted->type << 1, HABIT_BITS)];
    if (habit->searched != parent || habit->class != wanted->type)
        *habit = (struct habit){.searched = parent, .class = wanted->type};
    habit->visits_owed -= VISITS_PER_MODULE;
    if (habit->visits_owed > 0) {
        naming->has_skipped_search = true;
        return false;
    }
    naming->searches_left = MAX_SEARCHED;
    /* A module that is made anew for each call is mostly its caller's own child. */
    bool is_held =
        search(naming, parent, wanted, 1, link) || search(naming, parent, wanted, MAX_DEPTH, link);
    if (is_held)
        naming->is_walk_due = __builtin_popcountll(++habit->finds) == 1;
    habit->misses += !is_held && habit->misses <= FREE_MISSES;
    habit->visits_owed =
        is_held || habit->misses <= FREE_MISSES ? 0 : MAX_SEARCHED - naming->searches_left;
    return is_held;
}

/* The outermost module that holds `wanted` and is the first argument of a running function: the
 * `self` of a training_step(), say, which is never called as a module. */
static py_object *find_owner(struct naming *naming, const py_frame *top, py_object *wanted,
                             struct link *link)
{
    py_object *owner = NULL, *last_tried = wanted;
    for (const py_frame *frame = top; frame; frame = python_frame_caller(frame)) {
        py_object *argument = python_frame_first_argument(frame);
        if (argument == last_tried || !python_is_instance(argument, naming->module_class))
            continue;
        last_tried = argument;
        if (holds(naming, argument, wanted, link))
            owner = argument;
    }
    return owner;
}

static bool holds_nothing(py_object *module)
{
    static struct python_name kinds[] = {
        {.text = "_modules"}, {.text = "_parameters"}, {.text = "_buffers"}};
    for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
        py_object *dict = python_attribute(module, &kinds[i]), *key, *value;
        for (ssize_t position = 0; python_next_entry(dict, &position, &key, &value);) {
            if (value != py._Py_NoneStruct)
                return false;
        }
    }
    return true;
}

/* `caller` is the module that is calling it, or NULL. */
static void name_new(struct naming *naming, const py_frame *top, py_object *object,
                     const struct module *caller)
{
    struct link link = {0};
    naming->has_skipped_search = false;
    py_object *owner = !caller ? find_owner(naming, top, object, &link)
                       : holds(naming, caller->object, object, &link) ? caller->object
                                                                      : NULL;
    if (owner && !naming->is_walk_due && is_named(owner) && is_named(link.parent)) {
        begin_walk(naming);
        name_child(naming, modules_find_watched(link.parent), link, 0);
    } else if (owner) {
        name_top(naming, owner, NULL);
    }
    if (is_named(object))
        return;
    name_top(naming, object, caller);
    if (!is_named(object))
        return;
    struct module *stray = modules_find_watched(object);
    stray->is_guessed = naming->has_skipped_search;
    if (caller && holds_nothing(object))
        strays_learn(caller, stray);
}

/* DataParallel copies its module for every call. The copies share the original's paths. */
static void name_replicas(struct naming *naming, py_object *list, const struct module *parallel)
{
    py_object *object;
    for (ssize_t i = 0; (object = python_item(list, i)); i++) {
        bool is_new = python_is_instance(object, naming->module_class) && !is_named(object);
        struct module *replica = is_new ? modules_watch(object) : NULL;
        if (replica)
            name_from(naming, replica,
                      (struct place){parallel->root, parallel->path, parallel->id});
    }
}

void paths_name_called(const py_frame *top, const struct stack *stack,
                       void (*on_named)(const struct module *module))
{
    if (!stack->module_count)
        return;
    struct naming naming = {
        .module_class = python_global("torch.nn.modules.module", "Module"),
        .parallel_classes = {python_global("torch.nn.parallel", "DataParallel"),
                             python_global("torch.nn.parallel", "DistributedDataParallel")},
        .on_named = on_named,
    };
    const struct module *caller = NULL;
    for (int i = stack->module_count - 1; i >= 0; i--) {
        py_object *object = stack->modules[i];
        if (!python_is_instance(object, naming.module_class))
            continue;
        if (!is_named(object))
            name_new(&naming, top, object, caller);
        if (is_named(object))
            caller = modules_find_watched(object);
    }
    if (caller)
        name_replicas(&naming, stack->replicas, caller);
}

void paths_put_all(void)
{
    strays_forget_all();
    for (const struct module *module = NULL; (module = modules_next(module));) {
        if (module->root)
            put_path(module);
    }
}
