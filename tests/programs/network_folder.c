/* Preloaded, this makes any folder with "nfs" in its path look like a network file system.
 * Paths that contain STALL_AT stop answering while the file named by STALL_WHILE exists. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

__attribute__((visibility("default"))) int statfs(const char *file, struct statfs *buf)
{
    int result = ((__typeof__(statfs) *)dlsym(RTLD_NEXT, "statfs"))(file, buf);
    if (!result && strstr(file, "nfs"))
        buf->f_type = NFS_SUPER_MAGIC;
    return result;
}

static void stall_at(const char *name)
{
    const char *flag = getenv("STALL_WHILE"), *part = getenv("STALL_AT");
    struct stat unused;
    if (!flag || !part || !strstr(name, part) || stat(flag, &unused) != 0)
        return;
    dprintf(STDOUT_FILENO, "stalled\n");
    while (stat(flag, &unused) == 0)
        usleep(10000);
}

__attribute__((visibility("default"))) int access(const char *name, int type)
{
    stall_at(name);
    return faccessat(AT_FDCWD, name, type, 0);
}

__attribute__((visibility("default"))) int open(const char *file, int oflag, ...)
{
    stall_at(file);
    return openat(AT_FDCWD, file, oflag, 0666);
}
