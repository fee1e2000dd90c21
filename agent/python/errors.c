/* An audit hook sees the exception without replacing sys.excepthook, which the job may also set. */
#include "agent/python/errors.h"

#include "agent/python/files.h"
#include "agent/python/frames.h"
#include "agent/python/objects.h"

#include <errno.h>
#include <limits.h>

enum {
    MAX_CAUSES = 32,
    MAX_TRACEBACK_FRAMES = 12 /* that the traceback module stacks up to print one */
};

static void (*reporter)(py_object *error);

static bool is_in_file(const py_frame *frame, const char *ending)
{
    struct python_characters file = python_characters(python_frame_file(frame));
    char path[PATH_MAX];
    if (file.width != 1)
        python_file_path(path, python_frame_file(frame));
    const char *text = file.width == 1 ? file.data : path;
    size_t length = strlen(text), ending_length = strlen(ending);
    return length >= ending_length && strcmp(text + length - ending_length, ending) == 0;
}

/* C code may print an exception and carry on, and so does an interactive prompt. */
static bool is_leaving_main(const py_frame *top)
{
    static struct python_name inspect = {.text = "inspect"};
    py_object *stays = python_attribute(py.PySys_GetObject("flags"), &inspect);
    return !top && !py.PySys_GetObject("ps1") && (!stays || py.PyLong_AsLong(stays) == 0);
}

/* A child of multiprocessing catches its fatal exception, formats the traceback and exits. */
static bool is_leaving_child(const py_frame *top)
{
    const py_frame *frame = top;
    for (int i = 0; frame && i < MAX_TRACEBACK_FRAMES && is_in_file(frame, "/traceback.py"); i++)
        frame = python_frame_caller(frame);
    if (!frame || frame == top)
        return false;
    return (python_frame_is_named(frame, "_bootstrap") &&
            is_in_file(frame, "/multiprocessing/process.py")) ||
           (python_frame_is_named(frame, "_wrap") &&
            is_in_file(frame, "/torch/multiprocessing/spawn.py"));
}

static void report_once(py_object *error)
{
    void (*report)(py_object *) = reporter;
    reporter = NULL;
    report(error);
}

py_object *python_handled_error(void)
{
    py_object *type, *error, *traceback;
    py.PyErr_GetExcInfo(&type, &error, &traceback);
    py.Py_DecRef(type);
    py.Py_DecRef(error); /* the thread still holds it */
    py.Py_DecRef(traceback);
    return error == py._Py_NoneStruct ? NULL : error;
}

static void report_handled_error(void)
{
    py_object *error = python_handled_error();
    if (error)
        report_once(error);
}

static int on_audit_event(const char *event, py_object *arguments, void *context)
{
    (void)context;
    /* The second is raised when a traceback's frames are read. */
    bool is_uncaught = strcmp(event, "sys.excepthook") == 0;
    if (!reporter || (!is_uncaught && strcmp(event, "object.__getattr__") != 0))
        return 0;
    const py_frame *top = python_top_frame(py.PyGILState_GetThisThreadState());
    if (!is_uncaught && !is_leaving_child(top))
        return 0;
    int saved_errno = errno;
    struct python_quiet quiet = python_begin_quiet();
    if (!is_uncaught)
        report_handled_error();
    else if (is_leaving_main(top))
        report_once(python_item(arguments, 2)); /* after the hook and the type */
    python_end_quiet(quiet);
    errno = saved_errno;
    return 0;
}

void python_watch_for_fatal_error(void (*report)(py_object *error))
{
    reporter = report;
    if (py.PySys_AddAuditHook(on_audit_event, NULL) != 0)
        py.PyErr_Clear();
}

static bool is_exception(py_object *object)
{
    return python_is_instance(object, *(py_object **)py.PyExc_BaseException);
}

bool python_error_has_cause(py_object *error, bool (*test)(py_object *error))
{
    for (int i = 0; i < MAX_CAUSES && is_exception(error); i++) {
        if (test(error))
            return true;
        py_object *cause = py.PyException_GetCause(error);
        error = cause ? cause : py.PyException_GetContext(error);
        py.Py_DecRef(error); /* the later exception still holds it */
    }
    return false;
}

const char *python_error_message(py_object *error)
{
    /* The start of a PyBaseExceptionObject. */
    struct exception {
        py_object object, *dict, *arguments;
    };
    const char *text = python_text(python_item(((struct exception *)error)->arguments, 0));
    return text ? text : "";
}

size_t python_error_frames(py_object *error, const py_frame **frames, size_t room)
{
    /* The starts of a PyTracebackObject, and from 3.11 of a PyFrameObject. */
    struct traceback {
        py_object object;
        struct traceback *next;
        struct frame_object {
            py_object object, *caller;
            const py_frame *frame;
        } * frame;
    } *first = is_exception(error) ? (struct traceback *)py.PyException_GetTraceback(error) : NULL;
    py.Py_DecRef((py_object *)first); /* the exception still holds it */
    size_t count = 0;
    for (struct traceback *entry = (py_object *)first == py._Py_NoneStruct ? NULL : first;
         entry && entry->frame && count < room; entry = entry->next)
        frames[count++] = py.minor_version > 10 ? entry->frame->frame : (py_frame *)entry->frame;
    return count;
}
