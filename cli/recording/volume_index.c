#include "cli/recording/volume_index.h"

#include "profile/model/profile.h"
#include "tape/chunk.h"
#include "tape/folder.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    HASH_DIGITS = 16
};

/* Returns the index in `parent`, made if need be, or NULL. */
static char *try_in(const char *parent, dev_t device)
{
    struct stat file;
    if (stat(parent, &file) != 0 || file.st_dev != device)
        return NULL;
    char *folder = must_format("%s/.steptape-%u", parent, geteuid());
    bool is_new = mkdir(folder, 0700) == 0;
    /* In a shared place, another user may have taken the name. A file server may map ours. */
    if (is_new || (lstat(folder, &file) == 0 && S_ISDIR(file.st_mode) &&
                   (file.st_uid == geteuid() || !(file.st_mode & 077)) && !access(folder, W_OK)))
        return folder;
    free(folder);
    return NULL;
}

struct volume_index volume_index_open(const char *place, const char *run_folder)
{
    struct volume_index index = {0};
    char path[PATH_MAX + 1], run[PATH_MAX];
    struct stat volume;
    if (!realpath(place, path) || !realpath(run_folder, run) || stat(path, &volume) != 0)
        return index;
    index.folder = try_in("/var/tmp", volume.st_dev) ?: try_in("/tmp", volume.st_dev);
    size_t above = 0; /* the length of the index's parent, if the run folder is in that */
    for (size_t length = 1; !index.folder && length <= strlen(path); length++) {
        if (path[length] && path[length] != '/')
            continue;
        char *parent = must_format("%.*s", (int)length, path);
        index.folder = try_in(parent, volume.st_dev);
        if (index.folder && !strncmp(run, parent, length) && (!run[length] || run[length] == '/'))
            above = length;
        free(parent);
    }
    /* The link is relative if it can be, since others may mount the volume elsewhere. */
    const char *target = index.own_target = must_format("%s%s", above ? ".." : "", run + above);
    index.own_hash = (uint64_t)chunk_checksum(target, strlen(target)) << 32 |
                     crc32_z(0, (const unsigned char *)target, strlen(target));
    return index;
}

void volume_index_close(struct volume_index *index)
{
    free(index->folder);
    free(index->own_target);
}

static int path_of(char *path, const struct volume_index *index, struct indexed_run run)
{
    if (!index->folder)
        return -ENOENT;
    return run.bytes == NONE
               ? tape_path(path, "%s/%016" PRIx64, index->folder, run.hash)
               : tape_path(path, "%s/%016" PRIx64 "-%" PRId64, index->folder, run.hash, run.bytes);
}

static int by_hash(const void *a, const void *b)
{
    const struct indexed_run *x = a, *y = b;
    return ORDER(x->hash, y->hash) ?: ORDER(x->bytes, y->bytes);
}

static void drop(const struct volume_index *index, struct indexed_run run)
{
    char path[PATH_MAX];
    if (!path_of(path, index, run))
        unlink(path);
}

struct indexed_run *volume_index_list(const struct volume_index *index)
{
    struct indexed_run *found = NULL, *runs = NULL;
    DIR *entries = index->folder ? opendir(index->folder) : NULL;
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        char *end;
        struct indexed_run run = {strtoull(entry->d_name, &end, 16), NONE};
        if (end - entry->d_name != HASH_DIGITS ||
            (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN))
            continue;
        if (*end == '-')
            run.bytes = strtoll(end + 1, &end, 10);
        if (!*end && run.bytes >= NONE)
            arrput(found, run);
    }
    if (entries)
        closedir(entries);
    array_sort(found, by_hash);
    array_for_each (run, found) {
        if (!runs || arrlast(runs).hash != run->hash)
            arrput(runs, *run);
        else if (arrlast(runs).bytes != run->bytes)
            drop(index, *run);
    }
    arrfree(found);
    return runs;
}

char *volume_index_follow(const struct volume_index *index, struct indexed_run run)
{
    char path[PATH_MAX];
    if (path_of(path, index, run))
        return NULL;
    char *folder = realpath(path, NULL);
    /* If another follower has just renamed the link, this unlinks nothing. */
    if (!folder && (errno == ENOENT || errno == ENOTDIR))
        unlink(path);
    return folder;
}

void volume_index_add_own(const struct volume_index *index, int64_t bytes)
{
    char path[PATH_MAX];
    /* Without the link we still count ourselves, though others cannot. */
    if (bytes && !path_of(path, index, (struct indexed_run){index->own_hash, bytes}) &&
        symlink(index->own_target, path) != 0)
        return;
}

void volume_index_update(const struct volume_index *index, struct indexed_run run, int64_t bytes)
{
    char from[PATH_MAX], to[PATH_MAX];
    if (!bytes)
        drop(index, run);
    else if (run.bytes != bytes && !path_of(from, index, run) &&
             !path_of(to, index, (struct indexed_run){run.hash, bytes}))
        rename(from, to);
}
