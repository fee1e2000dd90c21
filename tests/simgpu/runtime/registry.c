#include "tests/simgpu/runtime/registry.h"
#include "tests/simgpu/runtime/runtime.h"

struct entry {
    struct entry *next;
    const void *host_address;
    const char *name; /* The program's. Most kernels never run, so it is not copied here. */
    size_t bytes;     /* Variables only. */
    void *_Atomic resolved;
};

/* Entries are only ever added, at the front, so readers take no lock. */
static struct entry *_Atomic buckets[1 << 14];

static struct entry *_Atomic *bucket_of(const void *host_address)
{
    return &buckets[((uintptr_t)host_address >> 4) % COUNT_OF(buckets)];
}

static void add(const void *host_address, const char *name, size_t bytes, void *resolved)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct entry *entry = NEW(struct entry);
    HOLD(&lock);
    *entry = (struct entry){*bucket_of(host_address), host_address, name, bytes, resolved};
    *bucket_of(host_address) = entry;
}

static struct entry *find(const void *host_address)
{
    struct entry *entry = *bucket_of(host_address);
    while (entry && entry->host_address != host_address)
        entry = entry->next;
    return entry;
}

CUfunction registry_function(const void *stub)
{
    struct entry *entry = find(stub);
    if (!entry || entry->bytes)
        return NULL;
    if (!entry->resolved)
        entry->resolved = simgpu_function(entry->name, TIMED_BY_THREADS);
    return entry->resolved;
}

void registry_add_handle(CUfunction function)
{
    if (!find(function))
        add(function, NULL, 0, function);
}

int registry_variable(const void *shadow, void **address)
{
    struct entry *entry = find(shadow);
    if (!entry || !entry->bytes)
        return cudaErrorInvalidSymbol;
    if (!entry->resolved) {
        TRY(cuMemAlloc((CUdeviceptr *)address, entry->bytes));
        entry->resolved = *address;
    }
    *address = entry->resolved;
    return cudaSuccess;
}

/* These run while libraries load, so they must not start the driver. */

void **__cudaRegisterFatBinary(void *image)
{
    static void *handle;
    simgpu_use_runtime(CUDART_VERSION / 1000);
    return &handle;
}

void __cudaRegisterFatBinaryEnd(void **handle)
{
}

void __cudaUnregisterFatBinary(void **handle)
{
}

char __cudaInitModule(void **handle)
{
    return true;
}

void __cudaRegisterFunction(void **handle, const char *stub, char *device_function,
                            const char *name, int thread_limit, uint3 *thread, uint3 *block_index,
                            dim3 *block, dim3 *grid, int *warp_size)
{
    add(stub, name, 0, NULL);
}

void __cudaRegisterVar(void **handle, char *shadow, char *device_address, const char *name,
                       int external, size_t bytes, int constant, int global)
{
    add(shadow, name, MAX(bytes, 1), NULL);
}
