/* Runs the agent's C code between two of the job's bytecodes, where objects may be read. */
#pragma once

#include "agent/python/api.h"

/* `visit` runs with the GIL and a quiet interpreter. */
void python_set_safe_point(void (*visit)(void));

/* Has `visit` run soon. Needs no GIL, but briefly takes a lock of Python's if no request is open.
 * Before 3.12 only the main thread can run it. */
void python_request_safe_point(void);

/* Brackets any use of Python without the GIL. Enter gives the calling thread's state, or NULL if
 * it has none or Python is shutting down; leave is then not called. */
py_thread *python_enter_thread(void);
void python_leave_thread(py_thread *thread);

/* In the child of a fork. */
void python_safe_point_after_fork(void);
