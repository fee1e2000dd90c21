/* This prints a view as a table, and chooses the rows and columns that fit a screen. */
#include "cli/format/table.h"
#include "cli/format/text.h"
#include "cli/views/caveats.h"
#include "cli/views/view.h"
#include "profile/frameworks/kernel_names.h"

#include <inttypes.h>

enum {
    ROWS_ON_A_SCREEN = 15,
    DEEPEST_INDENT = 24,
    TEXTS_IN_A_CELL = 3,
    SHAPES_OF_A_ROW = 3,
};

struct printer {
    const struct view *view;
    unsigned columns;
    bool shows_all, has_shares, lists_shapes;
    int cost; /* the figure by which rows earn their place on the screen */
    struct table table;
};

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char **view_row_texts(const struct row *row, int selection)
{
    const char **texts = NULL;
    array_for_each (member, row->members) {
        for (int64_t i = 0; selection == SELECT_OP_TYPES && i < arrlen((*member)->types); i++)
            arrput(texts, (*member)->types[i]);
        if (selection == SELECT_DEVICE && *(*member)->device)
            arrput(texts, (*member)->device);
    }
    array_sort(texts, by_text);
    int64_t count = 0;
    array_for_each (text, texts) {
        if (!count || strcmp(*text, texts[count - 1]) != 0)
            texts[count++] = *text;
    }
    if (texts)
        arrsetlen(texts, (size_t)count);
    return texts;
}

static struct short_text text_of(int figure, int64_t value)
{
    return figure_is_time(figure)        ? text_time(value)
           : figure_is_bytes(figure)     ? text_bytes(value)
           : figure == FIGURE_EXEC_COUNT ? text_count(value)
                                         : text_large_count(value);
}

/* By more than its rounding could explain. */
static bool misleads(const struct view *view, int figure)
{
    const struct amounts *total = &view->rows->total;
    return view->model && llabs(view_value(view, total, figure) - total->exact[figure]) >
                              total->exact[figure] / 20;
}

static unsigned default_columns(const struct view *view)
{
    const int64_t *total = view->rows->total.exact, *shown = view->rows->total.shown;
    if (view->kind == VIEW_KERNEL)
        return 1U << FIGURE_ACCELERATOR | 1U << FIGURE_EXEC_COUNT;
    if (view->model && !shown[FIGURE_EXEC] && !total[FIGURE_EXEC])
        return 1U << FIGURE_PARAMETERS | 1U << FIGURE_FLOAT_OPS;
    unsigned bytes = 1U << FIGURE_REQUESTED |
                     (view->kind == VIEW_OP && total[FIGURE_CPU] ? 1U << FIGURE_RESIDUAL : 0);
    bool has_bytes = total[FIGURE_REQUESTED] || shown[FIGURE_REQUESTED] || !total[FIGURE_EXEC];
    return (total[FIGURE_ACCELERATOR] ? 1U << FIGURE_ACCELERATOR : 0) |
           (total[FIGURE_CPU] ? 1U << FIGURE_CPU | 1U << FIGURE_EXEC_COUNT : 0) |
           (has_bytes ? bytes : 0);
}

static void add_headings(struct printer *printer)
{
    const char *headings[SELECT_COUNT] = {"total",      "device",    "host",     "runs",
                                          "requested",  "peak",      "residual", "output",
                                          "parameters", "float ops", "devices",  "op types"};
    if (printer->view->model) {
        headings[FIGURE_ACCELERATOR] = "accelerator";
        headings[FIGURE_CPU] = "cpu";
    }
    table_start_row(&printer->table);
    for (int i = 0; i < SELECT_COUNT; i++) {
        if (!(printer->columns >> i & 1))
            continue;
        table_add(&printer->table, headings[i]);
        if (printer->has_shares && figure_is_time(i))
            table_add_companion(&printer->table, "share");
        if (i < FIGURE_COUNT && misleads(printer->view, i))
            table_add_companion(&printer->table, "true");
        if (i == FIGURE_EXEC_COUNT && view_request_has(&printer->view->request, i))
            table_add_companion(&printer->table, "defined");
    }
    table_add(&printer->table, view_names[printer->view->kind]);
}

static void add_figure(struct printer *printer, const struct row *row, int figure)
{
    const struct view *view = printer->view;
    int64_t own = view_value(view, &row->own, figure),
            total = view_value(view, &row->total, figure);
    char both[2 * sizeof(struct short_text) + 4];
    snprintf(both, sizeof(both), "%s / %s", text_of(figure, own).text, text_of(figure, total).text);
    table_add(&printer->table, own && own != total ? both : text_of(figure, total).text);
    if (printer->has_shares && figure_is_time(figure))
        table_add(&printer->table,
                  text_percent(total, view_value(view, &view->rows->total, figure)).text);
    if (misleads(view, figure))
        table_add(&printer->table, text_of(figure, row->total.exact[figure]).text);
    if (figure == FIGURE_EXEC_COUNT && view_request_has(&printer->view->request, figure))
        table_add(&printer->table, text_count(row->total.definitions).text);
}

static void add_texts(struct printer *printer, const struct row *row, int selection)
{
    const char **texts = view_row_texts(row, selection);
    char *cell = must_format("%s", "");
    for (int64_t i = 0; i < MIN(arrlen(texts), TEXTS_IN_A_CELL + 1); i++)
        must_append(&cell, "%s%s", i ? "; " : "", i < TEXTS_IN_A_CELL ? texts[i] : "...");
    table_add(&printer->table, cell);
    free(cell);
    arrfree(texts);
}

static void add_row(struct printer *printer, const struct row *row, const char *name,
                    int64_t indent)
{
    table_start_row(&printer->table);
    for (int i = 0; i < SELECT_COUNT; i++) {
        if (printer->columns >> i & 1)
            (i < FIGURE_COUNT ? add_figure : add_texts)(printer, row, i);
    }
    const char *shape = printer->columns >> FIGURE_PARAMETERS & 1 && arrlen(row->members) == 1
                            ? row->members[0]->shape
                            : NULL;
    char *text = must_format("%*s%s%s%s%s", (int)MIN(indent, DEEPEST_INDENT), "", name,
                             shape ? " (" : "", shape ? shape : "", shape ? ")" : "");
    table_add(&printer->table, text);
    free(text);
}

static int compare_costs(const struct printer *printer, const struct amounts *x,
                         const struct amounts *y)
{
    const int figures[] = {printer->cost, FIGURE_EXEC, FIGURE_REQUESTED, FIGURE_PARAMETERS};
    int order = 0;
    for (size_t i = 0; !order && i < COUNT_OF(figures); i++)
        order = ORDER(view_value(printer->view, y, figures[i]),
                      view_value(printer->view, x, figures[i]));
    return order;
}

/* In the graph view every total on a long chain is nearly the whole, and says little. */
static int by_cost(const void *a, const void *b, void *context)
{
    const struct printer *printer = context;
    const struct row *x = *(const struct row *const *)a, *y = *(const struct row *const *)b;
    int order = printer->view->kind == VIEW_GRAPH ? compare_costs(printer, &x->own, &y->own)
                                                  : compare_costs(printer, &x->total, &y->total);
    return order ? order : ORDER(x, y);
}

static int by_cost_of_shapes(const void *a, const void *b, void *printer)
{
    const struct shape_use *x = a, *y = b;
    int order = compare_costs(printer, &x->amounts, &y->amounts);
    return order ? order : strcmp(x->shapes, y->shapes);
}

/* As rows of their own, since no column could hold them. */
static void add_shapes(struct printer *printer, const struct row *row, int64_t indent)
{
    struct shape_use *uses = view_shapes_of(printer->view, row);
    if (uses)
        qsort_r(uses, arrlen(uses), sizeof(*uses), by_cost_of_shapes, printer);
    int64_t count = arrlen(uses);
    if (!printer->shows_all && count > SHAPES_OF_A_ROW + 1) {
        for (; count > SHAPES_OF_A_ROW + 1; count--)
            amounts_add(&uses[SHAPES_OF_A_ROW].amounts, &uses[count - 1].amounts);
    }
    for (int64_t i = 0; i < count; i++) {
        char *name = i == SHAPES_OF_A_ROW && count < arrlen(uses)
                         ? must_format("of %td other shapes", arrlen(uses) - SHAPES_OF_A_ROW)
                         : must_format("of %s", uses[i].shapes);
        add_row(printer, &(struct row){.own = uses[i].amounts, .total = uses[i].amounts}, name,
                indent + 1);
        free(name);
    }
    arrfree(uses);
}

static int64_t lines_of(const struct printer *printer, const struct row *row)
{
    struct shape_use *uses = printer->lists_shapes ? view_shapes_of(printer->view, row) : NULL;
    int64_t lines = 1 + MIN(arrlen(uses), SHAPES_OF_A_ROW + 1);
    arrfree(uses);
    return lines;
}

/* A row that only leads to one other adds nothing. A frame that others branch from is kept. */
static bool is_passage(const struct view *view, const struct row *row)
{
    const struct row *next = row + 1;
    if (row == &arrlast(view->rows) || next->depth <= row->depth || view->kind == VIEW_KERNEL ||
        next->total.definitions != row->total.definitions)
        return false;
    return view->kind != VIEW_CODE ||
           (row->parent && view->rows[row->parent].total.definitions == row->total.definitions);
}

static bool has_figures(const struct printer *printer, const struct row *row)
{
    bool has_any = printer->columns >> FIGURE_COUNT;
    for (int i = 0; i < FIGURE_COUNT; i++)
        has_any |= printer->columns >> i & 1 && view_value(printer->view, &row->total, i);
    return has_any;
}

/* A flag for each row. */
static bool *choose_rows(struct printer *printer)
{
    const struct view *view = printer->view;
    const struct row **ranked = NULL;
    int64_t lines = 0;
    for (int64_t i = 1; i < arrlen(view->rows) && lines <= ROWS_ON_A_SCREEN; i++)
        lines += lines_of(printer, &view->rows[i]);
    bool shows_all = printer->shows_all || lines <= ROWS_ON_A_SCREEN;
    for (int64_t i = 1; i < arrlen(view->rows); i++) {
        if (shows_all ||
            (!is_passage(view, &view->rows[i]) && has_figures(printer, &view->rows[i])))
            arrput(ranked, &view->rows[i]);
    }
    if (ranked && !shows_all)
        qsort_r(ranked, arrlen(ranked), sizeof(*ranked), by_cost, printer);
    bool *is_chosen = must_calloc(arrlen(view->rows), sizeof(*is_chosen));
    lines = 0;
    array_for_each (row, ranked) {
        if (!shows_all && (lines += lines_of(printer, *row)) > ROWS_ON_A_SCREEN)
            break;
        is_chosen[*row - view->rows] = true;
    }
    arrfree(ranked);
    return is_chosen;
}

static void print_table(FILE *out, struct printer *printer)
{
    const struct row *rows = printer->view->rows;
    bool *is_chosen = choose_rows(printer);
    int64_t *indents = must_calloc(arrlen(rows), sizeof(*indents)), left_out = 0;
    add_headings(printer);
    for (int64_t i = 1; i < arrlen(rows); i++) {
        indents[i] = indents[rows[i].parent] + is_chosen[rows[i].parent];
        left_out += !is_chosen[i];
        if (!is_chosen[i])
            continue;
        bool is_kernel = printer->view->kind == VIEW_KERNEL && rows[i].depth == 1;
        char *brief = is_kernel && !printer->shows_all ? kernel_brief_name(rows[i].name) : NULL;
        add_row(printer, &rows[i], brief ? brief : rows[i].name, indents[i]);
        free(brief);
        if (printer->lists_shapes)
            add_shapes(printer, &rows[i], indents[i]);
    }
    char name[80];
    snprintf(name, sizeof(name), "(total, with %" PRId64 " more rows; --all lists them)", left_out);
    bool has_own_line = left_out && terminal_width(out); /* where it could be shortened away */
    add_row(printer, rows, left_out && !has_own_line ? name : "(total)", 0);
    table_print(&printer->table, out);
    if (has_own_line)
        text_line(out, "  (with %" PRId64 " more rows; --all lists them)", left_out);
    free(indents);
    free(is_chosen);
}

void view_print_text(FILE *out, const struct view *view, bool shows_all)
{
    const struct view_request *request = &view->request;
    unsigned columns = request->selected & ~(1U << SELECT_INPUT_SHAPES);
    struct printer printer = {view,
                              columns ? columns : default_columns(view),
                              .shows_all = shows_all || request->has_filter,
                              .lists_shapes = view_request_has(request, SELECT_INPUT_SHAPES),
                              .has_shares = view->kind == VIEW_OP || view->kind == VIEW_KERNEL,
                              .cost = view->model ? FIGURE_EXEC : FIGURE_ACCELERATOR,
                              .table.ends_with_name = true};
    if (request->order >= 0) {
        printer.cost = request->order;
        printer.columns |= 1U << request->order;
    }
    for (int i = 0; i < FIGURE_COUNT && view->profile->recording.lacks_times; i++)
        printer.columns &= ~((unsigned)figure_is_time(i) << i);
    caveats_print_heading(out, "", view->profile);
    view_print_preface(out, view);
    print_table(out, &printer);
    bool has_true = false;
    for (int i = 0; i < FIGURE_COUNT; i++)
        has_true |= printer.columns >> i & 1 && misleads(view, i);
    view_print_notes(out, view, printer.columns, has_true);
    caveats_print_losses(out, view->profile);
}
