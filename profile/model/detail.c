#include "profile/model/detail.h"

int64_t detail_size(const struct detail *detail)
{
    return arrlen(detail->spans) + arrlen(detail->calls) + arrlen(detail->work) +
           arrlen(detail->blocks) + arrlen(detail->holdings);
}

enum memory_level detail_memory_level(const struct detail *detail, int64_t device)
{
    int64_t best = LEVEL_DRIVER;
    array_for_each (holding, detail->holdings) {
        if (holding->device == device &&
            memory_level_rank(holding->level) > memory_level_rank(best))
            best = holding->level;
    }
    array_for_each (block, detail->blocks) {
        if (block->device == device && memory_level_rank(block->level) > memory_level_rank(best))
            best = block->level;
    }
    return (enum memory_level)best;
}
