#include "cli/views/ranks.h"

#include "cli/views/ending.h"

struct rank_row {
    struct rank rank;
    struct rank_means means;
    const int64_t *parts; /* It is NULL without a time split. */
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
    {"late", NULL, UNIT_FLAG, RANK(is_late)},
    {NULL, NULL, GROUP(rank_row, parts, time_part_columns), .data = ONLY_IN_CSV,
     .is_pointer = true},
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
    return (struct rank_row){
        *rank, rank_means_of(rank),           rank->has_split ? rank->mean.parts : NULL, host,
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
    columns_add_headings(&table, needs_pids ? pid_column : NULL);
    columns_add_headings(&table, columns);
    table_add(&table, !process_input(&ranks->all->process)->follows_process ? "file" : "host");
    for (int64_t i = 0; i < shown; i++) {
        struct rank_row row = row_of(ranks, order[i]);
        table_start_row(&table);
        columns_add_cells(&table, needs_pids ? pid_column : NULL, &row);
        columns_add_cells(&table, columns, &row);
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
    csv_end_row(&csv);
    array_for_each (rank, ranks->all) {
        struct rank_row row = row_of(ranks, rank);
        columns_csv(&csv, columns, &row);
        csv_end_row(&csv);
    }
    ranks_print_caveats(stderr, ranks);
}

cJSON *rank_figures_json(const struct ranks *ranks, const struct rank *rank)
{
    struct rank_row row = row_of(ranks, rank);
    return columns_json(cJSON_CreateObject(), columns, &row);
}

static void activity_add_json(cJSON *object, const struct ranks *ranks,
                              const struct activity *activity)
{
    json_add_text(object, "node", ranks_text(ranks, activity->node));
    json_add_text(object, "source", ranks_text(ranks, activity->source));
    json_add_text(object, "cuda_call", ranks_text(ranks, activity->call));
}

static void add_caveats(cJSON *object, const struct ranks *ranks, const struct rank *first,
                        int64_t count)
{
    bool is_simulated = false;
    struct map sums = {0};
    for (const struct rank *rank = first; rank < first + count; rank++) {
        is_simulated |= rank->is_simulated;
        array_for_each (loss, rank->losses)
            map_add(&sums, loss->cause, loss->count);
    }
    cJSON_AddBoolToObject(object, "simulated", is_simulated);
    cJSON *lost = cJSON_AddObjectToObject(object, "lost");
    struct map_entry *causes = map_entries(&sums);
    array_for_each (cause, causes)
        json_add_integer(lost, ranks_text(ranks, cause->key), cause->value);
    arrfree(causes);
    map_free(&sums);
}

void ranks_add_caveats_json(cJSON *object, const struct ranks *ranks)
{
    add_caveats(object, ranks, ranks->all, arrlen(ranks->all));
}

static void add_rank(cJSON *list, const struct ranks *ranks, const struct rank *rank)
{
    cJSON *row = rank_figures_json(ranks, rank);
    cJSON_AddItemToArray(list, row);
    json_add(row, "mean_step",
             rank->has_split ? time_parts_json(rank->mean.parts, rank->mean.categories) : NULL);
    ending_add_status_json(row, &rank->process, ranks_text(ranks, rank->process.exception));
    add_caveats(row, ranks, rank, 1);
}

static cJSON *late_json(const struct ranks *ranks)
{
    const struct rank *late = ranks->late;
    cJSON *object = cJSON_CreateObject();
    json_add_if_known(object, "rank", late->process.rank);
    json_add_integer(object, "arrived_last", late->judged.arrived_last);
    json_add_integer(object, "collectives", late->matched);
    json_add_integer(object, "waited_for_ns_per_step", late->lateness_ns);
    json_add_integer(object, "shorter_step_ns", late->steps == 1 ? late->start_skew_ns : 0);
    cJSON *doing = cJSON_AddArrayToObject(object, "doing");
    array_for_each (excess, ranks->late_excess) {
        cJSON *row = json_append_object(doing);
        cJSON_AddStringToObject(row, "part",
                                excess->part == ACTIVITY_EVALUATIONS ? "evaluations"
                                : excess->part == ACTIVITY_SAVES     ? "saves"
                                                                     : part_key(excess->part));
        json_add_integer(row, "excess_ns_per_step", excess->ns);
        activity_add_json(row, ranks, excess);
    }
    return object;
}

static void add_hang(cJSON *list, const struct ranks *ranks, const struct hang *hang)
{
    static const char *const kinds[] = {"collective", "send", "receive"};
    cJSON *row = json_append_object(list);
    cJSON_AddStringToObject(row, "kind", kinds[hang->collective.direction]);
    json_add_text(row, "group", ranks_text(ranks, hang->collective.group));
    json_add_if_known(row, "sequence", hang->collective.sequence);
    cJSON_AddStringToObject(row, "node", ranks_text(ranks, hang->collective.node));
    json_add_integer(row, "age_ns", hang->collective.age_ns);
    cJSON_AddBoolToObject(row, "may_pass", hang->may_pass);
    cJSON *waiting = cJSON_AddArrayToObject(row, "waiting_ranks");
    array_for_each (index, hang->waiting)
        cJSON_AddItemToArray(waiting, json_integer(ranks->all[*index].process.rank));
    cJSON *absent = cJSON_AddArrayToObject(row, "never_arrived");
    array_for_each (index, hang->absent) {
        cJSON *item = json_append_object(absent);
        json_add_if_known(item, "rank", ranks->all[*index].process.rank);
        activity_add_json(item, ranks, &ranks->all[*index].open);
    }
}

static const struct column job_columns[] = {
    {"missing_ranks", NULL, UNIT_COUNT, MEMBER(ranks, missing), .is_always_known = true,
     .separator = ","},
    {"matched_collectives", NULL, UNIT_COUNT, MEMBER(ranks, matched)},
    {"matched_by_order", NULL, UNIT_COUNT, MEMBER(ranks, matched_by_order)},
    {"unmatched_collectives", NULL, UNIT_COUNT, MEMBER(ranks, unmatched)},
    {0},
};

cJSON *ranks_json(const struct ranks *ranks)
{
    cJSON *document = cJSON_CreateObject();
    json_add(document, "late", ranks->late ? late_json(ranks) : NULL);
    cJSON_AddBoolToObject(document, "pipeline", ranks->is_pipeline);
    cJSON *start = ranks->late_start.rank ? cJSON_CreateObject() : NULL;
    json_add(document, "late_start", start);
    if (start) {
        json_add_if_known(start, "rank", ranks->late_start.rank->process.rank);
        json_add_integer(start, "late_ns", ranks->late_start.ns);
    }
    cJSON *list = cJSON_AddArrayToObject(document, "hangs");
    array_for_each (hang, ranks->hangs)
        add_hang(list, ranks, hang);
    columns_json(document, job_columns, ranks);
    list = cJSON_AddArrayToObject(document, "ranks");
    array_for_each (rank, ranks->all)
        add_rank(list, ranks, rank);
    ranks_add_caveats_json(document, ranks);
    return document;
}
