#include "tests/simgpu/driver/variables.h"

#include <elf.h>

enum {
    STT_CUDA_OBJECT = 13, /* Older cubins give variables this type of NVIDIA's own. */
    ALIGNMENT = 256       /* XLA asks for it, and checks it. */
};

struct variable {
    char *name;
    char *address;
    size_t bytes;
};

static void add(struct variables *variables, const char *name, const char *initial, size_t bytes,
                CUcontext context)
{
    struct region region = {.base = checked(aligned_alloc(ALIGNMENT, roundup(bytes, ALIGNMENT))),
                            .bytes = bytes,
                            .kind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                            .origin = REGION_VARIABLE,
                            .device = context ? context->device->ordinal : 0,
                            .context = context};
    if (initial)
        memcpy(region.base, initial, bytes);
    else
        memset(region.base, 0, bytes);
    GROW(variables->items, variables->count);
    variables->items[variables->count++] =
        (struct variable){checked(strdup(name)), region.base, bytes};
    HOLD(&model_lock);
    region_add(&region);
}

/* An image need not be aligned, so its structures are copied out. */
static Elf64_Shdr section_at(const char *image, const Elf64_Ehdr *header, size_t index)
{
    Elf64_Shdr section;
    memcpy(&section, image + header->e_shoff + index * header->e_shentsize, sizeof(section));
    return section;
}

static void add_symbols(struct variables *variables, const char *image, const Elf64_Ehdr *header,
                        const Elf64_Shdr *table, CUcontext context)
{
    const char *names = image + section_at(image, header, table->sh_link).sh_offset;
    for (size_t offset = 0; offset < table->sh_size; offset += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, image + table->sh_offset + offset, sizeof(symbol));
        int type = ELF64_ST_TYPE(symbol.st_info);
        if ((type != STT_OBJECT && type != STT_CUDA_OBJECT) || !symbol.st_size ||
            symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= header->e_shnum)
            continue;
        Elf64_Shdr home = section_at(image, header, symbol.st_shndx);
        const char *initial =
            home.sh_type == SHT_PROGBITS ? image + home.sh_offset + symbol.st_value : NULL;
        add(variables, names + symbol.st_name, initial, symbol.st_size, context);
    }
}

struct variables variables_load(const void *image, CUcontext context)
{
    struct variables variables = {0};
    Elf64_Ehdr header;
    if (strncmp(image, ELFMAG, SELFMAG) != 0 || ((const char *)image)[EI_CLASS] != ELFCLASS64)
        return variables;
    memcpy(&header, image, sizeof(header));
    for (size_t i = 0; header.e_machine == EM_CUDA && i < header.e_shnum; i++) {
        Elf64_Shdr section = section_at(image, &header, i);
        if (section.sh_type == SHT_SYMTAB)
            add_symbols(&variables, image, &header, &section, context);
    }
    return variables;
}

void variables_unload(struct variables *variables)
{
    HOLD(&model_lock);
    for (size_t i = 0; i < variables->count; i++) {
        region_remove(region_find(variables->items[i].address));
        free(variables->items[i].address);
        free(variables->items[i].name);
    }
    free(variables->items);
}

CUresult variables_find(const struct variables *variables, const char *name, CUdeviceptr *address,
                        size_t *bytes)
{
    for (size_t i = 0; i < variables->count; i++) {
        const struct variable *variable = &variables->items[i];
        if (strcmp(variable->name, name) != 0)
            continue;
        if (address)
            *address = (uintptr_t)variable->address;
        if (bytes)
            *bytes = variable->bytes;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}
