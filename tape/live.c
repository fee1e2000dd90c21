#include "tape/live.h"

#include "tape/folder.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

bool tape_prometheus_is_file(const char *path)
{
    return fnmatch("*" TAPE_PROMETHEUS_SUFFIX, path, 0) == 0;
}

void tape_prometheus_folder(char *folder, const char *path)
{
    size_t length = tape_prometheus_is_file(path) ? (size_t)(basename(path) - path) : strlen(path);
    tape_path(folder, "%.*s", (int)length, path);
}

int tape_prometheus_check(const char *path)
{
    char folder[PATH_MAX], inside[PATH_MAX];
    tape_prometheus_folder(folder, path);
    /* The dot makes a plain file fail too. */
    int error = tape_path(inside, "%s/.", folder);
    return error ? error : access(inside, W_OK | X_OK) != 0 ? -errno : 0;
}

void tape_live_remove(const char *segments)
{
    static const char *const names[] = {TAPE_PROMETHEUS_FILE, TAPE_PROMETHEUS_FILE ".new",
                                        TAPE_LATEST_FILE, TAPE_LATEST_FILE ".new"};
    char path[PATH_MAX];
    for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
        if (!tape_path(path, "%s/%s", segments, names[i]))
            unlink(path);
    }
}
