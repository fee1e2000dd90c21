#include "cli/views/roofline.h"

#include "cli/format/rates.h"
#include "profile/analysis/efficiency/class_times.h"
#include "profile/frameworks/kernel_names.h"
#include "profile/model/stacks.h"

#include <inttypes.h>

enum {
    SHOWN_NODES = 10,
    SHOWN_KERNELS = 5,
    NOTABLE_FRACTION = 100, /* A smaller part of the GPU time gets no sentence. */
};

#define NODE(name) MEMBER(roofline_node, name)

const struct column roofline_node_columns[] = {
    {"name", NULL, NAME(roofline_node, name)},
    {"class", NULL, UNIT_TEXT, NODE(class_key)},
    {"ns", NULL, UNIT_TIME, NODE(ns)},
    {"covered_ns", NULL, UNIT_TIME, NODE(covered_ns)},
    {"flops", NULL, UNIT_FLOPS, NODE(flops)},
    {"unmasked_flops", NULL, UNIT_FLOPS, NODE(least_flops)},
    {"bytes", NULL, UNIT_BYTES, NODE(bytes)},
    {"bytes_per_kernel", NULL, UNIT_BYTES, NODE(bytes_per_kernel)},
    {"flops_per_second", NULL, UNIT_FLOP_RATE, NODE(flops_per_second)},
    {"bytes_per_second", NULL, UNIT_COUNT, NODE(bytes_per_second)},
    {"precision", NULL, UNIT_TEXT, NODE(precision)},
    {"peak_flops_per_second", NULL, UNIT_FLOP_RATE, NODE(peak_flops_per_second)},
    {"limit", NULL, UNIT_TEXT, NODE(limit)},
    {"why_no_limit", NULL, UNIT_TEXT, NODE(why_no_limit)},
    {"share_of_limit", NULL, SHARE(roofline_node, limit_ns, limited_ns)},
    {"above_limit_ns", NULL, UNIT_TIME, NODE(above_limit_ns)},
    {"op", NULL, UNIT_TEXT, NODE(op)},
    {"shapes", NULL, UNIT_TEXT, NODE(shapes)},
    {"source", NULL, UNIT_SOURCE, NODE(source)},
    {0},
};

static struct label kernel_class_cell(const void *row)
{
    return text_label("%s", work_class_label(((const struct uncovered_kernel *)row)->work_class));
}

static struct label kernel_name_cell(const void *row)
{
    char *name = kernel_short_name(((const struct uncovered_kernel *)row)->name);
    struct label cell = text_label("%s", name);
    free(name);
    return cell;
}

const struct column uncovered_kernel_columns[] = {
    {"name", NULL, NAME(uncovered_kernel, name)},
    {"ns", "time", UNIT_TIME, MEMBER(uncovered_kernel, ns)},
    {NULL, "share", SHARE(uncovered_kernel, ns, all_ns)},
    {"class", "class", UNIT_TEXT, MEMBER(uncovered_kernel, class_key), .text = kernel_class_cell},
    {"has_flops", NULL, UNIT_FLAG, MEMBER(uncovered_kernel, has_flops)},
    {"node", NULL, NAME(uncovered_kernel, node)},
    {NULL, "kernel or copy", NAME(uncovered_kernel, name), .text = kernel_name_cell},
    {0},
};

static struct label limit_cell(const void *row)
{
    enum pace pace = ((const struct roofline_node *)row)->pace;
    return text_label("%s", pace == PACE_NO_PEAK ? "-" : pace_label(pace));
}

static struct label rate_cell(int64_t per_second, double unit)
{
    return text_label("%s", per_second == NONE ? "-" : text_in_units(per_second, unit).text);
}

static struct label flop_rate_cell(const void *row)
{
    return rate_cell(((const struct roofline_node *)row)->flops_per_second, 1e12);
}

static struct label byte_rate_cell(const void *row)
{
    return rate_cell(((const struct roofline_node *)row)->bytes_per_second, 1e9);
}

static struct label example_cell(const void *row)
{
    const struct roofline_node *node = row;
    struct label line = stack_text(node->source);
    return text_label("%s%s%s%s%s", node->op, *node->op && *node->shapes ? " of " : "",
                      node->shapes, *line.text && *node->op ? " at " : "", line.text);
}

static const struct column limit_columns[] = {
    {NULL, "above", UNIT_TIME, NODE(above_limit_ns), .is_optional = true},
    {NULL, "time", UNIT_TIME, NODE(ns), .is_optional = true},
    {NULL, "reached", SHARE(roofline_node, limit_ns, limited_ns), .is_optional = true},
    {NULL, "limit", UNIT_TEXT, NODE(limit), .text = limit_cell, .is_optional = true},
    {NULL, "node", NAME(roofline_node, name)},
    {0},
};

static const struct column work_columns[] = {
    {NULL, "FLOPs", UNIT_FLOPS, NODE(flops), .is_optional = true},
    {NULL, "bytes", UNIT_BYTES, NODE(bytes)},
    {NULL, "TFLOP/s", UNIT_COUNT, .text = flop_rate_cell, .is_optional = true},
    {NULL, "GB/s", UNIT_COUNT, .text = byte_rate_cell, .is_optional = true},
    {NULL, "example of its main op", NAME(roofline_node, op), .text = example_cell},
    {0},
};

/* The numbers join a node's rows in the two tables. */
static void print_numbered(FILE *out, const struct column *columns,
                           const struct roofline_node *nodes, int64_t count)
{
    struct table table = {
        .ends_with_name = true, .wraps_name = true, .has_paths = columns == limit_columns};
    TABLE_ROW(&table, "#");
    columns_add_heading_cells(&table, columns);
    for (int64_t i = 0; i < count; i++) {
        TABLE_ROW(&table, text_count(i + 1).text);
        columns_add_cells(&table, columns, &nodes[i]);
    }
    table_print(&table, out);
}

static struct label scope_of(const struct roofline *roofline)
{
    if (!roofline->steps)
        return text_label("sums over all that has shapes");
    return text_label("mean of %" PRId64 " step%s with shapes", roofline->steps,
                      roofline->steps == 1 ? "" : "s");
}

static void print_rest(FILE *out, int64_t count, int64_t shown)
{
    if (count > shown)
        text_line(out, "  (%" PRId64 " more; --all lists them)", count - shown);
}

void roofline_print_notes(FILE *out, const struct roofline *roofline)
{
    static const char *const reasons[PACE_COUNT] = {
        [PACE_CACHE] = "it ran faster than the GPU's memory allows, so from the L2 cache",
        [PACE_FEWER_FLOPS] = "Winograd and FFT convolutions do fewer FLOPs than the formula's",
        [PACE_ABOVE_PEAK] = "it ran faster than the GPU's peak; check --peak-tflops",
        [PACE_NO_BYTES] = "its bytes are unknown, as in a trace without dtypes",
        [PACE_NO_PEAK] =
            "a peak is unknown; give --peak-gbps, and --peak-tflops for the main dtype",
    };
    const struct roofline_total *total = &roofline->total;
    if (total->ns <= 0)
        return;
    text_line(out, "Formulas cover %s of the GPU time.",
              text_percent(total->covered_ns, total->ns).text);
    if (total->above_limit_ns != NONE)
        text_line(out,
                  "Of its %s, %s is limited by compute and %s by memory; %s is above those "
                  "limits.",
                  text_time(total->ns).text,
                  text_percent(total->paced_ns[PACE_COMPUTE], total->ns).text,
                  text_percent(total->paced_ns[PACE_MEMORY], total->ns).text,
                  text_time(total->above_limit_ns).text);
    if (array_find(node, roofline->nodes, node->least_flops < node->flops))
        text_line(out, "A node's FLOP/s and limit leave out the FLOPs that a causal mask spares.");
    for (int pace = 0; pace < PACE_COUNT; pace++) {
        if (reasons[pace] && total->paced_ns[pace] > total->ns / NOTABLE_FRACTION)
            text_line(out, "%s has no limit, because %s.",
                      text_percent(total->paced_ns[pace], total->ns).text, reasons[pace]);
    }
}

static void print_nodes(FILE *out, const struct roofline_node *nodes, const char *scope,
                        bool shows_all)
{
    int64_t count = arrlen(nodes), shown = shows_all ? count : MIN(count, SHOWN_NODES);
    text_title(out, "%s by %s (%s)", chosen_folding.depth ? "Modules" : "Nodes",
               nodes->limit        ? "the time that they would save at the GPU's limit"
               : nodes->ns != NONE ? "GPU time"
                                   : "FLOPs",
               scope);
    print_numbered(out, limit_columns, nodes, shown);
    print_rest(out, count, shown);
    text_title(out, "The work of those nodes");
    print_numbered(out, work_columns, nodes, shown);
}

void roofline_print(FILE *out, const struct roofline *roofline, bool shows_all)
{
    /* A node without any formula would have only its time, and its kernels are listed next. */
    struct roofline_node *nodes = NULL;
    array_for_each (node, roofline->nodes) {
        if (node->bytes != NONE || node->flops != NONE)
            arrput(nodes, *node);
    }
    if (nodes)
        print_nodes(out, nodes, scope_of(roofline).text, shows_all);
    arrfree(nodes);
    if (roofline->uncovered) {
        struct rows rows = ROWS(roofline->uncovered, shows_all ? INT64_MAX : SHOWN_KERNELS);
        text_title(out, "Without a formula");
        columns_print_table(out, uncovered_kernel_columns, rows);
        print_rest(out, arrlen(roofline->uncovered), rows.count);
    }
    if (roofline->total.ns > 0)
        fputc('\n', out);
    roofline_print_notes(out, roofline);
}

void roofline_add_totals_json(cJSON *process, const struct roofline *roofline)
{
    static const struct column columns[] = {
        {"steps", NULL, UNIT_COUNT, MEMBER(roofline, steps)},
        {"ns", NULL, UNIT_TIME, MEMBER(roofline, total.ns)},
        {"above_limit_ns", NULL, UNIT_TIME, MEMBER(roofline, total.above_limit_ns)},
        {"peak_bytes_per_second", NULL, UNIT_COUNT, MEMBER(roofline, peak_bytes_per_second)},
        {0},
    };
    cJSON *object = columns_json(cJSON_AddObjectToObject(process, "roofline"), columns, roofline);
    cJSON *roofs = cJSON_AddObjectToObject(object, "peak_flops_per_second");
    array_for_each (roof, roofline->roofs)
        json_add_integer(roofs, roof->precision, roof->flops_per_second);
    cJSON *paces = cJSON_AddObjectToObject(object, "ns_by_limit");
    for (int pace = 0; pace < PACE_COUNT; pace++)
        json_add_if_known(paces, pace_key(pace), roofline->total.paced_ns[pace]);
}
