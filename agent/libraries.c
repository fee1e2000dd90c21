/* The loader binds a library's symbol to the first definition in the global scope, and failing that
 * to the first among the dependencies of its root: the library whose dlopen() loaded it. Python
 * loads each extension privately, so two of them can each have a copy of the same symbols. */
#include "agent/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

struct range_search {
    uintptr_t address;
    struct address_range range;
};

static int check_range(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct range_search *search = context;
    struct address_range range = {UINTPTR_MAX, 0};
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && start < range.start)
            range.start = start;
        if (segment->p_type == PT_LOAD && start + segment->p_memsz > range.end)
            range.end = start + segment->p_memsz;
    }
    search->range = range;
    return search->address >= range.start && search->address < range.end;
}

bool libraries_find_range(const void *address, struct address_range *range)
{
    struct range_search search = {.address = (uintptr_t)address};
    bool is_found = dl_iterate_phdr(check_range, &search);
    *range = search.range;
    return is_found;
}

static const struct link_map *library_at(const void *address)
{
    Dl_info info;
    void *library = NULL;
    return address && dladdr1(address, &info, &library, RTLD_DL_LINKMAP) ? library : NULL;
}

static bool is_ours(const struct link_map *library)
{
    return library == library_at((void *)library_at);
}

static void keep_loaded(const struct link_map *library)
{
    if (library && *library->l_name)
        (void)dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD);
}

static void *kept(void *definition)
{
    keep_loaded(library_at(definition));
    return definition;
}

const void *libraries_address_in(const char *file)
{
    void *handle = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *library;
    return handle && dlinfo(handle, RTLD_DI_LINKMAP, &library) == 0 ? library->l_ld : NULL;
}

/* Searches a loaded library and its dependencies. */
static void *find_from(const char *file, const char *symbol)
{
    void *handle = *file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle)
        return NULL;
    void *found = dlsym(handle, symbol);
    found = found && !is_ours(library_at(found)) ? kept(found) : NULL;
    dlclose(handle);
    return found;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A dependency that is given by a bare name means the first library of that name. */
static bool has_earlier_namesake(const struct link_map *library)
{
    for (const struct link_map *other = library->l_prev; other; other = other->l_prev) {
        if (strcmp(base_name(other->l_name), base_name(library->l_name)) == 0)
            return true;
    }
    return false;
}

static const char *string_table(const struct link_map *library)
{
    for (const ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has made this an address, unless the section is read-only. */
        uintptr_t table = entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRTAB)
            return (const char *)(table < library->l_addr ? library->l_addr + table : table);
    }
    return NULL;
}

static bool depends_on(const struct link_map *library, const struct link_map *dependency)
{
    const char *strings = string_table(library);
    for (const ElfW(Dyn) *entry = library->l_ld; strings && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_NEEDED)
            continue;
        const char *name = strings + entry->d_un.d_val;
        if (strcmp(name, dependency->l_name) == 0 ||
            (strcmp(name, base_name(dependency->l_name)) == 0 && !has_earlier_namesake(dependency)))
            return true;
    }
    return false;
}

struct root_search {
    const struct link_map *library, *global_definer;
    char root[PATH_MAX]; /* empty for the program itself */
    bool was_global_first;
};

/* Runs as a callback of dl_iterate_phdr(), which holds the list of libraries still. That list is in
 * the order of loading, so whatever caused a library to be loaded comes before it. */
static int find_root(struct dl_phdr_info *first, size_t size, void *context)
{
    (void)first, (void)size;
    struct root_search *search = context;
    const struct link_map *root = search->library;
    for (const struct link_map *other = root->l_prev; other; other = other->l_prev) {
        if (depends_on(other, root))
            root = other;
    }
    for (const struct link_map *other = root->l_prev; other; other = other->l_prev)
        search->was_global_first |= other == search->global_definer;
    snprintf(search->root, sizeof(search->root), "%s", root->l_name);
    return true;
}

void *libraries_bind(const char *symbol, const void *address)
{
    struct root_search search = {.library = library_at(address)};
    if (!search.library || is_ours(search.library))
        return NULL;
    keep_loaded(search.library);
    void *global = kept(dlsym(RTLD_NEXT, symbol));
    search.global_definer = library_at(global);
    dl_iterate_phdr(find_root, &search);
    /* A global definition that came later was not there when this library was bound. */
    void *own = search.was_global_first ? NULL : find_from(search.root, symbol);
    return own ? own : global;
}

bool libraries_wraps_our_hook(const char *symbol, const void *definition)
{
    const struct link_map *definer = library_at(definition);
    /* RTLD_DEFAULT would search us first, because we are linked with -Bsymbolic. */
    void *global_scope = definer ? dlopen(NULL, RTLD_LAZY) : NULL;
    if (!global_scope || is_ours(library_at(dlsym(global_scope, symbol))))
        return false;
    /* Whatever was loaded before a preloaded library stays, so this part of the list is still. */
    const struct link_map *earlier = library_at((void *)library_at)->l_prev;
    while (earlier && earlier != definer)
        earlier = earlier->l_prev;
    return earlier != NULL;
}

struct name_search {
    int libraries_to_skip;
    char name[PATH_MAX];
};

static int copy_name(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct name_search *search = context;
    if (search->libraries_to_skip-- > 0)
        return false;
    snprintf(search->name, sizeof(search->name), "%s", library->dlpi_name);
    return true;
}

void *libraries_find_anywhere(const char *symbol, const char *likely)
{
    void *found = kept(dlsym(RTLD_NEXT, symbol));
    if (!found)
        found = find_from(likely, symbol);
    /* One at a time, because dlopen() inside the callback could deadlock with another thread's. */
    for (int i = 0; !found; i++) {
        struct name_search search = {.libraries_to_skip = i};
        if (!dl_iterate_phdr(copy_name, &search))
            break;
        found = find_from(search.name, symbol);
        found = libraries_wraps_our_hook(symbol, found) ? NULL : found;
    }
    return found;
}
