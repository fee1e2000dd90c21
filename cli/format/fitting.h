/* Prints text within a number of columns, by shortening or wrapping it. The text must already have
 * been through text_make_safe(). */
#pragma once

#include <stdio.h>

/* Leaves out the middle if it must, since names differ at both ends. Returns the width printed. */
int fit_shortened(FILE *out, const char *text, int room);

/* The same for a node's path, which may end with its source, as in "Model/mlp/aten::mm (a.py:3)".
 * It leaves out whole outer modules, and keeps as many inner ones as fit. */
void fit_path(FILE *out, const char *text, int room);

/* The room in which fit_path() keeps both the op and the source. It is 0 without a source. */
int fit_room_for_source(const char *text);

/* Goes on from `column`, breaks lines at spaces, and starts the later ones at `indent`. A word or
 * a `command` is never broken, so that it can be copied. With a width of 0 it breaks nothing. */
void fit_wrapped(FILE *out, const char *text, int column, int indent, int width);

/* Prints a name in as many lines of `room` columns as it needs, the later ones after `indent`
 * spaces. It breaks after a slash or at a space where it can. */
void fit_broken(FILE *out, const char *text, int indent, int room);
