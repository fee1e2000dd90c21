#include "agent/python/layout.h"

#include "agent/addresses.h"
#include "agent/python/frames.h"
#include "agent/python/objects.h"
#include "agent/readable.h"

#include <string.h>

enum {
    OLDEST_MINOR = 10,
    NEWEST_MINOR = 14,
    MAX_HIDDEN_FRAMES = 4 /* in a row: the interpreter's own, which the C API does not show */
};

/* From each version's headers, for 64-bit Linux, in the order of the struct's members. */
static const struct python_layout layouts[] = {
    [10 - OLDEST_MINOR] = {24, -1, 24, 32, 352, 96, 0, 104, 112, 120, 40, 16, 36, 0, 48, 72, 88,
                           28},
    [11 - OLDEST_MINOR] = {56, 8, 48, 32, 72, 56, 69, 112, 120, 136, 72, 56, 48, 184, 48, 72, 0, 0},
    [12 - OLDEST_MINOR] = {56, 0, 8, 0, 72, 56, 70, 112, 120, 136, 68, 52, 48, 192, 40, 56, 0, 0},
    [13 - OLDEST_MINOR] = {72, -1, 8, 0, 72, 56, 70, 112, 120, 136, 68, 52, 48, 200, 40, 56, 0, 0},
    [14 - OLDEST_MINOR] = {72, -1, 8, 0, 80, 56, 74, 112, 120, 136, 68, 52, 48, 208, 40, 56, 0, 0},
};

static bool strings_fit(void)
{
    static struct python_name narrow = {.text = "steptape"}, wide = {.text = "\u20ac\u20ac"};
    if (!python_string(&narrow) || !python_string(&wide))
        return false;
    struct python_characters ascii = python_characters(narrow.string);
    struct python_characters other = python_characters(wide.string);
    return ascii.width == 1 && ascii.count == strlen(narrow.text) &&
           ascii.data == python_text(narrow.string) && other.width == 2 && other.count == 2 &&
           is_readable(other.data, 4) && memcmp(other.data, u"\u20ac\u20ac", 4) == 0;
}

/* Code objects have only built-in attributes, so no bytecode runs. */
static bool member_fits(py_object *code, struct python_name *name, size_t offset, bool is_number)
{
    py_object *value = python_string(name) ? py.PyObject_GenericGetAttr(code, name->string) : NULL;
    bool fits = value && (is_number ? py.PyLong_AsLong(value) == int32_at(code, offset)
                                    : value == pointer_at(code, offset));
    py.Py_DecRef(value);
    return fits;
}

static bool cells_fit(py_object *code)
{
    static struct python_name cells = {.text = "co_cellvars"}, local_count = {.text = "co_nlocals"};
    return !python_layout.cells ||
           (member_fits(code, &cells, python_layout.cells, false) &&
            member_fits(code, &local_count, python_layout.local_count, true));
}

static bool code_fits(py_object *code)
{
    static struct python_name file = {.text = "co_filename"}, name = {.text = "co_name"},
                              line_table = {.text = "co_linetable"},
                              first_line = {.text = "co_firstlineno"},
                              argument_count = {.text = "co_argcount"},
                              keyword_count = {.text = "co_kwonlyargcount"},
                              flags = {.text = "co_flags"};
    return member_fits(code, &file, python_layout.file, false) &&
           member_fits(code, &name, python_layout.name, false) &&
           member_fits(code, &line_table, python_layout.line_table, false) &&
           member_fits(code, &first_line, python_layout.first_line, true) &&
           member_fits(code, &argument_count, python_layout.argument_count, true) &&
           member_fits(code, &keyword_count, python_keyword_count_offset(), true) &&
           member_fits(code, &flags, python_layout.flags, true) && cells_fit(code);
}

/* The nearest frame from `frame` outwards that runs `code`, or NULL. */
static const py_frame *find_frame(const py_frame *frame, py_object *code)
{
    for (int hidden = 0; hidden <= MAX_HIDDEN_FRAMES; hidden++) {
        if (!is_readable(frame, python_layout.locals + sizeof(void *)))
            break;
        if (python_frame_code(frame) == code)
            return python_frame_is_internal(frame) ? NULL : frame;
        frame = pointer_at(frame, python_layout.caller);
    }
    return NULL;
}

static bool line_fits(const py_frame *frame, py_object *shown)
{
    int64_t offset = python_frame_offset(frame);
    return offset >= 0 && offset < INT32_MAX &&
           python_frame_line(frame) == py.PyFrame_GetLineNumber(shown);
}

/* The import system's first argument is the name of a module that is being imported. JAX starts
 * outside any import, in a function whose first is the name of a plugin. */
static bool shows_argument(const py_frame *frame)
{
    if (!(python_frame_is_named(frame, "_find_and_load") ||
          python_frame_is_named(frame, "load_pjrt_plugin_dynamically")) ||
        !is_readable(python_reference_at(frame, python_layout.locals), sizeof(py_object)))
        return false;
    py_object *argument = python_frame_first_argument(frame);
    return argument && argument->type == py.PyUnicode_Type;
}

static bool frames_fit(void)
{
    const void *top = pointer_at(py.PyGILState_GetThisThreadState(), python_layout.top_frame);
    if (python_layout.top_frame_in_c_frame >= 0) {
        if (!is_readable(top, python_layout.top_frame_in_c_frame + sizeof(void *)))
            return false;
        top = pointer_at(top, python_layout.top_frame_in_c_frame);
    }
    const py_frame *frame = top;
    bool fits = true, has_argument = false;
    py_object *shown = py.PyEval_GetFrame();
    py.Py_IncRef(shown);
    while (shown && fits) {
        py_object *code = py.PyFrame_GetCode(shown);
        frame = find_frame(frame, code);
        fits = frame && code_fits(code) && line_fits(frame, shown);
        if (fits) {
            has_argument |= shows_argument(frame);
            frame = pointer_at(frame, python_layout.caller);
        }
        py_object *caller = py.PyFrame_GetBack(shown);
        py.Py_DecRef(code);
        py.Py_DecRef(shown);
        shown = caller;
    }
    py.Py_DecRef(shown);
    return fits && has_argument;
}

const char *python_choose_layout(void)
{
    if (py.minor_version < OLDEST_MINOR || py.minor_version > NEWEST_MINOR)
        return "only Python 3.10 to 3.14 is supported";
    python_layout = layouts[py.minor_version - OLDEST_MINOR];
    bool fits = strings_fit() && frames_fit();
    return fits ? NULL : "this Python's frames have an unknown layout";
}
