/* The processes side by side. Rows are arrays, since there may be thousands. */
#include "cli/render/ranks.h"
#include "cli/report/sections.h"

/* A rank that was restarted comes twice. */
static struct label distinct_name(const struct ranks *ranks, const struct rank *rank)
{
    int64_t number = rank->process.rank;
    bool has_twin = (rank > ranks->all && rank[-1].process.rank == number) ||
                    (rank < &arrlast(ranks->all) && rank[1].process.rank == number);
    struct label name = rank_name(ranks, rank);
    return has_twin && number != NONE
               ? text_label("%s, %s", name.text, basename(ranks_text(ranks, rank->origin)))
               : name;
}

static cJSON *row_json(const struct ranks *ranks, const struct rank *rank)
{
    int64_t steps = MAX(rank->matched_steps, 1);
    const int64_t figures[] = {
        rank->steps,
        rank->steps ? rank->median_step_ns : NONE,
        rank->peak_bytes,
        rank->matched ? rank->waiting_ns / steps : NONE,
        rank->matched ? rank->transfer_ns / steps : NONE,
        rank->matched ? rank->arrived_last : NONE,
        rank->matched ? rank->caused_ns / steps : NONE,
    };
    struct numbers numbers = {0};
    cJSON *row = cJSON_CreateArray();
    cJSON_AddItemToArray(row, cJSON_CreateString(distinct_name(ranks, rank).text));
    cJSON_AddItemToArray(row, cJSON_CreateString(ranks_text(ranks, rank->process.host)));
    cJSON_AddItemToArray(row, cJSON_CreateString(process_has_failed(&rank->process) ? "failed"
                                                 : rank->is_late                    ? "late"
                                                                                    : ""));
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        numbers_add(&numbers, figures[i]);
    cJSON_AddItemToArray(row, numbers_take(&numbers));
    for (int part = 0; rank->has_split && part < PART_COUNT; part++)
        numbers_add(&numbers, rank->parts[part]);
    cJSON_AddItemToArray(row, numbers_take(&numbers));
    return row;
}

cJSON *section_ranks(const struct ranks *ranks)
{
    cJSON *object = cJSON_CreateObject();
    struct transcript transcript;
    transcript_open(&transcript);
    ranks_print_verdict(transcript.out, ranks);
    transcript_close_into(&transcript, object, "verdict");
    transcript_open(&transcript);
    ranks_print_caveats(transcript.out, ranks);
    transcript_close_into(&transcript, object, "caveats");
    cJSON_AddBoolToObject(object, "isAlarming", ranks->hangs || ranks->late);
    json_add_integer(object, "missing", arrlen(ranks->missing));
    cJSON *rows = cJSON_AddArrayToObject(object, "rows");
    array_for_each (rank, ranks->all)
        cJSON_AddItemToArray(rows, row_json(ranks, rank));
    return object;
}
