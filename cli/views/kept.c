#include "cli/views/kept.h"

#include "profile/base/labels.h"
#include "profile/inputs/tape/tape_files.h"
#include "profile/model/row_files.h"
#include "profile/model/step_rows.h"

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

char *kept_steps_text(const struct profile *profile)
{
    int64_t on_tape_since =
        !profile_input(profile)->has_tape_folder ? 0 : tape_whole_since(profile->origin);
    int64_t *numbers = NULL;
    array_for_each (detail, profile->kept) {
        const struct step *step = profile_step_of(profile, detail);
        if (step && step->start < on_tape_since)
            arrput(numbers, step->number);
    }
    struct row_walk walk = row_walk_begin(profile, on_tape_since);
    for (const struct step *step; (step = row_walk_next(&walk));) {
        if (step->start >= on_tape_since && !step->non_step && !step->merged_count)
            arrput(numbers, step->number);
    }
    row_files_release(profile);
    char *text = numbers ? text_ranges(numbers, SIZE_MAX) : must_format("none");
    arrfree(numbers);
    return text;
}

cJSON *kept_reasons_json(const struct detail *detail)
{
    cJSON *keys = cJSON_CreateArray();
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        if (detail->header.reasons & reasons[i].reason)
            json_append_text(keys, reasons[i].key);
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
