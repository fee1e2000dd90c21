#include "cli/views/checks.h"

#include "cli/format/csv.h"
#include "cli/format/table.h"
#include "cli/format/text.h"

#define BATCH_NORM_ADVICE                                                                          \
    "is batch normalisation, and no op is FusedBatchNorm; the fused op is faster"
#define LAYOUT_ADVICE                                                                              \
    "has the data format NHWC on a GPU; NCHW may be faster, unless it uses tensor cores"

static void add_operation(cJSON *list, const char *node, const char *advice)
{
    if (!node)
        return;
    cJSON *item = json_append_object(list);
    cJSON_AddStringToObject(item, "node", node);
    cJSON_AddStringToObject(item, "advice", advice);
}

void checks_add_json(cJSON *document, const struct checks *checks)
{
    cJSON *checkers = cJSON_AddObjectToObject(document, "checkers");
    cJSON *list = cJSON_AddArrayToObject(checkers, "AcceleratorUtilizationChecker");
    array_for_each (use, checks->utilization) {
        cJSON *item = json_append_object(list);
        cJSON_AddStringToObject(item, "device", use->device);
        cJSON_AddNumberToObject(item, "utilization", use->share);
        cJSON_AddBoolToObject(item, "low", use->share < LOW_UTILIZATION);
        json_add(item, "busy_share",
                 use->busy_share < 0 ? NULL : cJSON_CreateNumber(use->busy_share));
    }
    list = cJSON_AddArrayToObject(checkers, "OperationChecker");
    add_operation(list, checks->unfused_batch_norm, BATCH_NORM_ADVICE);
    add_operation(list, checks->nhwc_on_gpu, LAYOUT_ADVICE);
    list = cJSON_AddArrayToObject(checkers, "ExpensiveOperationChecker");
    array_for_each (expense, checks->expenses) {
        cJSON *item = json_append_object(list);
        cJSON_AddStringToObject(item, "view", view_names[expense->view]);
        cJSON_AddStringToObject(item, "name", expense->name);
        json_add_integer(item, "depth", expense->depth);
        json_add_integer(item, "total_exec_micros", expense->micros);
        json_add_integer(item, "total_accelerator_exec_micros", expense->accelerator_micros);
        json_add_integer(item, "total_cpu_exec_micros", expense->cpu_micros);
    }
}

static void print_utilization(const struct utilization *use, bool is_of_model)
{
    if (is_of_model && use->busy_share < 0)
        text_line(stdout, "%s has no recorded kernels, so its utilization of %.2f says nothing.",
                  use->device, use->share);
    else if (is_of_model)
        text_line(stdout, "%s has %s utilization of %.2f, and is busy for %.1f%% of a step.",
                  use->device, use->share < LOW_UTILIZATION ? "a low" : "a", use->share,
                  100 * use->busy_share);
    else
        text_line(stdout, "%s is busy for %.1f%% of the time%s.", use->device, 100 * use->share,
                  use->share < LOW_UTILIZATION ? ", which is a low utilization" : "");
}

static void print_expenses(const struct checks *checks)
{
    static const char *const headings[] = {[VIEW_SCOPE] = "most expensive scopes",
                                           [VIEW_OP] = "most expensive types of op",
                                           [VIEW_CODE] = "most expensive code"};
    struct table table = {.ends_with_name = true};
    array_for_each (expense, checks->expenses) {
        if (expense == checks->expenses || expense[-1].view != expense->view) {
            table_start_row(&table);
            TABLE_ROW(&table, "total", "share", "accelerator", "cpu", headings[expense->view]);
        }
        char *name = must_format("%*s%s", expense->depth, "", expense->name);
        TABLE_ROW(&table, text_time(expense->micros * 1000).text,
                  text_percent(expense->micros, checks->micros).text,
                  text_time(expense->accelerator_micros * 1000).text,
                  text_time(expense->cpu_micros * 1000).text, name);
        free(name);
    }
    table_print(&table, stdout);
}

void checks_print(const struct checks *checks)
{
    array_for_each (use, checks->utilization)
        print_utilization(use, checks->is_of_model);
    if (checks->unfused_batch_norm)
        text_line(stdout, "%s " BATCH_NORM_ADVICE ".", checks->unfused_batch_norm);
    if (checks->nhwc_on_gpu)
        text_line(stdout, "%s " LAYOUT_ADVICE ".", checks->nhwc_on_gpu);
    print_expenses(checks);
    fputs(checks->expenses ? "\n" : "", stdout);
    text_line(stdout, "%s",
              checks->expenses ? "Times are sums of durations in a mean step."
                               : "No node has any time.");
}

void checks_print_csv(const struct checks *checks)
{
    struct csv csv = {.out = stdout};
    CSV_TEXTS(&csv, "view", "name", "depth", "total_exec_ns", "total_accelerator_exec_ns",
              "total_cpu_exec_ns");
    csv_end_row(&csv);
    array_for_each (expense, checks->expenses) {
        CSV_TEXTS(&csv, view_names[expense->view], expense->name);
        CSV_IF_KNOWN(&csv, expense->depth, expense->micros * 1000,
                     expense->accelerator_micros * 1000, expense->cpu_micros * 1000);
        csv_end_row(&csv);
    }
}
