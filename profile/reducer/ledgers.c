#include "profile/reducer/ledgers.h"

#include "profile/reducer/ledger.h"

static struct profile *profile_of(const struct ledgers *ledgers)
{
    return ledgers->nodes->profile;
}

struct ledger *ledgers_find(const struct ledgers *ledgers, int64_t device, enum memory_level level)
{
    array_for_each (ledger, ledgers->all) {
        if ((*ledger)->figures.device == device && (*ledger)->figures.level == level)
            return *ledger;
    }
    return NULL;
}

struct ledger *ledgers_find_or_add(struct ledgers *ledgers, int64_t device, enum memory_level level,
                                   bool is_late)
{
    struct ledger *ledger = ledgers_find(ledgers, device, level);
    if (ledger)
        return ledger;
    ledger = must_calloc(1, sizeof(*ledger));
    ledger->figures = (struct memory){device, level, .peak_allocated = NONE, .peak_reserved = NONE};
    ledger->is_late = is_late;
    ledger->reserved = NONE;
    arrput(ledgers->all, ledger);
    return ledger;
}

bool ledgers_has_prompt_tensors(const struct ledgers *ledgers, int64_t device)
{
    const struct ledger *ledger = ledgers_find(ledgers, device, LEVEL_TENSORS);
    return ledger && !ledger->is_late;
}

int64_t ledgers_size_at(const struct ledgers *ledgers, int64_t device, int64_t address)
{
    struct ledger *ledger = ledgers_find(ledgers, device, LEVEL_TENSORS);
    const struct live_block *block = ledger ? hmgetp_null(ledger->live, address) : NULL;
    return block ? block->bytes : 0;
}

static int64_t site_key(struct ledgers *ledgers, int64_t node, string_id op, string_id source)
{
    struct map *ids = &ledgers->node_and_op_ids;
    return pair_key(map_get_or_put(ids, pair_key(node, op), map_size(ids)), source);
}

void ledgers_index_site(struct ledgers *ledgers, int64_t site)
{
    const struct site *row = &profile_of(ledgers)->sites[site];
    map_put(&ledgers->site_ids, site_key(ledgers, row->node, row->op, row->source), site);
}

static int64_t site_of(struct ledgers *ledgers, const struct slice *slice,
                       const struct block_change *change)
{
    const struct run *run = detail_run(&slice->detail, change->run);
    int64_t site =
        map_get(&ledgers->site_ids, site_key(ledgers, run->node, change->op, run->source), NONE);
    if (site == NONE) {
        site = arrlen(profile_of(ledgers)->sites);
        arrput(profile_of(ledgers)->sites,
               ((struct site){run->node, change->op, run->source, run->module, run->traits}));
        ledgers_index_site(ledgers, site);
    }
    return site;
}

/* A parameter or its optimizer state goes by its module, whichever op allocated it. */
static string_id holder_name(struct ledgers *ledgers, const struct live_block *block)
{
    const struct site *site = &profile_of(ledgers)->sites[block->site];
    string_id name = profile_of(ledgers)->nodes[site->node].name;
    if (!block->owner || block->owner == site->module || block->story.role == TAPE_ROLE_GRADIENT)
        return name;
    return nodes_joined_name(ledgers->nodes, block->owner, '/',
                             site->module ? profile_of(ledgers)->nodes[site->node].op : name);
}

static struct held_block describe(struct ledgers *ledgers, const struct live_block *block,
                                  int64_t freed_at)
{
    return (struct held_block){
        .snapshot = NONE,
        .site = block->site,
        .holder = holder_name(ledgers, block),
        .module = block->owner ? block->owner : profile_of(ledgers)->sites[block->site].module,
        .kind = block_kind_of(&block->story),
        .address = block->key,
        .bytes = block->bytes,
        .allocated_at = block->time,
        .freed_at = freed_at,
    };
}

void ledger_retire(struct ledgers *ledgers, struct ledger *ledger, struct live_block *block,
                   int64_t freed_at)
{
    block->story.saw_optimizer =
        !ledger->is_late && !ledger->has_roles && ledgers->optimizer_began > block->time;
    for (struct watch *watch = ledger->watches; watch < ledger->watches + SNAPSHOT_PURPOSE_COUNT;
         watch++) {
        if (watch->is_set && block->ordinal <= watch->ordinal)
            arrput(watch->freed, describe(ledgers, block, freed_at));
    }
    if (ledgers->options->on_block && !ledgers_are_partial(ledgers, ledger->figures.device)) {
        struct held_block held = describe(ledgers, block, freed_at);
        ledgers->options->on_block(ledgers->options->context, profile_of(ledgers), &ledger->figures,
                                   &held);
    }
}

static void mark_persistent(const struct ledgers *ledgers, const struct live_block *block,
                            bool is_persistent)
{
    struct slice *slice = slices_numbered(ledgers->slices, block->slice);
    if (slice)
        slice->detail.blocks[block->event].is_persistent = is_persistent;
}

static bool is_lasting_role(int64_t role)
{
    return role == TAPE_ROLE_PARAMETER || role == TAPE_ROLE_BUFFER ||
           role == TAPE_ROLE_OPTIMIZER_STATE;
}

static void hold(struct ledger *ledger, const struct live_block *block, int sign)
{
    struct live_total *held = array_at(ledger->held, block->site);
    held->bytes += sign * block->bytes;
    held->blocks += sign;
    ledger->live_bytes += sign * block->bytes;
}

void ledger_add_block(struct ledger *ledger, const struct live_block *block)
{
    struct live_block copy = *block;
    hmputs(ledger->live, copy);
    hold(ledger, block, 1);
}

/* Blocks from before that many steps had ended stay. */
static void forget_blocks(struct ledgers *ledgers, struct ledger *ledger, int64_t steps_before,
                          int64_t time)
{
    for (int64_t i = hmlen(ledger->live) - 1; i >= 0; i--) {
        struct live_block block = ledger->live[i];
        if (block.steps_before < steps_before ||
            (steps_before && is_lasting_role(block.story.role)))
            continue;
        ledger_retire(ledgers, ledger, &block, time);
        hold(ledger, &block, -1);
        (void)hmdel(ledger->live, block.key);
    }
}

static void release(struct ledgers *ledgers, struct ledger *ledger, struct live_block *block,
                    const struct slice *slice, const struct block_change *change)
{
    block->story.is_freed = true;
    block->story.is_freed_in_run = change->run != NONE &&
                                   block->run == slice->first_run + change->run &&
                                   !slice->detail.runs[change->run].is_scope;
    bool is_short_lived = slice->steps_before <= block->steps_before + 1;
    block->story.serves_one_step = is_short_lived && slice->steps_before;
    if (is_short_lived && !is_lasting_role(block->story.role))
        mark_persistent(ledgers, block, false);
    ledger_retire(ledgers, ledger, block, change->time);
    hold(ledger, block, -1);
    (void)hmdel(ledger->live, block->key);
}

static struct live_block new_block(struct ledgers *ledgers, const struct ledger *ledger,
                                   const struct slice *slice, const struct block_change *change)
{
    int64_t traits = detail_run(&slice->detail, change->run)->traits;
    return (struct live_block){
        .key = change->address,
        .bytes = change->bytes,
        .time = change->time,
        .ordinal = ledger->figures.events,
        .run = change->run == NONE ? NONE : slice->first_run + change->run,
        .slice = slice->number,
        .steps_before = slice->steps_before,
        .event = (int32_t)arrlen(slice->detail.blocks),
        .site = (int32_t)site_of(ledgers, slice, change),
        .story = {.run_traits = traits,
                  .follows_allocation = change->follows_allocation,
                  .is_from_blas = change->device != HOST_DEVICE &&
                                  nodes_traits(ledgers->nodes, change->op) & TRAIT_BLAS},
    };
}

static struct snapshot *set_watch(const struct ledgers *ledgers, struct ledger *ledger,
                                  enum snapshot_purpose purpose, int64_t time)
{
    const struct ledger *driver = ledgers_find(ledgers, ledger->figures.device, LEVEL_DRIVER);
    struct watch *watch = &ledger->watches[purpose];
    watch->is_set = true;
    watch->ordinal = ledger->figures.events;
    if (watch->freed)
        stbds_header(watch->freed)->length = 0;
    watch->snapshot = (struct snapshot){
        .device = ledger->figures.device,
        .level = ledger->figures.level,
        .purpose = purpose,
        .time = time,
        .allocated = ledger->allocated,
        .reserved = ledger->reserved,
        .driver = driver ? driver->allocated : NONE,
        .site = NONE,
    };
    return &watch->snapshot;
}

/* The driver's ledger runs behind the others, and brings their snapshots up to date. */
static void share_driver_total(const struct ledgers *ledgers, const struct ledger *driver,
                               int64_t time)
{
    array_for_each (other, ledgers->all) {
        for (int i = 0; i < SNAPSHOT_PURPOSE_COUNT &&
                        (*other)->figures.device == driver->figures.device && *other != driver;
             i++) {
            struct watch *watch = &(*other)->watches[i];
            if (watch->is_set && time <= watch->snapshot.time)
                watch->snapshot.driver = driver->allocated;
        }
    }
}

static void watch_asked_time(const struct ledgers *ledgers, struct ledger *ledger, int64_t time)
{
    const struct reduce_options *asked = ledgers->options;
    const struct watch *watch = &ledger->watches[SNAPSHOT_ASKED];
    if (!asked->at_start)
        return;
    if (time <= asked->at_start ||
        (time < asked->at_end && (!watch->is_set || ledger->allocated > watch->snapshot.allocated)))
        set_watch(ledgers, ledger, SNAPSHOT_ASKED, MAX(time, asked->at_start));
}

static void update_figures(const struct ledgers *ledgers, struct ledger *ledger,
                           const struct block_change *change)
{
    struct memory *figures = &ledger->figures;
    /* An old trace has no totals, and began with blocks that it does not show. */
    bool counts_itself = change->device == HOST_DEVICE ||
                         (change->allocated == NONE && !profile_of(ledgers)->process.is_import);
    ledger->net += change->bytes;
    figures->peak_net = MAX(figures->peak_net, ledger->net);
    ledger->lacks_totals |= counts_itself ? !change->address : change->allocated == NONE;
    int64_t counted = change->address ? ledger->live_bytes : ledger->net;
    ledger->allocated = counts_itself || change->allocated == NONE ? counted : change->allocated;
    ledger->reserved = change->device == HOST_DEVICE ? NONE : change->reserved;
    figures->peak_reserved = MAX(figures->peak_reserved, ledger->reserved);
    if (ledger->allocated > figures->peak_allocated) {
        figures->peak_allocated = ledger->allocated;
        figures->peak_time = change->time;
        set_watch(ledgers, ledger, SNAPSHOT_PEAK, change->time);
    }
    watch_asked_time(ledgers, ledger, change->time);
    if (change->level == LEVEL_DRIVER)
        share_driver_total(ledgers, ledger, change->time);
}

void ledgers_apply(struct ledgers *ledgers, struct slice *slice, const struct block_change *change)
{
    struct ledger *ledger =
        ledgers_find_or_add(ledgers, change->device, change->level, change->is_late);
    const struct live_block *found = hmgetp_null(ledger->live, change->address);
    struct live_block block = found ? *found : (struct live_block){.site = NONE, .run = NONE};
    ledger->figures.events++;
    if (found)
        release(ledgers, ledger, &block, slice, change);
    if (change->bytes > 0) {
        block = new_block(ledgers, ledger, slice, change);
        ledger->has_recovered = true;
    }
    if (change->bytes > 0 && change->address)
        ledger_add_block(ledger, &block);
    /* Some block that was taken to last has been freed in a gap after all. */
    if (ledger->has_gaps && change->allocated != NONE && ledger->live_bytes > change->allocated)
        forget_blocks(ledgers, ledger, 0, change->time);
    update_figures(ledgers, ledger, change);

    struct block_event event = {
        .time = change->time,
        .device = change->device,
        .level = change->level,
        .bytes = found && change->bytes <= 0 ? -block.bytes : change->bytes,
        .allocated = ledger->allocated,
        .reserved = ledger->reserved,
        .node = block.site != NONE && change->address ? profile_of(ledgers)->sites[block.site].node
                                                      : NONE,
        .run = block.run >= slice->first_run ? block.run - slice->first_run : NONE,
        .is_persistent = change->bytes > 0 && change->address,
    };
    arrput(slice->detail.blocks, event);
}

void ledgers_fail(struct ledgers *ledgers, struct slice *slice, const struct block_change *change)
{
    struct ledger *ledger =
        ledgers_find_or_add(ledgers, change->device, change->level, change->is_late);
    ledger->figures.failed_requests++;
    ledger->has_recovered = false;
    slice->has_failed_request = true;
    struct snapshot *snapshot = set_watch(ledgers, ledger, SNAPSHOT_FAILURE, change->time);
    snapshot->requested = change->bytes;
    snapshot->site = site_of(ledgers, slice, change);
    if (change->device != HOST_DEVICE && change->allocated != NONE) {
        snapshot->allocated = change->allocated;
        snapshot->reserved = change->reserved;
    }
}

void ledgers_note_gap(struct ledgers *ledgers, int64_t time)
{
    /* What has outlived a step, or is from set-up, probably outlives the gap too. */
    int64_t young_from = MAX(slices_current(ledgers->slices)->steps_before - 1, 1);
    /* But a profiling window begins in mid-run, so its first step is no set-up. */
    young_from = profile_of(ledgers)->process.is_import ? 0 : young_from;
    array_for_each (ledger, ledgers->all) {
        (*ledger)->has_gaps = true;
        if (!(*ledger)->is_late)
            forget_blocks(ledgers, *ledger, young_from, time);
    }
}

void ledgers_restate_peak(struct ledgers *ledgers, const struct tape_peak *peak)
{
    struct ledger *ledger = ledgers_find_or_add(ledgers, peak->device, LEVEL_TENSORS, false);
    ledger->figures.peak_reserved = MAX(ledger->figures.peak_reserved, peak->reserved);
    if (peak->allocated <= ledger->figures.peak_allocated)
        return;
    ledger->figures.peak_allocated = peak->allocated;
    ledger->figures.peak_time = peak->when;
    /* It lay in a gap, so no block is known to have been live then. */
    struct snapshot *snapshot = set_watch(ledgers, ledger, SNAPSHOT_PEAK, peak->when);
    ledger->watches[SNAPSHOT_PEAK].ordinal = 0;
    snapshot->allocated = peak->allocated;
    snapshot->reserved = snapshot->driver = NONE;
}

void ledgers_give_role(struct ledgers *ledgers, int64_t device, int64_t address, int64_t role,
                       string_id owner)
{
    struct ledger *ledger = ledgers_find(ledgers, device, LEVEL_TENSORS);
    struct live_block *block = ledger ? hmgetp_null(ledger->live, address) : NULL;
    if (!block)
        return;
    ledger->has_roles = true;
    block->story.role = role;
    block->owner = owner ? (int32_t)owner : block->owner;
    if (is_lasting_role(role))
        mark_persistent(ledgers, block, true);
}

void ledgers_note_holdings(struct ledgers *ledgers, bool late, struct detail *detail)
{
    array_for_each (each, ledgers->all) {
        const struct ledger *ledger = *each;
        int64_t device = ledger->figures.device, level = ledger->figures.level;
        if (ledger->is_late != late || !ledger->figures.events)
            continue;
        arrput(detail->holdings,
               ((struct holding){device, level, NONE, ledger->allocated, ledger->reserved}));
        array_for_each (held, ledger->held) {
            int64_t node = profile_of(ledgers)->sites[held - ledger->held].node;
            if (held->bytes)
                arrput(detail->holdings,
                       ((struct holding){device, level, node, held->bytes, NONE}));
        }
    }
}

void ledgers_end_step(struct ledgers *ledgers, bool late, int64_t number)
{
    const struct slice *step =
        late ? slices_at(ledgers->slices, 0) : slices_current(ledgers->slices);
    array_for_each (each, ledgers->all) {
        struct ledger *ledger = *each;
        if (ledger->is_late != late)
            continue;
        array_for_each (held, ledger->held)
            trend_add(array_at(ledger->trends, held - ledger->held), *held, ledger->steps, number);
        ledger->steps++;
        ledger->last_step = number;
        /* A window of time ends whether or not the job got any further. */
        ledger->has_recovered |= step->cut.rule != RULE_WINDOWS;
    }
}

void ledgers_free(struct ledgers *ledgers)
{
    array_for_each (each, ledgers->all) {
        struct ledger *ledger = *each;
        hmfree(ledger->live);
        arrfree(ledger->held);
        arrfree(ledger->trends);
        for (int i = 0; i < SNAPSHOT_PURPOSE_COUNT; i++)
            arrfree(ledger->watches[i].freed);
        free(ledger);
    }
    arrfree(ledgers->all);
    map_free(&ledgers->node_and_op_ids);
    map_free(&ledgers->site_ids);
}
