/* This prints the sentences around a view's table: what it is a mean of, and what the input lacks.
 * */
#include "cli/format/text.h"
#include "cli/views/view.h"
#include "tfprof/tfprof.h"

#include <inttypes.h>

void view_print_preface(FILE *out, const struct view *view)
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

static void print_model_notes(FILE *out, const struct view *view, bool has_true)
{
    struct model_facts facts = model_facts(view->model);
    if (has_true)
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

static void print_what_is_missing(FILE *out, const struct view *view, unsigned columns)
{
    const struct model *model = view->model;
    bool lists_shapes = view_request_has(&view->request, SELECT_INPUT_SHAPES);
    bool has_shapes = false, has_lines = false;
    array_for_each (node, view->graph->nodes) {
        has_shapes |= node->shape_uses != NULL;
        has_lines |= node->frames && node->frames->line;
    }
    if (view->kind == VIEW_CODE && !model && !has_lines)
        text_line(out, "No source lines were recorded. A trace has them with with_stack=True.");
    if (view->kind == VIEW_CODE && model && !model_facts(model).has_source_lines)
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

void view_print_notes(FILE *out, const struct view *view, unsigned columns, bool has_true)
{
    print_what_is_missing(out, view, columns);
    if (view->model)
        print_model_notes(out, view, has_true);
}
