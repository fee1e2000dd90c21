#include "profile/reduce/memory/memory_tracker.h"

#include "profile/base/overflow.h"
#include "profile/frameworks/framework.h"
#include "profile/frameworks/pytorch_memory.h"
#include "profile/model/schema.h"
#include "profile/reduce/memory/buckets.h"
#include "profile/reduce/memory/growth.h"
#include "profile/reduce/memory/live_block.h"
#include "profile/reduce/memory/phases.h"

/* In each of these two, a checkpoint stores the first members in their order. */

/* A moment whose blocks are wanted. They are those allocated by then and freed later or never, so
 * moving the moment costs nothing, and each block is described with its whole life known. */
struct watch {
    int64_t ordinal;
    struct snapshot snapshot;
    /* The rest is not stored. */
    struct held_block *freed;
    bool is_set;
};

/* The blocks of one device and level. */
struct block_table {
    int64_t is_late, lacks_totals, has_roles;
    int64_t has_recovered; /* from its last failure */
    int64_t has_gaps, steps, last_step;
    int64_t net, allocated, reserved;
    struct memory figures;
    /* The rest is not stored, or has rows of its own. */
    struct phases phases;
    struct live_block *live;
    struct map live_indexes; /* by address */
    int64_t live_bytes;
    bool has_new_gradients;  /* which got their role since the last allocation or free */
    struct live_total *held; /* by site */
    struct trend *trends;    /* by site */
    struct watch watches[SNAPSHOT_PURPOSE_COUNT];
};

/* Whether some of the device's blocks cannot be seen. Its memory then has no figures at all. */
static bool is_partial(const struct memory_tracker *tracker, int64_t device)
{
    const struct process *process = &tracker->profile->process;
    bool lacks_cupti = !process->cupti_path || process->kernels_off_since;
    /* Without the GPUs' figures, the host's would be taken for the job's peak. */
    return tracker->unseen & TAPE_UNSEEN_ON_GPUS ||
           (tracker->unseen & TAPE_UNSEEN_WITHOUT_CUPTI && lacks_cupti) ||
           (tracker->unseen & TAPE_UNSEEN_ON_HOST && device == HOST_DEVICE);
}

static struct block_table *find_table(const struct memory_tracker *tracker, int64_t device,
                                      enum memory_level level)
{
    return array_find(table, tracker->tables,
                      table->figures.device == device && table->figures.level == level);
}

static struct block_table *find_or_add_table(struct memory_tracker *tracker, int64_t device,
                                             enum memory_level level, bool is_late)
{
    struct block_table *table = find_table(tracker, device, level);
    if (table)
        return table;
    struct memory figures = {device, level, .peak_allocated = NONE, .peak_reserved = NONE};
    arrput(tracker->tables, ((struct block_table){is_late, .reserved = NONE, .figures = figures}));
    return &arrlast(tracker->tables);
}

static struct live_block *find_block(const struct block_table *table, int64_t address)
{
    int64_t index = table ? map_get(&table->live_indexes, address, NONE) : NONE;
    return index == NONE ? NULL : &table->live[index];
}

bool memory_tracker_has_allocator(const struct memory_tracker *tracker, int64_t device)
{
    const struct block_table *table = find_table(tracker, device, LEVEL_TENSORS);
    return table && !table->is_late;
}

int64_t memory_tracker_size_at(const struct memory_tracker *tracker, int64_t device,
                               int64_t address)
{
    struct block_table *table = find_table(tracker, device, LEVEL_TENSORS);
    const struct live_block *block = find_block(table, address);
    return block ? block->bytes : 0;
}

/* Following blocks. */

static int64_t site_key(struct memory_tracker *tracker, const struct site *site)
{
    struct map *ids = &tracker->node_and_op_ids;
    return pair_key(map_get_or_put(ids, pair_key(site->node, site->op), map_size(ids)),
                    site->source);
}

static int64_t site_of(struct memory_tracker *tracker, const struct slice *slice,
                       const struct block_change *change)
{
    const struct exec *exec = detail_exec(&slice->detail, change->exec);
    struct site wanted = {exec->node, change->op, exec->source, exec->module, exec->traits};
    const struct site *site = array_at_key(tracker->profile->sites, &tracker->site_ids,
                                           site_key(tracker, &wanted), wanted);
    return site - tracker->profile->sites;
}

/* A parameter or its optimizer state goes by its module, whichever op allocated it. */
static string_id holder_name(struct memory_tracker *tracker, const struct live_block *block)
{
    if (block->argument)
        return block->argument;
    const struct site *site = &tracker->profile->sites[block->site];
    string_id name = tracker->profile->nodes[site->node].name;
    if (!block->owner || block->owner == site->module || block->role == TAPE_ROLE_GRADIENT)
        return name;
    return nodes_joined_name(tracker->nodes, block->owner, '/',
                             site->module ? tracker->profile->nodes[site->node].op : name);
}

static struct held_block describe(struct memory_tracker *tracker, const struct live_block *block,
                                  int64_t freed_at)
{
    return (struct held_block){
        .snapshot = NONE,
        .site = block->site,
        .holder = holder_name(tracker, block),
        .module = block->owner ?: tracker->profile->sites[block->site].module,
        .kind = live_block_kind(block),
        .address = block->key,
        .bytes = block->bytes,
        .allocated_at = block->time,
        .freed_at = freed_at,
        .is_collected = block->is_collected,
        .request = block->request,
        .is_trainable = block->is_trainable,
        .traits = block->exec_traits,
        .first_bytes = block->first_bytes,
    };
}

/* Gives a block that is freed, or live at the end, to the watches and to options->on_block. */
static void retire_block(struct memory_tracker *tracker, struct block_table *table,
                         struct live_block *block, int64_t freed_at)
{
    block->saw_optimizer =
        !table->is_late && !table->has_roles && tracker->optimizer_began > block->time;
    block->outlives_steps = phases_outlived_by(&table->phases, block);
    for (int i = 0; i < SNAPSHOT_PURPOSE_COUNT; i++) {
        struct watch *watch = &table->watches[i];
        if (!watch->is_set || block->ordinal > watch->ordinal)
            continue;
        /* One call's outputs are the next one's arguments, and both may be live at the peak. */
        struct live_block then = *block;
        if (block->argument && block->argument_since >= watch->ordinal + (i == SNAPSHOT_FAILURE))
            then.argument = 0;
        arrput(watch->freed, describe(tracker, &then, freed_at));
    }
    if (tracker->options->on_block && !is_partial(tracker, table->figures.device)) {
        struct held_block held = describe(tracker, block, freed_at);
        tracker->options->on_block(tracker->options->context, tracker->profile, &table->figures,
                                   &held);
    }
}

static void mark_persistent(const struct memory_tracker *tracker, const struct live_block *block,
                            bool is_persistent)
{
    struct slice *slice = slices_numbered(tracker->slices, block->slice);
    if (slice)
        slice->detail.blocks[block->event].is_persistent = is_persistent;
}

static bool is_lasting_role(int64_t role)
{
    return role == TAPE_ROLE_PARAMETER || role == TAPE_ROLE_BUFFER ||
           role == TAPE_ROLE_OPTIMIZER_STATE;
}

static void hold(struct block_table *table, const struct live_block *block, int sign)
{
    struct live_total *held = array_at(table->held, block->site);
    held->bytes += sign * block->bytes;
    held->blocks += sign;
    table->live_bytes += sign * block->bytes;
}

static void add_block(struct block_table *table, struct live_block *block)
{
    int64_t index = map_get_or_put(&table->live_indexes, block->key, arrlen(table->live));
    if (index == arrlen(table->live))
        arrput(table->live, *block);
    else
        table->live[index] = *block;
    hold(table, block, 1);
}

/* `block` is a copy, since removing one moves another. */
static void remove_block(struct memory_tracker *tracker, struct block_table *table,
                         struct live_block *block, int64_t time)
{
    retire_block(tracker, table, block, time);
    hold(table, block, -1);
    int64_t index = map_take(&table->live_indexes, block->key, NONE);
    arrdelswap(table->live, index);
    if (index < arrlen(table->live))
        map_put(&table->live_indexes, table->live[index].key, index);
}

/* Removes the blocks that were allocated once `steps_before` steps had ended. Unless that is 0,
 * parameters and the like stay. */
static void forget_blocks(struct memory_tracker *tracker, struct block_table *table,
                          int64_t steps_before, int64_t time)
{
    for (int64_t i = arrlen(table->live) - 1; i >= 0; i--) {
        struct live_block block = table->live[i];
        if (block.steps_before >= steps_before && !(steps_before && is_lasting_role(block.role)))
            remove_block(tracker, table, &block, time);
    }
}

static void release(struct memory_tracker *tracker, struct block_table *table,
                    struct live_block *block, const struct slice *slice,
                    const struct block_change *change)
{
    block->is_freed = true;
    block->is_collected = change->level == LEVEL_TENSORS && !change->is_late &&
                          garbage_note_free(&tracker->garbage, block, change->device, change->time,
                                            change->is_in_collection);
    block->is_freed_in_exec = change->exec != NONE &&
                              block->exec == slice->first_exec + change->exec &&
                              !slice->detail.execs[change->exec].is_scope;
    bool is_short_lived = slice->steps_before <= block->steps_before + 1;
    block->serves_one_step = is_short_lived && slice->steps_before;
    if (is_short_lived && !is_lasting_role(block->role))
        mark_persistent(tracker, block, false);
    remove_block(tracker, table, block, change->time);
}

static struct live_block new_block(struct memory_tracker *tracker, const struct block_table *table,
                                   const struct slice *slice, const struct block_change *change)
{
    return (struct live_block){
        .key = change->address,
        .bytes = change->bytes,
        .time = change->live_since ?: change->time,
        .ordinal = table->figures.events,
        .exec = change->exec == NONE ? NONE : slice->first_exec + change->exec,
        .slice = slice->number,
        .steps_before = slice->steps_before,
        .event = (int32_t)arrlen(slice->detail.blocks),
        .site = site_of(tracker, slice, change),
        .exec_traits = detail_exec(&slice->detail, change->exec)->traits,
        .follows_allocation = change->follows_allocation,
        .is_from_blas = change->device != HOST_DEVICE &&
                        name_has(&tracker->nodes->names, change->op, NAME_BLAS),
    };
}

static struct snapshot *set_watch(const struct memory_tracker *tracker, struct block_table *table,
                                  enum snapshot_purpose purpose, int64_t time)
{
    const struct block_table *driver = find_table(tracker, table->figures.device, LEVEL_DRIVER);
    struct watch *watch = &table->watches[purpose];
    watch->is_set = true;
    watch->ordinal = table->figures.events;
    if (watch->freed)
        stbds_header(watch->freed)->length = 0;
    watch->snapshot = (struct snapshot){
        .device = table->figures.device,
        .level = table->figures.level,
        .purpose = purpose,
        .time = time,
        .allocated = table->allocated,
        .reserved = table->reserved,
        .driver = driver ? driver->allocated : NONE,
        .site = NONE,
        .period_start = table->phases.state.step.period_start,
    };
    return &watch->snapshot;
}

static struct request_facts facts_of(struct memory_tracker *tracker, struct block_table *table,
                                     const struct slice *slice, const struct block_change *change,
                                     int64_t site)
{
    struct phase_request request = {
        .exec = detail_exec(&slice->detail, change->exec),
        .op = name_has(&tracker->nodes->names, change->op, NAME_BLAS | NAME_CONCATENATION),
        .thread = change->thread,
        .time = change->time,
        .site = site,
        .bytes = change->bytes,
        .held_by_site = array_at(table->held, site)->bytes,
        .shape =
            new_tensors_take(&tracker->new_tensors, change->thread, change->device, change->bytes),
    };
    return tracker->is_planned ? (struct request_facts){.shape = request.shape}
                               : phases_follow(&table->phases, &request);
}

/* Keeps the peak that `purpose` has so far as the `earlier` one. */
static void keep_as_earlier(struct block_table *table, enum snapshot_purpose purpose,
                            enum snapshot_purpose earlier)
{
    struct watch spare = table->watches[earlier];
    table->watches[earlier] = table->watches[purpose];
    table->watches[earlier].snapshot.purpose = earlier;
    table->watches[purpose] = spare;
}

/* Remedies are judged at the peak of each phase. A step that dies has not reached its own, so the
 * peaks that it overtakes are kept too. */
static void watch_phase(const struct memory_tracker *tracker, struct block_table *table,
                        const struct live_block *block)
{
    enum snapshot_purpose purpose = phase_peak(block->request.phase, block->exec_traits);
    if (!purpose || table->figures.device == HOST_DEVICE)
        return;
    /* A job that begins again after a failure, as with a smaller batch, has other peaks. */
    if (purpose == SNAPSHOT_FORWARD && table->phases.state.has_failed) {
        table->phases.state.has_failed = false;
        for (int i = SNAPSHOT_FORWARD; i < SNAPSHOT_PURPOSE_COUNT; i++)
            table->watches[i].is_set = false;
    }
    const struct watch *watch = &table->watches[purpose];
    if (watch->is_set && table->allocated <= watch->snapshot.allocated)
        return;
    if (watch->is_set && phase_earlier_peak(purpose) &&
        watch->snapshot.time < table->phases.state.step.start)
        keep_as_earlier(table, purpose, phase_earlier_peak(purpose));
    set_watch(tracker, table, purpose, block->time);
}

/* The driver's table runs behind the others, and brings their snapshots up to date. */
static void share_driver_total(const struct memory_tracker *tracker,
                               const struct block_table *driver, int64_t time)
{
    array_for_each (other, tracker->tables) {
        if (other == driver || other->figures.device != driver->figures.device)
            continue;
        for (int i = 0; i < SNAPSHOT_PURPOSE_COUNT; i++) {
            struct watch *watch = &other->watches[i];
            if (watch->is_set && time <= watch->snapshot.time)
                watch->snapshot.driver = driver->allocated;
        }
    }
}

static void watch_asked_time(const struct memory_tracker *tracker, struct block_table *table,
                             int64_t time)
{
    const struct reduce_options *asked = tracker->options;
    const struct watch *watch = &table->watches[SNAPSHOT_ASKED];
    if (!asked->at_start)
        return;
    if (time <= asked->at_start ||
        (time < asked->at_end && (!watch->is_set || table->allocated > watch->snapshot.allocated)))
        set_watch(tracker, table, SNAPSHOT_ASKED, MAX(time, asked->at_start));
}

static void update_figures(const struct memory_tracker *tracker, struct block_table *table,
                           const struct block_change *change)
{
    struct memory *figures = &table->figures;
    /* An old trace has no totals, and began with blocks that it does not show. */
    bool counts_itself =
        change->device == HOST_DEVICE ||
        (change->allocated == NONE && profile_input(tracker->profile)->starts_with_job);
    table->net += change->bytes;
    figures->peak_net = MAX(figures->peak_net, table->net);
    table->lacks_totals |= counts_itself ? !change->address : change->allocated == NONE;
    int64_t counted = change->address ? table->live_bytes : table->net;
    table->allocated = counts_itself || change->allocated == NONE ? counted : change->allocated;
    table->reserved = change->device == HOST_DEVICE ? NONE : change->reserved;
    figures->peak_reserved = MAX(figures->peak_reserved, table->reserved);
    if (table->allocated > figures->peak_allocated) {
        figures->peak_allocated = table->allocated;
        figures->peak_time = change->time;
        set_watch(tracker, table, SNAPSHOT_PEAK, change->time);
    }
    watch_asked_time(tracker, table, change->time);
    if (change->level == LEVEL_DRIVER)
        share_driver_total(tracker, table, change->time);
}

static void find_buckets(const struct memory_tracker *tracker, struct block_table *table)
{
    if (table->has_roles)
        buckets_find(&tracker->nodes->names, table->live, arrlen(table->live));
}

/* DDP makes its buckets in its first steps, so the search gets ever rarer. */
static void find_buckets_at_times(const struct memory_tracker *tracker, struct block_table *table)
{
    table->has_new_gradients = false;
    if (__builtin_popcountll(table->phases.state.steps) <= 2)
        find_buckets(tracker, table);
}

void memory_tracker_apply(struct memory_tracker *tracker, struct slice *slice,
                          const struct block_change *change)
{
    struct block_table *table =
        find_or_add_table(tracker, change->device, change->level, change->is_late);
    /* Gradients get their role after their step has ended, and may be freed at once. */
    if (table->has_new_gradients)
        find_buckets_at_times(tracker, table);
    const struct live_block *found = find_block(table, change->address);
    struct live_block block = found ? *found : (struct live_block){.site = NONE, .exec = NONE};
    table->figures.events++;
    if (found)
        release(tracker, table, &block, slice, change);
    if (change->bytes > 0) {
        block = new_block(tracker, table, slice, change);
        block.request = facts_of(tracker, table, slice, change, block.site);
        block.first_bytes =
            block.request.extensions ? map_get(&table->phases.first, block.site, 0) : 0;
        table->has_recovered = true;
    }
    if (change->bytes > 0 && change->address)
        add_block(table, &block);
    /* Some block that was taken to last has been freed in a gap after all. */
    if (table->has_gaps && change->allocated != NONE && table->live_bytes > change->allocated)
        forget_blocks(tracker, table, 0, change->time);
    update_figures(tracker, table, change);
    if (change->bytes > 0)
        watch_phase(tracker, table, &block);

    struct block_event event = {
        .time = change->time,
        .device = change->device,
        .level = change->level,
        .bytes = found && change->bytes <= 0 ? -block.bytes : change->bytes,
        .allocated = table->allocated,
        .reserved = table->reserved,
        .node =
            block.site != NONE && change->address ? tracker->profile->sites[block.site].node : NONE,
        .exec = block.exec >= slice->first_exec ? block.exec - slice->first_exec : NONE,
        .is_persistent = change->bytes > 0 && change->address,
    };
    arrput(slice->detail.blocks, event);
}

void memory_tracker_fail(struct memory_tracker *tracker, struct slice *slice,
                         const struct block_change *change)
{
    struct block_table *table =
        find_or_add_table(tracker, change->device, change->level, change->is_late);
    find_buckets(tracker, table);
    table->figures.failed_requests++;
    table->has_recovered = false;
    slice->has_failed_request = true;
    struct snapshot *snapshot = set_watch(tracker, table, SNAPSHOT_FAILURE, change->time);
    snapshot->requested = change->bytes;
    snapshot->still_needed = tracker->is_planned ? MIN(MAX(change->address, 0), MAX_AMOUNT) : 0;
    snapshot->site = site_of(tracker, slice, change);
    snapshot->request = facts_of(tracker, table, slice, change, snapshot->site);
    snapshot->period_start = table->phases.state.step.period_start;
    table->phases.state.has_failed = true;
    if (change->device != HOST_DEVICE && change->allocated != NONE) {
        snapshot->allocated = change->allocated;
        snapshot->reserved = change->reserved;
    }
}

void memory_tracker_note_gap(struct memory_tracker *tracker, int64_t time)
{
    /* What has outlived a step, or is from set-up, probably outlives the gap too. */
    int64_t young_from = MAX(slices_current(tracker->slices)->steps_before - 1, 1);
    /* But a profiling window begins in mid-run, so its first step is no set-up. */
    young_from = profile_input(tracker->profile)->starts_with_job ? young_from : 0;
    array_for_each (table, tracker->tables) {
        table->has_gaps = true;
        if (!table->is_late)
            forget_blocks(tracker, table, young_from, time);
    }
}

void memory_tracker_restate_peak(struct memory_tracker *tracker, const struct tape_peak *peak)
{
    struct block_table *table = find_or_add_table(tracker, peak->device, LEVEL_TENSORS, false);
    table->figures.peak_reserved = MAX(table->figures.peak_reserved, peak->reserved);
    if (peak->allocated <= table->figures.peak_allocated)
        return;
    table->figures.peak_allocated = peak->allocated;
    table->figures.peak_time = peak->when;
    /* It lay in a gap, so no block is known to have been live then. */
    struct snapshot *snapshot = set_watch(tracker, table, SNAPSHOT_PEAK, peak->when);
    table->watches[SNAPSHOT_PEAK].ordinal = 0;
    snapshot->allocated = peak->allocated;
    snapshot->reserved = snapshot->driver = NONE;
}

void memory_tracker_give_role(struct memory_tracker *tracker, int64_t device, int64_t address,
                              int64_t role, string_id owner)
{
    struct block_table *table = find_table(tracker, device, LEVEL_TENSORS);
    struct live_block *block = find_block(table, address);
    if (!block)
        return;
    table->has_roles = true;
    table->has_new_gradients |= role == TAPE_ROLE_GRADIENT;
    block->role = role;
    block->owner = owner ?: block->owner;
    if (is_lasting_role(role))
        mark_persistent(tracker, block, true);
}

void memory_tracker_note_argument(struct memory_tracker *tracker,
                                  const struct tape_argument *argument)
{
    struct block_table *table = find_table(tracker, argument->device, LEVEL_TENSORS);
    struct live_block *block = find_block(table, argument->address);
    if (!block || (block->argument && !argument->trains))
        return;
    name_traits traits = name_has(&tracker->nodes->names, argument->holder, NAME_STATE_ARGUMENTS);
    block->argument_since = block->argument ? block->argument_since : table->figures.events;
    block->argument = argument->holder;
    block->role = traits & NAME_OPTIMIZER_ARGUMENT ? TAPE_ROLE_OPTIMIZER_STATE
                  : traits                         ? TAPE_ROLE_PARAMETER
                                                   : 0;
}

void memory_tracker_donate(struct memory_tracker *tracker, const struct tape_donation *donation)
{
    struct block_table *table = find_table(tracker, donation->device, LEVEL_TENSORS);
    struct live_block *block = find_block(table, donation->address);
    if (!block || find_block(table, donation->new_address))
        return;
    block->key = donation->new_address;
    map_put(&table->live_indexes, block->key,
            map_take(&table->live_indexes, donation->address, NONE));
}

void memory_tracker_note_trainable(struct memory_tracker *tracker, int64_t device, int64_t address)
{
    struct block_table *table = find_table(tracker, device, LEVEL_TENSORS);
    struct live_block *block = find_block(table, address);
    if (block)
        block->is_trainable = true;
}

void memory_tracker_note_holdings(struct memory_tracker *tracker, bool late, struct detail *detail)
{
    array_for_each (table, tracker->tables) {
        int64_t device = table->figures.device, level = table->figures.level;
        if (table->is_late != late || !table->figures.events)
            continue;
        arrput(detail->holdings,
               ((struct holding){device, level, NONE, table->allocated, table->reserved}));
        array_for_each (held, table->held) {
            int64_t node = tracker->profile->sites[held - table->held].node;
            if (held->bytes)
                arrput(detail->holdings,
                       ((struct holding){device, level, node, held->bytes, NONE}));
        }
    }
}

void memory_tracker_end_step(struct memory_tracker *tracker, bool late, const struct slice *slice)
{
    const struct cut *cut = &slice->cut;
    array_for_each (table, tracker->tables) {
        if (!cut->is_step || table->is_late != late)
            continue;
        array_for_each (held, table->held)
            trend_add(array_at(table->trends, held - table->held), *held, table->steps,
                      cut->number);
        int64_t trained = table->phases.state.steps;
        phases_end_step(&table->phases, cut->rule, table->figures.events);
        if (table->phases.state.steps != trained)
            find_buckets_at_times(tracker, table);
        table->steps++;
        table->last_step = cut->number;
        /* A window of time ends whether or not the job got any further. */
        table->has_recovered |= cut->rule != RULE_WINDOWS;
    }
}

void memory_tracker_drop_partial(const struct memory_tracker *tracker, struct detail *detail)
{
    if (!tracker->unseen)
        return;
    array_keep_if(block, detail->blocks, !is_partial(tracker, block->device));
    array_keep_if(holding, detail->holdings, !is_partial(tracker, holding->device));
}

/* The results. */

/* Whether a request failed for good before the job had run a model or a loop. */
static bool died_loading(const struct block_table *table)
{
    const struct watch *failure = &table->watches[SNAPSHOT_FAILURE];
    return failure->is_set && failure->snapshot.is_fatal &&
           failure->snapshot.request.phase == DURING_SET_UP && !table->phases.state.has_looped;
}

static void add_growth(struct memory_tracker *tracker, const struct block_table *table)
{
    struct profile *profile = tracker->profile;
    array_for_each (trend, table->trends) {
        int64_t site = trend - table->trends, last_sample = table->steps - 1;
        /* Weights that load for many seconds rise from one window of time to the next. */
        if (died_loading(table) &&
            op_may_load_weights(profile_text(profile, profile->sites[site].op)))
            continue;
        if (!trend_is_growth(
                trend, last_sample,
                name_has(&tracker->nodes->names, profile->sites[site].op, NAME_CONCATENATION)))
            continue;
        struct growth growth = {
            .device = table->figures.device,
            .level = table->figures.level,
            .site = site,
            .first_step = trend->first_step,
            .last_step = table->last_step,
            .bytes_per_step =
                (trend->last.bytes - trend->first.bytes) / (last_sample - trend->first_sample),
            .live_bytes = trend->last.bytes,
        };
        arrput(profile->growth, growth);
    }
}

/* A failure is fatal if the job got no further and ended badly, or if it is the last one in a job
 * whose framework says that it died of memory. */
static bool is_fatal(const struct memory_tracker *tracker, const struct block_table *table)
{
    bool ended_badly =
        tracker->has_job_failed || tracker->profile->process.ending == ENDING_CUT_OFF;
    if (ended_badly && !table->has_recovered)
        return true;
    int64_t time = table->watches[SNAPSHOT_FAILURE].snapshot.time;
    return tracker->has_job_failed_of_memory &&
           !array_find(later, tracker->tables,
                       later->watches[SNAPSHOT_FAILURE].snapshot.time > time);
}

static int by_device(const void *a, const void *b)
{
    const struct memory *x = a, *y = b;
    return ORDER(x->device, y->device) ?: ORDER(x->level, y->level);
}

void memory_tracker_finish(struct memory_tracker *tracker)
{
    struct profile *profile = tracker->profile;
    array_for_each (table, tracker->tables) {
        /* A late table comes from CUPTI, and has missed blocks if that was ever off. */
        if (is_partial(tracker, table->figures.device) ||
            (table->is_late && profile->process.kernels_off_since))
            continue;
        find_buckets(tracker, table);
        for (int64_t i = 0; i < arrlen(table->live); i++)
            retire_block(tracker, table, &table->live[i], NONE);
        table->figures.live_blocks = arrlen(table->watches[SNAPSHOT_PEAK].freed);
        table->figures.last_allocated = table->allocated;
        table->figures.last_reserved = table->reserved;
        if (table->lacks_totals)
            table->figures.peak_allocated = table->figures.peak_reserved = NONE;
        table->watches[SNAPSHOT_FAILURE].snapshot.is_fatal = is_fatal(tracker, table);
        const struct watch *failure = &table->watches[SNAPSHOT_FAILURE];
        int kept = failure->is_set && failure->snapshot.is_fatal ? SNAPSHOT_PURPOSE_COUNT
                                                                 : SNAPSHOT_FORWARD;
        for (int i = 0; i < kept && !table->lacks_totals; i++) {
            if (!table->watches[i].is_set)
                continue;
            array_for_each (block, table->watches[i].freed) {
                block->snapshot = arrlen(profile->snapshots);
                /* Parameters get their role only once their model has run. */
                if (died_loading(table) && block->kind == KIND_ACTIVATIONS)
                    block->kind = KIND_UNKNOWN;
                arrput(profile->held_blocks, *block);
            }
            struct snapshot *snapshot = &table->watches[i].snapshot;
            /* Only the driver knows the size of the pool that XLA's cuda_async allocator uses. */
            if (tracker->is_planned && snapshot->reserved == NONE)
                snapshot->reserved = MIN(table->figures.peak_reserved, snapshot->driver);
            arrput(profile->snapshots, *snapshot);
        }
        add_growth(tracker, table);
        arrput(profile->memory, table->figures);
    }
    array_sort(profile->memory, by_device);
    profile_add_loss(profile, "unknown_allocators", is_partial(tracker, HOST_DEVICE));
}

/* Checkpoints. */

#define STORED_BLOCK offsetof(struct live_block, exec)
_Static_assert(STORED_BLOCK <= sizeof(int64_t[TAPE_MAX_FIELDS]), "too many members");
#define STORED_WATCH offsetof(struct watch, freed)
#define STORED_TABLE offsetof(struct block_table, phases)
_Static_assert(STORED_TABLE <= sizeof(int64_t[TAPE_MAX_FIELDS]), "too many members");

static void save_table(const struct block_table *table, struct state_row **rows)
{
    state_put_bytes(rows, STATE_BLOCK_TABLE, table, STORED_TABLE);
    state_put(rows, STATE_PHASES, table->phases.state);
    for (int64_t i = 0; i < arrlen(table->live); i++)
        state_put_bytes(rows, STATE_LIVE_BLOCK, &table->live[i], STORED_BLOCK);
    array_for_each (trend, table->trends)
        state_put(rows, STATE_TREND, *trend);
    for (int purpose = 0; purpose < SNAPSHOT_PURPOSE_COUNT; purpose++) {
        const struct watch *watch = &table->watches[purpose];
        if (!watch->is_set)
            continue;
        state_put_bytes(rows, STATE_WATCH, watch, STORED_WATCH);
        array_for_each (block, watch->freed)
            state_put(rows, STATE_WATCHED_BLOCK, *block);
    }
}

/* The driver's total at a moment is known only once the driver's table has caught up with it. */
static void update_driver_totals(const struct memory_tracker *tracker, struct state_row *rows)
{
    struct watch saved;
    array_for_each (row, rows) {
        if (!state_get(row, STATE_WATCH, &saved))
            continue;
        const struct block_table *table =
            find_table(tracker, saved.snapshot.device, saved.snapshot.level);
        const struct snapshot *now = &table->watches[saved.snapshot.purpose].snapshot;
        saved.snapshot.driver = now->time == saved.snapshot.time ? now->driver : NONE;
        memcpy(row->field, &saved, STORED_WATCH);
    }
}

void memory_tracker_save(const struct memory_tracker *tracker, bool late, struct state_row **rows)
{
    if (late)
        update_driver_totals(tracker, *rows);
    if (late && tracker->unseen)
        state_put(rows, STATE_UNSEEN_MEMORY, tracker->unseen);
    array_for_each (table, tracker->tables) {
        if (table->is_late == late)
            save_table(table, rows);
    }
}

static bool request_facts_are_sound(const struct request_facts *facts)
{
    return (uint64_t)facts->phase < MEMORY_PHASE_COUNT && (uint64_t)facts->extensions < INT32_MAX &&
           (uint64_t)facts->shape.rank <= TAPE_MAX_RANK;
}

static bool is_sound_watch(const struct profile *profile, const struct block_table *table,
                           const struct snapshot *snapshot)
{
    return snapshot->device == table->figures.device && snapshot->level == table->figures.level &&
           (snapshot->purpose == SNAPSHOT_FAILURE
                ? IS_INDEX(snapshot->site, profile->sites)
                : snapshot->purpose >= 0 && snapshot->purpose < SNAPSHOT_PURPOSE_COUNT &&
                      snapshot->purpose != SNAPSHOT_ASKED && snapshot->site == NONE) &&
           request_facts_are_sound(&snapshot->request);
}

/* `watch` is the table's last one so far. */
static bool restore_part(const struct profile *profile, struct block_table *table,
                         struct watch **watch, const struct state_row *row)
{
    struct live_block block = {.exec = NONE, .slice = NONE};
    struct trend trend;
    struct watch moment;
    struct held_block held;
    if (row->kind == STATE_LIVE_BLOCK) {
        memcpy(&block, row->field, STORED_BLOCK);
        if (!IS_INDEX(block.site, profile->sites) || !request_facts_are_sound(&block.request))
            return false;
        block.owner = (int32_t)block.owner; /* it goes into a pair_key() */
        block.argument = (int32_t)block.argument;
        add_block(table, &block);
        phases_restore_block(&table->phases, &block);
    } else if (state_get(row, STATE_PHASES, &table->phases.state)) {
        return (uint64_t)table->phases.state.step.phase < MEMORY_PHASE_COUNT;
    } else if (state_get(row, STATE_TREND, &trend)) {
        arrput(table->trends, trend);
        return arrlen(table->trends) <= arrlen(profile->sites);
    } else if (state_get(row, STATE_WATCH, &moment)) {
        if (!is_sound_watch(profile, table, &moment.snapshot))
            return false;
        *watch = &table->watches[moment.snapshot.purpose];
        (*watch)->is_set = true;
        memcpy(*watch, &moment, STORED_WATCH);
    } else if (state_get(row, STATE_WATCHED_BLOCK, &held)) {
        if (!*watch || !schema_row_is_sound(DIGEST_HELD_BLOCKS, &held, profile))
            return false;
        arrput((*watch)->freed, held);
    }
    return true;
}

bool memory_tracker_restore(struct memory_tracker *tracker, const struct state_row *rows)
{
    const struct profile *profile = tracker->profile;
    array_for_each (site, profile->sites)
        map_put(&tracker->site_ids, site_key(tracker, site), site - profile->sites);
    struct block_table *table = NULL;
    struct watch *watch = NULL;
    struct block_table saved;
    tracker->is_planned = framework_of(profile)->memory_remedies;
    array_for_each (row, rows) {
        if (row->kind == STATE_UNSEEN_MEMORY) {
            tracker->unseen = row->field[0];
        } else if (row->kind == STATE_BLOCK_TABLE) {
            memcpy(&saved, row->field, STORED_TABLE);
            table = find_or_add_table(tracker, saved.figures.device, saved.figures.level, false);
            memcpy(table, &saved, STORED_TABLE);
            watch = NULL;
        } else if (table && !restore_part(profile, table, &watch, row)) {
            return false;
        }
    }
    return true;
}

void memory_tracker_free(struct memory_tracker *tracker)
{
    array_for_each (table, tracker->tables) {
        arrfree(table->live);
        map_free(&table->live_indexes);
        arrfree(table->held);
        arrfree(table->trends);
        phases_free(&table->phases);
        for (int i = 0; i < SNAPSHOT_PURPOSE_COUNT; i++)
            arrfree(table->watches[i].freed);
    }
    arrfree(tracker->tables);
    map_free(&tracker->node_and_op_ids);
    map_free(&tracker->site_ids);
    new_tensors_free(&tracker->new_tensors);
}
