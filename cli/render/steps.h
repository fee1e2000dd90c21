/* A row for each step, on stdout. */
#ifndef CLI_RENDER_STEPS_H
#define CLI_RENDER_STEPS_H

#include "profile/inputs/input.h"

void steps_print_text(const struct input *input, bool is_split);
void steps_print_json(const struct input *input);
void steps_print_csv(const struct input *input);

#endif
