#include "agent/jax/compilations.h"

#include "agent/jax/handles.h"
#include "agent/jax/plugin.h"
#include "agent/jax/pools.h"
#include "agent/jax/profiler.h"
#include "agent/jax/programs.h"
#include "agent/jax/spans.h"
#include "agent/pytorch/context.h"
#include "host_timers/selection.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* The word of each function's arguments that gets the executable, counting after the header. */
enum {
    COMPILED_WORD = 4,
    DESERIALIZED_WORD = 3,
    LOADED_WORD = 4,
    NO_WORD = -1,
};

struct words {
    struct pjrt_header header;
    void *words[];
};

/* The last version of a function that has run. */
struct version {
    int64_t calls; /* as of its first run */
    size_t argument_count;
    struct executable_argument arguments[];
};

/* Both tables keep their values until the process ends, and belong to the thread that has the flag.
 * One that finds it taken does not wait. */
static atomic_flag is_comparing = ATOMIC_FLAG_INIT;
static struct handles versions = {.bits = 12};
static struct handles clues = {.bits = 8};

/* The compiler tries kernels out, with memory from the job's pool. */
static pjrt_error *compile(enum pjrt_slot slot, struct words *arguments, int word)
{
    if (!jax_is_recording())
        return pjrt_call(slot, arguments);
    spans_enter_hook(arguments);
    pools_settle();
    selection_note_new_name();
    tape_name name = tape_intern_again(TAPE_XLA_COMPILATION);
    int64_t span = spans_begin_node(name, name), start = tape_now();
    pjrt_error *error = pjrt_call(slot, arguments);
    int saved_errno = errno;
    int64_t ns = tape_now() - start;
    struct executable *executable =
        error || word == NO_WORD ? NULL : executables_find(arguments->words[word]);
    if (executable) {
        executable->compile_ns = ns;
        executable->names_its_ops &= !profiler_is_running();
    }
    pools_settle();
    spans_end(span);
    spans_leave_hook(arguments);
    errno = saved_errno;
    return error;
}

static pjrt_error *compile_and_load(void *arguments)
{
    return compile(PJRT_CLIENT_COMPILE, arguments, COMPILED_WORD);
}

static pjrt_error *load_from_cache(void *arguments)
{
    return compile(PJRT_EXECUTABLE_DESERIALIZE_AND_LOAD, arguments, DESERIALIZED_WORD);
}

static pjrt_error *only_compile(void *arguments)
{
    return compile(PJRT_COMPILE, arguments, NO_WORD);
}

static pjrt_error *only_load(void *arguments)
{
    return compile(PJRT_CLIENT_LOAD, arguments, LOADED_WORD);
}

static pjrt_error *destroy_executable(void *arguments)
{
    executables_forget(((struct words *)arguments)->words[0]);
    return pjrt_call(PJRT_LOADED_EXECUTABLE_DESTROY, arguments);
}

void compilations_hook(struct pjrt_api *api)
{
    api->slots[PJRT_CLIENT_COMPILE] = compile_and_load;
    api->slots[PJRT_EXECUTABLE_DESERIALIZE_AND_LOAD] = load_from_cache;
    api->slots[PJRT_COMPILE] = only_compile;
    api->slots[PJRT_CLIENT_LOAD] = only_load;
    api->slots[PJRT_LOADED_EXECUTABLE_DESTROY] = destroy_executable;
}

struct cause {
    char text[512];
    size_t same_length; /* The rest of the text is an example, which differs from time to time. */
};

static struct cause cause_of(const struct executable *now, const struct version *before)
{
    struct cause cause;
    const char *function = tape_name_text(now->function);
    size_t i = 0;
    while (i < now->argument_count && i < before->argument_count &&
           array_types_are_equal(&now->arguments[i].type, &before->arguments[i].type))
        i++;
    if (now->argument_count != before->argument_count || i == now->argument_count) {
        snprintf(cause.text, sizeof(cause.text), "%.200s, with %s", function,
                 now->argument_count != before->argument_count ? "another number of arrays"
                                                               : "arrays of the same shapes");
        cause.same_length = strlen(cause.text);
        return cause;
    }
    const struct array_type *old = &before->arguments[i].type, *new = &now->arguments[i].type;
    struct string_view argument =
        view_after(view_of(tape_name_text(now->arguments[i].holder)), "/arguments/");
    cause.same_length = snprintf(
        cause.text, sizeof(cause.text), "%.100s, because the %s of %.100s changed", function,
        old->element == new->element ? "shape" : "dtype", argument.text ?: "an argument");
    snprintf(cause.text + cause.same_length, sizeof(cause.text) - cause.same_length,
             ", as from %.100s to %.100s", array_type_text(old).text, array_type_text(new).text);
    return cause;
}

static void put_clue(const struct executable *executable, const struct version *before)
{
    struct cause cause = cause_of(executable, before);
    tape_name stack = context_stack();
    uint64_t key = programs_key((struct string_view){cause.same_length, cause.text}, stack);
    struct tape_clue *clue = (void *)(uintptr_t)handles_get(&clues, key);
    if (!clue) {
        clue = malloc(sizeof(*clue));
        if (!clue || !handles_put(&clues, key, (uintptr_t)clue)) {
            free(clue);
            return;
        }
        *clue =
            (struct tape_clue){TAPE_RECOMPILATION, stack, .text = tape_intern_string(cause.text)};
    }
    clue->count++;
    clue->ns += executable->compile_ns;
    tape_put(TAPE_CLUE, clue);
}

/* Many functions share such a name, and are told apart by where they are called. */
static bool has_common_name(const struct executable *executable)
{
    struct string_view name = view_of(tape_name_text(executable->function));
    return executable->is_eager || view_has(name, "lambda") || view_has(name, "unnamed") ||
           view_has(name, "unknown") || view_has(name, "wrap");
}

void compilations_note_first_run(const struct executable *executable, int64_t site, int64_t calls)
{
    size_t size = executable->argument_count * sizeof(*executable->arguments);
    struct version *version = malloc(sizeof(*version) + size);
    if (!version || atomic_flag_test_and_set(&is_comparing)) {
        free(version);
        return;
    }
    *version = (struct version){calls, executable->argument_count};
    if (size)
        memcpy(version->arguments, executable->arguments, size);
    uint64_t key = programs_key(view_of(tape_name_text(executable->function)),
                                has_common_name(executable) ? site : 0);
    struct version *before = (void *)(uintptr_t)handles_get(&versions, key);
    /* Set-up often calls one function for each of many shapes, with no model's call between. */
    if (before && calls > before->calls)
        put_clue(executable, before);
    free(handles_put(&versions, key, (uintptr_t)version) ? before : version);
    atomic_flag_clear(&is_comparing);
}
