#include "tape/storage.h"

#include "tape/folder.h"
#include "tape/live.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define HIGHEST_DEFAULT_FLOOR (INT64_C(2) << 30)

bool tape_is_short_of_space(const char *folder, int64_t min_free)
{
    struct statfs system;
    /* Some file systems report no size at all. */
    if (statfs(folder, &system) != 0 || !system.f_blocks)
        return false;
    double unit = (double)(system.f_frsize ? system.f_frsize : system.f_bsize);
    double floor = (double)system.f_blocks * unit / 20;
    if (min_free >= 0 || floor > (double)HIGHEST_DEFAULT_FLOOR)
        floor = (double)(min_free >= 0 ? min_free : HIGHEST_DEFAULT_FLOOR);
    return (double)system.f_bavail * unit < floor;
}

int64_t tape_file_size(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? file.st_size : 0;
}

int64_t tape_free_bytes(const char *folder)
{
    struct statfs system;
    if (statfs(folder, &system) != 0 || !system.f_blocks)
        return -1;
    /* Object stores report sizes that would overflow our sums. */
    double bytes =
        (double)system.f_bavail * (double)(system.f_frsize ? system.f_frsize : system.f_bsize);
    return bytes < 0x1p60 ? (int64_t)bytes : -1;
}

/* 0 if the folder is missing. */
static uint32_t type_of(const char *folder)
{
    struct statfs system;
    return statfs(folder, &system) == 0 ? (uint32_t)system.f_type : 0;
}

static bool is_network(uint32_t type)
{
    static const uint32_t types[] = {
        NFS_SUPER_MAGIC,
        SMB_SUPER_MAGIC,
        V9FS_MAGIC,
        AFS_SUPER_MAGIC,
        0xff534d42 /* CIFS */,
        0xfe534d42 /* SMB2 */,
        0x00c36400 /* Ceph */,
        0x0bd00bd0 /* Lustre */,
        0x47504653 /* GPFS */,
        0x19830326 /* BeeGFS */,
        0xaad7aaea /* PanFS */,
        0x18031977 /* Weka */,
        0x65735546, /* FUSE, through which object stores are mounted */
    };
    for (size_t i = 0; i < sizeof(types) / sizeof(*types); i++) {
        if (type == types[i])
            return true;
    }
    return false;
}

bool tape_is_on_network(const char *folder)
{
    return is_network(type_of(folder));
}

const char *tape_choose_spool(const char *run_folder, const char *choice)
{
    static const char *const usual[] = {"/tmp", "/var/tmp"};
    if (choice)
        return strcmp(choice, "none") == 0 ? NULL : choice;
    if (!tape_is_on_network(run_folder))
        return NULL;
    /* A folder in memory comes last, because it would count against the job's own limit. */
    const char *in_memory = NULL;
    for (int i = -1; i < (int)(sizeof(usual) / sizeof(*usual)); i++) {
        const char *folder = i < 0 ? getenv("TMPDIR") : usual[i];
        uint32_t type = folder && *folder == '/' && !access(folder, W_OK) ? type_of(folder) : 0;
        if (type == TMPFS_MAGIC && !in_memory)
            in_memory = folder;
        if (type && type != TMPFS_MAGIC && !is_network(type))
            return folder;
    }
    return in_memory;
}

int tape_create_spool(char *path, const char *tape_folder, const char *spool)
{
    char link[PATH_MAX];
    int error = tape_create_parents(spool);
    if (!error)
        error = tape_path(path, "%s/steptape-XXXXXX", spool);
    if (!error)
        error = tape_path(link, "%s/" TAPE_SPOOL_LINK, tape_folder);
    if (error || !mkdtemp(path))
        return error ? error : -errno;
    if (symlink(path, link) == 0)
        return 0;
    error = -errno;
    rmdir(path);
    return error;
}

bool tape_find_segments(char *path, const char *tape_folder)
{
    char link[PATH_MAX];
    ssize_t length = tape_path(link, "%s/" TAPE_SPOOL_LINK, tape_folder)
                         ? -1
                         : readlink(link, path, PATH_MAX - 1);
    if (length > 0)
        path[length] = '\0';
    else
        tape_path(path, "%s", tape_folder);
    return length > 0;
}

/* The link stays, to say that the tape was spooled. Its path goes, since a variable may be in it.
 */
static void forget_spool(const char *tape_folder)
{
    char link[PATH_MAX], draft[PATH_MAX];
    if (!tape_path(link, "%s/" TAPE_SPOOL_LINK, tape_folder) && !tape_path(draft, "%s.new", link) &&
        symlink("/dev/null/removed", draft) == 0 && rename(draft, link) != 0)
        unlink(draft);
}

void tape_remove_spool(const char *tape_folder)
{
    char spool[PATH_MAX];
    /* Anyone may have made the link, so only what the agent would have made is removed. */
    DIR *entries = tape_find_segments(spool, tape_folder) && !fnmatch("*/steptape-??????", spool, 0)
                       ? opendir(spool)
                       : NULL;
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (fnmatch("+([0-9])" TAPE_SEGMENT_SUFFIX, entry->d_name, FNM_EXTMATCH) == 0)
            unlinkat(dirfd(entries), entry->d_name, 0);
    }
    unlinkat(dirfd(entries), TAPE_ALLOWANCE_FILE, 0);
    closedir(entries);
    tape_live_remove(spool);
    rmdir(spool);
    forget_spool(tape_folder);
}
