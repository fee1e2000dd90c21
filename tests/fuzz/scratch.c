/* The files of the input that is being tried, and how a fault ends the program. */
#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdprintf(STDERR_FILENO, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "\n");
    abort();
}

void enter_scratch(const char *parent)
{
    char *scratch = must_format("%s/scratch-XXXXXX", parent);
    if (!mkdtemp(scratch) || chdir(scratch) != 0)
        fail("cannot make %s", scratch);
    free(scratch);
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file, (void)type;
    return place->level ? remove(path) : 0;
}

void clear_scratch(void)
{
    if (nftw(".", remove_entry, 4, FTW_DEPTH | FTW_PHYS) != 0)
        fail("cannot clear the scratch folder");
}

void write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        fail("cannot write %s", path);
}

void *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    struct stat about;
    if (!file || fstat(fileno(file), &about) != 0)
        fail("cannot read %s", path);
    void *data = must_malloc(about.st_size);
    *size = fread(data, 1, about.st_size, file);
    fclose(file);
    return data;
}
