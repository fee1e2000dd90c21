/* This prints a view as a table, with the rows and columns that fit a screen. The sentences around
 * the table say what it is a mean of, and what the input lacks. */
#include "cli/format/table.h"
#include "cli/format/text.h"
#include "cli/views/caveats.h"
#include "cli/views/view.h"
#include "profile/analysis/efficiency/efficiency.h"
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
    unsigned columns;   /* a bit for each selection */
    unsigned corrected; /* those of them that have the exact figure beside them */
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
    array_keep_if(text, texts, text == texts || strcmp(text[0], text[-1]) != 0);
    return texts;
}

char *view_row_list(const struct row *row, int selection, const char *separator, int64_t most)
{
    const char **texts = view_row_texts(row, selection);
    char *list = must_format("%s", "");
    for (int64_t i = 0; i < arrlen(texts) && i <= most; i++)
        must_append(&list, "%s%s", i ? separator : "", i < most ? texts[i] : "...");
    arrfree(texts);
    return list;
}

static struct short_text text_of(int figure, int64_t value)
{
    return figure_is_time(figure)        ? text_time(value)
           : figure_is_bytes(figure)     ? text_bytes(value)
           : figure == FIGURE_EXEC_COUNT ? text_count(value)
                                         : text_large_count(value);
}

/* Whether tfprof's total differs from the exact one by more than rounding could explain. */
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
        if (printer->corrected >> i & 1)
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
    if (view_lacks_figure(view, figure, total))
        table_add(&printer->table, "-");
    else if (own && own != total)
        table_take(&printer->table,
                   must_format("%s / %s", text_of(figure, own).text, text_of(figure, total).text));
    else
        table_add(&printer->table, text_of(figure, total).text);
    if (printer->has_shares && figure_is_time(figure))
        table_add(&printer->table,
                  text_percent(total, view_value(view, &view->rows->total, figure)).text);
    if (printer->corrected >> figure & 1)
        table_add(&printer->table, text_of(figure, row->total.exact[figure]).text);
    if (figure == FIGURE_EXEC_COUNT && view_request_has(&printer->view->request, figure))
        table_add(&printer->table, text_count(row->total.definitions).text);
}

static void add_row(struct printer *printer, const struct row *row, const char *name,
                    int64_t indent)
{
    table_start_row(&printer->table);
    for (int i = 0; i < SELECT_COUNT; i++) {
        if (printer->columns >> i & 1 && i < FIGURE_COUNT)
            add_figure(printer, row, i);
        else if (printer->columns >> i & 1)
            table_take(&printer->table, view_row_list(row, i, "; ", TEXTS_IN_A_CELL));
    }
    const char *shape = printer->columns >> FIGURE_PARAMETERS & 1 && arrlen(row->members) == 1
                            ? row->members[0]->shape
                            : NULL;
    char *text = must_format("%*s%s%s%s%s", (int)MIN(indent, DEEPEST_INDENT), "", name,
                             shape ? " (" : "", shape ? shape : "", shape ? ")" : "");
    table_take(&printer->table, text);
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
    return order ?: ORDER(x, y);
}

static int by_cost_of_shapes(const void *a, const void *b, void *printer)
{
    const struct shape_use *x = a, *y = b;
    return compare_costs(printer, &x->amounts, &y->amounts) ?: strcmp(x->shapes, y->shapes);
}

/* Shapes are rows of their own, since no column could hold them. */
static void add_shapes(struct printer *printer, const struct row *row, int64_t indent)
{
    struct shape_use *uses = view_shapes_of(printer->view, row);
    if (uses)
        qsort_r(uses, arrlen(uses), sizeof(*uses), by_cost_of_shapes, printer);
    int64_t count = arrlen(uses);
    for (; !printer->shows_all && count > SHAPES_OF_A_ROW + 1; count--)
        amounts_add(&uses[SHAPES_OF_A_ROW].amounts, &uses[count - 1].amounts);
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
static bool only_leads_on(const struct view *view, const struct row *row)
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

/* Returns for each row whether it is printed. The caller frees the flags. */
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
            (!only_leads_on(view, &view->rows[i]) && has_figures(printer, &view->rows[i])))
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
    struct label name =
        text_label("(total, with %" PRId64 " more rows; --all lists them)", left_out);
    bool has_own_line = left_out && terminal_width(out); /* where it could be shortened away */
    add_row(printer, rows, left_out && !has_own_line ? name.text : "(total)", 0);
    table_print(&printer->table, out);
    if (has_own_line)
        text_line(out, "  (with %" PRId64 " more rows; --all lists them)", left_out);
    free(indents);
    free(is_chosen);
}

static void print_preface(FILE *out, const struct view *view)
{
    const struct profile *profile = view->profile;
    int64_t steps = view->model ? model_facts(view->model).step_count : profile_step_count(profile);
    const char *plural = steps == 1 ? "" : "s";
    struct label scope;
    if (view->step != NONE && steps)
        scope = text_label("Step %" PRId64, view->step);
    else if (!steps)
        scope = text_label(view->model ? "The graph alone" : "The whole recording");
    else if (view->model)
        scope = text_label("tfprof's figures, averaged over %" PRId64 " step%s", steps, plural);
    else if (profile_averaged_count(profile) == steps)
        scope = text_label("Mean of %" PRId64 " step%s", steps, plural);
    else
        scope = text_label("Mean of %" PRId64 " of the %" PRId64 " steps",
                           profile_averaged_count(profile), steps);
    bool is_flat = view->kind == VIEW_OP || view->kind == VIEW_KERNEL;
    text_line(out, "%s. %s%s", scope.text,
              profile->recording.lacks_times ? "The input has no times."
                                             : "Times are sums of durations.",
              is_flat ? "" : " Two figures are own / total.");
}

static void print_model_notes(FILE *out, const struct view *view, bool has_corrections)
{
    struct model_facts facts = model_facts(view->model);
    if (has_corrections)
        text_line(out, "\"true\" is without tfprof's accounting faults%s.",
                  view->step == NONE && facts.has_set_up_step ? ", and without step 0" : "");
    if (!facts.step_count)
        return;
    struct model_use total = model_use_of(view->model, view->step);
    struct label line = text_label("A step takes %s", text_time(total.wall_ns).text);
    array_for_each (use, total.devices) {
        if (use->busy_ns)
            line = text_label("%s; %s is busy for %s", line.text, text_device(use->device).text,
                              text_time(use->busy_ns).text);
        if (use->peak_bytes != NONE)
            line = text_label("%s; %s peaks at %s", line.text, text_device(use->device).text,
                              text_bytes(use->peak_bytes).text);
    }
    arrfree(total.devices);
    if (facts.coverage >= 0)
        line = text_label("%s; coverage is %.1f%% of the nodes", line.text, 100 * facts.coverage);
    text_line(out, "%s.", line.text);
    if (facts.lacks_kernels)
        text_line(out,
                  "A step ran on a GPU but has no stream:all, so tfprof counts no kernels in it.");
}

static void print_float_ops_note(FILE *out, const struct view *view)
{
    struct efficiency efficiency = efficiency_of(view->profile);
    if (view->kind == VIEW_KERNEL)
        text_line(out, "Kernels have no float ops; the other views list them.");
    else if (view->step != NONE && efficiency.shapes_vary)
        text_line(out, "Shapes vary from step to step, so only the mean step has float ops.");
    else if (efficiency.shapes_vary)
        text_line(out,
                  "Shapes vary, and float ops are the mean of only the %" PRId64
                  " steps that have them.",
                  efficiency.steps);
    else if (array_find(node, view->graph->nodes, node->amounts.exact[FIGURE_FLOAT_OPS]))
        text_line(out, "Float ops are those of matrix products, convolutions and attention%s.",
                  efficiency.is_lower_bound ? ", of which some have no formula" : "");
    else
        text_line(out, "There are no float ops; `steptape efficiency` says why.");
}

static void print_what_is_missing(FILE *out, const struct view *view, unsigned columns)
{
    const struct model *model = view->model;
    bool lists_shapes = view_request_has(&view->request, SELECT_INPUT_SHAPES);
    bool has_shapes = array_find(node, view->graph->nodes, node->shape_uses);
    bool has_lines = array_find(node, view->graph->nodes, node->frames && node->frames->line);
    if (view->kind == VIEW_CODE && !model && !has_lines)
        text_line(out, "No source lines were recorded. A trace has them with with_stack=True.");
    if (view->kind == VIEW_CODE && model && !model_facts(model).has_source_lines)
        text_line(out,
                  "These files have no source lines. Those come from an op log: --op-log FILE.");
    if (view->kind == VIEW_GRAPH && !model)
        text_line(out, "A recording's only edges are from forward ops to their backward work.");
    if (!model && columns >> FIGURE_PARAMETERS & 1)
        text_line(out, "Only TensorFlow's graphs and op logs give parameters.");
    if (!model && columns >> FIGURE_FLOAT_OPS & 1)
        print_float_ops_note(out, view);
    if (lists_shapes && !has_shapes)
        text_line(out, "%s",
                  view->kind == VIEW_KERNEL ? "Kernels have no shapes; the other views list them."
                  : model
                      ? "These files have no shapes. Those come from a graph with add_shapes=True."
                      : "No shapes were recorded. That takes `steptape run --shapes`, or "
                        "record_shapes=True in torch.profiler.");
    else if (lists_shapes && !model && view->graph->shape_steps < view->graph->shown_steps)
        text_line(out,
                  "Figures by shape are means over the %" PRId64
                  " of these steps that are kept in full.",
                  view->graph->shape_steps);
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
    for (int i = 0; i < FIGURE_COUNT; i++) {
        if (figure_is_time(i) && view->profile->recording.lacks_times)
            printer.columns &= ~(1U << i);
        printer.corrected |= misleads(view, i) ? printer.columns & 1U << i : 0;
    }
    caveats_print_heading(out, "", view->profile);
    print_preface(out, view);
    print_table(out, &printer);
    print_what_is_missing(out, view, printer.columns);
    if (view->model)
        print_model_notes(out, view, printer.corrected);
    caveats_print_losses(out, view->profile);
}
