#include "cupti/backlog.h"

#include "tape/records.h"

#include <sys/param.h>

#define SECOND_NS INT64_C(1000000000)
/* A job that launches for so long beside a kernel is not waiting for it, and a kill would lose all
 * of that work. */
#define MOST_LAUNCHING_NS (20 * SECOND_NS)
/* More than a stream's queue of launches can fill, so the job cannot merely have run ahead. */
#define LEAST_BYTES (INT64_C(512) << 10)
/* A job that does wait, as for another rank, keeps that kernel's time. But readers stop waiting
 * after ten minutes, and NCCL's watchdog then ends the job. */
#define MOST_WAITING_NS (540 * SECOND_NS)
/* At twice this, records are dropped. */
#define MOST_BYTES (INT64_C(128) << 20)

bool backlog_needs_forced_flush(struct backlog_watch *watch, struct backlog now)
{
    if (now.oldest_serial == INT64_MAX || now.oldest_serial != watch->last.oldest_serial)
        *watch = (struct backlog_watch){now, .stuck_since = now.time, .grew_at = now.time};
    /* The first launches after a long wait count for no more than any others. */
    if (now.newest_serial != watch->last.newest_serial) {
        watch->launching_ns += MIN(now.time - watch->grew_at, SECOND_NS);
        watch->grew_at = now.time;
    }
    watch->last = now;
    int64_t stuck_ns = now.time - watch->stuck_since;
    bool is_needed = (watch->launching_ns > MOST_LAUNCHING_NS && now.bytes > LEAST_BYTES) ||
                     stuck_ns > MOST_WAITING_NS ||
                     (stuck_ns > TAPE_HELD_AFTER_NS && now.bytes > MOST_BYTES);
    /* After a fault the buffer may stay away even so. */
    if (is_needed)
        *watch = (struct backlog_watch){0};
    return is_needed;
}
