/* Making and ending NCCL communicators. */
#include "tests/simgpu/libraries/nccl.h"

#include <sys/random.h>

enum {
    SPLIT_NO_COLOR = -1
};

struct unique_id {
    uint64_t words[16];
};

/* The start of an ncclConfig_t. */
struct options {
    size_t size;
    unsigned magic, version;
    int blocking; /* INT_MIN if it is not set */
};

static bool is_non_blocking(const struct options *options)
{
    const char *blocking = getenv("NCCL_COMM_BLOCKING");
    return blocking ? strcmp(blocking, "0") == 0 : options && options->blocking == 0;
}

int ncclGetUniqueId(struct unique_id *id)
{
    *id = (struct unique_id){0};
    return getrandom(id->words, sizeof(id->words[0]), 0) > 0 ? 0 : NCCL_SYSTEM_ERROR;
}

static int join(struct communicator **result, uint64_t id, int rank, int ranks, bool non_blocking)
{
    if (rank < 0 || rank >= ranks)
        return NCCL_INVALID_ARGUMENT;
    if (library_bind() != CUDA_SUCCESS)
        return NCCL_CUDA_ERROR;
    struct communicator joined = {.id = id, .is_non_blocking = non_blocking};
    simgpu_current_context(&joined.device);
    range_open(RANGE_INIT, NULL);
    bool opened = exchange_open(&joined.exchange, id, rank, ranks);
    range_close_with_communicator(RANGE_INIT, &joined);
    if (!opened)
        return NCCL_SYSTEM_ERROR;
    *result = NEW(struct communicator);
    **result = joined;
    return 0;
}

int ncclCommInitRank(struct communicator **result, int ranks, struct unique_id id, int rank)
{
    return join(result, id.words[0], rank, ranks, is_non_blocking(NULL));
}

int ncclCommInitRankConfig(struct communicator **result, int ranks, struct unique_id id, int rank,
                           const struct options *options)
{
    return join(result, id.words[0], rank, ranks, is_non_blocking(options));
}

int ncclCommInitRankScalable(struct communicator **result, int ranks, int rank, int id_count,
                             const struct unique_id *ids, const struct options *options)
{
    return join(result, ids->words[0], rank, ranks, is_non_blocking(options));
}

int ncclCommInitAll(struct communicator **results, int ranks, const int *devices)
{
    for (int rank = 0; rank < ranks; rank++) {
        results[rank] = NEW(struct communicator);
        *results[rank] = (struct communicator){.id = (uintptr_t)results[0],
                                               .exchange = {.rank = rank, .ranks = ranks},
                                               .device = devices ? devices[rank] : rank,
                                               .in_one_process = true};
    }
    return 0;
}

int ncclCommSplit(struct communicator *parent, int color, int key, struct communicator **result,
                  const struct options *options)
{
    if (parent->in_one_process)
        return simgpu_not_modelled("ncclCommSplit in one process", NCCL_INVALID_USAGE);
    struct wish {
        int color, key;
    } own = {color, key};
    exchange_swap(&parent->exchange, &own, sizeof(own));
    int rank = 0, ranks = 0;
    for (int i = 0; i < parent->exchange.ranks; i++) {
        const struct wish *other = exchange_offer_of(&parent->exchange, i);
        if (other->color != color)
            continue;
        ranks++;
        rank += other->key < key || (other->key == key && i < parent->exchange.rank);
    }
    uint64_t id = parent->id * 0x100000001b3 + (++parent->splits << 32) + (uint32_t)color;
    *result = NULL;
    return color == SPLIT_NO_COLOR
               ? 0
               : join(result, id, rank, ranks,
                      options ? is_non_blocking(options) : parent->is_non_blocking);
}

int ncclCommDestroy(struct communicator *communicator)
{
    if (!communicator)
        return 0;
    range_open(RANGE_DESTROY, NULL);
    range_close_with_communicator(RANGE_DESTROY, communicator);
    if (!communicator->in_one_process)
        exchange_close(&communicator->exchange);
    free(communicator);
    return 0;
}

/* Another thread may still be in a collective, so the memory stays. */
int ncclCommAbort(struct communicator *communicator)
{
    return 0;
}

int ncclCommFinalize(struct communicator *communicator)
{
    return 0;
}

int ncclCommGetAsyncError(struct communicator *communicator, int *error)
{
    *error = communicator->async_error;
    return 0;
}

int ncclCommCount(const struct communicator *communicator, int *ranks)
{
    *ranks = communicator->exchange.ranks;
    return 0;
}

int ncclCommUserRank(const struct communicator *communicator, int *rank)
{
    *rank = communicator->exchange.rank;
    return 0;
}

/* The start of an ncclCommProperties_t. The rest are optional features, which simgpu lacks. */
struct properties {
    size_t size;
    unsigned magic, version;
    int rank, ranks, device, nvml_device;
};

int ncclCommQueryProperties(const struct communicator *communicator, struct properties *properties)
{
    if (!communicator || !properties || properties->size < sizeof(*properties))
        return NCCL_INVALID_ARGUMENT;
    memset(properties + 1, 0, properties->size - sizeof(*properties));
    properties->rank = communicator->exchange.rank;
    properties->ranks = communicator->exchange.ranks;
    properties->device = properties->nvml_device = communicator->device;
    return 0;
}

/* The real library must not be given one of these communicators. */
#define NOT_MODELLED(name)                                                                         \
    int name(void)                                                                                 \
    {                                                                                              \
        return simgpu_not_modelled(#name, NCCL_INVALID_USAGE);                                     \
    }

NOT_MODELLED(ncclCommShrink)
NOT_MODELLED(ncclCommRegister)
NOT_MODELLED(ncclCommWindowRegister)
NOT_MODELLED(ncclRedOpCreatePreMulSum)
NOT_MODELLED(ncclGather)
