/* What the ledgers leave in the profile: peaks, snapshots and growth. */
#include "profile/reducer/ledger.h"

bool ledgers_are_partial(const struct ledgers *ledgers, int64_t device)
{
    const struct process *process = &ledgers->nodes->profile->process;
    bool lacks_cupti = !process->cupti_path || process->kernels_off_since;
    /* Without the GPUs' figures, the host's would be taken for the job's peak. */
    return ledgers->unseen & TAPE_UNSEEN_ON_GPUS ||
           (ledgers->unseen & TAPE_UNSEEN_WITHOUT_CUPTI && lacks_cupti) ||
           (ledgers->unseen & TAPE_UNSEEN_ON_HOST && device == HOST_DEVICE);
}

void ledgers_drop_partial(const struct ledgers *ledgers, struct detail *detail)
{
    if (!ledgers->unseen)
        return;
    size_t blocks = 0, holdings = 0;
    array_for_each (block, detail->blocks) {
        if (!ledgers_are_partial(ledgers, block->device))
            detail->blocks[blocks++] = *block;
    }
    array_for_each (holding, detail->holdings) {
        if (!ledgers_are_partial(ledgers, holding->device))
            detail->holdings[holdings++] = *holding;
    }
    arrsetlen(detail->blocks, blocks);
    arrsetlen(detail->holdings, holdings);
}

static void add_growth(struct ledgers *ledgers, const struct ledger *ledger)
{
    struct profile *profile = ledgers->nodes->profile;
    array_for_each (trend, ledger->trends) {
        int64_t site = trend - ledger->trends, last_sample = ledger->steps - 1;
        if (!trend_is_growth(trend, last_sample,
                             nodes_traits(ledgers->nodes, profile->sites[site].op) &
                                 TRAIT_CONCATENATION))
            continue;
        struct growth growth = {
            .device = ledger->figures.device,
            .level = ledger->figures.level,
            .site = site,
            .first_step = trend->first_step,
            .last_step = ledger->last_step,
            .bytes_per_step =
                (trend->last.bytes - trend->first.bytes) / (last_sample - trend->first_sample),
            .live_bytes = trend->last.bytes,
        };
        arrput(profile->growth, growth);
    }
}

/* Without word from the framework, a failure is fatal if the job got no further and ended badly. */
static bool is_fatal(const struct ledgers *ledgers, const struct ledger *ledger)
{
    bool ended_badly =
        ledgers->has_job_failed || ledgers->nodes->profile->process.ending == ENDING_CUT_OFF;
    if (ended_badly && !ledger->has_recovered)
        return true;
    int64_t time = ledger->watches[SNAPSHOT_FAILURE].snapshot.time;
    array_for_each (other, ledgers->all) {
        if ((*other)->watches[SNAPSHOT_FAILURE].snapshot.time > time)
            return false;
    }
    return ledgers->has_job_failed_of_memory;
}

static void add_snapshot(struct profile *profile, struct watch *watch)
{
    array_for_each (block, watch->freed) {
        block->snapshot = arrlen(profile->snapshots);
        arrput(profile->held_blocks, *block);
    }
    arrput(profile->snapshots, watch->snapshot);
}

static int by_device(const void *a, const void *b)
{
    const struct memory *x = a, *y = b;
    return x->device != y->device ? ORDER(x->device, y->device) : ORDER(x->level, y->level);
}

void ledgers_finish(struct ledgers *ledgers)
{
    struct profile *profile = ledgers->nodes->profile;
    array_for_each (each, ledgers->all) {
        struct ledger *ledger = *each;
        /* A late ledger comes from CUPTI, and has missed blocks if that was ever off. */
        if (ledgers_are_partial(ledgers, ledger->figures.device) ||
            (ledger->is_late && profile->process.kernels_off_since))
            continue;
        for (int64_t i = 0; i < hmlen(ledger->live); i++)
            ledger_retire(ledgers, ledger, &ledger->live[i], NONE);
        ledger->figures.live_blocks = arrlen(ledger->watches[SNAPSHOT_PEAK].freed);
        ledger->figures.last_allocated = ledger->allocated;
        ledger->figures.last_reserved = ledger->reserved;
        if (ledger->lacks_totals)
            ledger->figures.peak_allocated = ledger->figures.peak_reserved = NONE;
        ledger->watches[SNAPSHOT_FAILURE].snapshot.is_fatal = is_fatal(ledgers, ledger);
        for (int i = 0; i < SNAPSHOT_PURPOSE_COUNT && !ledger->lacks_totals; i++) {
            if (ledger->watches[i].is_set)
                add_snapshot(profile, &ledger->watches[i]);
        }
        add_growth(ledgers, ledger);
        arrput(profile->memory, ledger->figures);
    }
    array_sort(profile->memory, by_device);
    profile_add_loss(profile, "unknown_allocators", ledgers_are_partial(ledgers, HOST_DEVICE));
}
