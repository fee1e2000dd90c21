/* Passes activity records on to the job's own profiler, which this folder calls the client.
 *
 * CUPTI has one pair of buffer callbacks, and they stay ours. The client's are kept here. It gets a
 * copy of each record that it would have had without us: all of the kinds that only it asked for,
 * and those of our kinds whose call was made while it had the kind enabled. They come in CUPTI's
 * order, in the client's own buffers, and on its own clock. Every function is thread-safe. */
#pragma once

#include "cupti/kinds.h"
#include "cupti/pool.h"

void relay_set_callbacks(CUpti_BuffersCallbackRequestFunc request,
                         CUpti_BuffersCallbackCompleteFunc complete);

/* Whether there are callbacks to pass records to. */
bool relay_has_client(void);

/* The client enables or disables a kind. */
void relay_switch(uint32_t kind, bool is_on);

kind_set relay_kinds(void);

static inline bool relay_is_tracing(void)
{
    return relay_kinds() != 0;
}

/* Copies the client's records out of a buffer that CUPTI has given back. */
void relay_take(uint8_t *buffer, size_t valid_size, const struct loan *loan);

/* Moves those copies into the client's buffers, as far as no earlier buffer is still to come. */
void relay_pass_on(void);

/* For the client's flush: gives it every copy, and completes its buffer. */
void relay_flush(void);

/* From now on the client is called only by relay_flush(). Its objects may be gone at exit. */
void relay_stop_passing_on(void);

void relay_count_dropped(size_t count);

/* The records dropped while the client was tracing, since the last call. */
size_t relay_take_dropped(void);
