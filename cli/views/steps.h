/* A row for each step, on stdout. */
#ifndef CLI_VIEWS_STEPS_H
#define CLI_VIEWS_STEPS_H

#include "cli/format/json.h"
#include "cli/input/input.h"

void steps_print_text(const struct input *input, bool is_split);
void steps_print_json(const struct input *input);
void steps_print_csv(const struct input *input);

/* "steps" and "set_apart". A summary goes without the details. */
void steps_add_json(cJSON *process, const struct profile *profile, bool with_details);

#endif
