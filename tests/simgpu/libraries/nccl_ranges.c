#include "tests/simgpu/libraries/nccl.h"

#include <nvtx3/nvToolsExt.h>

static const char *const range_names[] = {
    [RANGE_DESTROY] = "ncclCommDestroy",
    [RANGE_ALL_GATHER] = "ncclAllGather",
    [RANGE_ALL_REDUCE] = "ncclAllReduce",
    [RANGE_BROADCAST] = "ncclBroadcast",
    [RANGE_REDUCE] = "ncclReduce",
    [RANGE_REDUCE_SCATTER] = "ncclReduceScatter",
    [RANGE_GROUP_START] = "ncclGroupStart",
    [RANGE_GROUP_END] = "ncclGroupEnd",
    [RANGE_SEND] = "ncclSend",
    [RANGE_RECEIVE] = "ncclRecv",
    [RANGE_INIT] = "ncclCommInitRankConfig",
};

static nvtxDomainHandle_t domain;
static nvtxStringHandle_t registered_names[COUNT_OF(range_names)];

/* NVTX has payloads from CUDA 13. With older headers the ranges have none. */
#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>

#define SCHEMA_ID(number) (NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + (number))
#define OPERATION_TYPE SCHEMA_ID(24)

struct communicator_payload {
    uint64_t communicator;
    int ranks, rank, device;
};

#define ENTRY(entry_type, label, structure, member)                                                \
    {                                                                                              \
        .type = (entry_type), .name = (label), .offset = offsetof(struct structure, member)        \
    }
#define COMMUNICATOR_ENTRIES                                                                       \
    ENTRY(NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID", communicator_payload,            \
          communicator),                                                                           \
        ENTRY(NVTX_PAYLOAD_ENTRY_TYPE_INT, "No. of ranks", communicator_payload, ranks),           \
        ENTRY(NVTX_PAYLOAD_ENTRY_TYPE_INT, "Rank", communicator_payload, rank),                    \
        ENTRY(NVTX_PAYLOAD_ENTRY_TYPE_INT, "CUDA device", communicator_payload, device)
#define MESSAGE_ENTRIES                                                                            \
    ENTRY(NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID", collective_payload,              \
          communicator),                                                                           \
        ENTRY(NVTX_PAYLOAD_ENTRY_TYPE_SIZE, "Message size [bytes]", collective_payload, bytes)
#define ROOT_ENTRY ENTRY(NVTX_PAYLOAD_ENTRY_TYPE_INT, "Root", collective_payload, root_or_operation)
#define PEER_ENTRY                                                                                 \
    ENTRY(NVTX_PAYLOAD_ENTRY_TYPE_INT, "Peer rank", collective_payload, root_or_operation)
#define OPERATION_ENTRY(member)                                                                    \
    ENTRY(OPERATION_TYPE, "Reduction operation", collective_payload, member)

static struct {
    size_t bytes, entry_count;
    nvtxPayloadSchemaEntry_t entries[4];
} schemas[] = {
    [RANGE_INIT] = {24, 4, {COMMUNICATOR_ENTRIES}},
    [RANGE_DESTROY] = {24, 4, {COMMUNICATOR_ENTRIES}},
    [RANGE_ALL_GATHER] = {16, 2, {MESSAGE_ENTRIES}},
    [RANGE_ALL_REDUCE] = {24, 3, {MESSAGE_ENTRIES, OPERATION_ENTRY(root_or_operation)}},
    [RANGE_REDUCE_SCATTER] = {24, 3, {MESSAGE_ENTRIES, OPERATION_ENTRY(root_or_operation)}},
    [RANGE_BROADCAST] = {24, 3, {MESSAGE_ENTRIES, ROOT_ENTRY}},
    [RANGE_REDUCE] = {24, 4, {MESSAGE_ENTRIES, ROOT_ENTRY, OPERATION_ENTRY(operation)}},
    [RANGE_SEND] = {24, 3, {MESSAGE_ENTRIES, PEER_ENTRY}},
    [RANGE_RECEIVE] = {24, 3, {MESSAGE_ENTRIES, PEER_ENTRY}},
};

/* How much of each payload's start is left out. */
static size_t skipped_bytes;

/* Before 2.25 no payload had the communicator, and some named their size otherwise. */
static void make_schemas_old(void)
{
    skipped_bytes = sizeof(uint64_t);
    for (size_t i = 0; i < COUNT_OF(schemas); i++) {
        if (!schemas[i].entry_count)
            continue;
        schemas[i].bytes -= skipped_bytes;
        schemas[i].entry_count--;
        for (size_t entry = 0; entry < schemas[i].entry_count; entry++) {
            schemas[i].entries[entry] = schemas[i].entries[entry + 1];
            schemas[i].entries[entry].offset -= skipped_bytes;
        }
        if (i == RANGE_BROADCAST || i == RANGE_SEND || i == RANGE_RECEIVE)
            schemas[i].entries[0].name = "Bytes";
    }
}

static void register_schemas(void)
{
    static const nvtxPayloadEnum_t operations[] = {
        {"Sum", 0, 0}, {"Product", 1, 0}, {"Max", 2, 0}, {"Min", 3, 0}, {"Avg", 4, 0}};
    nvtxPayloadEnumAttr_t enumeration = {.fieldMask = NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES |
                                                      NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES |
                                                      NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE |
                                                      NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID,
                                         .entries = operations,
                                         .numEntries = COUNT_OF(operations),
                                         .sizeOfEnum = sizeof(int),
                                         .schemaId = OPERATION_TYPE};
    nvtxPayloadEnumRegister(domain, &enumeration);
    if (getenv("SIMGPU_OLD_NCCL"))
        make_schemas_old();

    for (size_t i = 0; i < COUNT_OF(schemas); i++) {
        nvtxPayloadSchemaAttr_t schema = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID,
                                          .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                                          .entries = schemas[i].entries,
                                          .numEntries = schemas[i].entry_count,
                                          .payloadStaticSize = schemas[i].bytes,
                                          .schemaId = SCHEMA_ID(i)};
        if (schema.numEntries)
            nvtxPayloadSchemaRegister(domain, &schema);
    }
}

static void push(nvtxEventAttributes_t attributes, enum nccl_range range, const void *payload)
{
    nvtxPayloadData_t data = {SCHEMA_ID(range), 0, payload};
    if (payload) {
        data.size = schemas[range].bytes;
        data.payload = (const char *)payload + skipped_bytes;
        attributes.payloadType = NVTX_PAYLOAD_TYPE_EXT;
        attributes.payload.ullValue = (uintptr_t)&data;
        attributes.reserved0 = 1; /* How many descriptors there are. */
    }
    nvtxDomainRangePushEx(domain, &attributes);
}

void range_close_with_communicator(enum nccl_range range, const struct communicator *communicator)
{
    struct communicator_payload payload = {communicator->id, communicator->exchange.ranks,
                                           communicator->exchange.rank, communicator->device};
    nvtxPayloadData_t data = {SCHEMA_ID(range), sizeof(payload), &payload};
    if (skipped_bytes)
        range_close();
    else
        nvtxRangePopPayload(domain, &data, 1);
}

#else

static void register_schemas(void)
{
}

static void push(nvtxEventAttributes_t attributes, enum nccl_range range, const void *payload)
{
    nvtxDomainRangePushEx(domain, &attributes);
}

void range_close_with_communicator(enum nccl_range range, const struct communicator *communicator)
{
    range_close();
}

#endif

static void create_domain(void)
{
    domain = nvtxDomainCreateA("NCCL");
    for (size_t i = 0; i < COUNT_OF(range_names); i++)
        if (range_names[i])
            registered_names[i] = nvtxDomainRegisterStringA(domain, range_names[i]);
    register_schemas();
}

void range_open(enum nccl_range range, const struct collective_payload *payload)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_domain);
    push((nvtxEventAttributes_t){.version = NVTX_VERSION,
                                 .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                 .message.registered = registered_names[range]},
         range, payload);
}

void range_close(void)
{
    nvtxDomainRangePop(domain);
}
