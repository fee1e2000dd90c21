/* Prints one screen of `top` on stdout: a row of recent figures for each process and device, and
 * the top nodes of the latest step. The input has at least one process. */
#pragma once

#include "cli/input/input.h"

void top_print_text(const struct input *input);
void top_print_json(const struct input *input);
void top_print_csv(const struct input *input);
