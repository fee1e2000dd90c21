#include "agent/tensorflow/functions.h"

#include "agent/tensorflow/purpose.h"
#include "agent/wire.h"
#include "tape/names.h"

#include <errno.h>
#include <stdatomic.h>

/* No op's type starts like this. */
#define FUNCTION_PREFIX "__"

/* Field numbers in function.proto, node_def.proto, op_def.proto and attr_value.proto. */
enum {
    FUNCTION_SIGNATURE = 1,
    FUNCTION_NODE = 3,
    SIGNATURE_RESULT = 3,
    NODE_NAME = 1,
    NODE_TYPE = 2,
    NODE_ATTRIBUTE = 5,
    ATTRIBUTE_VALUE = 2,
    VALUE_LIST = 1,
    VALUE_FUNCTION = 10,
    LIST_FUNCTION = 9,
    REFERENCE_NAME = 1,
};

enum {
    MAX_DEPTH = 32
};

/* By the id of the function's full name, which TensorFlow never gives twice. Zeros until known. */
static _Atomic struct function {
    uint8_t clues;
    bool has_results : 1, is_known : 1;
} functions[TAPE_MAX_NAMES];

struct reading {
    const struct tensorflow_api *tf;
    void *context, *status;
    int depth;
    tape_name *callers; /* `depth` of them */
};

static struct function look_up(struct reading reading, tape_name name);

/* __inference_train_step_123 is train_step, however often it has been traced. */
static tape_name shorten(const char *name)
{
    static const char prefix[] = "__inference_";
    if (strncmp(name, prefix, strlen(prefix)) == 0)
        name += strlen(prefix);
    const char *serial = strrchr(name, '_');
    bool has_serial = serial && serial > name && !serial[1 + strspn(serial + 1, "0123456789")];
    return tape_intern(name, has_serial ? (size_t)(serial - name) : strlen(name));
}

static unsigned clues_of_callee(struct reading reading, struct string_view name)
{
    if (!name.length || reading.depth == MAX_DEPTH)
        return 0;
    tape_name callee = tape_intern(name.text, name.length);
    /* A function may call itself. */
    for (int i = 0; i < reading.depth; i++) {
        if (reading.callers[i] == callee)
            return 0;
    }
    return look_up(reading, callee).clues;
}

static unsigned clues_of_references(struct reading reading, struct string_view message, int field)
{
    unsigned clues = 0;
    for (struct string_view reference; wire_next(&message, field, &reference);)
        clues |= clues_of_callee(reading, wire_first(reference, REFERENCE_NAME));
    return clues;
}

static unsigned clues_of_node(struct reading reading, struct string_view node)
{
    struct string_view type = wire_first(node, NODE_TYPE);
    unsigned clues = purpose_clues(wire_first(node, NODE_NAME), type);
    if (view_starts_with(type, FUNCTION_PREFIX))
        clues |= clues_of_callee(reading, type);
    for (struct string_view attribute; wire_next(&node, NODE_ATTRIBUTE, &attribute);) {
        struct string_view value = wire_first(attribute, ATTRIBUTE_VALUE);
        clues |= clues_of_references(reading, value, VALUE_FUNCTION) |
                 clues_of_references(reading, wire_first(value, VALUE_LIST), LIST_FUNCTION);
    }
    return clues;
}

static struct function read_function(struct reading reading, const char *name)
{
    const struct tensorflow_api *tf = reading.tf;
    struct function function = {.has_results = true, .is_known = true};
    struct tf_buffer *buffer = tf->TF_NewBuffer();
    tf->TFE_ContextGetFunctionDef(reading.context, name, buffer, reading.status);
    if (tf->TF_GetCode(reading.status) == 0) {
        struct string_view definition = {buffer->length, buffer->data}, part;
        struct string_view signature = wire_first(definition, FUNCTION_SIGNATURE);
        function.has_results = wire_next(&signature, SIGNATURE_RESULT, &part);
        while (wire_next(&definition, FUNCTION_NODE, &part))
            function.clues |= clues_of_node(reading, part);
    }
    tf->TF_DeleteBuffer(buffer);
    return function;
}

static struct function look_up(struct reading reading, tape_name name)
{
    struct function function = functions[name];
    if (!function.is_known) {
        reading.callers[reading.depth++] = name;
        function = read_function(reading, tape_name_text(name));
        functions[name] = function;
    }
    return function;
}

bool functions_is_one(const char *full_name)
{
    return strncmp(full_name, FUNCTION_PREFIX, strlen(FUNCTION_PREFIX)) == 0;
}

struct tape_span_begin functions_describe(const struct tensorflow_api *tf, void *context,
                                          const char *full_name)
{
    tape_name name = tape_intern_string(full_name);
    struct function function = functions[name];
    if (!function.is_known) {
        int saved_errno = errno;
        tape_name callers[MAX_DEPTH];
        struct reading reading = {tf, context, tf->TF_NewStatus(), 0, callers};
        function = look_up(reading, name);
        tf->TF_DeleteStatus(reading.status);
        errno = saved_errno;
    }
    return (struct tape_span_begin){.name = shorten(full_name),
                                    .kind = purpose_of(function.clues, function.has_results)};
}
