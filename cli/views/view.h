/* A view, for the terminal and as JSON. */
#ifndef CLI_VIEWS_VIEW_H
#define CLI_VIEWS_VIEW_H

#include "cli/commands/view_options.h"
#include "cli/format/json.h"
#include "tfprof/model/device_use.h"

#include <stdio.h>

struct view_report {
    const struct view *view;
    const struct view_request *request;
    const struct profile *profile;
    const struct model *model; /* NULL unless the view is of it */
    struct model_use use;      /* of the model */
    int64_t step;              /* NONE for the mean */
    bool shows_all;
};

void view_print_text(FILE *out, const struct view_report *report);
void view_print_csv(FILE *out, const struct view_report *report);
cJSON *view_to_json(const struct view_report *report);

/* A row's distinct devices or op types, as `selection` says. The caller frees the array. */
const char **view_row_texts(const struct row *row, int selection);

/* For view_print_text(). `columns` has a bit for each selection in the table, and `has_true` says
 * that some have tfprof's faults corrected beside them. */
void view_print_preface(FILE *out, const struct view_report *report);
void view_print_notes(FILE *out, const struct view_report *report, unsigned columns, bool has_true);

#endif
