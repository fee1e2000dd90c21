/* Notices the exception that ends the job. */
#pragma once

#include "agent/python/frames.h"

/* Has `report` called at most once, with the GIL and a quiet interpreter, before the traceback is
 * printed. Needs the GIL. */
void python_watch_for_fatal_error(void (*report)(py_object *error));

/* Whether `test` holds for the exception, or for one that led to it. */
bool python_error_has_cause(py_object *error, bool (*test)(py_object *error));

/* The first argument of the exception, if that is a string; otherwise empty. */
const char *python_error_message(py_object *error);

/* The exception that the calling thread is handling, or NULL. It is borrowed. */
py_object *python_handled_error(void);

/* The frames that an exception has come through, outermost first. Returns how many were stored.
 * They do not lead to their callers. */
size_t python_error_frames(py_object *error, const py_frame **frames, size_t room);
