/* An NVTX injection library that states which library starts NVTX, and each domain, range and mark
 * that it is given, as facts named nvtx. */
#include "tests/hardware/probes/facts.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

static void report(const char *what, const char *name)
{
    char text[256];
    snprintf(text, sizeof(text), "%s: %s", what, name ? name : "");
    fact_text("nvtx", text);
}

/* The handle of a domain or string is a copy of its text, which lives as long as the process. */
static nvtxDomainHandle_t create_domain(const char *name)
{
    report("domain", name);
    return (nvtxDomainHandle_t)strdup(name ? name : "");
}

static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    return (nvtxStringHandle_t)strdup(text ? text : "");
}

static uint64_t on_text(const char *text)
{
    report("event", text);
    return 1;
}

static uint64_t on_domain_event(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    bool has_text = event->messageType == NVTX_MESSAGE_TYPE_ASCII ||
                    event->messageType == NVTX_MESSAGE_TYPE_REGISTERED;
    char what[128] = "event";
    if (domain)
        snprintf(what, sizeof(what), "event in %s", (const char *)domain);
    report(what, has_text ? event->message.ascii : "(no text)");
    return 1;
}

static uint64_t on_event(const nvtxEventAttributes_t *event)
{
    return on_domain_event(NULL, event);
}

static void bind(const NvtxExportTableCallbacks *callbacks, NvtxCallbackModule module,
                 unsigned slot, void *function)
{
    NvtxFunctionTable table;
    unsigned size;
    if (callbacks->GetModuleFunctionTable(module, &table, &size) && slot < size && table[slot])
        *table[slot] = (NvtxFunctionPointer)function;
}

/* One handler serves marks, pushes and starts: each returns nothing, or an integer. */
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    if (!callbacks)
        return 0;
    Dl_info library;
    report("library", dladdr(get_export_table, &library) ? basename(library.dli_fname) : "?");
#define CORE(slot, function) bind(callbacks, NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_##slot, function)
#define CORE2(slot, function)                                                                      \
    bind(callbacks, NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_##slot, function)
    CORE(MarkA, on_text);
    CORE(RangePushA, on_text);
    CORE(RangeStartA, on_text);
    CORE(MarkEx, on_event);
    CORE(RangePushEx, on_event);
    CORE(RangeStartEx, on_event);
    CORE2(DomainMarkEx, on_domain_event);
    CORE2(DomainRangePushEx, on_domain_event);
    CORE2(DomainRangeStartEx, on_domain_event);
    CORE2(DomainCreateA, create_domain);
    CORE2(DomainRegisterStringA, register_string);
    return 1;
}
