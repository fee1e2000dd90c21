#include "profile/frameworks/framework.h"

#include "each_framework.h"

/* The build defines EACH_FRAMEWORK(X) as X(cuda) X(nccl) and so on, from this folder's files. */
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

const char *framework_remedy(const struct framework *framework, const char *key)
{
    for (const struct own_remedy *own = framework ? framework->remedies : NULL; own && own->key;
         own++) {
        if (strcmp(own->key, key) == 0)
            return own->text;
    }
    return NULL;
}

bool process_is_auxiliary(const struct profile *profile)
{
    return profile_input(profile)->follows_process && !framework_of(profile)->is_never_auxiliary &&
           !array_find(device, profile->devices, device->events) &&
           !array_find(memory, profile->memory, memory->device != HOST_DEVICE) &&
           !array_find(step, profile->steps, step_is_of_a_loop(step));
}
