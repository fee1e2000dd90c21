/*
 * libcupti-capture.so: an injection library that saves CUPTI's raw activity buffers, on a real GPU
 * or a simulated one. It needs only glibc. See docs/internals/simgpu.md for its variables.
 */
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/catalog.h"
#include "tests/simgpu/replay/record_names.h"
#include "tests/simgpu/replay/saved_format.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 1 << 20,
    USUAL_LIMIT_BYTES = 15000000,
    EXIT_WAIT_MS = 500
};

/* clang-format off */
#define CUPTI_FUNCTIONS(X) \
    X(cuptiGetVersion) \
    X(cuptiSubscribe) \
    X(cuptiEnableCallback) \
    X(cuptiSetThreadIdType) \
    X(cuptiActivityRegisterCallbacks) \
    X(cuptiActivityEnable) \
    X(cuptiActivityFlushAll) \
    X(cuptiActivityGetNextRecord) \
    X(cuptiActivityGetNumDroppedRecords)
/* clang-format on */

static struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared. */
#define DECLARE(name) __typeof__(name) *name;
    CUPTI_FUNCTIONS(DECLARE)
} cupti;

static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_DEVICE,     CUPTI_ACTIVITY_KIND_CONTEXT,
    CUPTI_ACTIVITY_KIND_MEMCPY,     CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY2,    CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_MEMORY2,    CUPTI_ACTIVITY_KIND_MEMORY_POOL,
    CUPTI_ACTIVITY_KIND_RUNTIME,    CUPTI_ACTIVITY_KIND_DRIVER,
    CUPTI_ACTIVITY_KIND_CUDA_EVENT, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
    CUPTI_ACTIVITY_KIND_OVERHEAD,
};

static pid_t owner;
static atomic_int buffers_lent;

/* Guards what follows. Of CUPTI, only its record iterator is called under it. */
static pthread_mutex_t file_lock = PTHREAD_MUTEX_INITIALIZER;
static int file = -1;
static size_t room_bytes;
static struct saved_totals totals;
static struct {
    const char *pointer;
    uint64_t hash;
} saved_strings[4096]; /* A cache: a miss only saves a string again. */

/* Once a chunk does not fit, no other is written, so the file has no holes. */
static bool write_chunk(uint32_t type, const void *first, size_t first_bytes, const void *second,
                        size_t second_bytes)
{
    static const uint64_t padding;
    struct saved_chunk chunk = {type, (uint32_t)(first_bytes + second_bytes)};
    struct iovec parts[] = {{&chunk, sizeof(chunk)},
                            {(void *)first, first_bytes},
                            {(void *)second, second_bytes},
                            {(void *)&padding, -chunk.bytes % 8}};
    size_t bytes = sizeof(chunk) + roundup(chunk.bytes, 8);
    bool written = bytes <= room_bytes && writev(file, parts, COUNT_OF(parts)) == (ssize_t)bytes;
    room_bytes = written ? room_bytes - bytes : 0;
    return written;
}

static void save_string(const char *text)
{
    uint64_t pointer = (uintptr_t)text, hash = hash_text(text);
    size_t slot = hash % COUNT_OF(saved_strings);
    for (size_t i = 0; i < COUNT_OF(saved_strings) && saved_strings[slot].pointer != text; i++)
        if (saved_strings[i].pointer == text)
            saved_strings[i].pointer = NULL; /* The pointer has been given to another text. */
    if (saved_strings[slot].pointer == text && saved_strings[slot].hash == hash)
        return;
    saved_strings[slot].pointer = text;
    saved_strings[slot].hash = hash;
    write_chunk(SAVED_STRING, &pointer, sizeof(pointer), text, strlen(text) + 1);
}

static void on_request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = checked(malloc(BUFFER_BYTES));
    *size = BUFFER_BYTES;
    *most_records = 0;
    buffers_lent++;
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_bytes)
{
    HOLD(&file_lock);
    CUpti_Activity *record = NULL;
    while (cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS)
        if (name_in(record) && *name_in(record))
            save_string(*name_in(record));
    if (valid_bytes && !write_chunk(SAVED_BUFFER, buffer, valid_bytes, NULL, 0))
        totals.omitted_buffers++;
    free(buffer);
    buffers_lent--;
}

static void on_reset(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const void *details)
{
    if (((const CUpti_CallbackData *)details)->callbackSite == CUPTI_API_ENTER)
        cupti.cuptiActivityFlushAll(0);
}

static void finish(void)
{
    if (getpid() != owner)
        return;
    size_t dropped = 0;
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    for (int waited_ms = 0; buffers_lent && waited_ms < EXIT_WAIT_MS; waited_ms++)
        sleep_ns(NS_PER_MS);
    cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped);
    HOLD(&file_lock);
    totals.dropped_records = dropped;
    room_bytes = sizeof(struct saved_chunk) + sizeof(totals);
    write_chunk(SAVED_TOTALS, &totals, sizeof(totals), NULL, 0);
}

/* A copy that is already mapped comes first, since two copies collide. */
static void *open_cupti(void)
{
    static const char *const sonames[] = {"libcupti.so.13", "libcupti.so.12"};
    static const char *const folders[] = {"extras/CUPTI/lib64", "lib64"};
    const char *chosen = getenv("CUPTI_CAPTURE_LIBRARY"), *home = getenv("CUDA_HOME");
    if (chosen)
        return dlopen(chosen, RTLD_LAZY);
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(sonames); i++)
        library = dlopen(sonames[i], RTLD_LAZY | RTLD_NOLOAD);
    for (size_t i = 0; !library && i < COUNT_OF(sonames); i++) {
        library = dlopen(sonames[i], RTLD_LAZY);
        for (size_t j = 0; !library && j < COUNT_OF(folders); j++) {
            char path[PATH_MAX];
            snprintf(path, sizeof(path), "%s/%s/%s", home ? home : "/usr/local/cuda", folders[j],
                     sonames[i]);
            library = dlopen(path, RTLD_LAZY);
        }
    }
    return library;
}

static bool load_cupti(void)
{
    void *library = open_cupti();
    bool complete = library != NULL;
#define LOAD(name) complete = complete && (cupti.name = dlsym(library, #name));
    CUPTI_FUNCTIONS(LOAD)
    return complete;
}

static bool open_file(uint32_t cupti_version)
{
    const char *pattern = getenv("CUPTI_CAPTURE_FILE"), *limit = getenv("CUPTI_CAPTURE_LIMIT");
    if (!pattern)
        pattern = "cupti-%p.buffers";
    char path[PATH_MAX];
    const char *mark = strstr(pattern, "%p");
    if (mark)
        snprintf(path, sizeof(path), "%.*s%d%s", (int)(mark - pattern), pattern, owner, mark + 2);

    struct saved_header header = {.format_version = SAVED_FORMAT_VERSION,
                                  .cupti_version = cupti_version};
    memcpy(header.magic, SAVED_MAGIC, sizeof(header.magic));
    size_t fixed_bytes = sizeof(header) + sizeof(struct saved_chunk) + sizeof(totals);
    size_t limit_bytes = limit ? strtoull(limit, NULL, 10) : USUAL_LIMIT_BYTES;
    room_bytes = MAX(limit_bytes, fixed_bytes) - fixed_bytes;
    file = open(mark ? path : pattern, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return file >= 0 && write(file, &header, sizeof(header)) == sizeof(header);
}

static bool succeeded(CUptiResult result, const char *action)
{
    if (result != CUPTI_SUCCESS)
        fprintf(stderr, "cupti-capture: cannot %s: CUPTI error %d\n", action, (int)result);
    return result == CUPTI_SUCCESS;
}

static void start(void)
{
    uint32_t version;
    CUpti_SubscriberHandle subscriber;
    owner = getpid();
    if (!load_cupti()) {
        fputs("cupti-capture: cannot load CUPTI; set CUPTI_CAPTURE_LIBRARY\n", stderr);
        return;
    }
    if (!succeeded(cupti.cuptiSubscribe(&subscriber, on_reset, NULL), "subscribe") ||
        !succeeded(cupti.cuptiGetVersion(&version), "read the version"))
        return;
    if (!open_file(version)) {
        fprintf(stderr, "cupti-capture: cannot write CUPTI_CAPTURE_FILE: %s\n", strerror(errno));
        return;
    }
    succeeded(cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM),
              "choose thread ids");
    if (!succeeded(cupti.cuptiActivityRegisterCallbacks(on_request, on_complete), "lend buffers"))
        return;
    cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API,
                              CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        char action[32];
        snprintf(action, sizeof(action), "enable kind %d", (int)kinds[i]);
        succeeded(cupti.cuptiActivityEnable(kinds[i]), action);
    }
    atexit(finish);
}

int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return 1;
}
