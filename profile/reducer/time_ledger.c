#include "profile/reducer/time_ledger.h"

/* Outside every op, only the CUDA call tells places apart. */
static bool is_account_of(const struct time_total *total, int64_t device,
                          const struct time_place *place)
{
    return total->device == device && total->part == place->part &&
           total->reason == place->reason &&
           (place->node != ROOT_NODE || total->call == place->call);
}

static struct time_account *account_of(struct time_ledger *ledger, int64_t device,
                                       const struct time_place *place)
{
    int64_t key = pair_key(place->node, place->source);
    int64_t first = map_get(&ledger->first_accounts, key, NONE);
    for (int64_t i = first; i != NONE; i = ledger->accounts[i].next) {
        if (is_account_of(&ledger->accounts[i].period, device, place))
            return &ledger->accounts[i];
    }
    struct time_account account = {.period = {.device = device,
                                              .part = place->part,
                                              .reason = place->reason,
                                              .node = place->node,
                                              .source = place->source,
                                              .call = place->call},
                                   .next = first};
    for (size_t i = 0; i < COUNT_OF(account.rows); i++)
        account.rows[i] = NONE;
    map_put(&ledger->first_accounts, key, arrlen(ledger->accounts));
    arrput(ledger->accounts, account);
    return &arrlast(ledger->accounts);
}

void time_ledger_add(struct time_ledger *ledger, int64_t device, const struct time_place *place,
                     int64_t start, int64_t end)
{
    struct time_account *account = account_of(ledger, device, place);
    if (!account->period.ns)
        arrput(ledger->touched, account - ledger->accounts);
    account->period.stretches += !account->period.ns || account->last_end != start;
    account->period.ns += end - start;
    account->period.call = place->call ? place->call : account->period.call;
    account->last_end = end;
    if (place->behind.part) {
        account->period.behind = place->behind;
        account->period.behind_ns += end - start;
    }
}

void time_ledger_end_period(struct time_ledger *ledger, struct profile *profile,
                            enum step_class step_class)
{
    array_for_each (index, ledger->touched) {
        struct time_account *account = &ledger->accounts[*index];
        struct time_total period = account->period;
        account->period.ns = account->period.stretches = account->period.behind_ns = 0;
        if (step_class == CLASS_OUTSIDE && profile->steps)
            continue;
        if (account->rows[step_class] == NONE) {
            account->rows[step_class] = arrlen(profile->time_totals);
            account->period.step_class = step_class;
            arrput(profile->time_totals, account->period);
        }
        struct time_total *total = &profile->time_totals[account->rows[step_class]];
        total->ns += period.ns;
        total->stretches += period.stretches;
        total->steps++;
        total->behind = period.behind_ns ? period.behind : total->behind;
        total->behind_ns += period.behind_ns;
    }
    arrfree(ledger->touched);
}

static struct time_account *account_like(struct time_ledger *ledger, const struct time_total *total)
{
    struct time_place place = {total->part, total->reason, total->node, total->source,
                               .call = total->call};
    return account_of(ledger, total->device, &place);
}

void time_ledger_take_back(struct time_ledger *ledger, struct profile *profile,
                           const struct time_total *sum)
{
    int64_t row = account_like(ledger, sum)->rows[sum->step_class];
    if (row == NONE)
        return;
    struct time_total *total = &profile->time_totals[row];
    total->ns -= sum->ns;
    total->stretches -= sum->stretches;
    total->behind_ns -= sum->behind_ns;
}

void time_ledger_adopt_totals(struct time_ledger *ledger, const struct profile *profile)
{
    array_for_each (account, ledger->accounts) {
        for (size_t i = 0; i < COUNT_OF(account->rows); i++)
            account->rows[i] = NONE;
    }
    array_for_each (total, profile->time_totals)
        account_like(ledger, total)->rows[total->step_class] = total - profile->time_totals;
}

struct saved_account {
    struct time_total period;
    int64_t last_end;
};

void time_ledger_save(const struct time_ledger *ledger, enum state_kind kind,
                      struct state_row **rows)
{
    array_for_each (index, ledger->touched) {
        struct saved_account saved = {ledger->accounts[*index].period,
                                      ledger->accounts[*index].last_end};
        state_put(rows, kind, saved);
    }
}

bool time_ledger_restore(struct time_ledger *ledger, const struct profile *profile,
                         const struct state_row *row)
{
    struct saved_account saved;
    memcpy(&saved, row->field, sizeof(saved));
    if (!time_total_is_sound(profile, &saved.period) || saved.period.ns <= 0)
        return false;
    struct time_account *account = account_like(ledger, &saved.period);
    if (!account->period.ns)
        arrput(ledger->touched, account - ledger->accounts);
    account->period = saved.period;
    account->last_end = saved.last_end;
    return true;
}

void time_ledger_free(struct time_ledger *ledger)
{
    arrfree(ledger->accounts);
    arrfree(ledger->touched);
    map_free(&ledger->first_accounts);
}
