/* Where activity records point at text. These members keep their places in every release. */
#pragma once

#include <cupti.h>

/* NULL for a record that has no name. */
static inline const char **name_in(CUpti_Activity *record)
{
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return (const char **)((char *)record + offsetof(CUpti_ActivityKernel9, name));
    case CUPTI_ACTIVITY_KIND_DEVICE:
        return (const char **)((char *)record + offsetof(CUpti_ActivityDevice4, name));
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return (const char **)((char *)record + offsetof(CUpti_ActivityMemory3, name));
    default:
        return NULL;
    }
}
