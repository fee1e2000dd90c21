/* A TensorFlow with a BFC allocator for one GPU, and a plain one for the host. run_steps() takes
 * six steps, in which one thing works differently from any release, and returns the GPU's peak. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <steptape.h>
#include <string.h>

#define EXPORT(symbol) __asm__(symbol) __attribute__((visibility("default")))
#define BFC "_ZN3tsl12BFCAllocator"

enum {
    STEPS = 6,
    FIRST_CHANGED_STEP = 3,
    BLOCK_BYTES = 1 << 20
};

struct string {
    const char *text;
    size_t length;
    char short_text[16];
};

static struct bfc {
    void *table;
    int64_t next_block_id, blocks, bytes_in_use, peak_bytes, largest_block, limit;
} gpu;

static const char *change;
static int step;

static bool has(const char *what)
{
    return strcmp(change, what) == 0;
}

static bool has_by_now(const char *what)
{
    return step >= FIRST_CHANGED_STEP && has(what);
}

void construct(struct bfc *bfc, void *source, size_t limit, const struct string *name)
    EXPORT(BFC "C1ESt10unique_ptrINS_12SubAllocatorESt14default_deleteIS2_EEm"
               "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKNS0_7OptionsE");
void construct(struct bfc *bfc, void *source, size_t limit, const struct string *name)
{
    (void)source, (void)name;
    *bfc = (struct bfc){.next_block_id = 1, .limit = (int64_t)limit};
}

void destroy(struct bfc *bfc) EXPORT(BFC "D1Ev");
void destroy(struct bfc *bfc)
{
    bfc->limit = 0;
}

int memory_type(void) EXPORT("_ZNK3tsl12BFCAllocator13GetMemoryTypeEv");
int memory_type(void)
{
    return 1; /* a device's */
}

void add_region(void *source, void *address, int device, size_t bytes)
    EXPORT("_ZN3tsl12SubAllocator10VisitAllocEPvim");
void add_region(void *source, void *address, int device, size_t bytes)
{
    (void)source, (void)address, (void)device, (void)bytes;
}

/* Blocks are freed in the reverse of their order, so the bytes in use serve as an address. */
static void *take(struct bfc *bfc)
{
    bfc->bytes_in_use += BLOCK_BYTES;
    if (bfc->bytes_in_use > bfc->peak_bytes)
        bfc->peak_bytes = bfc->bytes_in_use;
    return (char *)bfc + bfc->bytes_in_use / BLOCK_BYTES;
}

void *find_chunk(struct bfc *bfc, int bin, size_t rounded) EXPORT(BFC "12FindChunkPtrEimmm");
void *find_chunk(struct bfc *bfc, int bin, size_t rounded)
{
    (void)bin, (void)rounded;
    return take(bfc);
}

void mark_free(struct bfc *bfc) EXPORT(BFC "8MarkFreeEm");
void mark_free(struct bfc *bfc)
{
    bfc->bytes_in_use -= BLOCK_BYTES;
}

void *allocate(struct bfc *bfc, size_t alignment, size_t bytes)
    EXPORT(BFC "11AllocateRawEmmRKNS_20AllocationAttributesE");
void *allocate(struct bfc *bfc, size_t alignment, size_t bytes)
{
    (void)alignment;
    if (!bfc->peak_bytes)
        add_region(bfc, bfc, 0, (size_t)bfc->limit);
    return has_by_now("new way to find a chunk") ? take(bfc) : find_chunk(bfc, 0, bytes);
}

void deallocate(struct bfc *bfc, void *address) EXPORT(BFC "13DeallocateRawEPv");
void deallocate(struct bfc *bfc, void *address)
{
    (void)address;
    mark_free(bfc);
}

void compute_on_gpu(void *device, void *kernel, void *context)
    EXPORT("_ZN10tensorflow13BaseGPUDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE");
void compute_on_gpu(void *device, void *kernel, void *context)
{
    (void)device, (void)kernel, (void)context;
}

void choose_cpu_allocator(void *state) EXPORT("_ZN10tensorflow12ProcessState15GetCPUAllocatorEi");
void choose_cpu_allocator(void *state)
{
    (void)state;
}

void *host_allocate(size_t bytes) EXPORT("_ZN3tsl4port13AlignedMallocEmSt11align_val_t");
void *host_allocate(size_t bytes)
{
    return malloc(bytes);
}

void host_free(void *address) EXPORT("_ZN3tsl4port11AlignedFreeEPv");
void host_free(void *address)
{
    free(address);
}

void *new_tensor(int type, const int64_t *sizes, int rank, size_t bytes)
    EXPORT("TF_AllocateTensor");
void *new_tensor(int type, const int64_t *sizes, int rank, size_t bytes)
{
    (void)type, (void)sizes, (void)rank;
    return has("new host allocator") ? malloc(bytes) : host_allocate(bytes);
}

void *new_op_tensor(void) EXPORT("TFE_AllocateHostTensor");
void *new_op_tensor(void)
{
    return has("new allocator for ops") ? malloc(BLOCK_BYTES) : host_allocate(BLOCK_BYTES);
}

void delete_tensor(void *tensor) EXPORT("TF_DeleteTensor");
void delete_tensor(void *tensor)
{
    (has("new host free") ? free : host_free)(tensor);
}

const char *op_name(void) EXPORT("TFE_OpGetName");
const char *op_name(void)
{
    return "MatMul";
}

#define RETURNS_ZERO(name)                                                                         \
    long name(void) EXPORT(#name);                                                                 \
    long name(void)                                                                                \
    {                                                                                              \
        return 0;                                                                                  \
    }

RETURNS_ZERO(TFE_Execute)
RETURNS_ZERO(TF_NewStatus)
RETURNS_ZERO(TF_DeleteStatus)
RETURNS_ZERO(TF_GetCode)
RETURNS_ZERO(TF_NewBuffer)
RETURNS_ZERO(TF_DeleteBuffer)
RETURNS_ZERO(TF_OperationName)
RETURNS_ZERO(TF_OperationOpType)
RETURNS_ZERO(TF_OperationNumInputs)
RETURNS_ZERO(TF_OperationInput)
RETURNS_ZERO(TF_OperationNumControlInputs)
RETURNS_ZERO(TF_OperationGetControlInputs)
RETURNS_ZERO(TFE_OpGetContext)
RETURNS_ZERO(TFE_ContextGetFunctionDef)

/* Each step holds one more block at once than the last. */
static void use_gpu(void)
{
    compute_on_gpu(&gpu, &gpu, &gpu);
    if (!gpu.limit)
        return;
    void *blocks[STEPS];
    for (int i = 0; i <= step; i++)
        blocks[i] =
            has_by_now("new way to allocate") && !i ? take(&gpu) : allocate(&gpu, 1, BLOCK_BYTES);
    for (int i = step; i >= 0; i--) {
        if (has_by_now("new way to free"))
            mark_free(&gpu);
        else
            deallocate(&gpu, blocks[i]);
    }
}

int run_steps(const char *what, int uses_gpu) EXPORT("run_steps");
int run_steps(const char *what, int uses_gpu)
{
    change = what;
    choose_cpu_allocator(&gpu);
    if (uses_gpu && !has("new constructor"))
        construct(&gpu, NULL, (size_t)STEPS * BLOCK_BYTES, &(struct string){"GPU_0_bfc", 9, ""});
    if (has("new GPU allocator"))
        destroy(&gpu);
    for (step = 0; step < STEPS; step++) {
        host_free(host_allocate(1));
        TFE_Execute();
        delete_tensor(new_tensor(0, NULL, 0, BLOCK_BYTES));
        if (uses_gpu)
            use_gpu();
        steptape_step();
    }
    return (int)gpu.peak_bytes;
}
