#include "cli/views/memory_remedies.h"

#include "profile/analysis/fitting/failure_words.h"

#include <inttypes.h>

struct remedy_row {
    struct remedy remedy;
    bool is_saving_bound;
    const char *fits;
    struct label outcome;
};

static const struct column columns[] = {
    {"kind", NULL, UNIT_TEXT, MEMBER(remedy_row, remedy.kind)},
    {"action", NULL, UNIT_TEXT, MEMBER(remedy_row, remedy.action)},
    {"factor", NULL, UNIT_COUNT, MEMBER(remedy_row, remedy.factor)},
    {"saving_bytes", NULL, UNIT_BYTES, MEMBER(remedy_row, remedy.saving)},
    {"saving_is_lower_bound", NULL, UNIT_FLAG, MEMBER(remedy_row, is_saving_bound)},
    {"predicted_peak_bytes", NULL, UNIT_BYTES, MEMBER(remedy_row, remedy.peak.bytes)},
    {"peak_is_lower_bound", NULL, UNIT_FLAG, MEMBER(remedy_row, remedy.peak.is_lower_bound)},
    {"fits", NULL, UNIT_TEXT, MEMBER(remedy_row, fits)},
    {"outcome", NULL, UNIT_TEXT, MEMBER(remedy_row, outcome)},
    {0},
};

static struct remedy_row row_of(const struct remedy *remedy)
{
    static const struct {
        const char *key, *phrase;
    } fits[] = {[FIT_UNKNOWN] = {"maybe", "may fit"},
                [FIT_YES] = {"yes", "fits"},
                [FIT_LIKELY] = {"probably", "probably fits"},
                [FIT_DOUBTFUL] = {"maybe", "may well need more"},
                [FIT_NO] = {"no", "still does not fit"}};
    struct label saving = {""};
    if (remedy->saving != NONE)
        saving = text_label("Saves %s %s. ", remedy->is_saving_estimate ? "about" : "at least",
                            text_bytes(remedy->saving).text);
    return (struct remedy_row){
        *remedy, remedy->saving != NONE && !remedy->is_saving_estimate, fits[remedy->fit].key,
        text_label("%sThe peak is then %s, and the job %s.", saving.text,
                   prediction_text(remedy->peak).text, fits[remedy->fit].phrase)};
}

struct label remedy_text(const struct remedy *remedy)
{
    return text_label("%s %s", remedy->action.text, row_of(remedy).outcome.text);
}

static struct label need_text(const struct remedies *remedies)
{
    if (remedies->need.bytes == NONE)
        return (struct label){""};
    struct label need = prediction_text(remedies->need);
    struct label room =
        prediction_text((struct prediction){remedies->room, remedies->is_room_lower_bound, NONE});
    if (remedies->need.bytes > remedies->room)
        return text_label("The job needs %s, and has room for %s.", need.text, room.text);
    /* Side by side, the two figures would say that it fits. */
    return text_label(
        "The job does not fit in its room of %s. Its tensors need %s, and the rest goes to "
        "the allocator's cache%s.",
        room.text, need.text,
        remedies->ends_growth || remedies->died_before_peak ? " and what was still to come" : "");
}

static struct label caveat_text(const struct remedies *remedies)
{
    if (!remedies->died_before_peak)
        return (struct label){""};
    bool has_estimate = false;
    for (int64_t i = 0; i < remedies->count; i++)
        has_estimate |= !remedies->all[i].peak.is_lower_bound;
    struct label bounds =
        text_label("The job died before its peak, so its need and each peak with \"at least\" are "
                   "lower bounds.%s",
                   has_estimate ? " A peak with \"about\" is estimated from earlier steps, since "
                                  "that change makes the failing step like them."
                                : "");
    if (remedies->has_begun_cache)
        return text_label("%s The model's cache would also have grown with each new token.",
                          bounds.text);
    if (remedies->adam_bytes > remedies->need.bytes / 20)
        return text_label("%s The bounds leave out the optimizer's state, which for Adam is %s.",
                          bounds.text, text_bytes(remedies->adam_bytes).text);
    return bounds;
}

void remedies_print(FILE *out, const char *label, const struct remedies *remedies)
{
    if (!remedies->count)
        return;
    struct label spaces = text_label("%*s", (int)strlen(label), "");
    const char *indent = spaces.text;
    text_item(out, STYLE_PLAIN, label, "%s To make it fit:", need_text(remedies).text);
    for (int64_t i = 0; i < remedies->count; i++) {
        struct remedy_row row = row_of(&remedies->all[i]);
        struct label number = text_label("%s%3" PRId64 ". ", indent, i + 1);
        text_item(out, STYLE_GOOD, number.text, "%s", row.remedy.action.text);
        text_item(out, STYLE_PLAIN, text_label("%*s", (int)strlen(number.text), "").text, "%s",
                  row.outcome.text);
    }
    struct label caveat = caveat_text(remedies);
    if (*caveat.text)
        text_item(out, STYLE_PLAIN, indent, "%s", caveat.text);
}

void remedies_add_json(cJSON *object, const struct remedies *remedies)
{
    json_add_text(object, "phase", memory_phase_key(remedies->phase) ?: "");
    json_add_if_known(object, "needed_bytes", remedies->need.bytes);
    cJSON_AddBoolToObject(object, "needed_is_lower_bound", remedies->need.is_lower_bound);
    json_add_if_known(object, "room_bytes", remedies->room);
    cJSON_AddBoolToObject(object, "room_is_lower_bound", remedies->is_room_lower_bound);
    json_add_text(object, "need", need_text(remedies).text);
    json_add_text(object, "caveat", caveat_text(remedies).text);
    cJSON *list = cJSON_AddArrayToObject(object, "remedies");
    for (int64_t i = 0; i < remedies->count; i++) {
        struct remedy_row row = row_of(&remedies->all[i]);
        columns_json(json_append_object(list), columns, &row);
    }
}
