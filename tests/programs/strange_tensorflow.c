/* Has some of TensorFlow's symbols, under another file name and with layouts that no release has.
 * run_all() returns 0 if each of its calls has reached its own function, with errno unchanged. */
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPORT(symbol) __asm__(symbol) __attribute__((visibility("default")))

enum {
    ROUNDS = 3
};

struct string {
    const char *text;
    size_t length;
    char short_text[16];
};

static int calls;
static char block[256];

void compute(void *device, void *kernel, void *context)
    EXPORT("_ZN10tensorflow16ThreadPoolDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE");
void compute(void *device, void *kernel, void *context)
{
    calls += device && kernel && context;
}

void trace_string(struct string *result)
    EXPORT("_ZNK10tensorflow8OpKernel11TraceStringB5cxx11ERKNS_15OpKernelContextEb");
void trace_string(struct string *result)
{
    *result = (struct string){"name:Type", 9, ""};
}

void release(void *text) EXPORT("_ZdlPv");
void release(void *text)
{
    (void)text;
}

void construct(void *bfc, void *source, size_t limit, const struct string *name, void *options)
    EXPORT("_ZN3tsl12BFCAllocatorC1ESt10unique_ptrINS_12SubAllocatorESt14default_deleteIS2_EEm"
           "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKNS0_7OptionsE");
void construct(void *bfc, void *source, size_t limit, const struct string *name, void *options)
{
    calls += bfc && source && limit && name && options;
}

int memory_type(void) EXPORT("_ZNK3tsl12BFCAllocator13GetMemoryTypeEv");
int memory_type(void)
{
    return 2; /* the host's */
}

void *allocate(void *bfc, size_t alignment, size_t bytes, void *attributes)
    EXPORT("_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE");
void *allocate(void *bfc, size_t alignment, size_t bytes, void *attributes)
{
    return bfc && alignment && bytes && attributes ? block : NULL;
}

int run_all(void) EXPORT("run_all");
int run_all(void)
{
    /* The lengths are those of the names, but the pointers are wild. */
    static size_t kernel[] = {0, 4, 8, 4, 16}, bfc[8];
    kernel[0] = (size_t)bfc;
    errno = EXDEV;
    construct(bfc, block, sizeof(block), &(struct string){"strange", 7, ""}, block);
    for (int i = 0; i < ROUNDS; i++) {
        compute(block, kernel, block);
        calls += allocate(bfc, 64, sizeof(block), block) == block;
    }
    return calls != 1 + 2 * ROUNDS || errno != EXDEV;
}
