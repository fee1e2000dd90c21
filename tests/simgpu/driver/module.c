/* Modules and libraries. PTX is searched for the kernel's entry; a binary has every kernel. */
#include "tests/simgpu/cupti/callbacks.h"
#include "tests/simgpu/cupti/records.h"
#include "tests/simgpu/driver/clock.h"
#include "tests/simgpu/driver/variables.h"

#include <ctype.h>
#include <elf.h>
#include <unistd.h>

enum {
    FAT_BINARY_MAGIC_FIRST = 0x50,
    FAT_BINARY_WRAPPER_FIRST = 0xb1
};

struct CUmod_st {
    uint32_t id;
    char *ptx; /* NULL for a binary. */
    struct variables variables;
};

static void announce(CUpti_CallbackIdResource what, CUmodule module)
{
    CUpti_ModuleResourceData data = {.moduleId = module->id};
    announce_resource(what, context_current(), NULL, &data);
}

static bool is_binary(const uint8_t *image)
{
    return *image == ELFMAG0 || *image == FAT_BINARY_MAGIC_FIRST ||
           *image == FAT_BINARY_WRAPPER_FIRST;
}

static CUresult load(CUmodule *module, const void *image)
{
    static _Atomic uint32_t last_id;
    int64_t start_ns = clock_now_ns();
    if (!image)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(GIVE(module, NEW(struct CUmod_st)));
    (*module)->id = ++last_id;
    (*module)->variables = variables_load(image, context_current());
    if (!is_binary(image)) {
        (*module)->ptx = checked(strdup(image));
        record_overhead(CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER, start_ns);
    }
    announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, *module);
    return CUDA_SUCCESS;
}

static CUresult load_in_context(CUmodule *module, const void *image)
{
    CUcontext context;
    TRY(context_require(&context));
    return load(module, image);
}

static CUresult unload(CUmodule module)
{
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module);
    variables_unload(&module->variables);
    free(module->ptx);
    free(module);
    return CUDA_SUCCESS;
}

static bool has_entry(const char *ptx, const char *name)
{
    while ((ptx = strstr(ptx, ".entry"))) {
        for (ptx += strlen(".entry"); isspace((uint8_t)*ptx);)
            ptx++;
        size_t length = strcspn(ptx, "({ \t\r\n");
        if (length == strlen(name) && memcmp(ptx, name, length) == 0)
            return true;
    }
    return false;
}

static CUresult find(CUfunction *function, CUmodule module, const char *name)
{
    if (!module || !name)
        return CUDA_ERROR_INVALID_VALUE;
    if (module->ptx && !has_entry(module->ptx, name))
        return CUDA_ERROR_NOT_FOUND;
    return GIVE(function, simgpu_function(name, TIMED_BY_THREADS));
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return TRACED(cuModuleLoadData, load_in_context(module, image), module, image);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    return TRACED(cuModuleLoadDataEx, load_in_context(module, image), module, image, count, options,
                  values);
}

/* The file is taken to be a binary. */
CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    return TRACED(cuModuleLoad,
                  access(path, R_OK) ? CUDA_ERROR_FILE_NOT_FOUND : load_in_context(module, ELFMAG),
                  module, path);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return TRACED(cuModuleLoadFatBinary, load_in_context(module, image), module, image);
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module,
                              const char *name)
{
    return TRACED(cuModuleGetGlobal_v2,
                  module && name ? variables_find(&module->variables, name, address, bytes)
                                 : CUDA_ERROR_INVALID_VALUE,
                  address, bytes, module, name);
}

CUresult cuModuleUnload(CUmodule module)
{
    return TRACED(cuModuleUnload, unload(module), module);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    return TRACED(cuModuleGetFunction, find(function, module, name), function, module, name);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count)
{
    return TRACED(cuLibraryLoadData, load((CUmodule *)library, image), library, image, jit_options,
                  jit_values, jit_count, options, values, count);
}

CUresult cuLibraryUnload(CUlibrary library)
{
    return TRACED(cuLibraryUnload, unload((CUmodule)library), library);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    return TRACED(cuLibraryGetKernel, find((CUfunction *)kernel, (CUmodule)library, name), kernel,
                  library, name);
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    return TRACED(cuKernelGetFunction, GIVE(function, (CUfunction)kernel), function, kernel);
}
