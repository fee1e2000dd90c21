#include "profile/detail.h"

#include "profile/base/containers.h"

int64_t detail_size(const struct detail *detail)
{
    return arrlen(detail->spans) + arrlen(detail->calls) + arrlen(detail->work) +
           arrlen(detail->blocks) + arrlen(detail->holdings);
}

enum memory_level detail_memory_level(const struct detail *detail, int64_t device)
{
    array_for_each (holding, detail->holdings) {
        if (holding->device == device && holding->level == LEVEL_TENSORS)
            return LEVEL_TENSORS;
    }
    array_for_each (block, detail->blocks) {
        if (block->device == device && block->level == LEVEL_TENSORS)
            return LEVEL_TENSORS;
    }
    return LEVEL_DRIVER;
}

void detail_free(struct detail *detail)
{
    arrfree(detail->spans);
    arrfree(detail->runs);
    arrfree(detail->calls);
    arrfree(detail->work);
    arrfree(detail->blocks);
    arrfree(detail->holdings);
    arrfree(detail->figures);
}
