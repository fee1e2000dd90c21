#include "cli/export/slice_args.h"

#include "profile/analysis/critical_path.h"
#include "profile/analysis/time_words.h"
#include "profile/reduce/host/host_activity.h"

#include <inttypes.h>

static int64_t place_of(const struct exec *exec)
{
    return pair_key(exec->node, exec->source);
}

/* Only a few steps have shapes. The kept one that is nearest lends them to this one. */
static const struct detail *nearest_with_shapes(const struct profile *profile, int64_t number)
{
    const struct detail *nearest = NULL;
    int64_t distance = INT64_MAX;
    array_for_each (shaped, profile->shaped_steps) {
        const struct detail *kept = llabs(shaped->number - number) < distance
                                        ? profile_kept_step(profile, shaped->number)
                                        : NULL;
        nearest = kept ?: nearest;
        distance = kept ? llabs(shaped->number - number) : distance;
    }
    return nearest;
}

void slice_args_init(struct slice_args *maker, const struct profile *profile,
                     const struct detail *step)
{
    *maker = (struct slice_args){profile, step, .names.profile = profile};
    const struct detail *lender =
        nearest_with_shapes(profile, profile_detail_number(profile, step));
    if (!lender || lender == step)
        return;
    maker->lent_key = text_label("shapes in step %" PRId64, profile_detail_number(profile, lender));
    array_for_each (exec, lender->execs) {
        if (map_get_or_put(&maker->lent_shapes, place_of(exec), exec->shapes) != exec->shapes)
            map_put(&maker->lent_shapes, place_of(exec), 0);
    }
}

void slice_args_free(struct slice_args *maker)
{
    array_for_each (source, maker->sources) {
        free(source->line);
        free(source->stack);
    }
    arrfree(maker->sources);
    names_free(&maker->names);
    map_free(&maker->lent_shapes);
}

/* A NULL text adds nothing. */
static void add_text(cJSON *args, const char *key, const char *text)
{
    if (text)
        cJSON_AddItemToObjectCS(args, key, cJSON_CreateStringReference(text));
}

static void add_string(cJSON *args, const struct slice_args *maker, const char *key, string_id id)
{
    add_text(args, key, id ? profile_text(maker->profile, id) : NULL);
}

static void add_source(cJSON *args, struct slice_args *maker, string_id id)
{
    const char *source = profile_text(maker->profile, id);
    if (!*source)
        return;
    struct source_texts *texts = array_at(maker->sources, id);
    if (!texts->is_made) {
        struct stack stack = stack_parse(source);
        if (stack.has_users_line)
            texts->line = must_format("%.*s", SUBSTRING(stack.frames->location));
        if (stack.count > stack.has_users_line)
            texts->stack = must_format("%s", stack_whole_text(source).text);
        texts->is_made = true;
    }
    add_text(args, "source", texts->line);
    add_text(args, "stack", texts->stack);
}

static void add_exec(cJSON *args, struct slice_args *maker, const struct exec *exec)
{
    add_text(args, exec->is_scope ? "scope" : "node",
             profile_node_name(maker->profile, exec->node));
    add_source(args, maker, exec->source);
    if (exec->shapes)
        add_string(args, maker, "operand_shapes", exec->shapes);
    else
        add_string(args, maker, maker->lent_key.text,
                   map_get(&maker->lent_shapes, place_of(exec), 0));
    if (exec->traits & EXEC_RECOMPUTED)
        cJSON_AddTrueToObject(args, "recomputed");
    if (exec->traits & EXEC_COMPILED)
        cJSON_AddTrueToObject(args, "compiled");
    if (!exec->has_transfer)
        return;
    add_string(args, maker, "group", exec->group);
    if (exec->sequence >= 0)
        json_add_integer(args, "sequence", exec->sequence);
    if (exec->bytes >= 0)
        json_add_integer(args, "collective_bytes", exec->bytes);
}

cJSON *args_of_span(struct slice_args *maker, const struct span *span)
{
    if (span->exec == NONE && !span->shapes && span->kind != TAPE_SPAN_API_OP)
        return NULL;
    cJSON *args = cJSON_CreateObject();
    if (span->exec != NONE)
        add_exec(args, maker, &maker->step->execs[span->exec]);
    add_string(args, maker, "shapes", span->shapes);
    if (span->kind == TAPE_SPAN_API_OP) {
        json_add_integer(args, "scheduled_rel_ns", -span->waited);
        if (span->compute_start)
            json_add_integer(args, "compute_start_rel_ns", span->compute_start - span->start);
        if (span->compute_end)
            json_add_integer(args, "compute_end_rel_ns", span->compute_end - span->start);
    }
    return args;
}

cJSON *args_of_call(struct slice_args *maker, const struct call *call)
{
    if (call->kind != TAPE_CALL_SYNC && !name_has(&maker->names, call->name, NAME_SYNCHRONIZE))
        return NULL;
    cJSON *args = cJSON_CreateObject();
    cJSON_AddTrueToObject(args, "waits_for_gpu");
    return args;
}

static void add_if_communicating(cJSON *args, struct slice_args *maker, const struct work *work)
{
    if (part_of_work(&maker->names, maker->step, work) == PART_COMMUNICATION)
        cJSON_AddTrueToObject(args, "communicates");
}

static void add_dimensions(cJSON *args, const char *key, const int64_t dimensions[3])
{
    if (!dimensions[0])
        return;
    char text[80];
    snprintf(text, sizeof(text), "%" PRId64 " x %" PRId64 " x %" PRId64, dimensions[0],
             dimensions[1], dimensions[2]);
    cJSON_AddItemToObjectCS(args, key, cJSON_CreateString(text));
}

cJSON *args_of_work(struct slice_args *maker, const struct work *work)
{
    cJSON *args = cJSON_CreateObject();
    if (work->exec != NONE)
        add_exec(args, maker, &maker->step->execs[work->exec]);
    if (work->kind != TAPE_KERNEL && work->bytes >= 0)
        json_add_integer(args, "bytes", work->bytes);
    add_if_communicating(args, maker, work);
    add_dimensions(args, "grid", work->grid);
    add_dimensions(args, "block", work->block);
    return args;
}

cJSON *args_of_collection(struct slice_args *maker, const struct collection *collection)
{
    cJSON *args = cJSON_CreateObject();
    add_exec(args, maker,
             &(struct exec){collection->node, .is_scope = true, .source = collection->source});
    json_add_integer(args, "thread", collection->thread);
    return args;
}

cJSON *args_of_lost_stretch(const struct slice_args *maker, const struct lost_stretch *lost)
{
    const struct profile *profile = maker->profile;
    struct label place =
        part_place(lost->part, place_node(profile, lost->node), profile_text(profile, lost->source),
                   profile_text(profile, lost->call));
    cJSON *args = cJSON_CreateObject();
    add_text(args, "category", category_words[lost->category].key);
    if (*place.text)
        cJSON_AddStringToObject(args, "longest_piece", place.text);
    return args;
}

cJSON *args_of_link(struct slice_args *maker, const struct path_link *link)
{
    cJSON *args = cJSON_CreateObject();
    add_text(args,
             link->kind == LINK_DEVICE ? "on device"
             : link->kind == LINK_HOST ? "on host"
                                       : "before",
             profile_node_name(maker->profile, detail_exec(maker->step, link->exec)->node));
    if (link->work != NONE)
        add_if_communicating(args, maker, &maker->step->work[link->work]);
    return args;
}
