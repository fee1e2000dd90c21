#include "tape/summary.h"

#include "tape/folder.h"
#include "tape/wrapping.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static size_t length_if_at(const char *text, const char *mark)
{
    return strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

void tape_summary_fill(const char *text, const char *run_folder, const char *tape_folder,
                       void (*put)(void *context, const char *piece, size_t length,
                                   enum tape_summary_part part),
                       void *context)
{
    char path[PATH_MAX];
    bool has_own = !tape_path(path, "%s/" TAPE_PROFILE_FILE, tape_folder) && !access(path, F_OK);
    bool is_command = false;
    const char *unprinted = text, *at = text;
    for (size_t length; *at; at += length ? length : 1) {
        const char *folder = NULL;
        if (*at == '\n')
            is_command = length_if_at(at + 1, TAPE_NEXT_COMMAND);
        if ((length = length_if_at(at, TAPE_SUMMARY_RUN_FOLDER)))
            folder = run_folder;
        else if ((length = length_if_at(at, TAPE_SUMMARY_TAPE_FOLDER)))
            folder = tape_folder;
        else if ((length = length_if_at(at, TAPE_SUMMARY_RESULTS_FOLDER)))
            folder = has_own ? tape_folder : run_folder;
        else
            continue;
        put(context, unprinted, at - unprinted, TAPE_SUMMARY_TEXT);
        put(context, folder, strlen(folder), is_command ? TAPE_SUMMARY_WORD : TAPE_SUMMARY_PATH);
        unprinted = at + length;
    }
    put(context, unprinted, at - unprinted, TAPE_SUMMARY_TEXT);
}
