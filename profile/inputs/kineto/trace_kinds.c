#include "profile/inputs/kineto/trace_kinds.h"

#include "profile/model/values.h"

/* The most frequent come first. */
static const struct {
    const char *name;
    enum category category;
} categories[] = {
    {"cpu_op", CATEGORY_OP},
    {"cuda_runtime", CATEGORY_CALL},
    {"kernel", CATEGORY_KERNEL},
    {"user_annotation", CATEGORY_ANNOTATION},
    {"cuda_driver", CATEGORY_CALL},
    {"gpu_memcpy", CATEGORY_COPY},
    {"gpu_memset", CATEGORY_MEMSET},
    {"cuda_sync", CATEGORY_WAIT},
    {"python_function", CATEGORY_PYTHON_CALL},
    /* Kineto wrote these until 2022. */
    {"Operator", CATEGORY_OP},
    {"Runtime", CATEGORY_CALL},
    {"Kernel", CATEGORY_KERNEL},
    {"Memcpy", CATEGORY_COPY},
    {"Memset", CATEGORY_MEMSET},

    {"Op", CATEGORY_GRAPH_OP},
    {"Uncounted", CATEGORY_GRAPH_OP}, /* steptape's, for what tfprof leaves out */
    {"overhead", CATEGORY_OVERHEAD},
    {"gpu_user_annotation", CATEGORY_IGNORED},
    {"Trace", CATEGORY_IGNORED},
    {"cpu_instant_event", CATEGORY_IGNORED},
    {"external_correlation", CATEGORY_IGNORED},
    {"cuda_event", CATEGORY_IGNORED},
    {"cuda_profiler_range", CATEGORY_IGNORED},
    {"hardware_counters", CATEGORY_IGNORED},
    {"xpu_sync", CATEGORY_IGNORED},
    {"xpu_scope_profiler", CATEGORY_IGNORED},
    {"mtia_runtime", CATEGORY_FOREIGN_CALL},
    {"glow_runtime", CATEGORY_FOREIGN_CALL},
    {"hpu_op", CATEGORY_FOREIGN_CALL},
    {"xpu_runtime", CATEGORY_FOREIGN_CALL},
    {"xpu_driver", CATEGORY_FOREIGN_CALL},
    {"privateuse1_runtime", CATEGORY_FOREIGN_CALL},
    {"privateuse1_driver", CATEGORY_FOREIGN_CALL},
};

enum category trace_category_of(const struct trace_object *event)
{
    const char *name = trace_text(event, KEY_CATEGORY);
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        if (strcmp(name, categories[i].name) == 0)
            return categories[i].category;
    }
    return CATEGORY_UNKNOWN;
}

char *trace_tensorflow_device(const struct trace_object *event)
{
    /* tensorflow.python.client.timeline writes the first, tfprof the next two, and steptape's
     * drawing of their files the rest. */
    static const struct {
        const char *before, *after;
    } forms[] = {{"", " Compute"},
                 {"Op scheduling threads: ", ""},
                 {"Op execution threads: ", ""},
                 {"Stream: ", ""},
                 {"Copies: ", ""},
                 {"Other: ", ""}};
    if (strcmp(trace_text(event, KEY_PHASE), "M") != 0 ||
        strcmp(trace_text(event, KEY_NAME), "process_name") != 0)
        return NULL;
    const char *name = trace_text(event, KEY_ARGS_NAME);
    for (size_t i = 0, length = strlen(name); i < COUNT_OF(forms); i++) {
        size_t before = strlen(forms[i].before), after = strlen(forms[i].after);
        if (length > before + after && strncmp(name, forms[i].before, before) == 0 &&
            strcmp(name + length - after, forms[i].after) == 0)
            return must_format("%.*s", (int)(length - before - after), name + before);
    }
    return NULL;
}

struct peeker {
    struct trace_peek peek;
    bool has_device, has_graph_op;
};

static bool on_event(void *context, const struct trace_object *event)
{
    struct peeker *peeker = context;
    enum category category = strcmp(trace_text(event, KEY_PHASE), "X") == 0
                                 ? trace_category_of(event)
                                 : CATEGORY_UNKNOWN;
    char *device = trace_tensorflow_device(event);
    peeker->has_device |= device != NULL;
    peeker->has_graph_op |= category == CATEGORY_GRAPH_OP;
    free(device);
    if (category >= CATEGORY_OP && category <= CATEGORY_CALL) {
        peeker->peek.writer = TRACE_OF_PYTORCH;
        peeker->peek.pid = trace_text_as_number(event, KEY_PID, NONE);
    } else if (peeker->has_device && peeker->has_graph_op) {
        peeker->peek.writer = TRACE_OF_TENSORFLOW;
    }
    return !peeker->peek.writer;
}

static void on_header(void *context, const struct trace_object *header)
{
    ((struct peeker *)context)->peek.rank = trace_number(header, KEY_RANK, NONE);
}

struct trace_peek trace_peek(const char *path)
{
    struct peeker peeker = {.peek = {TRACE_OF_NEITHER, NONE, NONE}};
    struct trace_visitor visitor = {on_event, .header = on_header, .context = &peeker};
    struct trace_damage damage;
    struct error unused;
    trace_json_read(path, &visitor, &damage, &unused);
    return peeker.peek;
}
