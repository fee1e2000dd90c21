#define STB_DS_IMPLEMENTATION
#include "profile/base/containers.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    EXIT_BAD_INPUT = 2
};

void *must_have(void *memory)
{
    if (!memory) {
        fputs("steptape: out of memory\n", stderr);
        exit(EXIT_BAD_INPUT);
    }
    return memory;
}

void *must_malloc(size_t size)
{
    return must_realloc(NULL, size);
}

void *must_realloc(void *memory, size_t size)
{
    return must_have(realloc(memory, size ? size : 1));
}

void *must_calloc(size_t count, size_t size)
{
    return must_have(calloc(count ? count : 1, size));
}

char *must_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must_have(length < 0 ? NULL : text);
}

void must_append(char **text, const char *format, ...)
{
    char *more;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&more, format, arguments);
    va_end(arguments);
    must_have(length < 0 ? NULL : more);
    size_t used = strlen(*text);
    *text = must_realloc(*text, used + length + 1);
    memcpy(*text + used, more, length + 1);
    free(more);
}

void *array_reach(void *array, size_t item_size, int64_t index)
{
    size_t length = array ? stbds_header(array)->length : 0;
    if ((size_t)index < length)
        return array;
    array = stbds_arrgrowf(array, item_size, index + 1 - length, 0);
    memset((char *)array + length * item_size, 0, (index + 1 - length) * item_size);
    stbds_header(array)->length = index + 1;
    return array;
}
