/* Prints the critical path of one step on stdout, as a table, JSON or CSV. Each has a row for each
 * node on the path, and JSON also has the path's links in order. */
#pragma once

#include "profile/analysis/critical_path.h"

struct path_report {
    const struct profile *profile;
    const struct detail *step;
    struct critical_path path;
    struct path_row *rows, all; /* `all` is the sum of the rows. */
};

void path_print_text(const struct path_report *report, bool shows_all);
void path_print_json(const struct path_report *report);
void path_print_csv(const struct path_report *report);
