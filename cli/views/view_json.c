/* This writes a view as JSON, with the keys that tfprof's own messages have. */
#include "cli/views/caveats.h"
#include "cli/views/view.h"
#include "profile/model/accounting.h"

static bool is_grouped(const struct view *view)
{
    return view->kind == VIEW_OP || view->kind == VIEW_CODE;
}

static void add_figure(cJSON *object, const char *prefix, enum figure figure, int64_t value)
{
    char key[64];
    stpcpy(stpcpy(key, prefix), figure_key(figure));
    json_add_integer(object, key, value);
}

static void add_unless_zero(cJSON *object, const struct amounts *amounts)
{
    for (int i = 0; i < FIGURE_COUNT; i++) {
        if (amounts->shown[i])
            add_figure(object, "", i, amounts->shown[i]);
    }
}

/* Like tfprof, a row leaves out its zeros, and a group has no total run_count. */
static cJSON *row_json(const struct view *view, const struct row *row)
{
    cJSON *object = cJSON_CreateObject();
    add_unless_zero(object, &row->own);
    for (int i = 0; i < FIGURE_COUNT && view->kind != VIEW_OP; i++) {
        if (row->total.shown[i] && !(i == FIGURE_EXEC_COUNT && is_grouped(view)))
            add_figure(object, "total_", i, row->total.shown[i]);
    }
    if (object->child && !is_grouped(view) && row->members && *row->members[0]->device)
        cJSON_AddStringToObject(object, "device", row->members[0]->device);
    return object;
}

static cJSON *kernel_json(const struct row *row)
{
    cJSON *object = cJSON_CreateObject();
    add_figure(object, "", FIGURE_EXEC, row->total.shown[FIGURE_EXEC]);
    add_figure(object, "", FIGURE_ACCELERATOR, row->total.shown[FIGURE_ACCELERATOR]);
    add_figure(object, "", FIGURE_EXEC_COUNT, row->total.shown[FIGURE_EXEC_COUNT]);
    json_add_integer(object, "accelerator_exec_ns", row->total.exact[FIGURE_ACCELERATOR]);
    return object;
}

static void add_corrections(cJSON *object, const char *prefix, const struct amounts *amounts,
                            bool all)
{
    for (int i = 0; i < FIGURE_COUNT; i++) {
        int64_t value = figure_is_time(i) ? rounded_micros(amounts->exact[i]) : amounts->exact[i];
        if (all || value != amounts->shown[i])
            add_figure(object, prefix, i, value);
    }
}

static void add_shapes(cJSON *object, const struct view *view, const struct row *row)
{
    struct shape_use *uses = view_shapes_of(view, row);
    cJSON *list = uses ? cJSON_AddArrayToObject(object, "input_shapes") : NULL;
    cJSON *split = uses ? cJSON_AddObjectToObject(object, "by_input_shapes") : NULL;
    array_for_each (use, uses) {
        json_append_text(list, use->shapes);
        add_unless_zero(cJSON_AddObjectToObject(split, use->shapes), &use->amounts);
    }
    arrfree(uses);
}

static cJSON *details_json(const struct view *view, const struct row *row)
{
    static const char *const keys[] = {"devices", "op_types"};
    const struct view_request *request = &view->request;
    cJSON *object = cJSON_CreateObject();
    for (int selection = SELECT_DEVICE; selection <= SELECT_OP_TYPES; selection++) {
        const char **texts =
            view_request_has(request, selection) ? view_row_texts(row, selection) : NULL;
        if (texts)
            cJSON_AddItemToObject(object, keys[selection - SELECT_DEVICE],
                                  cJSON_CreateStringArray(texts, (int)arrlen(texts)));
        arrfree(texts);
    }
    if (view_request_has(request, SELECT_INPUT_SHAPES))
        add_shapes(object, view, row);
    if (view_request_has(request, FIGURE_EXEC_COUNT)) {
        json_add_integer(object, "definition_count", row->own.definitions);
        json_add_integer(object, "total_definition_count", row->total.definitions);
    }
    return object;
}

static void add_unless_empty(cJSON *parent, const char *key, cJSON *object)
{
    if (object->child)
        cJSON_AddItemToObject(parent, key, object);
    else
        cJSON_Delete(object);
}

static cJSON *add_corrected(cJSON *document, const struct view *view)
{
    cJSON *corrected = cJSON_AddObjectToObject(document, "corrected");
    add_corrections(cJSON_AddObjectToObject(corrected, "root"), "true_", &view->rows->total, true);
    struct model_use use = model_use_of(view->model, view->step);
    json_add_integer(corrected, "wall_ns", use.wall_ns);
    cJSON *devices = cJSON_AddArrayToObject(corrected, "devices");
    array_for_each (each, use.devices) {
        cJSON *device = json_append_object(devices);
        json_add_integer(device, "device", each->device);
        json_add_integer(device, "busy_ns", each->busy_ns);
        json_add_if_known(device, "peak_allocated_bytes", each->peak_bytes);
    }
    arrfree(use.devices);
    return cJSON_AddObjectToObject(corrected, "nodes");
}

static void add_rows(cJSON *document, const struct view *view)
{
    cJSON *nodes = cJSON_AddObjectToObject(document, "nodes"), *of_kernel = nodes;
    cJSON *corrected = view->model ? add_corrected(document, view) : NULL;
    cJSON *details = view->request.selected ? cJSON_AddObjectToObject(document, "details") : NULL;
    char **paths = must_calloc(arrlen(view->rows), sizeof(*paths));
    for (int64_t i = 1; i < arrlen(view->rows); i++) {
        const struct row *row = &view->rows[i];
        const char *key = row->name;
        if (view->kind == VIEW_CODE)
            key = paths[i] = must_format("%s%s%s", row->parent ? paths[row->parent] : "",
                                         row->parent ? " > " : "", key);
        cJSON *object = view->kind == VIEW_KERNEL ? kernel_json(row) : row_json(view, row);
        bool is_kernel = view->kind == VIEW_KERNEL && row->depth == 1;
        if (is_kernel)
            of_kernel = cJSON_AddObjectToObject(object, "nodes");
        add_unless_empty(is_kernel ? nodes : of_kernel, key, object);
        if (corrected) {
            cJSON *changes = cJSON_CreateObject();
            add_corrections(changes, "true_", &row->own, false);
            if (view->kind != VIEW_OP)
                add_corrections(changes, "true_total_", &row->total, false);
            add_unless_empty(corrected, key, changes);
        }
        if (details)
            add_unless_empty(details, key, details_json(view, row));
    }
    for (int64_t i = 0; i < arrlen(view->rows); i++)
        free(paths[i]);
    free(paths);
}

static void add_model(cJSON *document, struct model_facts facts)
{
    cJSON *steps = cJSON_AddArrayToObject(document, "steps");
    for (int64_t i = 0; i < facts.step_count; i++)
        cJSON_AddItemToArray(steps, json_integer(facts.steps[i]));
    if (facts.coverage >= 0)
        cJSON_AddNumberToObject(document, "coverage",
                                (double)(int64_t)(facts.coverage * 1e6 + 0.5) / 1e6);
}

cJSON *view_to_json(const struct view *view)
{
    cJSON *document = cJSON_CreateObject(), *root = cJSON_AddObjectToObject(document, "root");
    for (int i = 0; i < FIGURE_COUNT; i++) {
        if (figure_is_time(i) && view->profile->recording.lacks_times)
            cJSON_AddNullToObject(root, figure_key(i));
        else if (i != FIGURE_EXEC_COUNT || !is_grouped(view))
            add_figure(root, "", i, view->rows->total.shown[i]);
    }
    add_rows(document, view);
    if (view->model)
        add_model(document, model_facts(view->model));
    caveats_add_json(document, view->profile);
    return document;
}
