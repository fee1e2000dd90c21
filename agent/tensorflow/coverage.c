#include "agent/tensorflow/coverage.h"

#include "agent/tensorflow/adapter.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <stdatomic.h>

static _Atomic unsigned all_unseen;
static const char *_Atomic first_warning;
static _Atomic bool has_warned;

void coverage_give_up(unsigned unseen, const char *warning)
{
    if ((all_unseen & unseen) == unseen)
        return;
    const char *none = NULL;
    atomic_compare_exchange_strong(&first_warning, &none, warning);
    all_unseen |= unseen;
    coverage_restate();
}

bool coverage_lacks(unsigned unseen)
{
    return all_unseen & unseen;
}

void coverage_restate(void)
{
    if (!all_unseen || !tensorflow_records_memory())
        return;
    tape_put(TAPE_SOURCE, &(struct tape_source){TAPE_SOURCE_ALLOCATORS, false, 0, all_unseen});
    if (first_warning && !atomic_exchange(&has_warned, true))
        tape_warn("%s", first_warning);
}
