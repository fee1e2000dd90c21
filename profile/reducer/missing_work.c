#include "profile/reducer/missing_work.h"

enum {
    MAX_COUNTS = 1 << 16,
    /* A graph with conditional nodes has several sizes, but each comes again and again. */
    TIMES_TO_BE_USUAL = 3,
};

static bool lacks_nodes(struct missing_work *missing, const struct call_state *launch,
                        int64_t serial, bool is_cut_short)
{
    int64_t last = map_get(&missing->last_counts, launch->graph, NONE);
    /* With nothing to compare, only a later call's work shows that CUPTI has got past this one. */
    if (last == NONE)
        return is_cut_short && serial + 1 >= missing->answered_calls;
    if (!launch->records)
        return true;
    int64_t times = map_add(&missing->times_seen, pair_key(launch->graph, launch->records), 1);
    return is_cut_short && launch->records < last && times < TIMES_TO_BE_USUAL;
}

void missing_work_find(struct missing_work *missing, struct slice *slice, bool is_cut_short)
{
    if (slice->was_searched || !slice->has_open_ended_calls)
        return;
    slice->was_searched = true;
    if (map_size(&missing->last_counts) + map_size(&missing->times_seen) > MAX_COUNTS)
        missing_work_free(missing);
    for (int64_t i = 0; i < arrlen(slice->call_states); i++) {
        struct call_state *state = &slice->call_states[i];
        int64_t kind = slice->detail.calls[i].kind, serial = slice->first_call + i;
        if (kind == TAPE_CALL_COPY || kind == TAPE_CALL_MEMSET)
            slice->lacks_copies |=
                is_cut_short && state->is_unanswered && serial >= missing->answered_calls;
        /* A launch that failed or was captured has been answered without a record. */
        if (kind != TAPE_CALL_GRAPH || (!state->is_unanswered && !state->records))
            continue;
        state->is_awaited = lacks_nodes(missing, state, serial, is_cut_short);
        slice->awaited += state->is_awaited;
        if (!state->is_awaited && state->records)
            map_put(&missing->last_counts, state->graph, state->records);
    }
}

void missing_work_free(struct missing_work *missing)
{
    map_free(&missing->last_counts);
    map_free(&missing->times_seen);
}
