/* Lets a framework's adapter read one NVTX domain itself, in place of its becoming ranges. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The handle of that domain is the address of this. */
struct nvtx_guest {
    /* `caller` lies in the code that creates the domain. */
    bool (*accepts)(const char *domain, const void *caller);
    uint64_t (*register_string)(const char *text);
    void (*push)(uint64_t title); /* a registered string, or 0 for any other */
    void (*pop)(void);
    void (*note_other_range)(void); /* before the record of a range in another domain */
};

/* At load. `given` must last. */
void nvtx_set_guest(const struct nvtx_guest *given);
