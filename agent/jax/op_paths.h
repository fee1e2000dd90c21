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

/* The op "jit(train_step)/transpose(jvp(block0))/mlp/tanh" has the scope
 * "train_step/gradients/block0/mlp", and the type "tanh". The type may be empty. */
struct op_path op_path_of(struct string_view function, enum tape_pass pass,
                          struct string_view op_name);
struct string_view op_path_type(struct string_view op_name);

/* Such as "train_step/outputs". */
struct op_path op_path_joining(struct string_view first, struct string_view second);

/* "state.params['dense']['kernel']" gives "train_step/arguments/state/params". A holder for each
 * leaf would hide what the large ones are. */
struct op_path op_path_of_argument(struct string_view function, struct string_view argument);
