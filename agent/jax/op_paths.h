/* Turns the names that JAX gives to ops and arguments into paths of nodes. */
#pragma once

#include "agent/string_view.h"
#include "tape/records.h"

struct op_path {
    char text[512];
    size_t length;
};

/* Adds a part after a slash. One that does not fit is left out. */
void op_path_add(struct op_path *path, struct string_view part);

/* The function of a module: "jit_train_step" gives "train_step". */
struct string_view op_path_function(struct string_view module);

enum tape_pass op_path_pass(struct string_view op_name);

/* "jit(train_step)/transpose(jvp(block0))/mlp/dot_general" gives
 * "train_step/gradients/block0/mlp/dot_general". */
struct op_path op_path_of(struct string_view function, enum tape_pass pass,
                          struct string_view op_name);

/* The last part of a path. */
struct string_view op_path_type(const struct op_path *path);

/* "state.params['dense']['kernel']" gives "train_step/arguments/state/params". A holder for each
 * leaf would hide what the large ones are. */
struct op_path op_path_of_argument(struct string_view function, struct string_view argument);
