#include "agent/python/files.h"

#include "agent/python/cells.h"
#include "agent/python/objects.h"
#include "tape/names.h"

#include <limits.h>
#include <stdio.h>

/* Each ends in a slash, or is empty if unknown. */
static char standard_library[PATH_MAX], installed_scripts[PATH_MAX];
static char torch_folder[PATH_MAX], jax_folder[PATH_MAX];

static void find_folder(char *folder, const char *module)
{
    const char *file = python_text(python_global(module, "__file__"));
    const char *slash = file ? strrchr(file, '/') : NULL;
    if (slash)
        snprintf(folder, PATH_MAX, "%.*s/", (int)(slash - file), file);
}

void python_find_libraries(const char *framework)
{
    find_folder(strcmp(framework, "jax") == 0 ? jax_folder : torch_folder, framework);
    if (*standard_library)
        return;
    find_folder(standard_library, "os");
    const char *prefix = python_text(py.PySys_GetObject("prefix"));
    if (prefix)
        snprintf(installed_scripts, PATH_MAX, "%s/bin/", prefix);
}

static uint32_t code_point(struct python_characters text, size_t index)
{
    return text.width == 1   ? ((const uint8_t *)text.data)[index]
           : text.width == 2 ? ((const uint16_t *)text.data)[index]
                             : ((const uint32_t *)text.data)[index];
}

void python_name_text(char *text, size_t size, struct python_characters name)
{
    enum {
        LONGEST_CHARACTER = 4
    };
    char *end = text;
    for (size_t i = 0; i < name.count && end < text + size - LONGEST_CHARACTER; i++) {
        uint32_t point = code_point(name, i);
        /* Python keeps a file name's undecodable bytes as lone surrogates. */
        if (point >= 0xdc80 && point <= 0xdcff)
            *end++ = (char)point;
        else
            end = tape_put_utf8(end, point);
    }
    *end = '\0';
}

void python_file_path(char *path, py_object *file)
{
    python_name_text(path, PATH_MAX, python_characters(file));
}

static const char *below(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    return length && strncmp(path, folder, length) == 0 ? path + length : NULL;
}

const char *python_path_in_torch(const char *path)
{
    return below(torch_folder, path);
}

static const char *after(const char *part, const char *path)
{
    const char *found = strstr(path, part);
    return found ? found + strlen(part) : NULL;
}

/* torch.compile writes its code to a folder that the user may choose, as in ab/cab2f....py. */
static bool is_from_inductor(const char *path)
{
    enum {
        HASH_LENGTH = 51
    };
    const char *name = strrchr(path, '/');
    return name && name - path >= 3 && name[-3] == '/' && name[1] == 'c' &&
           strspn(name + 2, "abcdefghijklmnopqrstuvwxyz234567") == HASH_LENGTH &&
           strcmp(name + 2 + HASH_LENGTH, ".py") == 0 && strncmp(name - 2, name + 2, 2) == 0;
}

enum python_origin python_origin_of(char *path)
{
    if (python_name_cell(path))
        return PYTHON_USERS;
    const char *installed = after("/site-packages/", path) ?: after("/dist-packages/", path);
    /* Code that came from no file has a name such as <string>, or a bare word. */
    bool is_generated = *path == '<' || !strpbrk(path, "/.") || is_from_inductor(path);
    bool is_frameworks = below(torch_folder, path) || below(jax_folder, path);
    enum python_origin origin = is_frameworks                                   ? PYTHON_FRAMEWORK
                                : installed || below(installed_scripts, path)   ? PYTHON_PACKAGE
                                : is_generated || below(standard_library, path) ? PYTHON_STANDARD
                                                                                : PYTHON_USERS;
    const char *shown = installed ?: below(standard_library, path);
    if (shown)
        memmove(path, shown, strlen(shown) + 1);
    return origin;
}
