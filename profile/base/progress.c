#include "profile/base/progress.h"

#include "profile/base/containers.h"

static double share_at(const struct progress *progress, double own_share)
{
    return progress->from + (progress->to - progress->from) * own_share;
}

struct progress progress_between(const struct progress *progress, double from, double to)
{
    return (struct progress){progress->tell, progress->context, share_at(progress, from),
                             share_at(progress, to)};
}

struct progress progress_part(const struct progress *progress, int64_t index, int64_t count)
{
    return progress_between(progress, (double)index / (double)count,
                            (double)(index + 1) / (double)count);
}

void progress_tell(const struct progress *progress, const char *path, int64_t done, int64_t total)
{
    if (!progress->tell)
        return;
    done = MAX(MIN(done, total), 0); /* a file may grow while it is read */
    progress->tell(progress->context, path,
                   total ? share_at(progress, (double)done / (double)total) : PROGRESS_UNKNOWN);
}
