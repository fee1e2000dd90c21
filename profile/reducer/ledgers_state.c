/* Ledgers to and from the rows of a checkpoint. */
#include "profile/reducer/ledger.h"

struct saved_ledger {
    int64_t is_late, lacks_totals, has_roles, has_recovered, has_gaps;
    int64_t steps, last_step, net, allocated, reserved;
    struct memory figures;
};

struct saved_block {
    int64_t address, bytes, time, ordinal, steps_before, site;
    string_id owner;
    int64_t role, run_traits, is_from_blas, follows_allocation;
};

struct saved_watch {
    int64_t ordinal;
    struct snapshot snapshot;
};

static void save_ledger(const struct ledger *ledger, struct state_row **rows)
{
    struct saved_ledger saved = {ledger->is_late,       ledger->lacks_totals, ledger->has_roles,
                                 ledger->has_recovered, ledger->has_gaps,     ledger->steps,
                                 ledger->last_step,     ledger->net,          ledger->allocated,
                                 ledger->reserved,      ledger->figures};
    state_put(rows, STATE_LEDGER, saved);
    for (int64_t i = 0; i < hmlen(ledger->live); i++) {
        const struct live_block *live = &ledger->live[i];
        struct saved_block block = {live->key,
                                    live->bytes,
                                    live->time,
                                    live->ordinal,
                                    live->steps_before,
                                    live->site,
                                    live->owner,
                                    live->story.role,
                                    live->story.run_traits,
                                    live->story.is_from_blas,
                                    live->story.follows_allocation};
        state_put(rows, STATE_LIVE_BLOCK, block);
    }
    array_for_each (trend, ledger->trends)
        state_put(rows, STATE_TREND, *trend);
    for (int purpose = 0; purpose < SNAPSHOT_PURPOSE_COUNT; purpose++) {
        const struct watch *watch = &ledger->watches[purpose];
        if (!watch->is_set)
            continue;
        struct saved_watch moment = {watch->ordinal, watch->snapshot};
        state_put(rows, STATE_WATCH, moment);
        array_for_each (block, watch->freed)
            state_put(rows, STATE_WATCHED_BLOCK, *block);
    }
}

/* The driver's total at a moment is known only once the driver's ledger has caught up with it. */
static void update_driver_totals(const struct ledgers *ledgers, struct state_row *rows)
{
    struct saved_watch saved;
    array_for_each (row, rows) {
        if (!state_get(row, STATE_WATCH, &saved))
            continue;
        const struct ledger *ledger =
            ledgers_find(ledgers, saved.snapshot.device, saved.snapshot.level);
        const struct snapshot *now = &ledger->watches[saved.snapshot.purpose].snapshot;
        saved.snapshot.driver = now->time == saved.snapshot.time ? now->driver : NONE;
        memcpy(row->field, &saved, sizeof(saved));
    }
}

void ledgers_save(const struct ledgers *ledgers, bool late, struct state_row **rows)
{
    if (late)
        update_driver_totals(ledgers, *rows);
    if (late && ledgers->unseen)
        state_put(rows, STATE_UNSEEN_MEMORY, ledgers->unseen);
    array_for_each (ledger, ledgers->all) {
        if ((*ledger)->is_late == late)
            save_ledger(*ledger, rows);
    }
}

static struct ledger *restore_ledger(struct ledgers *ledgers, const struct saved_ledger *saved)
{
    struct ledger *ledger =
        ledgers_find_or_add(ledgers, saved->figures.device, saved->figures.level, saved->is_late);
    ledger->figures = saved->figures;
    ledger->lacks_totals = saved->lacks_totals;
    ledger->has_roles = saved->has_roles;
    ledger->has_recovered = saved->has_recovered;
    ledger->has_gaps = saved->has_gaps;
    ledger->steps = saved->steps;
    ledger->last_step = saved->last_step;
    ledger->net = saved->net;
    ledger->allocated = saved->allocated;
    ledger->reserved = saved->reserved;
    return ledger;
}

static void restore_block(struct ledger *ledger, const struct saved_block *saved)
{
    ledger_add_block(ledger, &(struct live_block){
                                 .key = saved->address,
                                 .bytes = saved->bytes,
                                 .time = saved->time,
                                 .ordinal = saved->ordinal,
                                 .run = NONE,
                                 .slice = NONE,
                                 .steps_before = saved->steps_before,
                                 .site = (int32_t)saved->site,
                                 .owner = (int32_t)saved->owner,
                                 .story = {saved->role, saved->run_traits, saved->is_from_blas,
                                           .follows_allocation = saved->follows_allocation},
                             });
}

static bool is_sound_watch(const struct profile *profile, const struct ledger *ledger,
                           const struct snapshot *snapshot)
{
    return snapshot->device == ledger->figures.device && snapshot->level == ledger->figures.level &&
           (snapshot->purpose == SNAPSHOT_FAILURE
                ? IS_INDEX(snapshot->site, profile->sites)
                : snapshot->purpose == SNAPSHOT_PEAK && snapshot->site == NONE);
}

/* `watch` is the ledger's last one so far. */
static bool restore_part(const struct profile *profile, struct ledger *ledger, struct watch **watch,
                         const struct state_row *row)
{
    struct saved_block block;
    struct trend trend;
    struct saved_watch moment;
    struct held_block held;
    if (state_get(row, STATE_LIVE_BLOCK, &block)) {
        if (!IS_INDEX(block.site, profile->sites))
            return false;
        restore_block(ledger, &block);
    } else if (state_get(row, STATE_TREND, &trend)) {
        arrput(ledger->trends, trend);
        return arrlen(ledger->trends) <= arrlen(profile->sites);
    } else if (state_get(row, STATE_WATCH, &moment)) {
        if (!is_sound_watch(profile, ledger, &moment.snapshot))
            return false;
        *watch = &ledger->watches[moment.snapshot.purpose];
        (*watch)->is_set = true;
        (*watch)->ordinal = moment.ordinal;
        (*watch)->snapshot = moment.snapshot;
    } else if (state_get(row, STATE_WATCHED_BLOCK, &held)) {
        if (!*watch || !IS_INDEX(held.site, profile->sites) || held.kind < 0 ||
            held.kind >= KIND_COUNT)
            return false;
        arrput((*watch)->freed, held);
    }
    return true;
}

bool ledgers_restore(struct ledgers *ledgers, const struct state_row *rows)
{
    const struct profile *profile = ledgers->nodes->profile;
    for (int64_t site = 0; site < arrlen(profile->sites); site++)
        ledgers_index_site(ledgers, site);
    struct ledger *ledger = NULL;
    struct watch *watch = NULL;
    struct saved_ledger saved;
    array_for_each (row, rows) {
        if (row->kind == STATE_UNSEEN_MEMORY)
            ledgers->unseen = row->field[0];
        else if (state_get(row, STATE_LEDGER, &saved))
            ledger = restore_ledger(ledgers, &saved);
        else if (ledger && !restore_part(profile, ledger, &watch, row))
            return false;
    }
    return true;
}
