/* cuGetProcAddress: a function's newest revision that the caller's CUDA version knows. */
#include "tests/simgpu/driver/model.h"

#include <dlfcn.h>

#undef cuGetProcAddress

/* Revisions not listed here are older than CUDA 12. */
static const struct {
    const char *name;
    int since;
} recent_revisions[] = {
    {"cuGetProcAddress_v2", 12000},
    {"cuStreamGetCaptureInfo_v3", 12030},
    {"cuCtxCreate_v3", 11040},
    {"cuCtxCreate_v4", 12050},
    {"cuStreamGetCtx_v2", 12050},
    {"cuEventElapsedTime_v2", 12080},
    {"cuCtxGetDevice_v2", 13000},
    {"cuCtxSynchronize_v2", 13000},
    {"cuLaunchHostFunc_v2", 13020},
    {"cuGraphAddNode_v2", 12030},
    {"cuGraphGetEdges_v2", 12030},
    {"cuGraphAddDependencies_v2", 12030},
    {"cuGraphRemoveDependencies_v2", 12030},
    {"cuGraphNodeGetDependencies_v2", 12030},
    {"cuGraphNodeGetDependentNodes_v2", 12030},
};

static bool is_known_to(const char *name, int cuda_version)
{
    for (size_t i = 0; i < COUNT_OF(recent_revisions); i++)
        if (strcmp(recent_revisions[i].name, name) == 0)
            return cuda_version >= recent_revisions[i].since;
    return true;
}

static void *find_function(const char *base, int cuda_version)
{
    static const char *const suffixes[] = {"_v4", "_v3", "_v2", ""};
    static void *_Atomic self;
    if (!self)
        self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (strncmp(base, "cu", 2) != 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char name[128];
        snprintf(name, sizeof(name), "%s%s", base, suffixes[i]);
        void *function = is_known_to(name, cuda_version) ? dlsym(self, name) : NULL;
        if (function)
            return function;
    }
    return NULL;
}

/* A missing symbol is no failure here: `status` tells of it. */
CUresult cuGetProcAddress_v2(const char *symbol, void **function, int cuda_version,
                             cuuint64_t flags, CUdriverProcAddressQueryResult *status)
{
    if (!symbol || !function)
        return CUDA_ERROR_INVALID_VALUE;
    *function = find_function(symbol, cuda_version);
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **function, int cuda_version, cuuint64_t flags)
{
    TRY(cuGetProcAddress_v2(symbol, function, cuda_version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
