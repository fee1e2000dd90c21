/* `show` prints one of tfprof's views of a process, or writes it to a file. */
#include "cli/commands/command.h"
#include "cli/commands/next.h"
#include "cli/commands/view_options.h"
#include "cli/export/flame_chart.h"
#include "cli/export/pprof.h"
#include "cli/views/view.h"

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static void print(FILE *out, const struct options *options, const struct view *view)
{
    if (options->json)
        json_print_to(out, view_to_json(view));
    else if (options->csv)
        view_print_csv(out, view);
    else
        view_print_text(out, view, options->all);
}

static int write_view(const char *path, const struct options *options, const struct view *view,
                      struct error *error)
{
    struct output output;
    int status = output_open(&output, path, error);
    if (status)
        return status;
    print(output.stream, options, view);
    return output_close(&output, error);
}

/* The views lead from the model's parts to its ops, their kernels, and the lines that call them. */
static void print_next(const struct options *options, const struct view *view)
{
    bool has_kernels = !view->model && view->profile->totals.count[TAPE_KERNEL];
    const char *views[] = {[VIEW_SCOPE] = "op",
                           [VIEW_OP] = has_kernels ? "kernel" : "code",
                           [VIEW_GRAPH] = "scope",
                           [VIEW_KERNEL] = "code"};
    const char *next = views[view->kind];
    NEXT(options, next ? &show_command : &advise_command, next);
}

/* --output takes tfprof's forms, or the name of a file. */
static int deliver(const struct options *options, const struct view *view)
{
    const char *to = options->output ? options->output : "stdout", *path;
    struct error error;
    struct timeline_counts counts;
    int status = 0;
    if (strcmp(to, "stdout") == 0) {
        print(stdout, options, view);
        print_next(options, view);
    } else if ((path = after(to, "timeline:outfile=")))
        status = flame_chart_write(path, view, &counts, &error);
    else if ((path = after(to, "pprof:outfile=")))
        status = pprof_write(path, view, &error);
    else if (strcmp(to, "none") != 0)
        status = write_view((path = after(to, "file:outfile=")) ? path : to, options, view, &error);
    return status ? command_fail("%s", error.text) : EXIT_DONE;
}

static int show(struct options *options, struct input *input)
{
    const char *name = options->operand_count ? options->operands[0] : "";
    int kind = view_kind_named(name);
    if (kind == NONE)
        return command_fail("show needs a view: scope, op, graph, code or kernel%s",
                            view_kind_suggestion(name).text);
    options->operands++;
    options->operand_count--;
    options->wants_only_tfprof_model = kind != VIEW_KERNEL;
    /* JSON has the rows that tfprof gives for the exported profile. */
    options->request.splits_at_every_slash = options->json;
    if (!command_load(options, input))
        return EXIT_BAD_USAGE;
    command_one_process(input);
    struct view view;
    if (!command_make_view(options, input, kind, &view))
        return EXIT_BAD_USAGE;
    int status = deliver(options, &view);
    view_free(&view);
    return status;
}

const struct command show_command = {
    "show",
    "Time and memory by module, op, line or kernel",
    "Usage: steptape show scope|op|graph|code|kernel [--step N] [--all] [--json|--csv] [-o FILE]\n"
    "                     [--rank N] [--pid N] [OPTION...] [INPUT...]\n\n"
    "The mean over steps, or one step: by module or name scope, by type of op, along the\n"
    "graph's edges, by source line, or by kernel. It shows a screen of the most expensive\n"
    "rows, or with --all or a filter every row. \"requested\" is all that was allocated, and\n"
    "\"residual\" what was live when the op ended. A LIST is regular expressions\n"
    "separated by commas, and each must match a whole name.\n\n"
    "  --order-by KEY      name, micros, accelerator_micros, cpu_micros, occurrence, bytes,\n"
    "                      peak_bytes, residual_bytes, output_bytes, params or float_ops\n"
    "  --select KEY,...    The columns to show: any KEY of --order-by except name, and also\n"
    "                      device, op_types and input_shapes\n"
    "  --min-KEY N         Hide rows below N, as in --min-micros 100 or --min-peak-bytes 4096\n"
    "  --max-depth N       The root is at depth 1\n"
    "  --account-type-regexes LIST  Count only nodes of these op types or devices\n"
    "  --start-name-regexes LIST    Start at these rows\n"
    "  --trim-name-regexes LIST     Hide what is under these\n"
    "  --show-name-regexes LIST     Show only these rows\n"
    "  --hide-name-regexes LIST     Hide these rows\n"
    "  --account-displayed-op-only  Leave hidden rows out of the totals\n"
    "\nINPUT is a run folder that `steptape run` wrote, or traces of torch.profiler. The default\n"
    "is the latest run in ./steptape-out. This and the other commands also read TensorFlow's\n"
    "files: a tfprof profile, a memory log, or RunMetadata as [STEP=]FILE... with --graph FILE\n"
    "and --op-log FILE. The options above are those of tfprof.\n"
    "\n"
    "  steptape show scope out\n"
    "  steptape show op --step 7 --json out\n"
    "  steptape show kernel --csv -o kernels.csv out\n"
    "  steptape show code --graph graph.pbtxt --op-log tfprof_log 0=run_meta_0 1=run_meta_1\n",
    .analyse = show,
    .options = OPTION_TABLE(VIEW_OPTIONS, OUTPUT_OPTION, JSON_OPTION, CSV_OPTION, STEP_OPTION,
                            INPUT_OPTIONS, ALL_OPTION),
};
