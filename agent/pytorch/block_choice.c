#include "agent/pytorch/block_choice.h"

#include "agent/glances.h"

#include <stdlib.h>

enum {
    LARGEST_WORKSPACE = 32 << 20, /* cuBLAS's, from Hopper on */
};

bool block_is_worth_a_stack(const struct tape_block *block, bool raises_peak)
{
    enum {
        REMEMBERED = 4,
        MOST_EVENTS_WHILE_LIVE = 3,
        FEWEST_USES = 16,
    };
    static TAPE_THREAD_LOCAL struct {
        uint32_t events, next;
        struct {
            int64_t address;
            uint32_t given_at;
            uint32_t uses; /* in a row, after each of which it was given straight back */
            int64_t bytes;
        } large[REMEMBERED];
    } own;
    own.events++;
    if (llabs(block->bytes) < SMALLEST_NOTABLE_BLOCK)
        return false;
    int i = 0;
    while (i < REMEMBERED && own.large[i].address != block->address)
        i++;
    if (block->bytes < 0) {
        if (i < REMEMBERED)
            own.large[i].uses = own.events - own.large[i].given_at <= MOST_EVENTS_WHILE_LIVE
                                    ? own.large[i].uses + 1
                                    : 0;
        return false;
    }
    uint32_t uses = i < REMEMBERED && own.large[i].bytes == block->bytes ? own.large[i].uses : 0;
    i = i < REMEMBERED ? i : (int)(own.next++ % REMEMBERED);
    own.large[i].address = block->address;
    own.large[i].given_at = own.events;
    own.large[i].bytes = block->bytes;
    own.large[i].uses = uses;
    return uses < FEWEST_USES || raises_peak || block->bytes > LARGEST_WORKSPACE;
}
