/* How the ranks of a communicator, each in a process of its own, swap bytes on one machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    EXCHANGE_BYTES = 1 << 20,
    EXCHANGE_POLL_NS = 20000,
    MAILBOX_SLOTS = 8,
    MAILBOX_SLOT_BYTES = 1 << 16,
};

/* A queue of pieces from one rank to another. */
struct mailbox {
    _Atomic uint64_t put, taken;
    struct {
        int64_t sender_start_ns, receiver_start_ns;
        uint8_t data[MAILBOX_SLOT_BYTES];
    } slots[MAILBOX_SLOTS];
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

struct mailbox *exchange_mailbox(const struct exchange *exchange, int from, int to);

bool exchange_has_ended(const struct exchange *exchange, int rank);

/* Ends the process, which would otherwise wait for ever for a rank that has ended. */
__attribute__((noreturn)) void exchange_give_up(const struct exchange *exchange, int rank);
