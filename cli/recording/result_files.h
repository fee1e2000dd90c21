/* What a run leaves beside its tapes. The first process of the lowest rank puts its files in the
 * run folder, and each other process in its own tape folder. */
#ifndef CLI_RECORDING_RESULT_FILES_H
#define CLI_RECORDING_RESULT_FILES_H

#include "profile/profile.h"

#define RESULT_PROFILE_FILE "profile.pb"
#define RESULT_REPORT_FILE "report.html"

enum {
    RESULT_TIMELINE_COUNT = 4
};

extern const struct result_timeline {
    const char *file;
    enum keep_reason step;
} result_timelines[RESULT_TIMELINE_COUNT];

bool result_exists(const char *folder, const char *name);

/* Whether the folder has a profile or a timeline, or other files of those names. */
bool result_has_any(const char *folder);

/* The path from the run folder to a timeline of that step, or NULL. The caller frees it. */
char *result_find_timeline(const struct profile *profile, const struct detail *step);

#endif
