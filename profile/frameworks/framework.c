#include "profile/frameworks/framework.h"

/* Each word NAME stands for NAME_framework in NAME.c. */
#define EACH_FRAMEWORK(X) X(cuda) X(nccl) X(pytorch) X(tensorflow)

#define DECLARE(name) extern const struct framework name##_framework;
#define ADDRESS(name) &name##_framework,
EACH_FRAMEWORK(DECLARE)
const struct framework *const frameworks[] = {EACH_FRAMEWORK(ADDRESS) NULL};

const struct framework *framework_of(const struct profile *profile)
{
    const char *name = profile_text(profile, profile->process.framework);
    for (const struct framework *const *each = frameworks; *each; each++) {
        if ((*each)->name && strcmp((*each)->name, name) == 0)
            return *each;
    }
    return &pytorch_framework;
}

bool process_is_auxiliary(const struct profile *profile)
{
    array_for_each (device, profile->devices) {
        if (device->events)
            return false;
    }
    array_for_each (memory, profile->memory) {
        if (memory->device != HOST_DEVICE)
            return false;
    }
    array_for_each (step, profile->steps) {
        if (step->rule != RULE_REPEATS && step->rule != RULE_WINDOWS)
            return false;
    }
    return profile_input(profile)->follows_process && !framework_of(profile)->is_never_auxiliary;
}
