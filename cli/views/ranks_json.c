#include "cli/views/ending.h"
#include "cli/views/ranks.h"

void activity_add_json(cJSON *object, const struct ranks *ranks, const struct activity *activity)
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
    cJSON *row = json_append_object(list);
    rank_add_json(row, ranks, rank);
    cJSON_AddItemToObject(row, "mean_step",
                          rank->has_split ? time_parts_json(rank->mean.parts, rank->mean.categories)
                                          : cJSON_CreateNull());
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

static cJSON *late_start_json(const struct late_start *start)
{
    if (!start->rank)
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    json_add_if_known(object, "rank", start->rank->process.rank);
    json_add_integer(object, "late_ns", start->ns);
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

cJSON *ranks_json(const struct ranks *ranks)
{
    cJSON *document = cJSON_CreateObject();
    cJSON_AddItemToObject(document, "late", ranks->late ? late_json(ranks) : cJSON_CreateNull());
    cJSON_AddBoolToObject(document, "pipeline", ranks->is_pipeline);
    cJSON_AddItemToObject(document, "late_start", late_start_json(&ranks->late_start));
    cJSON *list = cJSON_AddArrayToObject(document, "hangs");
    array_for_each (hang, ranks->hangs)
        add_hang(list, ranks, hang);
    list = cJSON_AddArrayToObject(document, "missing_ranks");
    array_for_each (number, ranks->missing)
        cJSON_AddItemToArray(list, json_integer(*number));
    json_add_integer(document, "matched_collectives", ranks->matched);
    json_add_integer(document, "matched_by_order", ranks->matched_by_order);
    json_add_integer(document, "unmatched_collectives", ranks->unmatched);
    list = cJSON_AddArrayToObject(document, "ranks");
    array_for_each (rank, ranks->all)
        add_rank(list, ranks, rank);
    ranks_add_caveats_json(document, ranks);
    return document;
}
