/* Tells the user's own source files from those of libraries and code generators. */
#pragma once

#include "agent/python/frames.h"

/* Notes where Python and `framework`, which is "torch" or "jax", are installed. Needs the GIL, and
 * comes before the rest. */
void python_find_libraries(const char *framework);

/* Writes a name as UTF-8, cut to fit `size` bytes. Needs no GIL. */
void python_name_text(char *text, size_t size, struct python_characters name);

/* The same for a code object's file name, into PATH_MAX bytes. */
void python_file_path(char *path, py_object *file);

enum python_origin {
    PYTHON_USERS,
    PYTHON_PACKAGE, /* installed, and not the framework */
    PYTHON_FRAMEWORK,
    PYTHON_STANDARD, /* Python's own library, or code that came from no file */
};

/* Also changes `path`, of PATH_MAX bytes, into what stacks show: a notebook's cell gets its name,
 * and an installed file loses the folder of packages, as in "transformers/trainer.py". */
enum python_origin python_origin_of(char *path);

/* The part of `path` below PyTorch's folder, or NULL if it lies elsewhere. */
const char *python_path_in_torch(const char *path);
