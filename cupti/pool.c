#include "cupti/pool.h"

#include "tape/rings.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum {
    BLOCKS_PER_MIB = (1 << 20) / (POOL_MOST_PAGES * POOL_PAGE_BYTES),
    FIXED_BLOCKS = 12 * BLOCKS_PER_MIB,
    MOST_BLOCKS = POOL_MOST_MIB * BLOCKS_PER_MIB,
};

/* Describes the buffer that starts at a page. */
struct slot {
    _Atomic int64_t serial; /* 0 if none does */
    /* When it was lent; once it is marked as held, minus the time of that; 0 on its way back. */
    _Atomic int64_t since;
    _Atomic uint32_t last_id; /* of its hold */
    int pages;
    bool is_for_us;
};

struct block {
    _Alignas(POOL_PAGE_BYTES) uint8_t pages[POOL_MOST_PAGES][POOL_PAGE_BYTES];
    _Atomic uint64_t taken; /* a bit for each page */
    struct slot slots[POOL_MOST_PAGES];
};

/* The lowest free pages are lent first, so most are never touched. */
static struct block fixed[FIXED_BLOCKS];
static struct block *_Atomic extras[MOST_BLOCKS - FIXED_BLOCKS]; /* filled from the start */
static _Atomic int64_t newest_serial, written_off;

static struct block *block_at(int index)
{
    if (index >= MOST_BLOCKS)
        return NULL;
    return index < FIXED_BLOCKS ? &fixed[index] : extras[index - FIXED_BLOCKS];
}

/* The place is taken only once there is memory for it, so a failure can be tried again. */
static struct block *map_block(int index)
{
    int saved_errno = errno;
    struct block *earlier = NULL, *block = mmap(NULL, sizeof(*block), PROT_READ | PROT_WRITE,
                                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block != MAP_FAILED &&
        atomic_compare_exchange_strong(&extras[index - FIXED_BLOCKS], &earlier, block))
        tape_put(TAPE_EXTRA_BUFFER, &(struct tape_extra_buffer){sizeof(*block)});
    else if (block != MAP_FAILED)
        munmap(block, sizeof(*block));
    errno = saved_errno;
    return block_at(index);
}

static uint64_t bits_of(int first_page, int pages)
{
    return UINT64_MAX >> (POOL_MOST_PAGES - pages) << first_page;
}

/* Returns the first page, or -1. */
static int take_pages(struct block *block, int pages)
{
    uint64_t taken = block->taken;
    for (int page = 0; page < POOL_MOST_PAGES && taken != UINT64_MAX; page += pages) {
        while (!(taken & bits_of(page, pages))) {
            if (atomic_compare_exchange_weak(&block->taken, &taken, taken | bits_of(page, pages)))
                return page;
        }
    }
    return -1;
}

uint8_t *pool_lend(int pages, int most_mib, bool is_for_us)
{
    for (int index = 0; index < most_mib * BLOCKS_PER_MIB && index < MOST_BLOCKS; index++) {
        struct block *block = block_at(index) ? block_at(index) : map_block(index);
        if (!block)
            return NULL;
        int page = take_pages(block, pages);
        if (page < 0)
            continue;
        struct slot *slot = &block->slots[page];
        slot->pages = pages;
        slot->is_for_us = is_for_us;
        slot->since = is_for_us ? tape_now() : 0;
        slot->serial = ++newest_serial;
        return block->pages[page];
    }
    return NULL;
}

static struct block *block_of(const uint8_t *buffer, int *page)
{
    struct block *block;
    for (int index = 0; (block = block_at(index)); index++) {
        uintptr_t offset = (uintptr_t)buffer - (uintptr_t)block->pages;
        if (offset < sizeof(block->pages)) {
            *page = (int)(offset / POOL_PAGE_BYTES);
            break;
        }
    }
    return block;
}

bool pool_receive(const uint8_t *buffer, struct loan *loan)
{
    int page = 0;
    struct block *block = block_of(buffer, &page);
    if (!block)
        return false;
    struct slot *slot = &block->slots[page];
    int64_t serial = slot->serial, since = atomic_exchange(&slot->since, 0);
    *loan = (struct loan){serial, {since < 0 ? -since : 0, slot->last_id}, slot->is_for_us};
    return serial != 0;
}

void pool_release(const uint8_t *buffer)
{
    int page = 0;
    struct block *block = block_of(buffer, &page);
    block->slots[page].serial = 0;
    block->taken &= ~bits_of(page, block->slots[page].pages);
}

int64_t pool_newest_serial(void)
{
    return newest_serial;
}

void pool_write_off(void)
{
    written_off = newest_serial;
}

int64_t pool_oldest_serial(void)
{
    int64_t oldest = INT64_MAX;
    struct block *block;
    for (int index = 0; (block = block_at(index)); index++) {
        for (uint64_t rest = block->taken; rest; rest &= rest - 1) {
            int64_t serial = block->slots[__builtin_ctzll(rest)].serial;
            oldest = serial > written_off && serial < oldest ? serial : oldest;
        }
    }
    return oldest;
}

int64_t pool_lent_bytes(void)
{
    int64_t pages = 0;
    struct block *block;
    for (int index = 0; (block = block_at(index)); index++)
        pages += __builtin_popcountll(block->taken);
    return pages * POOL_PAGE_BYTES;
}

int pool_mark_held(int64_t lent_before, struct hold hold)
{
    int count = 0;
    struct block *block;
    for (int index = 0; (block = block_at(index)); index++) {
        for (uint64_t rest = block->taken; rest; rest &= rest - 1) {
            struct slot *slot = &block->slots[__builtin_ctzll(rest)];
            int64_t since = slot->since;
            if (slot->serial <= written_off || since <= 0 || since >= lent_before)
                continue;
            slot->last_id = hold.last_id;
            count += atomic_compare_exchange_strong(&slot->since, &since, -hold.at);
        }
    }
    return count;
}
