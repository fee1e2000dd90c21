/* The part of PJRT's C API that the agent uses. JAX reaches its CUDA plugin only through that API.
 *
 * A plugin gives a table of functions. Each takes one struct of arguments, and returns an error or
 * NULL. Within a major version, the table and the structs grow only at their ends. */
#pragma once

#include "agent/string_view.h"

#include <stdint.h>

typedef struct pjrt_buffer pjrt_buffer;
typedef struct pjrt_device pjrt_device;
typedef struct pjrt_error pjrt_error;
typedef struct pjrt_event pjrt_event;
typedef struct pjrt_loaded pjrt_loaded;         /* PJRT_LoadedExecutable */
typedef struct pjrt_executable pjrt_executable; /* what such a one was loaded from */

typedef pjrt_error *pjrt_function(void *arguments);

/* Places in the table, under PJRT's own names. */
enum pjrt_slot {
    PJRT_ERROR_DESTROY = 0,
    PJRT_ERROR_MESSAGE = 1,
    PJRT_ERROR_GET_CODE = 2,
    PJRT_EVENT_DESTROY = 5,
    PJRT_EVENT_IS_READY = 6,
    PJRT_EVENT_ERROR = 7,
    PJRT_EVENT_AWAIT = 8,
    PJRT_EVENT_ON_READY = 9,
    PJRT_CLIENT_CREATE = 10,
    PJRT_CLIENT_COMPILE = 20,
    PJRT_CLIENT_BUFFER_FROM_HOST_BUFFER = 22,
    PJRT_DEVICE_LOCAL_HARDWARE_ID = 31,
    PJRT_DEVICE_MEMORY_STATS = 34,
    PJRT_MEMORY_KIND = 36,
    PJRT_MEMORY_ADDRESSABLE_BY_DEVICES = 39,
    PJRT_EXECUTABLE_DESTROY = 40,
    PJRT_EXECUTABLE_NAME = 41,
    PJRT_EXECUTABLE_SIZE_OF_GENERATED_CODE_IN_BYTES = 45,
    PJRT_EXECUTABLE_GET_COST_ANALYSIS = 46,
    PJRT_EXECUTABLE_OUTPUT_MEMORY_KINDS = 47,
    PJRT_EXECUTABLE_OPTIMIZED_PROGRAM = 48,
    PJRT_LOADED_EXECUTABLE_DESTROY = 50,
    PJRT_LOADED_EXECUTABLE_GET_EXECUTABLE = 51,
    PJRT_LOADED_EXECUTABLE_ADDRESSABLE_DEVICES = 52,
    PJRT_LOADED_EXECUTABLE_EXECUTE = 55,
    PJRT_EXECUTABLE_DESERIALIZE_AND_LOAD = 56,
    PJRT_BUFFER_DESTROY = 58,
    PJRT_BUFFER_ELEMENT_TYPE = 59,
    PJRT_BUFFER_DIMENSIONS = 60,
    PJRT_BUFFER_DEVICE = 65,
    PJRT_BUFFER_DELETE = 67,
    PJRT_BUFFER_IS_DELETED = 68,
    PJRT_BUFFER_COPY_TO_DEVICE = 69,
    PJRT_BUFFER_TO_HOST_BUFFER = 70,
    PJRT_BUFFER_READY_EVENT = 72,
    PJRT_COMPILE = 89,
    PJRT_EXECUTABLE_OUTPUT_ELEMENT_TYPES = 90,
    PJRT_EXECUTABLE_OUTPUT_DIMENSIONS = 91,
    PJRT_BUFFER_COPY_TO_MEMORY = 92,
    PJRT_EXECUTABLE_GET_COMPILED_MEMORY_STATS = 96,
    /* The oldest plugins that we know end before the rest. */
    PJRT_CLIENT_CREATE_UNINITIALIZED_BUFFER = 112,
    PJRT_CLIENT_LOAD = 129,
    PJRT_MOST_SLOTS = 1024
};

enum {
    PJRT_MAJOR_VERSION = 0,
    PJRT_OLDEST_MINOR_VERSION = 58,
    PJRT_RESOURCE_EXHAUSTED = 8, /* an error's code */
};

struct pjrt_extension {
    size_t size;
    int type;
    const struct pjrt_extension *next;
};

/* It starts every struct of arguments. */
struct pjrt_header {
    size_t size;
    const struct pjrt_extension *extensions;
};

struct pjrt_api {
    struct pjrt_header header;
    struct {
        struct pjrt_header header;
        int major, minor;
    } version;
    pjrt_function *slots[PJRT_MOST_SLOTS]; /* as far as the header's size says */
};

struct pjrt_named_value {
    struct pjrt_header header;
    const char *name;
    size_t name_length;
    enum {
        PJRT_INTEGER_VALUE = 1,
        PJRT_FLOAT_VALUE = 3
    } type;
    union {
        int64_t integer;
        float real;
    };
    size_t count;
};

/* The plugin's own table. Its functions have none of our hooks. */
extern const struct pjrt_api *pjrt;

static inline pjrt_error *pjrt_call(enum pjrt_slot slot, void *arguments)
{
    return pjrt->slots[slot](arguments);
}

/* Most questions take one object, and give a few words. A plugin refuses a struct that is smaller
 * than its own, so this has room for members that later versions add. */
struct pjrt_question {
    struct pjrt_header header;
    const void *object;
    union pjrt_word {
        void *pointer;
        int64_t integer;
        size_t count;
        int small;
        bool flag;
    } answer[48];
};

/* Returns false, with an answer of zeros, if the plugin refuses. */
bool pjrt_ask(enum pjrt_slot slot, const void *object, struct pjrt_question *question);

/* The first word of the answer. */
union pjrt_word pjrt_get(enum pjrt_slot slot, const void *object);

/* For an answer that is a pointer and a length. It is empty if the plugin refuses. */
struct string_view pjrt_get_text(enum pjrt_slot slot, const void *object);

/* NULL if there is no such value. */
const struct pjrt_named_value *pjrt_find_value(const struct pjrt_named_value *values, size_t count,
                                               const char *name);

/* For the few functions that return no error of their own. The first takes NULL. */
void pjrt_destroy_error(pjrt_error *error);
struct string_view pjrt_error_message(const pjrt_error *error);

/* The error that an event has ended with, or NULL. It does not wait. The caller destroys it. */
pjrt_error *pjrt_event_failure(pjrt_event *event);
