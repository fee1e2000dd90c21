#include "agent/chosen_ranks.h"

#include "agent/pytorch/adapter.h"
#include "agent/settings.h"
#include "tape/own_rank.h"

static _Atomic bool has_stopped_waiting;

bool chosen_ranks_leave_us_out(void)
{
    const struct tape_ranges *chosen = &settings.tape.options.ranks;
    struct tape_rank rank = tape_own_rank();
    bool may_change =
        rank.source <= TAPE_RANK_INHERITED && pytorch_is_loaded() && !has_stopped_waiting;
    return chosen->count && !may_change &&
           !tape_ranges_hold(chosen, rank.number < 0 ? 0 : rank.number);
}

void chosen_ranks_stop_waiting(void)
{
    if (!has_stopped_waiting)
        tape_own_rank_read_environment();
    has_stopped_waiting = true;
}

void chosen_ranks_after_fork(void)
{
    has_stopped_waiting = false;
}
