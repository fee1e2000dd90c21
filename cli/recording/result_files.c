#include "cli/recording/result_files.h"

#include "cli/recording/manifest.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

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

bool result_exists(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat file;
    return !tape_path(path, "%s/%s", folder, name) && lstat(path, &file) == 0;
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

char *result_find_timeline(const struct profile *profile, const struct detail *step)
{
    char own[PATH_MAX], run[PATH_MAX], *found = NULL;
    if (!profile_input(profile)->has_tape_folder || profile->process.ending == ENDING_RUNNING ||
        !realpath(profile->origin, own) || tape_path(run, "%s/..", own))
        return NULL;
    for (int i = 0; !found && i < RESULT_TIMELINE_COUNT; i++) {
        const char *file = result_timelines[i].file;
        if (step != profile_kept_for(profile, result_timelines[i].step))
            continue;
        if (result_exists(own, file))
            return must_format("%s/%s", basename(own), file);
        char *tape = manifest_find(run, file);
        found = tape && strcmp(tape, basename(own)) == 0 ? must_format("%s", file) : NULL;
        free(tape);
    }
    return found;
}
