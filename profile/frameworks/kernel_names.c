#include "profile/frameworks/kernel_names.h"

#include "profile/base/containers.h"

#define ANONYMOUS "(anonymous namespace)::"

/* From the C++ runtime, whose header is not C. */
char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

char *kernel_demangled(const char *name)
{
    int status;
    char *demangled =
        strncmp(name, "_Z", 2) == 0 ? __cxa_demangle(name, NULL, NULL, &status) : NULL;
    return demangled ? demangled : must_format("%s", name);
}

char *kernel_brief_name(const char *name)
{
    static const char *const noise[] = {ANONYMOUS, "at::native::"};
    char *text = kernel_demangled(name), *out = text;
    const char *in = strncmp(text, "void ", 5) == 0 ? text + 5 : text;
    for (int depth = 0; *in;) {
        size_t skipped = 0;
        for (size_t i = 0; !skipped && i < COUNT_OF(noise); i++)
            skipped = strncmp(in, noise[i], strlen(noise[i])) == 0 ? strlen(noise[i]) : 0;
        /* After a space it is no list of parameters, as in "Memset (Device)". */
        if (!skipped && !depth && *in == '(' && out > text && out[-1] != ' ')
            break;
        depth += (*in == '<') - (*in == '>' && depth);
        if (!skipped)
            *out++ = *in;
        in += skipped ? skipped : 1;
    }
    *out = '\0';
    return text;
}

char *kernel_short_name(const char *name)
{
    char *text = kernel_demangled(name), *out = text;
    const char *in = strncmp(text, "void ", 5) == 0 ? text + 5 : text;
    for (int depth = 0; *in; in++) {
        if (!depth && strncmp(in, ANONYMOUS, strlen(ANONYMOUS)) == 0)
            in += strlen(ANONYMOUS) - 1;
        else if (!depth && *in == '(' && out > text)
            break;
        else if (*in == '<')
            depth++;
        else if (*in == '>' && depth)
            depth--;
        else if (!depth && *in == ' ' && memmem(text, out - text, "enable_if", 9))
            out = text; /* that was the return type */
        else if (!depth)
            *out++ = *in;
    }
    while (out > text && out[-1] == ' ')
        out--;
    *out = '\0';
    if (*text)
        return text;
    free(text);
    return must_format("%s", *name ? name : "(unnamed kernel)");
}

const char *kernel_demangled_once(char ***cache, const struct strings *strings, string_id name)
{
    if (!*strings_get(strings, name))
        return "";
    char **demangled = array_at(*cache, name);
    return *demangled ? *demangled : (*demangled = kernel_demangled(strings_get(strings, name)));
}

void kernel_names_free(char **cache)
{
    array_for_each (name, cache)
        free(*name);
    arrfree(cache);
}
