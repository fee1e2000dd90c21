#include "profile/model/clue_table.h"

#include "profile/base/overflow.h"

enum {
    MAX_CLUES = 1024
};

struct clue *clues_row(struct profile *profile, int64_t kind, string_id source, string_id text)
{
    struct clue *row = array_find(
        clue, profile->clues, clue->kind == kind && clue->source == source && clue->text == text);
    if (row || arrlen(profile->clues) >= MAX_CLUES)
        return row;
    arrput(profile->clues, ((struct clue){kind, source, .text = text}));
    return &arrlast(profile->clues);
}

const struct clue *clues_find(const struct profile *profile, enum clue_kind kind)
{
    return array_find(clue, profile->clues, clue->kind == kind);
}

void clues_add_record(struct profile *profile, const struct tape_clue *record)
{
    if (record->kind < TAPE_GUARD_FAILURE || record->kind > TAPE_RECOMPILATION)
        return;
    struct clue *clue = clues_row(profile, record->kind, record->stack, record->text);
    if (!clue)
        return;
    clue->count = MAX(clue->count, MIN(record->count, INT32_MAX));
    clue->ns = MAX(clue->ns, MIN(record->ns, MAX_AMOUNT));
}

void clues_add_anomaly_mode(struct profile *profile, int64_t time, int64_t slice_start)
{
    struct clue *clue = clues_row(profile, CLUE_ANOMALY_MODE, 0, 0);
    if (!clue)
        return;
    clue->count += clue->ns < slice_start;
    clue->ns = MAX(clue->ns, time);
}
