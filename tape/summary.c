#include "tape/summary.h"

#include "tape/folder.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static size_t length_if_at(const char *text, const char *mark)
{
    return strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

void tape_summary_print(const char *text, const char *run_folder, const char *tape_folder,
                        void (*put)(const char *piece, size_t length, enum tape_summary_part part))
{
    char path[PATH_MAX];
    bool has_own = !tape_path(path, "%s/" TAPE_PROFILE_FILE, tape_folder) && !access(path, F_OK);
    const char *unprinted = text, *word = NULL, *at = text;
    for (size_t length; *at; at += length ? length : 1) {
        const char *folder = NULL;
        if (length_if_at(at, TAPE_SUMMARY_COMMAND))
            word = at + strlen(TAPE_SUMMARY_COMMAND);
        if ((length = length_if_at(at, TAPE_SUMMARY_RUN_FOLDER)))
            folder = run_folder;
        else if ((length = length_if_at(at, TAPE_SUMMARY_TAPE_FOLDER)))
            folder = tape_folder;
        else if ((length = length_if_at(at, TAPE_SUMMARY_RESULTS_FOLDER)))
            folder = has_own ? tape_folder : run_folder;
        else if (has_own && length_if_at(at, TAPE_SUMMARY_WITH_REPORT TAPE_PROFILE_FILE))
            length = strlen(TAPE_SUMMARY_WITH_REPORT);
        if (!length)
            continue;
        put(unprinted, at - unprinted, TAPE_SUMMARY_TEXT);
        if (folder)
            put(folder, strlen(folder), at == word ? TAPE_SUMMARY_WORD : TAPE_SUMMARY_PATH);
        unprinted = at + length;
    }
    put(unprinted, at - unprinted, TAPE_SUMMARY_TEXT);
}
