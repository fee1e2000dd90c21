/* Tells the user's own source files from those of libraries and code generators. */
#pragma once

#include "agent/python/api.h"

/* Notes where Python and `framework` are installed. Needs the GIL, and comes before the rest. */
void python_find_libraries(const char *framework);

/* Writes a code object's file name as UTF-8, cut to fit PATH_MAX bytes. Needs no GIL. */
void python_file_path(char *path, py_object *file);

bool python_is_users_file(const char *path);

/* The part of `path` below the framework's folder, or NULL if it lies elsewhere. */
const char *python_path_in_framework(const char *path);
