/* PyTorch, hooked from C through its exported C++ symbols. No bytecode is ever run. */
#ifndef AGENT_PYTORCH_ADAPTER_H
#define AGENT_PYTORCH_ADAPTER_H

#include "tape/records.h"

#include <stdbool.h>

#define PYTORCH_EXPORT(symbol) __asm__(symbol) __attribute__((visibility("default")))

/* Finds PyTorch's own definition of a symbol that we interpose. `caller` is a return address in
 * PyTorch. Takes the loader's lock. */
void *pytorch_find_original(const char *symbol, void *caller);

/* `library` is a handle through which all of PyTorch's symbols resolve. */
void pytorch_hook_ops(void *library, bool with_shapes);

/* Resolves the allocator's originals now, so that its hooks never need the loader. */
void pytorch_prepare_allocator(void *caller);

/* Keeps the host blocks of our own sample tensors off the tape. */
void pytorch_hide_host_blocks(bool hide);

/* Returns false past the last device that has allocated. Safe on any thread. */
bool pytorch_read_peak(int64_t device, struct tape_peak *peak);

/* Has the paths of all modules put on the tape again, soon. Safe on any thread. */
void pytorch_restate_modules(void);

void pytorch_after_fork(void);

bool pytorch_is_loaded(void);

/* Whether this process is the child of a fork, such as a DataLoader worker. */
bool pytorch_is_forked(void);

#endif
