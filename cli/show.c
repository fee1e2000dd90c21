#include "cli/command.h"
#include "cli/render/caveats.h"
#include "cli/render/table.h"
#include "cli/render/text.h"
#include "profile/accounting.h"
#include "profile/views.h"

#include <inttypes.h>

enum {
    ROWS_ON_A_SCREEN = 20
};

/* Under tfprof's names. Like tfprof, a row leaves out its zeros and the root does not. */
static void add_figures(cJSON *object, const struct node_figures *figures, bool is_root)
{
    const struct {
        const char *key;
        int64_t value;
    } entries[] = {
        {"exec_micros", figures->accelerator_micros + figures->host_micros},
        {"accelerator_exec_micros", figures->accelerator_micros},
        {"cpu_exec_micros", figures->host_micros},
        {"requested_bytes", figures->requested_bytes},
        {"peak_bytes", figures->peak_bytes},
        {"residual_bytes", figures->residual_bytes},
        {"output_bytes", figures->residual_bytes - figures->persistent_bytes},
        {"parameters", 0},
        {"float_ops", 0},
    };
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (entries[i].value || is_root)
            json_add_integer(object, entries[i].key, entries[i].value);
    }
    if (figures->runs && !is_root)
        json_add_integer(object, "run_count", figures->runs);
}

static void print_json(const struct profile *profile, struct view_row *rows,
                       const struct node_figures *root)
{
    cJSON *document = cJSON_CreateObject();
    add_figures(cJSON_AddObjectToObject(document, "root"), root, true);
    cJSON *nodes = cJSON_AddObjectToObject(document, "nodes");
    array_for_each (row, rows) {
        cJSON *node = cJSON_CreateObject();
        add_figures(node, &row->figures, false);
        if (node->child)
            cJSON_AddItemToObject(nodes, row->name, node);
        else
            cJSON_Delete(node);
    }
    caveats_add_json(document, profile);
    json_print(document);
}

static void add_row(struct table *table, const char *name, const struct node_figures *figures,
                    const struct node_figures *root)
{
    table_start_row(table);
    if (root->accelerator_ns) {
        table_add(table, text_time(figures->accelerator_ns).text);
        table_add(table, text_percent(figures->accelerator_ns, root->accelerator_ns).text);
    }
    table_add(table, text_time(figures->host_ns).text);
    table_add(table, text_percent(figures->host_ns, root->host_ns).text);
    table_add(table, text_count(figures->runs).text);
    table_add(table, text_bytes(figures->requested_bytes).text);
    table_add(table, text_bytes(figures->residual_bytes).text);
    table_add(table, name);
}

static void print_text(const struct options *options, const struct profile *profile,
                       struct view_row *rows, const struct node_figures *root)
{
    caveats_print_heading(stdout, "", profile);
    if (!arrlen(profile->steps))
        puts("The whole recording. Times are sums of durations.");
    else if (options->step == NONE)
        printf("Mean of %" PRId64 " of the %td steps. Times are sums of durations.\n",
               profile_averaged_count(profile), arrlen(profile->steps));
    else
        printf("Step %" PRId64 ". Times are sums of durations.\n", options->step);

    struct table table = {.ends_with_name = true};
    if (root->accelerator_ns)
        TABLE_ROW(&table, "device", "share", "host", "share", "runs", "requested", "residual",
                  "op");
    else
        TABLE_ROW(&table, "host", "share", "runs", "requested", "residual", "op");
    struct node_figures rest = {0};
    int64_t shown = options->all ? arrlen(rows) : MIN(arrlen(rows), ROWS_ON_A_SCREEN);
    for (int64_t i = 0; i < arrlen(rows); i++) {
        if (i < shown)
            add_row(&table, rows[i].name, &rows[i].figures, root);
        else
            node_figures_add(&rest, &rows[i].figures);
    }
    if (shown < arrlen(rows)) {
        char name[64];
        snprintf(name, sizeof(name), "(%" PRId64 " more; --all lists them)", arrlen(rows) - shown);
        add_row(&table, name, &rest, root);
    }
    add_row(&table, "(total)", root, root);
    table_print(&table, stdout);
    caveats_print_losses(stdout, profile);
}

static int show_ops(const struct options *options, const struct profile *profile)
{
    const struct detail *step = NULL;
    if (options->step != NONE && !command_find_step(profile, options->step, &step))
        return EXIT_BAD_USAGE;
    struct view_row *rows = view_nodes(profile, step, BY_OP);
    struct node_figures root = {0};
    array_for_each (row, rows)
        node_figures_add(&root, &row->figures);
    if (options->json)
        print_json(profile, rows, &root);
    else
        print_text(options, profile, rows, &root);
    arrfree(rows);
    return EXIT_DONE;
}

static int show(const struct options *given)
{
    if (!given->operand_count || strcmp(given->operands[0], "op") != 0)
        return command_fail("show needs a view, and this version has one: `steptape show op`");
    struct options options = *given;
    options.operands++;
    options.operand_count--;
    struct input input;
    if (!command_load(&options, &input))
        return EXIT_BAD_USAGE;
    int status = show_ops(&options, command_one_process(&input));
    input_free(&input);
    return status;
}

const struct command show_command = {
    "show",
    "Time and memory by op, as in tfprof",
    "Usage: steptape show op [--step N] [--all] [--json] [--rank N] [--pid N] [INPUT...]\n\n"
    "A row for each type of op, most expensive first: the mean over steps, or one step.\n"
    "\"requested\" is all that the op allocated, and \"residual\" what was live when it "
    "ended.\n" INPUT_HELP "\n"
    "  steptape show op out\n"
    "  steptape show op --step 7 --json out\n",
    OPTIONS_OF_READERS | OPTION_STEP | OPTION_ALL,
    show,
};
