/* The reducer to and from the rows of a checkpoint. */
#include "profile/reduce/reducer.h"
#include "profile/reduce/stages.h"

struct saved_reducer {
    int64_t time, steps_before;
    int64_t has_framework, has_gaps, has_ops_off, optimizer_began;
    /* As of the step's close. */
    int64_t applied_until, has_closed_calls, last_closed_correlation;
};

void reducer_save_host_side(struct reducer *reducer, struct slice *slice)
{
    struct saved_reducer saved = {
        .time = slice->detail.header.end,
        .steps_before = slice->steps_before + 1,
        .has_framework = reducer->host.has_framework,
        .has_gaps = reducer->host.has_gaps,
        .has_ops_off = reducer->host.has_ops_off,
        .optimizer_began = reducer->memory.optimizer_began,
    };
    state_put(&slice->state, STATE_REDUCER, saved);
    step_finder_save(&reducer->finder, &slice->cut, &slice->state);
    host_save(&reducer->host, &slice->state);
    launches_save(&reducer->launches, &slice->state);
    driver_memory_save(&reducer->driver_memory, false, &slice->state);
    memory_tracker_save(&reducer->memory, false, &slice->state);
}

void reducer_save_device_side(struct reducer *reducer, struct state_row **rows)
{
    struct saved_reducer saved;
    memcpy(&saved, (*rows)->field, sizeof(saved));
    saved.applied_until = reducer->now;
    saved.has_closed_calls = reducer->launches.has_closed_calls;
    saved.last_closed_correlation = reducer->launches.last_closed_correlation;
    memcpy((*rows)->field, &saved, sizeof(saved));

    driver_memory_save(&reducer->driver_memory, true, rows);
    memory_tracker_save(&reducer->memory, true, rows);
    totals_save(&reducer->totals, rows);
    kept_steps_save(&reducer->kept_steps, rows);
}

/* Names in rows are used as indexes, as those in records are. */
static bool is_name(const struct profile *profile, string_id name)
{
    return name >= 0 && name <= strings_count(&profile->strings);
}

static bool has_sound_names(const struct profile *profile, const struct state_row *row)
{
    struct saved_span span;
    if (state_get(row, STATE_OPEN_SPAN, &span))
        return is_name(profile, span.name) && is_name(profile, span.domain);
    return row->kind != STATE_MODULE || is_name(profile, row->field[1]);
}

bool reducer_resume(struct reducer *reducer, const struct state_row *state)
{
    struct saved_reducer saved;
    if (!arrlen(state) || !state_get(state, STATE_REDUCER, &saved) || saved.time <= 0)
        return false;
    reducer->resumed_at = reducer->now = reducer->sorted_until = saved.time;
    reducer->host.has_framework = saved.has_framework;
    reducer->host.has_gaps = saved.has_gaps;
    reducer->host.has_ops_off = reducer->finder.has_ops_off = saved.has_ops_off;
    reducer->memory.optimizer_began = saved.optimizer_began;
    reducer->launches.resumed_at = saved.time;
    reducer->launches.repeats_until = saved.applied_until;
    reducer->launches.has_closed_calls = saved.has_closed_calls;
    reducer->launches.last_closed_correlation = saved.last_closed_correlation;
    reducer->profile->process.last_time = saved.time;
    reducer->profile->process.ending = ENDING_UNKNOWN;

    slices_open(&reducer->slices, saved.time);
    struct slice *slice = slices_current(&reducer->slices);
    slice->steps_before = saved.steps_before;
    slice->lacks_ops = saved.has_ops_off;
    array_for_each (row, state) {
        if (!has_sound_names(reducer->profile, row) || !launches_restore(&reducer->launches, row))
            return false;
        step_finder_restore(&reducer->finder, row);
        host_restore(&reducer->host, row, saved.time);
        driver_memory_restore(&reducer->driver_memory, row);
        kept_steps_restore(&reducer->kept_steps, row);
    }
    if (!memory_tracker_restore(&reducer->memory, state) ||
        !totals_restore(&reducer->totals, state))
        return false;
    memory_tracker_note_holdings(&reducer->memory, false, &slice->detail);
    return true;
}
