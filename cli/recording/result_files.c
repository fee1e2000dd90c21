#include "cli/recording/result_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

const struct result_timeline result_timelines[RESULT_TIMELINE_COUNT] = {
    {"timeline-typical.json", KEEP_TYPICAL},
    {"timeline-slowest.json", KEEP_SLOWEST},
    {"timeline-peak-memory.json", KEEP_PEAK_MEMORY},
    {"timeline-unfinished.json", KEEP_UNFINISHED},
};

const char *result_file(int index)
{
    return !index                              ? RESULT_PROFILE_FILE
           : index < RESULT_PROCESS_FILE_COUNT ? result_timelines[index - 1].file
                                               : RESULT_REPORT_FILE;
}

bool result_stat(const char *folder, const char *name, struct stat *file)
{
    char path[PATH_MAX];
    return !tape_path(path, "%s/%s", folder, name) && lstat(path, file) == 0;
}

bool result_exists(const char *folder, const char *name)
{
    return result_stat(folder, name, &(struct stat){0});
}

bool result_move(const char *from_folder, const char *name, const char *to_folder)
{
    char from[PATH_MAX], to[PATH_MAX];
    if (tape_path(from, "%s/%s", from_folder, name) || tape_path(to, "%s/%s", to_folder, name))
        return false;
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    /* NFS and some others lack the flag. */
    return errno != EEXIST && !result_exists(to_folder, name) && rename(from, to) == 0;
}

bool result_has_any(const char *folder)
{
    bool has_any = false;
    for (int i = 0; i < RESULT_PROCESS_FILE_COUNT; i++)
        has_any |= result_exists(folder, result_file(i));
    return has_any;
}

bool results_are_written(const char *tape_folder)
{
    return result_exists(tape_folder, TAPE_SUMMARY_FILE);
}
