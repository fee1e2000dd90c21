/* Stands in for a CUDA plugin of JAX's whose PJRT has another major version, in which nothing but
 * the start of the table can be relied on. */
#include <stddef.h>

struct header {
    size_t size;
    const void *extensions;
};

struct api {
    struct header header, version_header;
    int major, minor;
    void *slots[200];
};

__attribute__((visibility("default"))) const struct api *GetPjrtApi(void);
const struct api *GetPjrtApi(void)
{
    static const struct api api = {.header.size = sizeof(api), .major = 1, .minor = 130};
    return &api;
}
