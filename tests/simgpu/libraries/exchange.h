/* How the ranks of a communicator, each in a process of its own, swap bytes on one machine. */
#ifndef SIMGPU_EXCHANGE_H
#define SIMGPU_EXCHANGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    EXCHANGE_BYTES = 1 << 20
};

struct exchange {
    int rank, ranks;
    uint64_t round;
    struct exchange_post *posts; /* One for each rank, in shared memory. */
};

/* Blocks until every rank has opened the exchange `id`. It leaves no file behind. */
bool exchange_open(struct exchange *exchange, uint64_t id, int rank, int ranks);
void exchange_close(struct exchange *exchange);

/* Offers up to EXCHANGE_BYTES, and blocks until every rank has. It ends the process if one dies. */
void exchange_swap(struct exchange *exchange, const void *offer, size_t bytes);

/* What `rank` offered in the latest swap. */
const void *exchange_offer_of(const struct exchange *exchange, int rank);

#endif
