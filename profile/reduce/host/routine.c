#include "profile/reduce/host/routine.h"

enum {
    /* Jobs that compile new code as they go would grow the map without end. */
    MOST_SITES = 1 << 15
};

void routine_note_op(struct routine *routine, int64_t site, struct routine_op op)
{
    if (map_size(&routine->ops_by_site) >= MOST_SITES)
        map_free(&routine->ops_by_site);
    int64_t value = 2 * op.name + op.has_gradient;
    int64_t known = map_get_or_put(&routine->ops_by_site, site, value);
    if (known != value)
        map_put(&routine->ops_by_site, site, known / 2 == op.name ? known | value : 0);
}

struct routine_op routine_op_at(const struct routine *routine, int64_t site)
{
    int64_t value = site ? map_get(&routine->ops_by_site, site, 0) : 0;
    return (struct routine_op){value / 2, value % 2};
}

static struct routine_launch launch_from(const struct exec *exec, string_id kernel)
{
    return (struct routine_launch){kernel, exec->node, exec->module, exec->source, exec->traits};
}

void routine_note_launch(struct routine *routine, const struct slice *slice, string_id kernel)
{
    const struct routine_launch *due = routine_next_launch(routine);
    routine->next = due && due->kernel == kernel ? routine->next + 1 : INT64_MAX;
    if (slice->lacks_ops || !arrlen(slice->detail.calls))
        return;
    const struct exec *exec = detail_exec(&slice->detail, arrlast(slice->detail.calls).exec);
    arrput(routine->new_launches, launch_from(exec, kernel));
}

const struct routine_launch *routine_next_launch(const struct routine *routine)
{
    return routine->next < arrlen(routine->launches) ? &routine->launches[routine->next] : NULL;
}

void routine_end_slice(struct routine *routine, const struct slice *slice)
{
    routine->next = slice->ends_period ? 0 : INT64_MAX;
    if (slice->cut.is_step && !slice->lacks_ops && !slice->has_gap) {
        struct routine_launch *old = routine->launches;
        routine->launches = routine->new_launches;
        routine->new_launches = old;
    }
    if (routine->new_launches)
        arrdeln(routine->new_launches, 0, arrlen(routine->new_launches));
}

/* By kernel: 1 more than the index of a launch, or 0 if it comes from several places. */
static struct map single_places(const struct routine_launch *launches)
{
    struct map places = {0};
    array_for_each (launch, launches) {
        int64_t first = map_get_or_put(&places, launch->kernel, launch - launches + 1);
        if (first && memcmp(&launches[first - 1], launch, sizeof(*launch)) != 0)
            map_put(&places, launch->kernel, 0);
    }
    return places;
}

struct routine_launch *routine_place_calls(const struct routine *routine, const struct slice *slice)
{
    const struct routine_launch *launches = routine->launches;
    struct routine_launch *places = NULL;
    struct map single = slice->lacks_ops ? single_places(launches) : (struct map){0};
    int64_t next = 0;
    array_for_each (call, slice->detail.calls) {
        string_id kernel = slice->call_states[call - slice->detail.calls].kernel;
        const struct exec *exec = detail_exec(&slice->detail, call->exec);
        int64_t index = NONE;
        if (kernel && next < arrlen(launches) && launches[next].kernel == kernel) {
            index = next++;
        } else if (kernel) {
            next = INT64_MAX;
            index = map_get(&single, kernel, 0) - 1;
        }
        bool is_unplaced = exec->traits & EXEC_UNSEEN && !exec->source;
        arrput(places, is_unplaced && index != NONE ? launches[index] : launch_from(exec, kernel));
    }
    map_free(&single);
    return places;
}

void routine_save(const struct routine *routine, struct state_row **rows)
{
    state_put_map(rows, STATE_OP_AT_SITE, &routine->ops_by_site);
}

void routine_restore(struct routine *routine, const struct profile *profile,
                     const struct state_row *row)
{
    struct map_entry entry;
    if (state_get(row, STATE_OP_AT_SITE, &entry) && entry.value >= 0 &&
        entry.value / 2 <= strings_count(&profile->strings))
        map_put(&routine->ops_by_site, entry.key, entry.value);
}

void routine_free(struct routine *routine)
{
    map_free(&routine->ops_by_site);
    arrfree(routine->launches);
    arrfree(routine->new_launches);
}
