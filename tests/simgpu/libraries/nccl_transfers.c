/*
 * Moves the bytes of sends and receives. A small send is over once it is in the receiver's buffer,
 * as under NCCL's low-latency protocol. A larger one lasts until it has been received.
 */
#include "tests/simgpu/libraries/nccl.h"

enum {
    LARGEST_EAGER_BYTES = 16384
};

struct progress {
    size_t pieces_done;
    uint64_t last_piece; /* of a send, by the mailbox's count */
    bool is_done;
};

static size_t pieces_of(const struct transfer *transfer)
{
    return MAX((transfer->bytes + MAILBOX_SLOT_BYTES - 1) / MAILBOX_SLOT_BYTES, 1);
}

/* Returns whether it got anywhere. */
static bool advance(const struct exchange *exchange, const struct transfer *transfer,
                    struct progress *progress, int64_t start_ns, int64_t *latest_ns)
{
    struct mailbox *box = transfer->sends
                              ? exchange_mailbox(exchange, exchange->rank, transfer->peer)
                              : exchange_mailbox(exchange, transfer->peer, exchange->rank);
    if (progress->pieces_done == pieces_of(transfer)) {
        bool waits = transfer->sends && transfer->bytes > LARGEST_EAGER_BYTES;
        if (waits && box->taken <= progress->last_piece)
            return false;
        if (waits)
            *latest_ns =
                MAX(*latest_ns, box->slots[progress->last_piece % MAILBOX_SLOTS].receiver_start_ns);
        return progress->is_done = true;
    }
    if (box->put - box->taken == (transfer->sends ? MAILBOX_SLOTS : 0))
        return false;
    size_t offset = progress->pieces_done++ * MAILBOX_SLOT_BYTES;
    size_t bytes = MIN(transfer->bytes - offset, MAILBOX_SLOT_BYTES);
    __auto_type slot = &box->slots[(transfer->sends ? box->put : box->taken) % MAILBOX_SLOTS];
    if (transfer->sends) {
        memcpy(slot->data, transfer->data + offset, bytes);
        slot->sender_start_ns = start_ns;
        progress->last_piece = box->put++;
    } else {
        memcpy(transfer->data + offset, slot->data, bytes);
        *latest_ns = MAX(*latest_ns, slot->sender_start_ns);
        slot->receiver_start_ns = start_ns;
        box->taken++;
    }
    return true;
}

/* Those that share a mailbox keep their order. */
static bool has_turn(const struct transfer *transfers, const struct progress *progress,
                     size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (!progress[i].is_done && transfers[i].sends == transfers[index].sends &&
            transfers[i].peer == transfers[index].peer)
            return false;
    }
    return !progress[index].is_done;
}

int64_t transfers_perform(const struct exchange *exchange, const struct transfer *transfers,
                          size_t count, int64_t start_ns)
{
    struct progress *progress = checked(calloc(count, sizeof(*progress)));
    int64_t latest_ns = start_ns;
    for (size_t done = 0; done < count;) {
        bool has_moved = false;
        for (size_t i = 0; i < count; i++) {
            if (!has_turn(transfers, progress, i))
                continue;
            bool was_alone = exchange_has_ended(exchange, transfers[i].peer);
            if (advance(exchange, &transfers[i], &progress[i], start_ns, &latest_ns))
                has_moved = true;
            else if (was_alone)
                exchange_give_up(exchange, transfers[i].peer);
            done += progress[i].is_done;
        }
        if (!has_moved)
            sleep_ns(EXCHANGE_POLL_NS);
    }
    free(progress);
    return latest_ns;
}
