/* Describes the inputs of ops. Needs calibrated tensors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* c10::ArrayRef<const c10::IValue> */
struct inputs {
    const struct value *values;
    size_t count;
};

/* Puts a TAPE_SHAPES if any input is a tensor. Takes no lock and does not allocate. */
void shapes_put(struct inputs inputs);

/* Calls an op on known tensors, so that its callback can check how we read inputs. */
void shapes_run_probe(void *library);
bool shapes_are_of_probe(struct inputs inputs);
