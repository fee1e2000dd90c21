#include "agent/python/api.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

struct python_api py;

/* A host that embeds Python may have loaded it privately. */
static void *find(void *library, const char *symbol)
{
    void *found = dlsym(RTLD_DEFAULT, symbol);
    return found ? found : dlsym(library, symbol);
}

bool python_is_running(void *library)
{
    int (*is_initialized)(void) = find(library, "Py_IsInitialized");
    int (*holds_gil)(void) = find(library, "PyGILState_Check");
    return is_initialized && holds_gil && is_initialized() && holds_gil();
}

const char *python_load_api(void *library)
{
    bool is_complete = true;
#define LOAD_OBJECT(name) is_complete &= (py.name = find(library, #name)) != NULL;
#define LOAD_FUNCTION(result, name, ...) LOAD_OBJECT(name)
    PYTHON_FUNCTIONS(LOAD_FUNCTION)
    PYTHON_OBJECTS(LOAD_OBJECT)
    if (!is_complete)
        return "this Python lacks part of the C API of 3.10 to 3.14";

    py_object *version = py.PySys_GetObject("hexversion");
    py_object *flags = py.PySys_GetObject("abiflags");
    const char *letters = flags ? py.PyUnicode_AsUTF8(flags) : NULL;
    if (!version || !letters)
        return "this Python does not tell its version";
    if (strchr(letters, 't'))
        return "free-threaded Python is not supported";
    py.minor_version = (int)(py.PyLong_AsLong(version) >> 16) - (3 << 8);
    if (py.minor_version >= 12)
        py.add_pending_call_for_any_thread = find(library, "_PyEval_AddPendingCall");
    return NULL;
}
