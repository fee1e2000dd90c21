/* Puts the records of CUDA calls and of blocks. While ops are off, it first looks where the thread
 * is, but only for the few records that an answer may rest on. Such a look is a glance.
 *
 * A glance is taken at a call that may wait, copy or allocate; at a block that its caller finds
 * notable; after a silence; and from the start of a step until its model is seen to train, which is
 * where an evaluation would be. Everything here is safe in any hook. */
#pragma once

#include "tape/rings.h"

/* The op that this thread is in although ops are off, for frameworks whose place is not Python's.
 * A glance shows it as a span around the one record. */
struct unrecorded_op {
    bool (*describe)(const struct unrecorded_op *op, struct tape_span_begin *span);
};

extern TAPE_THREAD_LOCAL const struct unrecorded_op *glances_op;

enum {
    /* The first size past PyTorch's pool of small blocks. */
    SMALLEST_NOTABLE_BLOCK = (1 << 20) + 1
};

void glances_put_call(const struct tape_call *call, bool is_brief, const void *downloaded);

/* For an allocation, a free or a failed request. */
void glances_put_block(enum tape_kind kind, const struct tape_block *block, bool is_notable);

/* The same, where failures, large blocks and those of a growing size are notable. */
void glances_put_plain_block(enum tape_kind kind, const struct tape_block *block);
