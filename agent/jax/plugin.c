#include "agent/jax/plugin.h"

#include "tape/names.h"
#include "tape/rings.h"

#include <link.h>
#include <stdatomic.h>

static struct address_range plugin_span, plugin_data;
static _Atomic bool is_recording;

static int find_plugin(struct dl_phdr_info *library, size_t size, void *entry)
{
    (void)size;
    struct address_range span = {UINTPTR_MAX, 0}, data = {0};
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = library->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        span.start = start < span.start ? start : span.start;
        span.end = end > span.end ? end : span.end;
        /* The part of a segment that its file does not hold has the zeros. */
        uintptr_t zeros = start + segment->p_filesz;
        if (segment->p_flags & PF_W && end - zeros > data.end - data.start)
            data = (struct address_range){zeros, end};
    }
    if ((uintptr_t)entry < span.start || (uintptr_t)entry >= span.end)
        return 0;
    plugin_span = span;
    plugin_data = data;
    return 1;
}

void jax_locate_plugin(void *entry)
{
    dl_iterate_phdr(find_plugin, entry);
}

void jax_put_source(void)
{
    tape_put(TAPE_SOURCE,
             &(struct tape_source){TAPE_SOURCE_FRAMEWORK, true, tape_intern_string(TAPE_JAX), 0});
}

bool jax_start_recording(void)
{
    if (atomic_exchange(&is_recording, true))
        return false;
    jax_put_source();
    return true;
}

bool jax_is_recording(void)
{
    return atomic_load_explicit(&is_recording, memory_order_relaxed) && tape_rings_are_open();
}

bool jax_is_in_plugin(const void *address)
{
    return (uintptr_t)address >= plugin_span.start && (uintptr_t)address < plugin_span.end;
}

struct address_range jax_plugin_data(void)
{
    return plugin_data;
}

/* CUDA does not work in the child, and XLA's locks may have been held at the fork. */
void jax_after_fork(void)
{
    is_recording = false;
}
