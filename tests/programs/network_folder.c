/* Preloaded, this makes any folder with "nfs" in its path look like a network file system. */
#include <dlfcn.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

__attribute__((visibility("default"))) int statfs(const char *file, struct statfs *buf)
{
    int result = ((__typeof__(statfs) *)dlsym(RTLD_NEXT, "statfs"))(file, buf);
    if (!result && strstr(file, "nfs"))
        buf->f_type = NFS_SUPER_MAGIC;
    return result;
}
