#include "profile/reducer/ledgers.h"

struct live_block {
    int64_t key; /* its address */
    int64_t bytes, holder;
    int64_t run; /* a serial, or NONE */
};

struct ledger {
    struct memory figures;
    struct live_block *live;
    int64_t *held, *held_at_peak; /* by holder */
    int64_t net, live_bytes;
    int64_t allocated, reserved;
    bool is_at_peak; /* `held` is copied only on leaving a peak, so that a climb costs nothing */
    bool lacks_totals;
};

static struct ledger *ledger_of(struct ledgers *ledgers, int64_t device, enum memory_level level)
{
    array_for_each (ledger, ledgers->all) {
        if ((*ledger)->figures.device == device && (*ledger)->figures.level == level)
            return *ledger;
    }
    struct ledger *ledger = must_calloc(1, sizeof(*ledger));
    ledger->figures = (struct memory){device, level, .peak_allocated = NONE, .peak_reserved = NONE};
    ledger->reserved = NONE;
    arrput(ledgers->all, ledger);
    return ledger;
}

static int64_t holder_of(struct ledgers *ledgers, int64_t node, string_id op)
{
    int64_t id = map_get(&ledgers->holder_ids, pair_key(node, op), NONE);
    if (id == NONE) {
        map_put(&ledgers->holder_ids, pair_key(node, op), id = arrlen(ledgers->holders));
        arrput(ledgers->holders, ((struct holder_key){node, op}));
    }
    return id;
}

static void leave_peak(struct ledger *ledger)
{
    if (!ledger->is_at_peak)
        return;
    ledger->is_at_peak = false;
    ledger->figures.live_blocks = hmlen(ledger->live);
    arrsetlen(ledger->held_at_peak, arrlenu(ledger->held));
    if (arrlen(ledger->held))
        memcpy(ledger->held_at_peak, ledger->held, arrlen(ledger->held) * sizeof(*ledger->held));
}

/* For a level whose allocator gives no totals, or only unsound ones. */
static int64_t own_total(const struct ledger *ledger, const struct block_change *change,
                         int64_t replaced_bytes)
{
    if (!change->address)
        return ledger->net;
    return ledger->live_bytes - replaced_bytes + MAX(change->bytes, 0);
}

static void update_figures(struct ledger *ledger, const struct block_change *change,
                           int64_t replaced_bytes)
{
    struct memory *figures = &ledger->figures;
    bool counts_itself = change->level == LEVEL_DRIVER || change->device == HOST_DEVICE;
    figures->events++;
    ledger->net += change->bytes;
    figures->peak_net = MAX(figures->peak_net, ledger->net);
    ledger->lacks_totals |= counts_itself ? !change->address : change->allocated == NONE;
    ledger->allocated = counts_itself || change->allocated == NONE
                            ? own_total(ledger, change, replaced_bytes)
                            : change->allocated;
    ledger->reserved = counts_itself ? NONE : change->reserved;
    figures->peak_reserved = MAX(figures->peak_reserved, ledger->reserved);
    if (ledger->allocated <= figures->peak_allocated) {
        leave_peak(ledger);
        return;
    }
    figures->peak_allocated = ledger->allocated;
    figures->peak_time = change->time;
    ledger->is_at_peak = true;
}

static void hold(struct ledger *ledger, int64_t holder, int64_t bytes)
{
    *array_at(ledger->held, holder) += bytes;
    ledger->live_bytes += bytes;
}

void ledgers_apply(struct ledgers *ledgers, struct slice *slice, const struct block_change *change)
{
    struct ledger *ledger = ledger_of(ledgers, change->device, change->level);
    const struct live_block *found = hmgetp_null(ledger->live, change->address);
    struct live_block block = found ? *found : (struct live_block){.holder = NONE, .run = NONE};
    update_figures(ledger, change, block.bytes);
    if (found) {
        hold(ledger, block.holder, -block.bytes);
        (void)hmdel(ledger->live, change->address);
    }
    if (change->bytes > 0) {
        int64_t node = change->run == NONE ? ROOT_NODE : slice->detail.runs[change->run].node;
        block = (struct live_block){change->address, change->bytes,
                                    holder_of(ledgers, node, change->op),
                                    change->run == NONE ? NONE : slice->first_run + change->run};
    }
    if (change->bytes > 0 && change->address) {
        hmputs(ledger->live, block);
        hold(ledger, block.holder, block.bytes);
    }
    bool is_known = block.holder != NONE && change->address;
    struct block_event event = {
        .time = change->time,
        .device = change->device,
        .level = change->level,
        .bytes = found && change->bytes <= 0 ? -block.bytes : change->bytes,
        .allocated = ledger->allocated,
        .reserved = ledger->reserved,
        .node = is_known ? ledgers->holders[block.holder].node : NONE,
        .run = block.run >= slice->first_run ? block.run - slice->first_run : NONE,
    };
    arrput(slice->detail.blocks, event);
}

void ledgers_count_failure(struct ledgers *ledgers, int64_t device)
{
    ledger_of(ledgers, device, LEVEL_TENSORS)->figures.failed_requests++;
}

void ledgers_note_holdings(struct ledgers *ledgers, enum memory_level level, struct detail *detail)
{
    array_for_each (each, ledgers->all) {
        const struct ledger *ledger = *each;
        int64_t device = ledger->figures.device;
        if (ledger->figures.level != level || !ledger->figures.events)
            continue;
        arrput(detail->holdings,
               ((struct holding){device, level, NONE, ledger->allocated, ledger->reserved}));
        array_for_each (bytes, ledger->held) {
            if (*bytes)
                arrput(detail->holdings,
                       ((struct holding){device, level, ledgers->holders[bytes - ledger->held].node,
                                         *bytes, NONE}));
        }
    }
}

static int by_device(const void *a, const void *b)
{
    const struct memory *x = a, *y = b;
    return x->device != y->device ? ORDER(x->device, y->device) : ORDER(x->level, y->level);
}

void ledgers_finish(struct ledgers *ledgers)
{
    struct profile *profile = ledgers->profile;
    array_for_each (each, ledgers->all) {
        struct ledger *ledger = *each;
        struct memory *figures = &ledger->figures;
        leave_peak(ledger);
        if (ledger->lacks_totals) {
            figures->peak_allocated = figures->peak_reserved = NONE;
            arrfree(ledger->held_at_peak);
        }
        arrput(profile->memory, *figures);
        array_for_each (bytes, ledger->held_at_peak) {
            const struct holder_key *key = &ledgers->holders[bytes - ledger->held_at_peak];
            if (*bytes)
                arrput(profile->holders, ((struct holder){figures->device, figures->level,
                                                          key->node, key->op, *bytes}));
        }
    }
    array_sort(profile->memory, by_device);
}

void ledgers_free(struct ledgers *ledgers)
{
    array_for_each (ledger, ledgers->all) {
        hmfree((*ledger)->live);
        arrfree((*ledger)->held);
        arrfree((*ledger)->held_at_peak);
        free(*ledger);
    }
    arrfree(ledgers->all);
    arrfree(ledgers->holders);
    map_free(&ledgers->holder_ids);
}
