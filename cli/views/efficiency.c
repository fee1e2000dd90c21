#include "cli/views/efficiency.h"

#include "cli/format/rates.h"
#include "profile/frameworks/framework.h"

#include <inttypes.h>

enum {
    MAIN_CLASSES = 3,
    MASKS_MATTER_FRACTION = 10,
};

#define TERA 1e12
#define NO_CAPTURES                                                                                \
    "the job replays CUDA graphs, and a trace does not have the ops that they were captured "      \
    "from. "                                                                                       \
    "Record the job with `steptape run`, which sees the capture"

static const struct column rate_columns[] = {
    {"flops_per_step", NULL, UNIT_FLOPS, MEMBER(flop_rates, per_step)},
    {"flops_per_second", NULL, UNIT_FLOP_RATE, MEMBER(flop_rates, per_second)},
    {"mfu", NULL, SHARE(flop_rates, model_per_second, peak_per_second)},
    {"recomputed_flops_per_step", NULL, UNIT_FLOPS, MEMBER(flop_rates, recomputed_per_step)},
    {"optimizer_flops_per_step", NULL, UNIT_FLOPS, MEMBER(flop_rates, optimizer_per_step)},
    {"hfu", NULL, SHARE(flop_rates, per_second, peak_per_second)},
    {"mfu_without_masked", NULL, SHARE(flop_rates, unmasked_per_second, peak_per_second)},
    {0},
};

const struct column efficiency_columns[] = {
    {NULL, NULL, GROUP(efficiency, exact, rate_columns)},
    {"covered_share", NULL, SHARE(efficiency, covered_ns, gpu_ns)},
    {"uncounted_share", NULL, SHARE(efficiency, uncounted_ns, gpu_ns)},
    {"at_least", NULL, GROUP(efficiency, at_least, rate_columns)},
    {"peak_flops_per_second", NULL, UNIT_FLOP_RATE, MEMBER(efficiency, peak_per_second)},
    {"peak_is_given", NULL, UNIT_FLAG, MEMBER(efficiency, has_given_peak)},
    {"precision", NULL, UNIT_TEXT, MEMBER(efficiency, precision)},
    {"gpu_model", NULL, UNIT_TEXT, MEMBER(efficiency, gpu_model)},
    {"steps_with_shapes", NULL, UNIT_COUNT, MEMBER(efficiency, steps)},
    {"step_ns", NULL, UNIT_TIME, MEMBER(efficiency, step_ns)},
    {"shapes_vary", NULL, UNIT_FLAG, MEMBER(efficiency, shapes_vary)},
    {"unlike_steps", NULL, UNIT_COUNT, MEMBER(efficiency, unlike_steps)},
    {0},
};

static struct label rate_cell(const struct efficiency *efficiency, bool is_known,
                              struct short_text text)
{
    if (!is_known || !efficiency->is_lower_bound)
        return text_label("%s", is_known ? text.text : "-");
    /* A lower bound that is too small to print says only that there was some work. */
    return *text.text == '<' ? text_label("> 0") : text_label(">= %s", text.text);
}

static struct label mfu_cell(const void *efficiency)
{
    const struct flop_rates *rates = efficiency_rates(efficiency);
    return rate_cell(efficiency, rates->model_per_second != NONE && rates->peak_per_second != NONE,
                     text_percent(rates->model_per_second, rates->peak_per_second));
}

static struct label speed_cell(const void *efficiency)
{
    int64_t rate = efficiency_rates(efficiency)->per_second;
    return rate_cell(efficiency, rate != NONE, text_in_units(rate, TERA));
}

const struct column efficiency_brief_cells[] = {
    {NULL, "MFU", UNIT_COUNT, .text = mfu_cell, .is_optional = true},
    {NULL, "TFLOP/s", UNIT_COUNT, .text = speed_cell, .is_optional = true},
    {0},
};

static const struct column brief_rate_columns[] = {
    {"mfu", NULL, SHARE(flop_rates, model_per_second, peak_per_second)},
    {"flops_per_second", NULL, UNIT_FLOP_RATE, MEMBER(flop_rates, per_second)},
    {0},
};

const struct column efficiency_brief_keys[] = {
    {NULL, NULL, GROUP(efficiency, exact, brief_rate_columns)},
    {"at_least", NULL, GROUP(efficiency, at_least, brief_rate_columns)},
    {0},
};

/* Such as "the H100 SXM's 989". The peak's unit is left out if the rate before it has the same. */
static struct label peak_phrase(const struct efficiency *efficiency, struct short_text rate)
{
    struct short_text peak = text_flop_rate(efficiency->peak_per_second);
    char *unit = strchr(peak.text, ' ');
    if (strcmp(unit, strchr(rate.text, ' ')) == 0)
        *unit = '\0';
    const char *model = efficiency->has_given_peak ? NULL : efficiency->gpu_model;
    if (efficiency->gpus > 1)
        return text_label("%" PRId64 " GPUs' %s%s", efficiency->gpus, model ? "" : "given ",
                          peak.text);
    return model ? text_label("the %s's %s", model, peak.text)
                 : text_label("the given %s", peak.text);
}

static const char *why_no_mfu(const struct efficiency *efficiency)
{
    if (!efficiency->gpus)
        return "";
    if (!efficiency->precision)
        return "; no MFU, since the dtypes are unknown";
    return "; for MFU, give the GPU's peak with --peak-tflops";
}

static void print_main_rate(FILE *out, const struct efficiency *efficiency)
{
    const struct flop_rates *rates = efficiency_rates(efficiency);
    const char *bound = efficiency->is_lower_bound ? "at least " : "";
    struct short_text rate = text_flop_rate(rates->model_per_second);
    struct label rest =
        text_label("%s%s; %s a step", efficiency->precision ? " in " : "",
                   efficiency->precision ?: "", text_flops(rates->model_per_step).text);
    if (efficiency->peak_per_second == NONE)
        text_line(out, "%s%s%s%s", bound, rate.text, rest.text, why_no_mfu(efficiency));
    else
        text_line(out, "MFU %s%s: %s of %s%s", bound,
                  text_percent(rates->model_per_second, rates->peak_per_second).text, rate.text,
                  peak_phrase(efficiency, rate).text, rest.text);
}

void efficiency_print_rates(FILE *out, const struct efficiency *efficiency)
{
    const struct flop_rates *rates = efficiency_rates(efficiency);
    if (rates->per_second == NONE)
        return;
    print_main_rate(out, efficiency);
    bool has_peak = rates->peak_per_second != NONE;
    if (rates->recomputed_per_step || rates->optimizer_per_step)
        text_line(out, "  %s %s a step: %s in all%s%s",
                  !rates->optimizer_per_step    ? "recomputation adds"
                  : !rates->recomputed_per_step ? "the optimizer adds"
                                                : "recomputation and the optimizer add",
                  text_flops(rates->per_step - rates->model_per_step).text,
                  text_flop_rate(rates->per_second).text, has_peak ? ", or HFU " : "",
                  has_peak ? text_percent(rates->per_second, rates->peak_per_second).text : "");
    if (rates->model_per_second - rates->unmasked_per_second >
        rates->model_per_second / MASKS_MATTER_FRACTION)
        text_line(out, "  without the FLOPs that causal masks spare: %s%s", has_peak ? "MFU " : "",
                  has_peak ? text_percent(rates->unmasked_per_second, rates->peak_per_second).text
                           : text_flop_rate(rates->unmasked_per_second).text);
    if (efficiency->is_lower_bound)
        text_line(
            out,
            "  that leaves out matrix products with no FLOP formula, which take %s of GPU time",
            text_percent(efficiency->uncounted_ns, efficiency->gpu_ns).text);
    if (efficiency->is_of_mean_step)
        text_line(
            out, "  that is over the mean step of %s (without the slowest), since slow steps recur",
            text_time(efficiency->step_ns).text);
    if (efficiency->shapes_vary)
        text_line(out,
                  "  shapes vary, so these are estimates from the %" PRId64 " steps that have them",
                  efficiency->steps);
    if (efficiency->unlike_steps)
        text_line(out,
                  "  they leave out %" PRId64
                  " steps that run other kernels than any of those; a longer run would sample them",
                  efficiency->unlike_steps);
    if (has_peak && efficiency->has_given_peak &&
        rates->unmasked_per_second > rates->peak_per_second)
        text_line(out, "  that is above the peak, so check --peak-tflops");
}

struct class_row {
    const char *label;
    int64_t ns, all_ns;
    enum work_class work_class;
};

static int longest_class_first(const void *a, const void *b)
{
    const struct class_row *x = a, *y = b;
    return ORDER(y->ns, x->ns) ?: ORDER(x->work_class, y->work_class);
}

static struct class_row *rows_of(const struct class_times *classes)
{
    struct class_row *rows = NULL;
    for (int i = 0; i < WORK_CLASS_COUNT; i++) {
        if (classes->ns[i] > 0)
            arrput(rows,
                   ((struct class_row){work_class_label(i), classes->ns[i], classes->sum_ns, i}));
    }
    array_sort(rows, longest_class_first);
    return rows;
}

void efficiency_print_headlines(FILE *out, const struct efficiency *efficiency,
                                const struct class_times *classes)
{
    efficiency_print_rates(out, efficiency);
    bool has_coverage = efficiency->gpu_ns > 0 && efficiency->covered_ns > 0;
    /* Where the kernels' names say little, so would the line. */
    if (!classes->sum_ns || (!has_coverage && classes->ns[WORK_OTHER] > classes->sum_ns / 2))
        return;
    struct class_row *rows = rows_of(classes);
    char *line = must_format("GPU time:");
    for (int64_t i = 0; i < MIN(arrlen(rows), MAIN_CLASSES); i++)
        must_append(&line, "%s %s %s", i ? "," : "", rows[i].label,
                    text_percent(rows[i].ns, rows[i].all_ns).text);
    if (has_coverage)
        must_append(&line, "; formulas cover %s",
                    text_percent(efficiency->covered_ns, efficiency->gpu_ns).text);
    text_line(out, "%s", line);
    free(line);
    arrfree(rows);
}

static const char *why_no_shapes(const struct profile *profile)
{
    if (!profile_input(profile)->follows_process)
        return "this trace has no shapes. Give torch.profiler record_shapes=True, or record the "
               "job with `steptape run`, which needs no option";
    if (!profile->process.framework)
        return "steptape's formulas are for PyTorch's ops, and this process recorded none";
    if (!profile->totals.count[TAPE_KERNEL] &&
        array_find(memory, profile->memory, memory->device != HOST_DEVICE))
        return "the GPU's kernels were not recorded. Leave out `--without cupti`, or see "
               "`steptape doctor`";
    return "the shapes of matrix products were not recorded. That happens with `--without flops` "
           "or `--without ops`, and with an older steptape. Record the job again without those "
           "options";
}

static bool lacks_captures(const struct profile *profile, const struct efficiency *efficiency)
{
    return profile->totals.unmapped_graph_work && !profile_input(profile)->follows_process &&
           (efficiency->is_lower_bound || efficiency->covered_ns <= efficiency->gpu_ns / 2);
}

static const char *why_unknown(const struct profile *profile, const struct efficiency *efficiency)
{
    if (framework_of(profile)->why_no_flops)
        return framework_of(profile)->why_no_flops;
    if (lacks_captures(profile, efficiency))
        return NO_CAPTURES;
    if (efficiency->lack == EFFICIENCY_LACKS_SHAPES)
        return why_no_shapes(profile);
    if (efficiency->lack == EFFICIENCY_LACKS_STEPS && !profile_with_steps(profile)->steps)
        return "there are no steps to count them by. Name a range that ends each step with "
               "--step-marker";
    if (efficiency->lack == EFFICIENCY_LACKS_STEPS)
        return "no step has shapes and kernels from start to end, set-up and compiling aside. "
               "Record more steps, with ops and kernels";
    if (efficiency->uncounted_ns > 0)
        return "steptape has no FLOP formula for any matrix product that ran. Their kernels are "
               "listed below";
    return efficiency->lack
               ? "no matrix product, convolution or attention ran in the steps that have shapes"
               : "the time of the steps that have shapes is unknown";
}

struct label efficiency_why_unknown(const struct profile *profile,
                                    const struct efficiency *efficiency)
{
    if (efficiency_rates(efficiency)->per_second == NONE)
        return text_label("No FLOP/s or MFU, because %s.", why_unknown(profile, efficiency));
    if (efficiency->is_lower_bound && lacks_captures(profile, efficiency))
        return text_label("These are lower bounds, because " NO_CAPTURES ".");
    return (struct label){""};
}

void efficiency_print_classes(FILE *out, const struct class_times *classes)
{
    static const struct column columns[] = {
        {NULL, "time", UNIT_TIME, MEMBER(class_row, ns)},
        {NULL, "share", SHARE(class_row, ns, all_ns)},
        {NULL, "class", NAME(class_row, label)},
        {0},
    };
    struct class_row *rows = rows_of(classes);
    if (!rows)
        return;
    if (classes->steps)
        text_title(out, "GPU time by class (sums of durations, mean of %" PRId64 " step%s)",
                   classes->steps, classes->steps == 1 ? "" : "s");
    else
        text_title(out, "GPU time by class (sums of durations, whole recording)");
    columns_print_table(out, columns, ALL_ROWS(rows));
    arrfree(rows);
}

const struct column *work_class_columns(void)
{
    static struct column columns[WORK_CLASS_COUNT + 1];
    for (size_t i = 0; i < WORK_CLASS_COUNT; i++)
        columns[i] = (struct column){work_class_key(i), NULL, UNIT_TIME,
                                     .member = i * sizeof(int64_t), .size = sizeof(int64_t)};
    return columns;
}

void efficiency_add_classes_json(cJSON *process, const struct class_times *classes)
{
    json_add(process, "class_ns",
             classes->sum_ns ? columns_json(cJSON_CreateObject(), work_class_columns(), classes->ns)
                             : NULL);
}
