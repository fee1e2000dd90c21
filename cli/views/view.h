/* These print a view as a table, as CSV or as JSON. The JSON has tfprof's keys and figures, with
 * the true ones apart under "corrected". The table has a screen of the most expensive rows, unless
 * all are asked for or a filter has chosen them. */
#ifndef CLI_VIEWS_VIEW_H
#define CLI_VIEWS_VIEW_H

#include "cli/format/json.h"
#include "tfprof/views/view.h"

void view_print_text(FILE *out, const struct view *view, bool shows_all);
void view_print_csv(FILE *out, const struct view *view);
cJSON *view_to_json(const struct view *view);

/* Returns a row's distinct devices or op types, as `selection` says. The caller frees the array. */
const char **view_row_texts(const struct row *row, int selection);

/* view_print_text() puts these around its table. `columns` has a bit for each selection in that,
 * and `has_true` says that some have tfprof's faults corrected beside them. */
void view_print_preface(FILE *out, const struct view *view);
void view_print_notes(FILE *out, const struct view *view, unsigned columns, bool has_true);

#endif
