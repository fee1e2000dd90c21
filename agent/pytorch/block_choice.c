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
        MOST_EVENTS_WHILE_LIVE = 3
    };
    static TAPE_THREAD_LOCAL struct {
        uint32_t events, next;
        struct {
            int64_t address;
            uint32_t given_at;
            bool is_workspace;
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
            own.large[i].is_workspace =
                own.events - own.large[i].given_at <= MOST_EVENTS_WHILE_LIVE;
        return false;
    }
    bool was_workspace = i < REMEMBERED && own.large[i].is_workspace;
    i = i < REMEMBERED ? i : (int)(own.next++ % REMEMBERED);
    own.large[i].address = block->address;
    own.large[i].given_at = own.events;
    own.large[i].is_workspace = false;
    return !was_workspace || raises_peak || block->bytes > LARGEST_WORKSPACE;
}
