/*
 * Answers the two ways in which JAX looks for a GPU that preloading alone does not reach: it asks
 * whether the driver's device file exists, and it takes functions from a library's own handle.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef void *open_function(const char *name, int flags);

static open_function *next_dlopen(void)
{
    static open_function *_Atomic next;
    if (!next)
        next = (open_function *)dlsym(RTLD_NEXT, "dlopen");
    return next;
}

static bool is_loaded(const char *name)
{
    void *library = next_dlopen()(name, RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        dlclose(library);
    return library;
}

/*
 * A front could not find NVIDIA's library on the caller's search path, so it serves only one that
 * is already loaded. This is not inlined, since a buffer in dlopen's frame would prevent its jump.
 */
__attribute__((noinline)) static void *open_front(const char *name, int flags)
{
    Dl_info self;
    if (!name || flags & RTLD_NOLOAD || strchr(name, '/') || !dladdr((void *)open_front, &self))
        return NULL;
    char path[PATH_MAX];
    int folder_length = (int)(strrchr(self.dli_fname, '/') - self.dli_fname);
    snprintf(path, sizeof(path), "%.*s/front-%s", folder_length, self.dli_fname, name);
    return access(path, R_OK) == 0 && is_loaded(name) ? next_dlopen()(path, flags) : NULL;
}

/* glibc takes the search path from the return address, so the last call must be a jump. */
void *dlopen(const char *name, int flags)
{
    void *front = open_front(name, flags);
    return front ? front : next_dlopen()(name, flags);
}

static int describe_file(const char *path, struct stat64 *status)
{
    bool is_drivers = strcmp(path, "/dev/nvidiactl") == 0;
    return fstatat64(AT_FDCWD, is_drivers ? "/dev/null" : path, status, 0);
}

/* Python calls the first of these if it was built for glibc 2.33 or later, and else the second. */
#if __GLIBC_PREREQ(2, 33)
int stat64(const char *path, struct stat64 *status)
{
    return describe_file(path, status);
}
#endif

int __xstat64(int version, const char *path, struct stat64 *status)
{
    return describe_file(path, status);
}
