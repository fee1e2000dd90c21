#include "profile/analysis/pairing.h"

enum likeness {
    SAME_RANK_AND_PROGRAM,
    SAME_RANK,
    ANY, /* This is tried only if the runs have no rank in common. */
};

static bool are_alike(const struct profile *a, const struct profile *b, enum likeness likeness)
{
    return likeness == ANY ||
           (a->process.rank == b->process.rank &&
            (likeness == SAME_RANK || strcmp(profile_text(a, a->process.program),
                                             profile_text(b, b->process.program)) == 0));
}

static int by_rank_and_start(const void *a, const void *b, void *processes)
{
    int64_t i = *(const int64_t *)a, j = *(const int64_t *)b;
    const struct process *x = &((struct profile **)processes)[i]->process;
    const struct process *y = &((struct profile **)processes)[j]->process;
    int64_t x_start = x->first_time + x->base_time, y_start = y->first_time + y->base_time;
    return ORDER(x->rank, y->rank) ?: ORDER(x_start, y_start) ?: ORDER(i, j);
}

/* Pids say nothing across runs, so like processes are paired in the order in which they began. */
static int64_t *in_order(struct profile *const *processes)
{
    int64_t *order = NULL;
    for (int64_t i = 0; i < arrlen(processes); i++)
        arrput(order, i);
    if (order)
        qsort_r(order, arrlen(order), sizeof(*order), by_rank_and_start, (void *)processes);
    return order;
}

int64_t *pair_processes(struct profile *const *before, struct profile *const *after)
{
    int64_t *old = in_order(before), *unpaired = in_order(after), *partners = NULL;
    for (int64_t i = 0; i < arrlen(before); i++)
        arrput(partners, NONE);
    for (enum likeness likeness = SAME_RANK_AND_PROGRAM;
         likeness < ANY || (likeness == ANY && arrlen(unpaired) == arrlen(after)); likeness++) {
        array_for_each (index, old) {
            for (int64_t i = 0; partners[*index] == NONE && i < arrlen(unpaired); i++) {
                if (!are_alike(before[*index], after[unpaired[i]], likeness))
                    continue;
                partners[*index] = unpaired[i];
                arrdel(unpaired, i);
            }
        }
    }
    arrfree(old);
    arrfree(unpaired);
    return partners;
}
