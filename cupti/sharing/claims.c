#include "cupti/sharing/claims.h"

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

bool claims_are_quiet(void)
{
    return tape_now() - updated_at >= QUIET_NS;
}

bool claims_exist(void)
{
    return claims.subscriber || claims.kinds || claims.counter_users || claims.uses_version_2;
}
