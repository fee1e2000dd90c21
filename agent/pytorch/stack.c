#include "agent/pytorch/stack.h"

#include "agent/addresses.h"
#include "agent/python/cells.h"
#include "agent/python/errors.h"
#include "agent/python/files.h"
#include "agent/python/stack_text.h"
#include "tape/names.h"

#include <limits.h>
#include <stdatomic.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MAX_FRAMES = 512,
    FILE_SLOTS = 1 << 13,
    NAME_SLOTS = 1 << 13,
    RECENT_FILE_BITS = 3,
    RECENT_FILES = 1 << RECENT_FILE_BITS,
    CACHE_KEY_LENGTH = 52, /* of the names in Inductor's cache: a letter, then a hash in base 32 */
};

enum file_kind {
    LIBRARY,
    USER,
    MODULE,
    OPTIMIZER,
    DYNAMO_ENTRY,
    FX_GRAPH,
    COMPILER, /* or its output, or what calls that */
    SERIALIZATION,
    STORAGE,
    CHECKPOINT_WRITER,
    TRAINER,
    DATA_PARALLEL,
    FSDP,
    DATA_LOADER,
    SHELL,     /* runs what the user enters */
    STATEMENT, /* that was entered at Python's own prompt */
};

/* Starts of paths in the torch package. */
static const struct {
    const char *start;
    enum file_kind kind;
} torch_files[] = {
    {"nn/modules/module.py", MODULE},
    {"optim/optimizer.py", OPTIMIZER},
    {"_dynamo/eval_frame.py", DYNAMO_ENTRY},
    {"_dynamo/convert_frame.py", COMPILER},
    {"_functorch/_aot_autograd/", COMPILER},
    {"_functorch/aot_autograd.py", COMPILER},
    {"_inductor/", COMPILER},
    {"serialization.py", SERIALIZATION},
    {"storage.py", STORAGE},
    {"distributed/checkpoint/state_dict_saver.py", CHECKPOINT_WRITER},
    {"nn/parallel/parallel_apply.py", DATA_PARALLEL},
    {"utils/data/dataloader.py", DATA_LOADER},
    {"distributed/fsdp/", FSDP},
    {"distributed/_composable/fsdp/", FSDP},
};

/* Parts of other libraries' paths. */
static const struct {
    const char *part;
    enum file_kind kind;
    bool is_anywhere; /* also where a file would otherwise count as the user's */
} other_files[] = {
    {"<eval_with_key>", FX_GRAPH, true},
    {"fx_generated_", FX_GRAPH, true},
    {"/safetensors/torch.py", TRAINER, false},
    {"/transformers/trainer.py", TRAINER, false},
    {"/transformers/modeling_utils.py", TRAINER, false},
    {"/accelerate/accelerator.py", TRAINER, false},
    {"/trainer/trainer.py", TRAINER, false}, /* Lightning */
    {"/IPython/core/interactiveshell.py", SHELL, true},
    {"/_pyrepl/console.py", SHELL, false},
    {"/code.py", SHELL, false},
    {"<stdin>", STATEMENT, false},
};

static const char *const saving_functions[] = {
    "save_file",  "save_model",      "save_pretrained",
    "save_state", "save_checkpoint", "_save_checkpoint",
};

struct file {
    uint64_t tag : 37, name : 21, kind : 5, is_of_package : 1;
};

_Static_assert(TAPE_MAX_NAMES <= 1 << 21, "a name must fit");

/* Keyed by the text of the name, since the address of a freed one is used again. */
static _Atomic struct file files[FILE_SLOTS];

/* The job may move this cache anywhere at any time, so it is known by its file names. */
static bool is_in_inductor_cache(const char *path)
{
    const char *name = basename(path);
    return strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == CACHE_KEY_LENGTH &&
           strcmp(name + CACHE_KEY_LENGTH, ".py") == 0;
}

static enum file_kind classify(const char *path, bool is_users)
{
    const char *in_torch = python_path_in_torch(path);
    for (size_t i = 0; in_torch && i < sizeof(torch_files) / sizeof(*torch_files); i++) {
        if (strncmp(in_torch, torch_files[i].start, strlen(torch_files[i].start)) == 0)
            return torch_files[i].kind;
    }
    if (is_in_inductor_cache(path))
        return COMPILER;
    for (size_t i = 0; i < sizeof(other_files) / sizeof(*other_files); i++) {
        if (strstr(path, other_files[i].part) && (!is_users || other_files[i].is_anywhere))
            return other_files[i].kind;
    }
    return is_users ? USER : LIBRARY;
}

static __attribute__((noinline)) struct file learn_file(py_object *name, uint64_t tag)
{
    char path[PATH_MAX], shown[PATH_MAX];
    python_file_path(path, name);
    memcpy(shown, path, strlen(path) + 1);
    enum python_origin origin = python_origin_of(shown);
    enum file_kind kind = classify(path, origin == PYTHON_USERS);
    return (struct file){tag, kind == USER ? tape_intern_string(shown) : 0, kind,
                         origin == PYTHON_PACKAGE};
}

static struct file look_up_file(py_object *name)
{
    struct python_characters text = python_characters(name);
    uint64_t hash =
        XXH3_64bits(text.data, text.count * text.width) ^ python_cells_version() * HASH_MULTIPLIER;
    uint64_t tag = hash >> 27;
    /* Two places, so that two files in one stack do not keep evicting each other. */
    _Atomic struct file *slot = &files[hash % FILE_SLOTS], *spare = &files[hash % FILE_SLOTS ^ 1];
    /* A name that another thread has put here must come with its text. */
    struct file file = atomic_load_explicit(slot, memory_order_acquire);
    if (file.tag == tag)
        return file;
    struct file other = atomic_load_explicit(spare, memory_order_acquire);
    if (other.tag == tag)
        return other;
    atomic_store_explicit(spare, file, memory_order_release);
    file = learn_file(name, tag);
    atomic_store_explicit(slot, file, memory_order_release);
    return file;
}

struct reading {
    struct stack *stack;
    const py_frame *callee; /* the frame that was read last */
    bool is_in_fx_graph;    /* which is compiled code only if Dynamo called it */
    /* While the frames keep still, an address does tell a file. */
    py_object *recent_names[RECENT_FILES];
    struct file recent_files[RECENT_FILES];
};

static struct file file_of(struct reading *reading, const py_frame *frame)
{
    py_object *name = python_frame_file(frame);
    size_t slot = hash_address((uintptr_t)name, RECENT_FILE_BITS);
    if (reading->recent_names[slot] != name) {
        reading->recent_names[slot] = name;
        reading->recent_files[slot] = look_up_file(name);
    }
    return reading->recent_files[slot];
}

static void add_module(struct stack *stack, const py_frame *frame)
{
    py_object *module = python_frame_first_argument(frame);
    if (!module)
        return;
    if (stack->module_count < STACK_MAX_MODULES)
        stack->module_count++;
    stack->modules[stack->module_count - 1] = module;
    stack->call_site = 0;
    stack->module_call_code = python_frame_code(frame);
    stack->model_site = stack->site;
}

static void leave_compiled_code(struct stack *stack)
{
    stack->is_compiled = true;
    stack->user_frame = NULL;
    stack->user_file = 0;
    stack->package_count = 0;
    stack->short_site = 0;
    stack->module_count = 0;
}

static bool is_saving_function(const py_frame *frame)
{
    for (size_t i = 0; i < sizeof(saving_functions) / sizeof(*saving_functions); i++) {
        if (python_frame_is_named(frame, saving_functions[i]))
            return true;
    }
    return false;
}

static uint64_t mix(uint64_t hash, uint64_t place)
{
    hash = (hash ^ place) * HASH_MULTIPLIER;
    return hash ^ hash >> 29;
}

static uint64_t place_of(const py_frame *frame)
{
    return (uintptr_t)python_frame_code(frame) ^ (uint64_t)python_frame_offset(frame) << 44;
}

/* A freed function's address is used again, but hardly by another that starts on the same line. */
static void add_to_short_site(struct stack *stack, const py_frame *frame, struct file file)
{
    uint64_t first_line = (uint32_t)int32_at(python_frame_code(frame), python_layout.first_line);
    stack->short_site = mix(mix(stack->short_site, place_of(frame)), file.tag ^ first_line << 37);
}

/* Frames come innermost first. */
static void read_frame(struct reading *reading, const py_frame *frame)
{
    struct stack *stack = reading->stack;
    struct file file = file_of(reading, frame);
    if (file.is_of_package && !stack->user_frame &&
        stack->package_count < STACK_MAX_PACKAGE_FRAMES) {
        stack->package_frames[stack->package_count++] = frame;
        add_to_short_site(stack, frame, file);
    }
    switch ((enum file_kind)file.kind) {
    case LIBRARY:
        break;
    case USER:
        reading->is_in_fx_graph = false;
        if (!stack->user_frame) {
            stack->user_frame = frame;
            stack->user_file = file.name;
            add_to_short_site(stack, frame, file);
        }
        break;
    case MODULE:
        if (python_frame_is_named(frame, "_wrapped_call_impl"))
            add_module(stack, frame);
        else if (!stack->moving && python_frame_is_named(frame, "_apply"))
            stack->moving = python_frame_first_argument(frame);
        else if (python_frame_is_named(frame, "_save_to_state_dict"))
            stack->is_in_state_dict = true;
        break;
    case OPTIMIZER:
        if (!stack->optimizer &&
            (python_frame_is_named(frame, "wrapper") || python_frame_is_named(frame, "zero_grad")))
            stack->optimizer = python_frame_first_argument(frame);
        break;
    case FX_GRAPH:
        reading->is_in_fx_graph = true;
        break;
    case DYNAMO_ENTRY:
        if (reading->is_in_fx_graph)
            leave_compiled_code(stack);
        reading->is_in_fx_graph = false;
        break;
    case COMPILER:
        leave_compiled_code(stack);
        break;
    case SERIALIZATION:
        stack->is_saving |= python_frame_is_named(frame, "save");
        break;
    case STORAGE: /* pickling a tensor, to send it somewhere, also calls torch.save() */
        stack->is_saving &= !python_frame_is_named(frame, "__reduce__");
        break;
    case CHECKPOINT_WRITER:
        stack->is_saving = true;
        break;
    case TRAINER:
        stack->is_saving |= is_saving_function(frame);
        break;
    case DATA_PARALLEL:
        if (python_frame_is_named(frame, "parallel_apply"))
            stack->replicas = python_frame_first_argument(frame);
        break;
    case FSDP:
        stack->is_unsharding |= python_frame_is_named(frame, "init_all_gather_outputs") ||
                                python_frame_is_named(frame, "alloc_storage") ||
                                python_frame_is_named(frame, "_alloc_padded_unsharded_flat_param");
        break;
    case DATA_LOADER:
        stack->is_making_loader |= python_frame_is_named(frame, "__init__");
        stack->is_fetching |= python_frame_is_named(frame, "__next__");
        break;
    case SHELL:
        if (reading->callee &&
            (python_frame_is_named(frame, "run_code") || python_frame_is_named(frame, "runcode")))
            stack->statement = python_frame_code(reading->callee);
        break;
    case STATEMENT:
        stack->statement = python_frame_code(frame);
        break;
    }
    reading->callee = frame;
}

void stack_read(struct stack *stack, const py_frame *top)
{
    memset(stack, 0, offsetof(struct stack, modules));
    /* Autograd's threads run most ops, and have no frames. */
    if (!top)
        return;
    struct reading reading = {.stack = stack};
    int count = 0;
    for (const py_frame *frame = top; frame && count < MAX_FRAMES; count++) {
        read_frame(&reading, frame);
        uint64_t place = place_of(frame);
        stack->site = mix(stack->site, place);
        stack->call_site = mix(stack->call_site, place);
        frame = python_frame_caller(frame);
    }
}

void stack_read_traceback(struct stack *stack, py_object *error)
{
    memset(stack, 0, offsetof(struct stack, modules));
    struct reading reading = {.stack = stack};
    const py_frame *frames[MAX_FRAMES];
    for (size_t left = python_error_frames(error, frames, MAX_FRAMES); left > 0; left--)
        read_frame(&reading, frames[left - 1]);
}

static void add_frame(struct stack_text *text, const py_frame *frame)
{
    char path[PATH_MAX], function[STACK_LONGEST_FUNCTION];
    python_file_path(path, python_frame_file(frame));
    python_origin_of(path);
    py_object *name = pointer_at(python_frame_code(frame), python_layout.name);
    python_name_text(function, sizeof(function), python_characters(name));
    stack_text_add(text, path, python_frame_line(frame), function);
}

static __attribute__((noinline)) tape_name learn_name(const struct stack *stack)
{
    static struct stack_share share;
    struct stack_text text;
    text.length = text.frames = 0;
    if (stack->user_frame && python_frame_line(stack->user_frame) > 0)
        add_frame(&text, stack->user_frame);
    else
        stack_text_add(&text, NULL, 0, NULL);
    for (int i = stack->package_count - 1; i >= 0; i--)
        add_frame(&text, stack->package_frames[i]);
    return stack_text_name(&text, &share, 100);
}

tape_name stack_name(const struct stack *stack, int line)
{
    /* A slot has a hash above the name. There are two places for each, as with files. */
    static _Atomic uint64_t names[NAME_SLOTS];
    if (!stack->short_site)
        return 0;
    /* The user's code may be compiled again and again, each time to the same address. */
    uint64_t hash = mix(stack->short_site, line);
    size_t index = hash % NAME_SLOTS;
    uint64_t tag = hash / TAPE_MAX_NAMES;
    uint64_t slot = atomic_load_explicit(&names[index], memory_order_acquire);
    uint64_t found = slot / TAPE_MAX_NAMES == tag
                         ? slot
                         : atomic_load_explicit(&names[index ^ 1], memory_order_acquire);
    if (found / TAPE_MAX_NAMES != tag) {
        found = tag * TAPE_MAX_NAMES + learn_name(stack);
        atomic_store_explicit(&names[index ^ 1], slot, memory_order_release);
        atomic_store_explicit(&names[index], found, memory_order_release);
    }
    return (tape_name)(found % TAPE_MAX_NAMES);
}
