/*
 * NCCL's collectives, sends and receives. Each collective is one kernel, and so are a group's sends
 * and receives on one communicator. It lasts until the last rank has started it and the bytes have
 * had time to move. Unlike a real one, its launch blocks until every rank has launched.
 */
#include "tests/simgpu/libraries/nccl.h"

enum {
    SETUP_NS = 10000,
    BYTES_PER_NS = 100,
    CHANNELS = 8,
    THREADS = 512
};
enum operation {
    SUM,
    PRODUCT,
    MAXIMUM,
    MINIMUM,
    AVERAGE
};
enum type {
    I8,
    U8,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
    BF16,
    F8_E4M3,
    F8_E5M2,
    TYPE_COUNT
};

/* Signed integers share the kernels of unsigned ones. */
static const struct {
    size_t bytes;
    const char *kernel;
} types[TYPE_COUNT] = {{1, "u8"},  {1, "u8"},   {4, "u32"},    {4, "u32"},
                       {8, "u64"}, {8, "u64"},  {2, "f16"},    {4, "f32"},
                       {8, "f64"}, {2, "bf16"}, {1, "f8e4m3"}, {1, "f8e5m2"}};

struct collective {
    struct meeting meeting; /* First, so that meet() can find the rest. */
    enum nccl_range kind;
    const char *source;
    char *target;
    size_t count;
    enum type type;
    enum operation operation;
    int root; /* or peer */
    struct communicator *communicator;
    CUstream stream;
    struct transfer *transfers; /* of the kernel that the first send or receive stands for */
    size_t transfer_count;
    bool is_launched;
};

struct group {
    struct collective *calls;
    size_t count;
};

/* Inside a group, collectives wait for its end. */
static _Thread_local struct group grouped;
static _Thread_local size_t group_depth;

static size_t bytes_of(const struct collective *collective)
{
    return collective->count * types[collective->type].bytes;
}

#define REDUCE(number)                                                                             \
    for (size_t i = 0; i < collective->count; i++) {                                               \
        number total = ((const number *)exchange_offer_of(exchange, 0))[first + i];                \
        for (int rank = 1; rank < exchange->ranks; rank++) {                                       \
            number next = ((const number *)exchange_offer_of(exchange, rank))[first + i];          \
            total = operation == PRODUCT   ? total * next                                          \
                    : operation == MAXIMUM ? MAX(total, next)                                      \
                    : operation == MINIMUM ? MIN(total, next)                                      \
                                           : total + next;                                         \
        }                                                                                          \
        ((number *)collective->target)[i] =                                                        \
            operation == AVERAGE ? total / exchange->ranks : total;                                \
    }

/*
 * Programs steer by small sums, such as counts and flags. Large ones and 16-bit ones are gradients,
 * which mean nothing here and are left as they are.
 */
static void reduce(const struct collective *collective, struct exchange *exchange)
{
    bool scatters = collective->kind == RANGE_REDUCE_SCATTER;
    size_t offered_bytes = bytes_of(collective) * (scatters ? (size_t)exchange->ranks : 1);
    size_t first = scatters ? collective->count * (size_t)exchange->rank : 0;
    enum operation operation = collective->operation;
    if (offered_bytes > EXCHANGE_BYTES)
        return;
    exchange_swap(exchange, collective->source, offered_bytes);
    if (collective->kind == RANGE_REDUCE && exchange->rank != collective->root)
        return;
    if (collective->type == I8)
        REDUCE(int8_t)
    else if (collective->type == U8)
        REDUCE(uint8_t)
    else if (collective->type == I32)
        REDUCE(int32_t)
    else if (collective->type == U32)
        REDUCE(uint32_t)
    else if (collective->type == I64)
        REDUCE(int64_t)
    else if (collective->type == U64)
        REDUCE(uint64_t)
    else if (collective->type == F32)
        REDUCE(float)
    else if (collective->type == F64)
        REDUCE(double)
}

static void share(const struct collective *collective, struct exchange *exchange)
{
    bool gathers = collective->kind == RANGE_ALL_GATHER;
    bool offers = gathers || exchange->rank == collective->root;
    size_t bytes = bytes_of(collective);
    for (size_t done = 0; done < bytes; done += EXCHANGE_BYTES) {
        size_t piece = MIN(bytes - done, EXCHANGE_BYTES);
        exchange_swap(exchange, offers ? collective->source + done : NULL, offers ? piece : 0);
        for (int rank = 0; rank < exchange->ranks; rank++)
            if (gathers || rank == collective->root)
                memcpy(collective->target + (gathers ? bytes * (size_t)rank : 0) + done,
                       exchange_offer_of(exchange, rank), piece);
    }
}

static int64_t meet(const struct meeting *meeting, int64_t own_start_ns)
{
    const struct collective *collective = (const struct collective *)meeting;
    struct exchange *exchange = &collective->communicator->exchange;
    if (collective->communicator->in_one_process)
        return own_start_ns;
    if (collective->transfers)
        return transfers_perform(exchange, collective->transfers, collective->transfer_count,
                                 own_start_ns);
    exchange_swap(exchange, &own_start_ns, sizeof(own_start_ns));
    int64_t last_start_ns = 0;
    for (int rank = 0; rank < exchange->ranks; rank++)
        last_start_ns = MAX(last_start_ns, *(const int64_t *)exchange_offer_of(exchange, rank));
    if (collective->kind == RANGE_ALL_GATHER || collective->kind == RANGE_BROADCAST)
        share(collective, exchange);
    else
        reduce(collective, exchange);
    return last_start_ns;
}

static bool is_transfer(const struct collective *call)
{
    return call->kind == RANGE_SEND || call->kind == RANGE_RECEIVE;
}

static CUfunction kernel_of(const struct collective *collective)
{
    static const char *const kinds[] = {
        [RANGE_ALL_GATHER] = "AllGather", [RANGE_ALL_REDUCE] = "AllReduce_Sum_",
        [RANGE_BROADCAST] = "Broadcast",  [RANGE_REDUCE_SCATTER] = "ReduceScatter_Sum_",
        [RANGE_REDUCE] = "Reduce_Sum_",   [RANGE_SEND] = "SendRecv",
        [RANGE_RECEIVE] = "SendRecv"};
    const char *kind = kinds[collective->kind];
    char name[64], mangled[128];
    int length = snprintf(name, sizeof(name), "ncclDevKernel_%s%s%s", kind,
                          strchr(kind, '_') ? types[collective->type].kernel : "",
                          is_transfer(collective) ? "" : "_RING_LL");
    snprintf(mangled, sizeof(mangled), "_Z%d%s24ncclDevKernelArgsStorageILm4096EE", length, name);
    return simgpu_function(mangled, TIMED_BY_MEETING);
}

static int launch(struct collective *collective)
{
    size_t bytes = bytes_of(collective);
    for (size_t i = 0; i < collective->transfer_count; i++)
        bytes = MAX(bytes, collective->transfers[i].bytes);
    collective->meeting = (struct meeting){SETUP_NS + (int64_t)(bytes / BYTES_PER_NS), meet};
    CUlaunchConfig config = {CHANNELS, 1, 1, THREADS, 1, 1, 0, collective->stream, NULL, 0};
    CUcontext context;
    if (simgpu_primary_context(collective->communicator->device, false, &context) ||
        cuCtxPushCurrent(context))
        return NCCL_CUDA_ERROR;
    CUresult result =
        cuLaunchKernelEx(&config, kernel_of(collective), (void *[]){&collective->meeting}, NULL);
    cuCtxPopCurrent(NULL);
    return result == CUDA_SUCCESS ? 0 : NCCL_CUDA_ERROR;
}

static void gather_transfers(const struct group *group, struct collective *first)
{
    for (struct collective *call = first; call < group->calls + group->count; call++) {
        if (!is_transfer(call) || call->communicator != first->communicator)
            continue;
        GROW(first->transfers, first->transfer_count);
        first->transfers[first->transfer_count++] =
            (struct transfer){call->kind == RANGE_SEND, call->root, call->target, bytes_of(call)};
        call->is_launched = true;
    }
}

/* Frees the group's calls. */
static int launch_group(struct group group)
{
    int result = 0;
    for (size_t i = 0; i < group.count && !result; i++) {
        struct collective *call = &group.calls[i];
        if (call->is_launched)
            continue;
        if (is_transfer(call))
            gather_transfers(&group, call);
        result = launch(call);
        free(call->transfers);
    }
    for (size_t i = 0; i < group.count; i++) {
        /* Only a communicator's last call may say so, since the job can then destroy it. */
        bool is_last = true;
        for (size_t later = i + 1; later < group.count; later++)
            is_last &= group.calls[later].communicator != group.calls[i].communicator;
        if (is_last)
            group.calls[i].communicator->async_error = result;
    }
    free(group.calls);
    return result;
}

static void *launch_in_background(void *group)
{
    launch_group(*(struct group *)group);
    free(group);
    return NULL;
}

/* For a non-blocking communicator, a new thread launches each group, and the job polls for that. */
static int end_group(void)
{
    struct group group = grouped;
    grouped = (struct group){0};
    if (!group.count || !group.calls->communicator->is_non_blocking)
        return launch_group(group);
    for (size_t i = 0; i < group.count; i++)
        group.calls[i].communicator->async_error = NCCL_IN_PROGRESS;
    struct group *job = NEW(struct group);
    *job = group;
    pthread_t thread;
    if (pthread_create(&thread, NULL, launch_in_background, job) != 0)
        return NCCL_SYSTEM_ERROR;
    pthread_detach(thread);
    return NCCL_IN_PROGRESS;
}

static void add_to_group(struct collective collective)
{
    GROW(grouped.calls, grouped.count);
    grouped.calls[grouped.count++] = collective;
}

static int submit(struct collective collective)
{
    const struct communicator *communicator = collective.communicator;
    bool has_rank = collective.kind == RANGE_BROADCAST || collective.kind == RANGE_REDUCE ||
                    is_transfer(&collective);
    if (!communicator || (unsigned)collective.type >= TYPE_COUNT ||
        communicator->async_error == NCCL_IN_PROGRESS ||
        (has_rank && (collective.root < 0 || collective.root >= communicator->exchange.ranks)))
        return NCCL_INVALID_ARGUMENT;
    range_open(collective.kind,
               &(struct collective_payload){communicator->id, bytes_of(&collective),
                                            has_rank ? collective.root : (int)collective.operation,
                                            collective.operation});
    add_to_group(collective);
    int result = group_depth ? 0 : end_group();
    range_close();
    return result;
}

int ncclGroupStart(void)
{
    range_open(RANGE_GROUP_START, NULL);
    group_depth++;
    range_close();
    return 0;
}

int ncclGroupEnd(void)
{
    if (!group_depth)
        return NCCL_INVALID_USAGE;
    range_open(RANGE_GROUP_END, NULL);
    int result = --group_depth ? 0 : end_group();
    range_close();
    return result;
}

#define SUBMIT(which, how, from)                                                                   \
    submit((struct collective){                                                                    \
        {0}, which, source, target, count, type, how, from, communicator, .stream = stream})

int ncclAllReduce(const void *source, void *target, size_t count, enum type type,
                  enum operation operation, struct communicator *communicator, CUstream stream)
{
    return SUBMIT(RANGE_ALL_REDUCE, operation, 0);
}

int ncclReduceScatter(const void *source, void *target, size_t count, enum type type,
                      enum operation operation, struct communicator *communicator, CUstream stream)
{
    return SUBMIT(RANGE_REDUCE_SCATTER, operation, 0);
}

int ncclReduce(const void *source, void *target, size_t count, enum type type,
               enum operation operation, int root, struct communicator *communicator,
               CUstream stream)
{
    return SUBMIT(RANGE_REDUCE, operation, root);
}

int ncclAllGather(const void *source, void *target, size_t count, enum type type,
                  struct communicator *communicator, CUstream stream)
{
    return SUBMIT(RANGE_ALL_GATHER, SUM, 0);
}

int ncclBroadcast(const void *source, void *target, size_t count, enum type type, int root,
                  struct communicator *communicator, CUstream stream)
{
    return SUBMIT(RANGE_BROADCAST, SUM, root);
}

int ncclBcast(void *data, size_t count, enum type type, int root, struct communicator *communicator,
              CUstream stream)
{
    return ncclBroadcast(data, data, count, type, root, communicator, stream);
}

int ncclSend(const void *source, size_t count, enum type type, int peer,
             struct communicator *communicator, CUstream stream)
{
    char *target = (char *)source;
    return SUBMIT(RANGE_SEND, SUM, peer);
}

int ncclRecv(void *target, size_t count, enum type type, int peer,
             struct communicator *communicator, CUstream stream)
{
    const void *source = NULL;
    return SUBMIT(RANGE_RECEIVE, SUM, peer);
}

/* It is a send to every rank and a receive from each, in one kernel and with no NVTX range. */
int ncclAlltoAll(const void *source, void *target, size_t count, enum type type,
                 struct communicator *communicator, CUstream stream)
{
    if (!communicator || (unsigned)type >= TYPE_COUNT ||
        communicator->async_error == NCCL_IN_PROGRESS)
        return NCCL_INVALID_ARGUMENT;
    struct collective call = {
        .count = count, .type = type, .communicator = communicator, .stream = stream};
    for (; call.root < communicator->exchange.ranks; call.root++) {
        size_t offset = (size_t)call.root * bytes_of(&call);
        call.kind = RANGE_SEND;
        call.target = (char *)source + offset;
        add_to_group(call);
        call.kind = RANGE_RECEIVE;
        call.target = (char *)target + offset;
        add_to_group(call);
    }
    return group_depth ? 0 : end_group();
}
