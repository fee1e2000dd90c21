#include "agent/tensorflow/kernels.h"

#include "agent/addresses.h"
#include "agent/readable.h"
#include "agent/returned_objects.h"
#include "agent/symbols.h"
#include "agent/tensorflow/cxx.h"
#include "agent/tensorflow/libraries.h"
#include "tape/names.h"
#include "tape/warnings.h"

#include <errno.h>

#define TRACE_STRING "_ZNK10tensorflow8OpKernel11TraceStringB5cxx11ERKNS_15OpKernelContextEb"
#define OPERATOR_DELETE "_ZdlPv"

enum {
    NOT_FOUND_YET = 0,
    UNKNOWN_LAYOUT = -1,
    CLASS_CACHE_BITS = 10,
};

struct names {
    struct string_view name, type;
};

/* Their accessors are inline, so we look for them in the first kernel of each function. */
static const void *_Atomic compute_functions[MAX_HOOKED_FUNCTIONS];
static _Atomic ptrdiff_t names_offsets[MAX_HOOKED_FUNCTIONS];

static bool spells(struct string_view view, const char *text)
{
    return is_readable(view.text, view.length) && memcmp(view.text, text, view.length) == 0;
}

static ptrdiff_t search(const char *kernel, const struct cxx_string *both)
{
    size_t size = readable_words(kernel) * sizeof(void *);
    for (size_t at = sizeof(void *); at + sizeof(struct names) <= size; at += sizeof(void *)) {
        struct names names;
        memcpy(&names, kernel + at, sizeof(names));
        if (names.name.length && names.name.length < both->length &&
            names.type.length == both->length - names.name.length - 1 &&
            spells(names.name, both->text) &&
            spells(names.type, both->text + names.name.length + 1))
            return (ptrdiff_t)at;
    }
    return UNKNOWN_LAYOUT;
}

/* TraceString gives "name:Type". */
static ptrdiff_t find_names(const void *compute, const void *kernel, const void *context)
{
    void (*trace_string)(void *result, const void *, const void *, bool) =
        symbols_find(TRACE_STRING, compute);
    void (*release)(void *) = symbols_find(OPERATOR_DELETE, compute);
    if (!trace_string || !release)
        return UNKNOWN_LAYOUT;
    struct cxx_string both;
    CALL_RETURNING_OBJECT(trace_string, &both, kernel, context, false);
    ptrdiff_t offset = search(kernel, &both);
    if (both.text != both.short_text)
        release(both.text);
    return offset;
}

static ptrdiff_t calibrate(const void *compute, const void *kernel, const void *context)
{
    static _Atomic bool has_warned;
    int saved_errno = errno;
    ptrdiff_t offset = find_names(compute, kernel, context);
    if (offset == UNKNOWN_LAYOUT && !atomic_exchange(&has_warned, true))
        tape_warn("TensorFlow ops are not recorded: this version of TensorFlow is not supported "
                  "(its OpKernel has an unknown layout)");
    errno = saved_errno;
    return offset;
}

enum kernel_role {
    ORDINARY,
    CALLS_FUNCTION,
    WAITS_FOR_INPUT,
    ROLE_MASK = 3,
};

/* By class, because XLA runs a compiled function under the same op types, with no nodes inside. */
static enum kernel_role role_of_class(const char *const *type_info)
{
    static const char *const calling[] = {
        "6CallOpE",        "17PartitionedCallOpE",
        "12RemoteCallOpE", "18SymbolicGradientOpE",
        "4IfOpE",          "6CaseOpE",
        "7WhileOpE",       "5ForOpE",
    };
    const char *name = type_info ? type_info[1] : "";
    for (size_t i = 0; i < sizeof(calling) / sizeof(*calling); i++) {
        if (strstr(name, "N10tensorflow") && strstr(name, calling[i]))
            return CALLS_FUNCTION;
    }
    return strstr(name, "IteratorGetNext") || strstr(name, "Dequeue") ? WAITS_FOR_INPUT : ORDINARY;
}

static enum kernel_role role_of(const void *kernel)
{
    /* Addresses of virtual tables, with the answer in the lowest bits. */
    static _Atomic uintptr_t known[1 << CLASS_CACHE_BITS];
    const void *const *table = *(const void *const *const *)kernel;
    _Atomic uintptr_t *slot = &known[hash_address((uintptr_t)table, CLASS_CACHE_BITS)];
    uintptr_t entry = atomic_load_explicit(slot, memory_order_relaxed);
    if ((entry & ~(uintptr_t)ROLE_MASK) != (uintptr_t)table) {
        entry = (uintptr_t)table | role_of_class(table[-1]);
        atomic_store_explicit(slot, entry, memory_order_relaxed);
    }
    return entry & ROLE_MASK;
}

bool kernels_wait_for_input(const void *kernel)
{
    return role_of(kernel) == WAITS_FOR_INPUT;
}

bool kernels_describe(const void *compute, const void *kernel, const void *context,
                      struct tape_span_begin *span)
{
    int slot = slot_of_function(compute_functions, compute);
    ptrdiff_t offset = slot < 0 ? UNKNOWN_LAYOUT : names_offsets[slot];
    if (offset == NOT_FOUND_YET)
        names_offsets[slot] = offset = calibrate(compute, kernel, context);
    if (offset == UNKNOWN_LAYOUT)
        return false;
    struct names names;
    memcpy(&names, (const char *)kernel + offset, sizeof(names));
    span->name = tape_intern(names.name.text, names.name.length);
    span->domain = tape_intern(names.type.text, names.type.length);
    span->kind = role_of(kernel) == CALLS_FUNCTION ? TAPE_SPAN_CALLING_NODE : TAPE_SPAN_GRAPH_NODE;
    return true;
}
