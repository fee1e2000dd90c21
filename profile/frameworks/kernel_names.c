#include "profile/frameworks/kernel_names.h"

#include "profile/base/containers.h"

#define ANONYMOUS "(anonymous namespace)::"
#define COMMON_NAMESPACE "at::native::"

/* From the C++ runtime, whose header is not C. */
char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

char *kernel_demangled(const char *name)
{
    int status;
    char *demangled =
        strncmp(name, "_Z", 2) == 0 ? __cxa_demangle(name, NULL, NULL, &status) : NULL;
    return demangled ? demangled : must_format("%s", name);
}

/* Returns what follows the bracket that closes the one at `open`, or the end of the text. */
static const char *skip_parentheses(const char *open)
{
    const char *at = open + 1;
    for (int depth = 1; *at && depth; at++)
        depth += (*at == '(') - (*at == ')');
    return at;
}

/* Template arguments can hold comparisons, as in "enable_if<((8)>(0))&&(N)<(4), void>". Demanglers
 * put a bare ">" in parentheses, and the operands of the others in parentheses or between spaces.
 * Returns the length of such an operator, or 0. */
static int operator_length(const char *at, int depth)
{
    if (*at == '<' && (at[-1] == ')' || at[1] == ' ' || at[1] == '<' || at[1] == '='))
        return at[1] == '<' ? 2 : 1;
    if (*at == '>' && (at[1] == '=' || (at[1] == '>' && depth == 1)))
        return 2;
    return *at == '-' && at[1] == '>' ? 2 : 0;
}

static const char *skip_template_arguments(const char *open)
{
    const char *at = open + 1;
    for (int depth = 1; *at && depth;) {
        int length = operator_length(at, depth);
        depth += length ? 0 : (*at == '<') - (*at == '>');
        at = *at == '(' ? skip_parentheses(at) : at + MAX(length, 1);
    }
    return at;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The part of a demangled name between its return type and its parameters. */
struct function_name {
    const char *start, *end;
};

/* Not every name is C++, so a space ends a return type only after something that looks like one. */
static struct function_name function_name_in(const char *text)
{
    const char *first = starts_with(text, "decltype") ? text + strlen("decltype") : text;
    const char *start = text, *at = first;
    bool is_type = first > text || starts_with(text, "void ");
    while (*at) {
        /* After a space it is no list of parameters, as in "Memset (Device)". */
        if (*at == '(' && at > first && at[-1] != ' ' && at[-1] != ':')
            break;
        is_type |= *at == '<' || starts_with(at, "::");
        if (*at == ' ' && is_type && at[1] && (at[1] != '(' || starts_with(at + 1, ANONYMOUS)))
            start = at + 1;
        at = *at == '(' ? skip_parentheses(at) : *at == '<' ? skip_template_arguments(at) : at + 1;
    }
    return (struct function_name){start, at};
}

char *kernel_brief_name(const char *name)
{
    char *text = kernel_demangled(name), *out = text;
    struct function_name function = function_name_in(text);
    for (const char *in = function.start; in < function.end;) {
        if (starts_with(in, ANONYMOUS))
            in += strlen(ANONYMOUS);
        else if (starts_with(in, COMMON_NAMESPACE))
            in += strlen(COMMON_NAMESPACE);
        else
            *out++ = *in++;
    }
    *out = '\0';
    return text;
}

/* CUTLASS launches all its kernels through a few templates, whose argument names the kernel.
 * Libraries give their copies of it namespaces such as cutlass__5x_cudnn. */
static bool is_launcher(const char *name)
{
    static const char *const launchers[] = {"::Kernel", "::Kernel2", "::device_kernel"};
    const char *last = strstr(name, "::");
    for (size_t i = 0; last && starts_with(name, "cutlass") && i < COUNT_OF(launchers); i++) {
        if (strcmp(last, launchers[i]) == 0)
            return true;
    }
    return false;
}

/* Copies the name of the first template argument, without its own arguments. Wrappers that only
 * compile a kernel for some GPUs, such as enable_sm90_or_later, are left out. */
static char *copy_launched_name(char *out, const char *open)
{
    const char *name = open, *end = open;
    do {
        name = end + 1;
        end = name + strcspn(name, "<>,");
    } while (*end == '<' && memmem(name, end - name, "enable_", strlen("enable_")));
    if (!*end)
        return out;
    *out++ = '<';
    while (name < end) {
        if (starts_with(name, ANONYMOUS))
            name += strlen(ANONYMOUS);
        else
            *out++ = *name++;
    }
    *out++ = '>';
    return out;
}

char *kernel_short_name(const char *name)
{
    char *text = kernel_demangled(name), *brief = must_calloc(strlen(text) + 1, 1), *out = brief;
    struct function_name function = function_name_in(text);
    for (const char *in = function.start; in < function.end;) {
        if (*in == '<' && is_launcher(brief)) {
            out = copy_launched_name(out, in);
            break;
        }
        if (starts_with(in, ANONYMOUS))
            in += strlen(ANONYMOUS);
        else if (*in == '(' && out > brief)
            break;
        else if (*in == '<')
            in = skip_template_arguments(in);
        else
            *out++ = *in++;
    }
    while (out > brief && out[-1] == ' ')
        *--out = '\0';
    free(text);
    if (*brief)
        return brief;
    free(brief);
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
