/* NVTX injection. Each library that uses NVTX loads NVTX_INJECTION64_PATH and hands us its own
 * function table to fill in. */
#include "host_timers/nvtx_guest.h"
#include "host_timers/nvtx_payload.h"
#include "host_timers/nvtx_strings.h"
#include "host_timers/timers.h"
#include "tape/names.h"
#include "tape/recorder.h"
#include "tape/rings.h"

#include <stdatomic.h>
#include <string.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    DEFAULT_STACK = TIMER_API_STACK + 1,
    OVERFLOW_STACK = TIMER_STACK_COUNT - 1
};
enum {
    MAX_WIDE_BYTES = 1024
};

/* A domain's handle is the index of its stack. */
static _Atomic tape_name domain_names[TIMER_STACK_COUNT];
static _Atomic int nccl_stack = -1;

static const struct nvtx_guest *guest;

void nvtx_set_guest(const struct nvtx_guest *given)
{
    guest = given;
}

static bool is_guests(nvtxDomainHandle_t domain)
{
    return domain && (const void *)domain == guest;
}

static int stack_of(nvtxDomainHandle_t domain)
{
    uintptr_t index = (uintptr_t)domain;
    return index > DEFAULT_STACK && index < TIMER_STACK_COUNT ? (int)index : DEFAULT_STACK;
}

static const char *to_utf8(const wchar_t *wide, char out[MAX_WIDE_BYTES])
{
    char *next = out;
    for (; wide && *wide && next < out + MAX_WIDE_BYTES - 5; wide++)
        next = tape_put_utf8(next, (uint32_t)*wide & 0x1fffff);
    *next = '\0';
    return out;
}

static nvtxDomainHandle_t create_domain(const char *text)
{
    if (text && guest && guest->accepts(text, __builtin_return_address(0)))
        return (nvtxDomainHandle_t)guest;
    /* Given a domain, any other copy of XLA would keep its annotations from its own profiler. */
    if (!text || !*text || strcmp(text, "TSL") == 0)
        return NULL;
    tape_name name = tape_intern_label(text, strlen(text)).name;
    uintptr_t stack = DEFAULT_STACK + 1;
    for (; stack < OVERFLOW_STACK; stack++) {
        tape_name found = 0;
        if (atomic_compare_exchange_strong(&domain_names[stack], &found, name) || found == name)
            break;
    }
    if (stack < OVERFLOW_STACK && strcmp(text, "NCCL") == 0)
        nccl_stack = (int)stack;
    return (nvtxDomainHandle_t)stack;
}

static nvtxDomainHandle_t create_domain_wide(const wchar_t *text)
{
    char utf8[MAX_WIDE_BYTES];
    return create_domain(to_utf8(text, utf8));
}

static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *text)
{
    return (nvtxStringHandle_t)(uintptr_t)(is_guests(domain) ? guest->register_string(text)
                                                             : nvtx_register_string(text));
}

static nvtxStringHandle_t register_string_wide(nvtxDomainHandle_t domain, const wchar_t *text)
{
    char utf8[MAX_WIDE_BYTES];
    return register_string(domain, to_utf8(text, utf8));
}

static const char *message_of(const nvtxEventAttributes_t *event, char scratch[MAX_WIDE_BYTES])
{
    switch (event ? event->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return event->message.ascii ? event->message.ascii : "";
    case NVTX_MESSAGE_TYPE_UNICODE:
        return to_utf8(event->message.unicode, scratch);
    default:
        return "";
    }
}

static void begin_range(int64_t id, int stack, const nvtxEventAttributes_t *event)
{
    char scratch[MAX_WIDE_BYTES];
    struct nvtx_string registered = {0};
    if (event && event->messageType == NVTX_MESSAGE_TYPE_REGISTERED)
        registered =
            nvtx_registered_string((uintptr_t)event->message.registered, scratch, sizeof(scratch));
    const char *name = registered.text ? registered.text : message_of(event, scratch);
    bool is_nccl = stack == nccl_stack;
    struct tape_collective collective;
    bool has_transfer = is_nccl && event && event->payloadType == NVTX_EXTENDED_PAYLOAD &&
                        nvtx_read_collective((const void *)(uintptr_t)event->payload.ullValue,
                                             event->reserved0, &collective);
    /* The kernels of grouped calls are launched when the group ends. */
    bool is_collective = has_transfer || (is_nccl && strcmp(name, "ncclGroupEnd") == 0);

    tape_recorder_start();
    if (guest)
        guest->note_other_range();
    struct tape_span_begin span = {
        .id = id,
        .kind = is_collective ? TAPE_SPAN_COLLECTIVE : TAPE_SPAN_RANGE,
        .sequence = -1,
        .domain = domain_names[stack],
    };
    if (registered.label.is_folded)
        timer_begin_named(&span, registered.label, name);
    else
        timer_begin(&span, *name ? name : "(unnamed range)");
    if (has_transfer)
        tape_put(TAPE_COLLECTIVE, &collective);
}

static int domain_push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    if (is_guests(domain)) {
        bool is_registered = event && event->messageType == NVTX_MESSAGE_TYPE_REGISTERED;
        guest->push(is_registered ? (uintptr_t)event->message.registered : 0);
        return 0;
    }
    int stack = stack_of(domain);
    begin_range(timer_push(stack), stack, event);
    return timer_depth(stack) - 1;
}

static int domain_pop(nvtxDomainHandle_t domain)
{
    if (is_guests(domain)) {
        guest->pop();
        return 0;
    }
    int64_t id = timer_pop(stack_of(domain));
    if (!id)
        return -1;
    timer_end(id);
    return timer_depth(stack_of(domain));
}

static nvtxRangeId_t domain_start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    if (is_guests(domain))
        return 0;
    int64_t id = timer_new_id();
    begin_range(id, stack_of(domain), event);
    return (nvtxRangeId_t)-id;
}

static void domain_end(nvtxDomainHandle_t domain, nvtxRangeId_t range)
{
    (void)domain;
    if (range && range <= INT64_MAX)
        timer_end(-(int64_t)range);
}

#define ASCII_EVENT(text)                                                                          \
    (&(nvtxEventAttributes_t){.messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = (text)})
#define WIDE_EVENT(text)                                                                           \
    (&(nvtxEventAttributes_t){.messageType = NVTX_MESSAGE_TYPE_UNICODE, .message.unicode = (text)})
#define PAYLOAD_EVENT(payloads, count)                                                             \
    (&(nvtxEventAttributes_t){.payloadType = NVTX_EXTENDED_PAYLOAD,                                \
                              .reserved0 = (count),                                                \
                              .payload.ullValue = (uintptr_t)(payloads)})

static int push_event(const nvtxEventAttributes_t *event)
{
    return domain_push(NULL, event);
}

static int push_ascii(const char *text)
{
    return domain_push(NULL, ASCII_EVENT(text));
}

static int push_wide(const wchar_t *text)
{
    return domain_push(NULL, WIDE_EVENT(text));
}

static int pop(void)
{
    return domain_pop(NULL);
}

static nvtxRangeId_t start_event(const nvtxEventAttributes_t *event)
{
    return domain_start(NULL, event);
}

static nvtxRangeId_t start_ascii(const char *text)
{
    return domain_start(NULL, ASCII_EVENT(text));
}

static nvtxRangeId_t start_wide(const wchar_t *text)
{
    return domain_start(NULL, WIDE_EVENT(text));
}

static void end(nvtxRangeId_t range)
{
    domain_end(NULL, range);
}

static uint64_t register_schema(nvtxDomainHandle_t domain, const struct nvtx_schema *schema)
{
    return nvtx_register_schema(schema, stack_of(domain) == nccl_stack);
}

static int push_payload(nvtxDomainHandle_t domain, const struct nvtx_payload *payloads,
                        size_t count)
{
    return domain_push(domain, PAYLOAD_EVENT(payloads, count));
}

static int pop_payload(nvtxDomainHandle_t domain, const struct nvtx_payload *payloads, size_t count)
{
    if (stack_of(domain) == nccl_stack)
        nvtx_note_communicator(payloads, count);
    return domain_pop(domain);
}

static nvtxRangeId_t start_payload(nvtxDomainHandle_t domain, const struct nvtx_payload *payloads,
                                   size_t count)
{
    return domain_start(domain, PAYLOAD_EVENT(payloads, count));
}

static uint8_t domain_is_enabled(void)
{
    return 1;
}

struct binding {
    NvtxCallbackModule module;
    unsigned slot;
    NvtxFunctionPointer function;
};

#define CORE(slot, function)                                                                       \
    {                                                                                              \
        NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_##slot, (NvtxFunctionPointer)(function)                \
    }
#define CORE2(slot, function)                                                                      \
    {                                                                                              \
        NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_##slot, (NvtxFunctionPointer)(function)              \
    }

static const struct binding bindings[] = {
    CORE(RangePushEx, push_event),
    CORE(RangePushA, push_ascii),
    CORE(RangePushW, push_wide),
    CORE(RangePop, pop),
    CORE(RangeStartEx, start_event),
    CORE(RangeStartA, start_ascii),
    CORE(RangeStartW, start_wide),
    CORE(RangeEnd, end),
    CORE2(DomainRangePushEx, domain_push),
    CORE2(DomainRangePop, domain_pop),
    CORE2(DomainRangeStartEx, domain_start),
    CORE2(DomainRangeEnd, domain_end),
    CORE2(DomainCreateA, create_domain),
    CORE2(DomainCreateW, create_domain_wide),
    CORE2(DomainRegisterStringA, register_string),
    CORE2(DomainRegisterStringW, register_string_wide),
};

EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    if (!callbacks)
        return 0;
    for (size_t i = 0; i < sizeof(bindings) / sizeof(*bindings); i++) {
        NvtxFunctionTable table;
        unsigned size;
        if (callbacks->GetModuleFunctionTable(bindings[i].module, &table, &size) &&
            bindings[i].slot < size && table[bindings[i].slot])
            *table[bindings[i].slot] = bindings[i].function;
    }
    return 1;
}

EXPORTED int InitializeInjectionNvtxExtension(struct nvtx_extension *extension)
{
    /* Returning 0 would make NVTX unload us, so other extensions are left unbound instead. */
    if (!extension || extension->module != NVTX_PAYLOAD_MODULE || !extension->segment_count)
        return 1;
    const intptr_t functions[NVTX_SLOTS_KNOWN] = {
        [NVTX_SLOT_SCHEMA_REGISTER] = (intptr_t)register_schema,
        [NVTX_SLOT_RANGE_PUSH] = (intptr_t)push_payload,
        [NVTX_SLOT_RANGE_START] = (intptr_t)start_payload,
        [NVTX_SLOT_RANGE_POP] = (intptr_t)pop_payload,
        /* These two ignore their trailing arguments, which every Linux ABI allows. */
        [NVTX_SLOT_RANGE_END] = (intptr_t)domain_end,
        [NVTX_SLOT_DOMAIN_IS_ENABLED] = (intptr_t)domain_is_enabled,
    };
    /* The table of an older NCCL has only the first slots. */
    for (size_t i = 0; i < NVTX_SLOTS_KNOWN && i < extension->segments[0].slot_count; i++) {
        if (functions[i])
            extension->segments[0].slots[i] = functions[i];
    }
    return 1;
}
