#include "profile/reduce/device/missing_work.h"

enum {
    MAX_COUNTS = 1 << 16,
    /* A graph with conditional nodes has several sizes, but each comes again and again. */
    TIMES_TO_BE_USUAL = 3,
};

/* How many records a graph's launch gives, or NONE if it has had no whole launch. */
static int64_t size_of(const struct missing_work *missing, const struct call_state *launch)
{
    return map_get(&missing->last_counts, launch->graph, NONE);
}

/* A call that failed or was captured has been answered without a record. */
static bool is_silent(const struct missing_work *missing, int64_t kind,
                      const struct call_state *state)
{
    if (kind == TAPE_CALL_GRAPH)
        return state->is_unanswered && size_of(missing, state) != 0;
    return state->is_awaited || (state->is_unanswered && kind != TAPE_CALL_MEMORY);
}

/* Whether records are missing from the call with this serial on, up to the next that has some. */
static bool is_missing_from(struct missing_work *missing, int64_t serial)
{
    if (serial < missing->silence_end)
        return missing->is_silence_missing;
    bool is_certain = false, has_new_graph = false, is_over = false;
    int64_t count = 0;
    for (; !is_over; serial++) {
        const struct slice *slice = slices_with_call(missing->slices, serial);
        int64_t index = serial - slice->first_call;
        if (index == arrlen(slice->call_states))
            break;
        const struct call_state *state = &slice->call_states[index];
        int64_t kind = slice->detail.calls[index].kind;
        is_over = state->records > 0;
        if (is_over || !is_silent(missing, kind, state))
            continue;
        count++;
        has_new_graph |= kind == TAPE_CALL_GRAPH && size_of(missing, state) == NONE;
        is_certain |= kind == TAPE_CALL_GRAPH ? size_of(missing, state) > 0 : state->is_awaited;
    }
    missing->silence_end = serial - is_over;
    /* An empty graph is rare, and one beside another call that does nothing is rarer still. */
    missing->is_silence_missing =
        is_certain || (missing->is_cut_short && (!is_over || (has_new_graph && count > 1)));
    return missing->is_silence_missing;
}

/* Whether a graph launch that has some records lacks others. */
static bool lacks_nodes(struct missing_work *missing, const struct call_state *launch,
                        int64_t serial)
{
    int64_t size = size_of(missing, launch);
    /* With nothing to compare, only the next call's work shows that this one's has all come. */
    if (size <= 0)
        return missing->is_cut_short && is_missing_from(missing, serial + 1);
    int64_t times = map_add(&missing->times_seen, pair_key(launch->graph, launch->records), 1);
    return missing->is_cut_short && launch->records < size && times < TIMES_TO_BE_USUAL;
}

void missing_work_find(struct missing_work *missing, struct slice *slice)
{
    if (slice->was_searched)
        return;
    slice->was_searched = true;
    if (map_size(&missing->last_counts) + map_size(&missing->times_seen) > MAX_COUNTS)
        missing_work_free(missing);
    for (int64_t i = 0; i < arrlen(slice->call_states); i++) {
        struct call_state *state = &slice->call_states[i];
        int64_t kind = slice->detail.calls[i].kind, serial = slice->first_call + i;
        bool is_missing = is_silent(missing, kind, state) && is_missing_from(missing, serial);
        slice->lacks_copies |= is_missing && (kind == TAPE_CALL_COPY || kind == TAPE_CALL_MEMSET);
        if (kind != TAPE_CALL_GRAPH || (!state->is_unanswered && !state->records))
            continue;
        state->is_awaited = state->records ? lacks_nodes(missing, state, serial) : is_missing;
        slice->awaited += state->is_awaited;
        if (!state->is_awaited)
            map_put(&missing->last_counts, state->graph, state->records);
    }
}

void missing_work_free(struct missing_work *missing)
{
    map_free(&missing->last_counts);
    map_free(&missing->times_seen);
}
