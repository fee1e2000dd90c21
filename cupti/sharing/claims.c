#include "cupti/sharing/claims.h"

#include "cupti/session.h"
#include "tape/rings.h"

#define QUIET_NS INT64_C(200000000)
#define RECENT_NS INT64_C(1000000000)

static struct claims claims;
static int64_t updated_at;

struct claims *claims_update(void)
{
    updated_at = tape_now();
    return &claims;
}

bool claims_are_recent(void)
{
    return tape_now() - updated_at < RECENT_NS;
}

void claims_resume_if_free(void)
{
    if (!claims.subscriber && !claims.kinds && !claims.counter_users && !claims.uses_version_2)
        cupti_session_resume();
}

void claims_resume_if_quiet(void)
{
    if (tape_now() - updated_at >= QUIET_NS)
        claims_resume_if_free();
}
