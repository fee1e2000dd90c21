/* The sentences around a view's table. */
#include "cli/views/view.h"

#include <inttypes.h>

void view_print_preface(FILE *out, const struct view_report *report)
{
    const struct profile *profile = report->profile;
    int64_t steps = report->model ? arrlen(report->model->steps) : profile_step_count(profile);
    const char *plural = steps == 1 ? "" : "s";
    struct label scope;
    if (report->step != NONE && steps)
        scope = text_label("Step %" PRId64, report->step);
    else if (!steps)
        scope = text_label(report->model ? "The graph alone" : "The whole recording");
    else if (report->model)
        scope = text_label("tfprof's figures, averaged over %" PRId64 " step%s", steps, plural);
    else if (profile_averaged_count(profile) == steps)
        scope = text_label("Mean of %" PRId64 " step%s", steps, plural);
    else
        scope = text_label("Mean of %" PRId64 " of the %" PRId64 " steps",
                           profile_averaged_count(profile), steps);
    bool is_flat = report->view->kind == VIEW_OP || report->view->kind == VIEW_KERNEL;
    text_line(out, "%s. %s%s", scope.text,
              profile->recording.lacks_times ? "The input has no times."
                                             : "Times are sums of durations.",
              is_flat ? "" : " Two figures are own / total.");
}

static void print_model_notes(FILE *out, const struct view_report *report, bool has_true)
{
    const struct model *model = report->model;
    if (has_true)
        text_line(out, "\"true\" is without tfprof's accounting faults%s.",
                  report->step == NONE && model->steps && !model_is_steady(model, model->steps)
                      ? ", and without step 0"
                      : "");
    if (!model->steps)
        return;
    struct label line = text_label("A step takes %s", text_time(report->use.wall_ns).text);
    array_for_each (use, report->use.devices) {
        if (use->busy_ns)
            line = text_label("%s; %s is busy for %s", line.text, text_device(use->device).text,
                              text_time(use->busy_ns).text);
        if (use->peak_bytes != NONE)
            line = text_label("%s; %s peaks at %s", line.text, text_device(use->device).text,
                              text_bytes(use->peak_bytes).text);
    }
    if (model->has_coverage)
        line = text_label("%s; coverage is %.1f%% of the nodes", line.text,
                          100 * model_coverage(model));
    text_line(out, "%s.", line.text);
    if (model->root->miss_accelerator_stream)
        text_line(out,
                  "A step ran on a GPU but has no stream:all, so tfprof counts no kernels in it.");
}

static void print_what_is_missing(FILE *out, const struct view_report *report, unsigned columns)
{
    const struct model *model = report->model;
    const struct view *view = report->view;
    bool lists_shapes = view_request_has(report->request, SELECT_INPUT_SHAPES);
    bool has_shapes = false, has_lines = false;
    array_for_each (node, view->graph->nodes) {
        has_shapes |= node->shape_uses != NULL;
        has_lines |= node->frames && node->frames->line;
    }
    if (view->kind == VIEW_CODE && !model && !has_lines)
        text_line(out, "No source lines were recorded. A trace has them with with_stack=True.");
    if (view->kind == VIEW_CODE && model && !model->root->has_trace)
        text_line(out,
                  "These files have no source lines. Those come from an op log: --op-log FILE.");
    if (view->kind == VIEW_GRAPH && !model)
        text_line(out, "A recording's only edges are from forward ops to their backward work.");
    if (!model && columns & (1U << FIGURE_PARAMETERS | 1U << FIGURE_FLOAT_OPS))
        text_line(out, "Only TensorFlow's graphs and op logs give parameters and float ops.");
    if (lists_shapes && !has_shapes)
        text_line(out, "%s",
                  view->kind == VIEW_KERNEL ? "Kernels have no shapes; the other views list them."
                  : model
                      ? "These files have no shapes. Those come from a graph with add_shapes=True."
                      : "No shapes were recorded. That takes `steptape run --shapes`, or "
                        "record_shapes=True in torch.profiler.");
    else if (lists_shapes && !model && view->graph->shape_steps < view->graph->shown_steps)
        text_line(out,
                  "Figures by shape are means of the %" PRId64 " of these steps that are kept.",
                  view->graph->shape_steps);
}

void view_print_notes(FILE *out, const struct view_report *report, unsigned columns, bool has_true)
{
    print_what_is_missing(out, report, columns);
    if (report->model)
        print_model_notes(out, report, has_true);
}
