#include "cupti/call_rules.h"

#include <fnmatch.h>
#include <string.h>

/* The calls worth their cost. Polls such as cudaEventQuery can outnumber launches five to one.
 * They get no record, but NCCL's watchdog often meets a device error in one before any other call.
 * Matching by name takes in the calls of releases newer than this file. The first match wins. */
static const struct call_rule rules[] = {
    {"cu*LaunchCooperativeKernelMultiDevice", TAPE_CALL_GRAPH, NO_EFFECT},
    {"*cu*Launch*Kernel*", TAPE_CALL_LAUNCH, NO_EFFECT},
    {"cu*GraphLaunch*", TAPE_CALL_GRAPH, NO_EFFECT},
    {"cudaMemcpy*", TAPE_CALL_COPY, NO_EFFECT},
    {"cuMemcpy*", TAPE_CALL_COPY, NO_EFFECT},
    {"cudaMemset*", TAPE_CALL_MEMSET, NO_EFFECT},
    {"cuMemset*", TAPE_CALL_MEMSET, NO_EFFECT},
    {"cu?(da)StreamSynchronize", TAPE_CALL_SYNC, AWAITS_STREAM},
    {"cu?(da)EventSynchronize", TAPE_CALL_SYNC, AWAITS_EVENT},
    {"@(cudaDevice|cudaThread|cuCtx)Synchronize", TAPE_CALL_SYNC, AWAITS_CONTEXT},
    {"cu*Synchronize", TAPE_CALL_SYNC, NO_EFFECT},
    {"cu?(da)EventRecord?(WithFlags)", TAPE_CALL_SYNC, RECORDS_EVENT},
    {"cu?(da)StreamWaitEvent", TAPE_CALL_SYNC, STALLS_STREAM},
    /* These hold a stream up, for something other than one of its context's events. */
    {"cu*Ctx@(Record|Wait)Event", TAPE_CALL_SYNC, NO_EFFECT},
    {"cuStream@(WaitValue*|BatchMemOp)", TAPE_CALL_SYNC, NO_EFFECT},
    {"cu*@(LaunchHostFunc|StreamAddCallback)", TAPE_CALL_SYNC, NO_EFFECT},
    {"cu*WaitExternalSemaphoresAsync", TAPE_CALL_SYNC, NO_EFFECT},
    {"cu*Mem*Prefetch*Async", TAPE_CALL_SYNC, NO_EFFECT},
    /* These can take the host milliseconds. */
    {"cu*Host@(R|Unr)egister", TAPE_CALL_OTHER, NO_EFFECT},
    {"cu*Graph@(Instantiate*|ExecUpdate|Upload)", TAPE_CALL_OTHER, COPIES_GRAPH},
    /* A node that is added by hand belongs to the op that adds it. */
    {"cu*GraphAdd*Node*", TAPE_CALL_OTHER, NO_EFFECT},
    {"cudaMalloc*", TAPE_CALL_MEMORY, NO_EFFECT},
    {"cudaFree*", TAPE_CALL_MEMORY, NO_EFFECT},
    {"cu*HostAlloc", TAPE_CALL_MEMORY, NO_EFFECT},
    {"cuMemAlloc*", TAPE_CALL_MEMORY, NO_EFFECT},
    {"cuMemFree*", TAPE_CALL_MEMORY, NO_EFFECT},
    {"cuMemCreate", TAPE_CALL_VIRTUAL_MEMORY, NO_EFFECT},
    {"cuMemRetainAllocationHandle", TAPE_CALL_VIRTUAL_MEMORY, NO_EFFECT},
    {"cuMemRelease", TAPE_CALL_VIRTUAL_MEMORY, NO_EFFECT},
    {"cuMemMap", TAPE_CALL_VIRTUAL_MEMORY, NO_EFFECT},
    {"cuMemSetAccess", TAPE_CALL_VIRTUAL_MEMORY, NO_EFFECT},
    {"cuMemUnmap", TAPE_CALL_VIRTUAL_MEMORY, NO_EFFECT},
    {"cu*StreamBegin@(C|Rec)apture*", TAPE_CALL_OTHER, BEGINS_CAPTURE},
    {"cu*StreamEndCapture*", TAPE_CALL_OTHER, ENDS_CAPTURE},
    {"cuda@(DeviceReset|ThreadExit)", TAPE_CALL_OTHER, ENDS_CONTEXT},
    {"cuDevicePrimaryCtxReset", TAPE_CALL_OTHER, ENDS_CONTEXT},
    {"cuCtxDestroy", TAPE_CALL_OTHER, ENDS_CONTEXT},
    {"cu?(da)@(Event|Stream)Query", TAPE_CALL_OTHER, POLLS},
    {"cu?(da)GetErrorString", TAPE_CALL_OTHER, DESCRIBES_ERROR},
};

void call_plain_name(char name[static CALL_NAME_SIZE], const char *versioned)
{
    versioned += strspn(versioned, "_");
    size_t length = strcspn(versioned, "_");
    *(char *)mempcpy(name, versioned, length < CALL_NAME_SIZE ? length : CALL_NAME_SIZE - 1) = '\0';
}

const struct call_rule *call_rule_for(const char *name)
{
    for (size_t i = 0; i < sizeof(rules) / sizeof(*rules); i++) {
        if (fnmatch(rules[i].pattern, name, FNM_EXTMATCH) == 0)
            return &rules[i];
    }
    return NULL;
}
