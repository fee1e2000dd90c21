#include "profile/reduce/steps/gaps.h"

void gaps_add(struct gap **gaps, int64_t time, bool is_whole)
{
    if (arrlen(*gaps) && !arrlast(*gaps).counted_at)
        arrlast(*gaps).is_whole |= is_whole;
    else
        arrput(*gaps, ((struct gap){time, is_whole, 0, 0}));
}

void gaps_note_count(struct gap *gaps, int64_t time, int64_t steps)
{
    if (!arrlen(gaps) || arrlast(gaps).counted_at)
        return;
    arrlast(gaps).counted_at = time;
    arrlast(gaps).steps = steps;
}

bool gaps_pass(struct gap *gaps, int64_t time, int64_t *number)
{
    bool hid_steps = false;
    for (; arrlen(gaps) && gaps->time < time; arrdel(gaps, 0)) {
        bool is_counted = gaps->counted_at && gaps->counted_at <= time;
        hid_steps |= is_counted ? gaps->steps - 1 > *number : gaps->is_whole;
        if (is_counted)
            *number = MAX(*number, gaps->steps - 1);
    }
    return hid_steps;
}
