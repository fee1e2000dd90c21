#include "cli/views/ranks.h"

#include "cli/views/bandwidth.h"
#include "cli/views/caveats.h"
#include "cli/views/efficiency.h"
#include "cli/views/ending.h"
#include "cli/views/health.h"
#include "cli/views/time_split.h"
#include "profile/analysis/findings/health_findings.h"
#include "profile/analysis/findings/phrases.h"

#include <inttypes.h>

enum {
    SHOWN_RANKS = 16,
    SHOWN_NOTES = 5,
    SHOWN_BANDWIDTHS = 8,
};

struct rank_row {
    struct rank rank;
    struct rank_means means;
    const int64_t *parts; /* It is NULL without a time split. */
    const char *host, *input;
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
    {NULL, NULL, GROUP(rank_row, rank.efficiency, efficiency_brief_cells)},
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
    {"bus_bytes_per_second", NULL, UNIT_COUNT, RANK(bandwidth.bus_bytes_per_second)},
    {"bandwidth_includes_waiting", NULL, UNIT_FLAG, RANK(bandwidth.includes_waiting)},
    {NULL, NULL, GROUP(rank_row, rank.efficiency, efficiency_brief_keys)},
    {0},
};

static struct rank_row row_of(const struct ranks *ranks, const struct rank *rank)
{
    return (struct rank_row){*rank, rank_means_of(rank), rank->has_split ? rank->mean.parts : NULL,
                             ranks_text(ranks, rank->process.host),
                             ranks_text(ranks, rank->origin)};
}

static int most_waited_for_first(const void *a, const void *b)
{
    const struct rank *x = *(const struct rank *const *)a, *y = *(const struct rank *const *)b;
    return ORDER(y->caused_ns, x->caused_ns) ?: ORDER(x, y);
}

void ranks_print_table(FILE *out, const struct ranks *ranks, int64_t most)
{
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
    const struct column with_pid[] = {
        {NULL, "pid", UNIT_COUNT, RANK(process.pid)}, {INCLUDE(columns)}, {0}};
    columns_add_headings(&table, needs_pids ? with_pid : columns);
    table_add(&table, !process_input(&ranks->all->process)->follows_process ? "file" : "host");
    for (int64_t i = 0; i < shown; i++) {
        struct rank_row row = row_of(ranks, order[i]);
        columns_add_row(&table, needs_pids ? with_pid : columns, &row);
        table_add(&table, *row.host ? row.host : basename(row.input));
    }
    table_print(&table, out);
    if (shown < arrlen(order))
        text_line(
            out,
            "  (%td more ranks, which delay the others less; `steptape ranks --all` lists them)",
            arrlen(order) - shown);
    arrfree(order);
}

static void print_hang(FILE *out, const struct ranks *ranks, const struct hang *hang)
{
    const struct pending_collective *collective = &hang->collective;
    text_styled_line(out, STYLE_BAD, "%s", ranks_hang_sentence(ranks, hang).text);
    text_line(out, "  Waiting there for %s: %s.", text_time(collective->age_ns).text,
              ranks_list_text(ranks, hang->waiting).text);
    for (int64_t i = 0; i < MIN(arrlen(hang->absent), SHOWN_NOTES); i++) {
        const struct rank *rank = &ranks->all[hang->absent[i]];
        struct label place = timed_place_text(ranks, &rank->open);
        if (rank->process.ending == ENDING_EXITED)
            text_line(out, "  %s has exited.", rank_name(ranks, rank).text);
        else if (*place.text)
            text_line(out, "  %s was last seen %s, for %s.", rank_name(ranks, rank).text,
                      place.text, text_time(rank->open.ns).text);
        else
            text_line(out, "  %s was last seen outside ops, for %s.", rank_name(ranks, rank).text,
                      text_time(rank->quiet_ns).text);
    }
}

static void print_lateness(FILE *out, const struct ranks *ranks)
{
    const struct rank *late = ranks->late;
    if (!late) {
        text_line(out, "%s",
                  ranks->is_pipeline ? "No stage of the pipeline is slower than the others."
                  : ranks->matched   ? "No rank is late more than the others."
                  : arrlen(ranks->all) > 1
                      ? "No collectives could be matched, so no rank can be called late."
                      : "There is only one process.");
        return;
    }
    text_styled_line(out, STYLE_BAD, "%s", ranks_late_sentence(ranks).text);
    if (ranks->late_count > 1)
        text_line(out, "  About as late: %s.", ranks_also_late(ranks).text);
    array_for_each (excess, ranks->late_excess)
        text_line(out, "  %s %s.", excess->part < PART_COUNT ? "Its GPU" : "It",
                  timed_place_excess(ranks, excess).text);
    if (ranks->late_gpu.cause)
        text_line(out, "  %s", late_gpu_sentence(ranks).text);
    if (!ranks->late_excess && late->has_split)
        text_line(out, "  Nothing in its steps takes much longer than in the others'.");
}

void ranks_print_caveats(FILE *out, const struct ranks *ranks)
{
    int64_t notes = 0, running = 0;
    bool is_simulated = false;
    array_for_each (rank, ranks->all) {
        is_simulated |= rank->is_simulated;
        running +=
            process_input(&rank->process)->follows_process &&
            (rank->process.ending == ENDING_RUNNING || rank->process.ending == ENDING_UNKNOWN);
        if (process_has_failed(&rank->process) && notes++ < SHOWN_NOTES)
            text_line(out, "%s, after %" PRId64 " steps: %s", rank_name(ranks, rank).text,
                      rank->last_step + 1,
                      ending_text(&rank->process, ranks_text(ranks, rank->process.exception)).text);
        if (rank->losses && notes++ < SHOWN_NOTES)
            text_line(out, "%s lost records: %" PRId64 " %s%s.", rank_name(ranks, rank).text,
                      rank->losses->count, ranks_text(ranks, rank->losses->cause),
                      arrlen(rank->losses) > 1 ? ", and more" : "");
    }
    if (notes > SHOWN_NOTES)
        text_line(out, "(%" PRId64 " more such notes; `steptape ranks --json` has them)",
                  notes - SHOWN_NOTES);
    if (running)
        text_line(out, "Processes that have not been seen to end: %" PRId64 ".", running);
    if (ranks->missing)
        text_line(out, "Missing: nothing was recorded of %s.",
                  rank_numbers_text(ranks->missing).text);
    if (is_simulated)
        text_styled_line(out, STYLE_WARNING, SIMULATED_NOTE);
}

void ranks_print_verdict(FILE *out, const struct ranks *ranks)
{
    for (int64_t i = 0; i < MIN(arrlen(ranks->hangs), SHOWN_NOTES); i++)
        print_hang(out, ranks, &ranks->hangs[i]);
    if (arrlen(ranks->hangs) > SHOWN_NOTES)
        text_line(out, "(%td more hangs; `steptape ranks --json` has them)",
                  arrlen(ranks->hangs) - SHOWN_NOTES);
    if (!ranks->hangs || ranks->late)
        print_lateness(out, ranks);
    if (ranks->late_start.rank)
        text_line(out, "%s", ranks_late_start_sentence(ranks).text);
}

void ranks_print(FILE *out, const struct ranks *ranks, bool shows_all)
{
    ranks_print_verdict(out, ranks);
    fputc('\n', out);
    ranks_print_table(out, ranks, shows_all ? INT64_MAX : SHOWN_RANKS);
    fputs(ranks->matched ? "\n" : "", out);
    if (ranks->matched)
        text_line(out,
                  "Over %" PRId64 " collectives%s. \"waiting\" is how long a rank waits in a mean "
                  "step for the last one to arrive, \"waited for\" is how long the "
                  "others wait for it, and \"last\" is how often it arrives last.",
                  ranks->matched, ranks->matched_by_order ? ", matched by their order" : "");
    if (ranks->unmatched && arrlen(ranks->all) > 1)
        text_line(out,
                  "Left out, because some rank has no record of them: %" PRId64 " collectives.",
                  ranks->unmatched);
    bandwidths_print(out, ranks, shows_all ? INT64_MAX : SHOWN_BANDWIDTHS);
    ranks_print_caveats(out, ranks);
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

static void timed_place_add_json(cJSON *object, const struct ranks *ranks,
                                 const struct timed_place *activity)
{
    json_add_text(object, "node", ranks_text(ranks, activity->node));
    json_add_source(object, ranks_text(ranks, activity->source));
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
    json_add(row, "gpu_health", health_json(rank_health(rank), rank->xids));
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
    json_add_text(object, "gpu_cause", late_gpu_key(ranks));
    cJSON *doing = cJSON_AddArrayToObject(object, "doing");
    array_for_each (excess, ranks->late_excess) {
        cJSON *row = json_append_object(doing);
        cJSON_AddStringToObject(row, "part", part_key(excess->part));
        json_add_integer(row, "excess_ns_per_step", excess->ns);
        timed_place_add_json(row, ranks, excess);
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
        timed_place_add_json(item, ranks, &ranks->all[*index].open);
    }
}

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
    list = cJSON_AddArrayToObject(document, "missing_ranks");
    array_for_each (number, ranks->missing)
        cJSON_AddItemToArray(list, json_integer(*number));
    json_add_integer(document, "matched_collectives", ranks->matched);
    json_add_integer(document, "matched_by_order", ranks->matched_by_order);
    json_add_integer(document, "unmatched_collectives", ranks->unmatched);
    bandwidths_add_json(document, ranks);
    list = cJSON_AddArrayToObject(document, "ranks");
    array_for_each (rank, ranks->all)
        add_rank(list, ranks, rank);
    ranks_add_caveats_json(document, ranks);
    return document;
}
