/* This gives the report its tables of nodes, modules and kernels, from the views that `show`
 * prints. */
#include "cli/report/sections.h"
#include "profile/base/labels.h"
#include "tfprof/views/view.h"

enum {
    MOST_ROWS = 4000,
    LEAST_ROWS = 10,
};

struct line {
    const char *name;
    const int64_t *figures; /* An enum figure is the index. */
};

static int longest_first(const void *a, const void *b)
{
    const struct line *x = a, *y = b;
    return ORDER(y->figures[FIGURE_ACCELERATOR], x->figures[FIGURE_ACCELERATOR])
               ?: ORDER(y->figures[FIGURE_CPU], x->figures[FIGURE_CPU]) ?: strcmp(x->name, y->name);
}

/* Frees the lines. */
static cJSON *table_json(const struct sheet *sheet, const struct view *view, struct line *lines)
{
    static const enum figure columns[] = {FIGURE_ACCELERATOR, FIGURE_CPU, FIGURE_EXEC_COUNT,
                                          FIGURE_REQUESTED};
    array_sort(lines, longest_first);
    int64_t shown = MIN(arrlen(lines), sheet_limit(sheet, MOST_ROWS, LEAST_ROWS));
    cJSON *table = cJSON_CreateObject();
    json_add_integer(table, "device", view->rows->total.exact[FIGURE_ACCELERATOR]);
    json_add_integer(table, "host", view->rows->total.exact[FIGURE_CPU]);
    json_add_integer(table, "unlisted", arrlen(lines) - shown);
    cJSON *rows = cJSON_AddArrayToObject(table, "rows");
    for (int64_t i = 0; i < shown; i++) {
        cJSON *row = cJSON_CreateArray();
        json_append_text(row, text_label("%s", lines[i].name).text);
        for (size_t column = 0; column < COUNT_OF(columns); column++)
            cJSON_AddItemToArray(row, json_integer(lines[i].figures[columns[column]]));
        cJSON_AddItemToArray(rows, row);
    }
    arrfree(lines);
    return table;
}

static struct view view_of(const struct sheet *sheet, enum view_kind kind)
{
    return view_create(sheet->profile, sheet->model, kind, NONE, &view_defaults);
}

cJSON *section_tables(const struct sheet *sheet)
{
    struct view scopes = view_of(sheet, VIEW_SCOPE), launched = view_of(sheet, VIEW_KERNEL);
    struct line *nodes = NULL, *modules = NULL, *kernels = NULL;
    for (int64_t i = 1; i < arrlen(scopes.rows); i++) {
        const struct row *row = &scopes.rows[i];
        if (row->members)
            arrput(nodes, ((struct line){row->name, row->own.exact}));
        if (i + 1 < arrlen(scopes.rows) && row[1].parent == i)
            arrput(modules, ((struct line){row->name, row->total.exact}));
    }
    array_for_each (row, launched.rows) {
        if (row->depth == 1)
            arrput(kernels, ((struct line){row->name, row->total.exact}));
    }
    cJSON *tables = cJSON_CreateObject();
    json_add_integer(tables, "steps", sheet->profile->steps ? scopes.graph->exact_steps : 0);
    json_add(tables, "nodes", table_json(sheet, &scopes, nodes));
    json_add(tables, "modules", table_json(sheet, &scopes, modules));
    json_add(tables, "kernels", table_json(sheet, &launched, kernels));
    view_free(&scopes);
    view_free(&launched);
    return tables;
}
