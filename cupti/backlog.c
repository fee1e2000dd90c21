#include "cupti/backlog.h"

#include "tape/records.h"

#define SECOND_NS INT64_C(1000000000)
/* A job that launches for so long beside a kernel is not waiting for it, and a kill would lose all
 * of that work. */
#define MOST_LAUNCHING_NS (20 * SECOND_NS)
/* A job that does wait, as for another rank, keeps that kernel's time. But readers stop waiting
 * after ten minutes, and NCCL's watchdog then ends the job. */
#define MOST_WAITING_NS (540 * SECOND_NS)
/* At twice this, records are dropped. */
#define MOST_BYTES (INT64_C(128) << 20)

bool backlog_needs_forced_flush(struct backlog_watch *watch, struct backlog now)
{
    if (now.oldest_serial == INT64_MAX || now.oldest_serial != watch->last.oldest_serial)
        watch->stuck_since = now.time;
    if (now.newest_serial != watch->last.newest_serial)
        watch->grew_at = now.time;
    watch->last = now;
    int64_t stuck_ns = now.time - watch->stuck_since;
    bool is_needed = watch->grew_at - watch->stuck_since > MOST_LAUNCHING_NS ||
                     stuck_ns > MOST_WAITING_NS ||
                     (stuck_ns > TAPE_HELD_AFTER_NS && now.bytes > MOST_BYTES);
    /* After a fault the buffer may stay away even so. */
    if (is_needed)
        watch->stuck_since = now.time;
    return is_needed;
}
