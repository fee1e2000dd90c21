/* One of the client's buffers, from the first record to the moment that it is handed back. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer_entry {
    size_t offset;
    int64_t complete_ns; /* 0 unless it is device work, whose times are still the model's. */
    uint32_t correlation;
};

struct buffer {
    uint8_t *base;
    size_t size, used;
    size_t most_records; /* 0: no limit. */
    struct buffer_entry *entries;
    size_t count, device_records;

    /* These belong to buffers.c. */
    int64_t complete_ns; /* When its records are, and all earlier ones of its queue. */
    struct buffer *next_held;
    enum {
        BUFFER_FILLING,
        BUFFER_FULL,
        BUFFER_FLUSHED
    } state;
    int64_t not_before_ns;
    uint64_t flush_order;
};

bool buffer_has_room(const struct buffer *buffer, uint32_t kind);

/* Stores the first `bytes` of a record, cut or padded to the size that its kind has. */
void buffer_add(struct buffer *buffer, const void *record, size_t bytes, int64_t complete_ns,
                uint32_t correlation);

/* Takes the times from the work that has not finished. Returns whether there was any. */
bool buffer_cut_off(struct buffer *buffer, int64_t now_ns);

/* Puts device times on the client's clock, and shuffles the records. One thread only. */
void buffer_finish(struct buffer *buffer);
