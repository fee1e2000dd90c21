/* A row for each rank, in every form. */
#include "cli/views/ranks.h"

struct rank_row {
    struct rank rank;
    struct rank_means means;
    int64_t is_late;
    const char *host, *input, *where;
};

#define RANK(name) MEMBER(rank_row, rank.name)
#define MEAN(name) MEMBER(rank_row, means.name)

static const struct column columns[] = {
    {"rank", "rank", UNIT_COUNT, RANK(process.rank)},
    {"pid", NULL, UNIT_COUNT, RANK(process.pid)},
    {"host", NULL, UNIT_TEXT, MEMBER(rank_row, host)},
    {"device", "device", UNIT_GPU, RANK(device)},
    {"steps", "steps", UNIT_COUNT, RANK(steps)},
    {"median_step_ns", "median step", UNIT_TIME, RANK(median_step_ns)},
    {NULL, "compute", SHARE(rank_row, rank.mean.parts[PART_COMPUTE], rank.mean.wall_ns)},
    {"peak_allocated_bytes", "peak memory", UNIT_BYTES, RANK(peak_bytes)},
    {"collectives", NULL, UNIT_COUNT, RANK(matched)},
    {"steps_with_collectives", NULL, UNIT_COUNT, RANK(steps_with_collectives)},
    {"waiting_ns", NULL, UNIT_TIME, RANK(waiting_ns)},
    {"transfer_ns", NULL, UNIT_TIME, RANK(transfer_ns)},
    {"arrived_last", NULL, UNIT_COUNT, RANK(arrived_last)},
    {"waited_for_ns", NULL, UNIT_TIME, RANK(caused_ns)},
    {"late", NULL, UNIT_FLAG, MEMBER(rank_row, is_late)},
    {0},
};

static const struct column more_columns[] = {
    {"input", NULL, UNIT_TEXT, MEMBER(rank_row, input), .data = ONLY_IN_CSV},
    {"compared_steps", NULL, UNIT_COUNT, RANK(matched_steps)},
    {"waiting_ns_per_step", "waiting", UNIT_TIME, MEAN(waiting_ns)},
    {"transfer_ns_per_step", "transfer", UNIT_TIME, MEAN(transfer_ns)},
    {NULL, "last", UNIT_COUNT, MEAN(arrived_last)},
    {"waited_for_ns_per_step", "waited for", UNIT_TIME, MEAN(caused_ns)},
    {0},
};

static struct rank_row row_of(const struct ranks *ranks, const struct rank *rank)
{
    const char *host = ranks_text(ranks, rank->process.host),
               *input = ranks_text(ranks, rank->origin);
    return (struct rank_row){*rank, rank_means_of(rank),           rank->is_late, host,
                             input, *host ? host : basename(input)};
}

static int most_waited_for_first(const void *a, const void *b)
{
    const struct rank *x = *(const struct rank *const *)a, *y = *(const struct rank *const *)b;
    return x->caused_ns != y->caused_ns ? ORDER(y->caused_ns, x->caused_ns) : ORDER(x, y);
}

void ranks_print_table(FILE *out, const struct ranks *ranks, int64_t most)
{
    static const struct column pid_column[] = {{NULL, "pid", UNIT_COUNT, RANK(process.pid)}, {0}};
    const struct rank **order = NULL;
    bool needs_pids = false;
    array_for_each (rank, ranks->all) {
        arrput(order, rank);
        needs_pids |= rank->process.rank == NONE && rank->process.pid != NONE;
    }
    int64_t shown = MIN(arrlen(order), most);
    if (shown < arrlen(order))
        array_sort(order, most_waited_for_first);
    struct table table = {.ends_with_name = true, .key_columns = 1};
    table_start_row(&table);
    if (needs_pids)
        columns_add_headings(&table, pid_column);
    columns_add_headings(&table, columns);
    columns_add_headings(&table, more_columns);
    table_add(&table, !process_input(&ranks->all->process)->follows_process ? "file" : "host");
    for (int64_t i = 0; i < shown; i++) {
        struct rank_row row = row_of(ranks, order[i]);
        table_start_row(&table);
        if (needs_pids)
            columns_add_cells(&table, pid_column, &row);
        columns_add_cells(&table, columns, &row);
        columns_add_cells(&table, more_columns, &row);
        table_add(&table, row.where);
    }
    table_print(&table, out);
    if (shown < arrlen(order))
        text_line(out, "  (%td more that are waited for less; `steptape ranks --all` lists them)",
                  arrlen(order) - shown);
    arrfree(order);
}

void ranks_print_csv(FILE *out, const struct ranks *ranks)
{
    struct csv csv = {.out = out};
    columns_csv_heading(&csv, "", columns);
    time_parts_csv_heading(&csv);
    columns_csv_heading(&csv, "", more_columns);
    csv_end_row(&csv);
    array_for_each (rank, ranks->all) {
        struct rank_row row = row_of(ranks, rank);
        columns_csv(&csv, columns, &row);
        time_parts_csv(&csv, rank->has_split ? rank->mean.parts : NULL);
        columns_csv(&csv, more_columns, &row);
        csv_end_row(&csv);
    }
    ranks_print_caveats(stderr, ranks);
}

void rank_add_json(cJSON *object, const struct ranks *ranks, const struct rank *rank)
{
    struct rank_row row = row_of(ranks, rank);
    columns_json(object, columns, &row);
    columns_json(object, more_columns, &row);
}

static const struct column all_columns[] = {{INCLUDE(columns)}, {INCLUDE(more_columns)}, {0}};

cJSON *rank_json_keys(void)
{
    return columns_json_keys(all_columns);
}

cJSON *rank_json_values(const struct ranks *ranks, const struct rank *rank)
{
    struct rank_row row = row_of(ranks, rank);
    return columns_json_values(all_columns, &row);
}
