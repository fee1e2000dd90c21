#include "profile/inputs/io/paths.h"

#include "profile/base/containers.h"
#include "profile/base/labels.h"
#include "tape/folder.h"
#include "tape/process.h"
#include "tape/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

const char *input_path_of(const char *operand)
{
    return operand && strcmp(operand, "-") == 0 ? STANDARD_INPUT_PATH : operand;
}

bool input_is_file(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

bool input_is_folder(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

bool input_is_plain_folder(const char *path)
{
    struct stat file;
    return lstat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

bool input_is_empty_file(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && !file.st_size;
}

bool input_is_tape(const char *path)
{
    char *digest = must_format("%s/" TAPE_DIGEST_FILE, path);
    bool found = input_is_file(digest) || tape_first_segment(path) >= 0;
    free(digest);
    return found;
}

char **input_list(const char *folder, const char *pattern, bool (*is_wanted)(const char *path))
{
    char **paths = NULL;
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    size_t length = strlen(folder);
    for (int i = 0; i < count; i++) {
        char *path = must_format("%s%s%s", folder, length && folder[length - 1] == '/' ? "" : "/",
                                 entries[i]->d_name);
        if (fnmatch(pattern, entries[i]->d_name, FNM_EXTMATCH | FNM_PERIOD) == 0 &&
            (!is_wanted || is_wanted(path)))
            arrput(paths, path);
        else
            free(path);
        free(entries[i]);
    }
    free(entries);
    return paths;
}

char **input_list_files(const char *folder)
{
    return input_list(folder, "*", input_is_file);
}

char **input_list_folders(const char *folder)
{
    return input_list(folder, "*", input_is_folder);
}

char **input_list_tapes(const char *run_folder)
{
    return input_list(run_folder, "*", input_is_tape);
}

char **input_list_named_tapes(const char *run_folder)
{
    return input_list(run_folder, TAPE_FOLDER_PREFIX "*", NULL);
}

char **input_list_local_tapes(const char *run_folder)
{
    char host[TAPE_HOST_NAME_SIZE];
    tape_host_name(host);
    return input_list(run_folder, text_label(TAPE_FOLDER_PREFIX "%s-*", host).text, NULL);
}

void input_free_paths(char **paths)
{
    array_for_each (path, paths)
        free(*path);
    arrfree(paths);
}

static bool is_run(const char *path)
{
    char **tapes = input_list_tapes(path);
    bool found = tapes != NULL;
    input_free_paths(tapes);
    return found;
}

char *input_latest_run(struct error *error)
{
    /* Default folders are named by date and time. */
    char **runs = input_list(TAPE_DEFAULT_PARENT, "*", is_run);
    char *latest = runs ? arrpop(runs) : NULL;
    if (!latest)
        error_set(error, -ENOENT,
                  "no run in ./" TAPE_DEFAULT_PARENT
                  "; name a run folder, or record one with `steptape run -- python train.py`");
    input_free_paths(runs);
    return latest;
}
