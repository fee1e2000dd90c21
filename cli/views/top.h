/* One screen of `top`. */
#ifndef CLI_VIEWS_TOP_H
#define CLI_VIEWS_TOP_H

#include "cli/input/input.h"

/* These print on stdout. The input has at least one process. */
void top_print_text(const struct input *input);
void top_print_json(const struct input *input);

void top_print_csv(const struct input *input);

#endif
