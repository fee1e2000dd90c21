#include "cli/recording/result_files.h"

#include "tape/folder.h"

#include <limits.h>
#include <unistd.h>

const struct result_timeline result_timelines[RESULT_TIMELINE_COUNT] = {
    {"timeline-typical.json", KEEP_TYPICAL},
    {"timeline-slowest.json", KEEP_SLOWEST},
    {"timeline-peak-memory.json", KEEP_PEAK_MEMORY},
    {"timeline-unfinished.json", KEEP_UNFINISHED},
};

bool result_exists(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return !tape_path(path, "%s/%s", folder, name) && access(path, F_OK) == 0;
}

bool result_has_any(const char *folder)
{
    bool has_any = result_exists(folder, RESULT_PROFILE_FILE);
    for (int i = 0; i < RESULT_TIMELINE_COUNT; i++)
        has_any |= result_exists(folder, result_timelines[i].file);
    return has_any;
}

char *result_find_timeline(const struct profile *profile, const struct detail *step)
{
    char own[PATH_MAX], run[PATH_MAX];
    if (profile->process.is_import || profile->process.ending == ENDING_RUNNING ||
        !realpath(profile->origin, own) || tape_path(run, "%s/..", own))
        return NULL;
    bool leads = profile->process.rank <= 0 && !result_exists(own, RESULT_PROFILE_FILE);
    for (int i = 0; i < RESULT_TIMELINE_COUNT; i++) {
        const char *file = result_timelines[i].file;
        if (step == profile_kept_for(profile, result_timelines[i].step) &&
            result_exists(leads ? run : own, file))
            return leads ? must_format("%s", file) : must_format("%s/%s", basename(own), file);
    }
    return NULL;
}
