/* Names the results that a run leaves beside its tapes, and finds and moves them. The job's main
 * process has its results in the run folder, and each other process in its own tape folder. */
#pragma once

#include "profile/model/profile.h"
#include "tape/folder.h"

#include <sys/stat.h>

#define RESULT_PROFILE_FILE TAPE_PROFILE_FILE
#define RESULT_REPORT_FILE "report.html"

enum {
    RESULT_TIMELINE_COUNT = 4,
    RESULT_PROCESS_FILE_COUNT = 1 + RESULT_TIMELINE_COUNT,
    RESULT_FILE_COUNT = RESULT_PROCESS_FILE_COUNT + 1,
};

extern const struct result_timeline {
    const char *file;
    enum keep_reason step;
} result_timelines[RESULT_TIMELINE_COUNT];

/* Returns a result's name: first the profile, then the timelines, and lastly the report. */
const char *result_file(int index);

/* These two return whether anything has that name, even a link that leads nowhere. */
bool result_stat(const char *folder, const char *name, struct stat *file);
bool result_exists(const char *folder, const char *name);

/* Returns whether the file was moved. It never replaces anything. */
bool result_move(const char *from_folder, const char *name, const char *to_folder);

/* Whether the folder has a profile or a timeline, or other files of those names. */
bool result_has_any(const char *folder);

/* Whether a follower is done with the tape. */
bool results_are_written(const char *tape_folder);
