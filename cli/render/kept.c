#include "cli/render/kept.h"

#include "profile/inputs/tape_files.h"

#include <inttypes.h>
#include <stdio.h>

static const struct {
    enum keep_reason reason;
    const char *key;
} reasons[] = {
    {KEEP_FIRST, "first"},
    {KEEP_NEW_SEQUENCE, "new_sequence"},
    {KEEP_TYPICAL, "typical"},
    {KEEP_SLOWEST, "slowest"},
    {KEEP_SLOW, "slow"},
    {KEEP_PEAK_MEMORY, "peak_memory"},
    {KEEP_BEFORE_FAILURE, "before_out_of_memory"},
    {KEEP_WANTED, "wanted"},
    {KEEP_RECENT, "recent"},
    {KEEP_UNFINISHED, "unfinished"},
};

static char *with_range(char *text, int64_t first, int64_t last)
{
    char *longer = first == last ? must_format("%s%s%" PRId64, text, *text ? ", " : "", first)
                                 : must_format("%s%s%" PRId64 "-%" PRId64, text, *text ? ", " : "",
                                               first, last);
    free(text);
    return longer;
}

char *kept_steps_text(const struct profile *profile)
{
    int64_t on_tape_since = profile->process.is_import ? 0 : tape_whole_since(profile->origin);
    int64_t first = NONE, last = NONE, next_kept = 0;
    char *text = must_format("%s", "");
    array_for_each (step, profile->steps) {
        bool is_kept = next_kept < arrlen(profile->kept) &&
                       profile->kept[next_kept].header.row == step - profile->steps;
        next_kept += is_kept;
        if (!is_kept && step->start < on_tape_since)
            continue;
        if (first != NONE && step->number != last + 1)
            text = with_range(text, first, last);
        first = first != NONE && step->number == last + 1 ? first : step->number;
        last = step->number;
    }
    if (first != NONE)
        return with_range(text, first, last);
    free(text);
    return must_format("none");
}

cJSON *kept_reasons_json(const struct detail *detail)
{
    cJSON *keys = cJSON_CreateArray();
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        if (detail->header.reasons & reasons[i].reason)
            cJSON_AddItemToArray(keys, cJSON_CreateString(reasons[i].key));
    }
    return keys;
}

void kept_steps_add_json(cJSON *object, const struct profile *profile)
{
    cJSON *steps = cJSON_AddArrayToObject(object, "kept_steps");
    array_for_each (detail, profile->kept) {
        cJSON *row = json_append_object(steps);
        json_add_integer(row, "step", profile_detail_number(profile, detail));
        cJSON_AddItemToObject(row, "reasons", kept_reasons_json(detail));
    }
}
