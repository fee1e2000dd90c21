#include "agent/jax/sources.h"

#include "agent/python/files.h"
#include "agent/python/stack_text.h"

#include <stdio.h>

enum {
    MOST_FRAMES = 64,
    MOST_PACKAGE_FRAMES = 5, /* as in the stacks of PyTorch's ops */
};

static enum python_origin shown_path(char path[static PATH_MAX], struct hlo_frame frame)
{
    snprintf(path, PATH_MAX, "%.*s", (int)frame.file.length, frame.file.text);
    return python_origin_of(path);
}

static void add_frame(struct stack_text *text, struct hlo_frame frame)
{
    char path[PATH_MAX], function[STACK_LONGEST_FUNCTION];
    shown_path(path, frame);
    /* XLA has qualified names, such as "Block.__call__.<locals>.mlp". */
    struct string_view name = view_after_last(frame.function, ".");
    snprintf(function, sizeof(function), "%.*s", (int)name.length, name.text);
    stack_text_add(text, path, (int)frame.line, function);
}

tape_name sources_name(const struct hlo_module *module, struct hlo_frame innermost)
{
    static struct stack_share share;
    struct hlo_frame packages[MOST_PACKAGE_FRAMES], frame = innermost;
    int package_count = 0;
    bool has_users = false;
    char path[PATH_MAX];
    for (int depth = 0; frame.line > 0 && depth < MOST_FRAMES; depth++) {
        enum python_origin origin = shown_path(path, frame);
        has_users = origin == PYTHON_USERS;
        if (has_users)
            break;
        if (origin == PYTHON_PACKAGE && package_count < MOST_PACKAGE_FRAMES)
            packages[package_count++] = frame;
        frame = hlo_frame(module, frame.caller);
    }
    if (!has_users && !package_count)
        return 0;
    struct stack_text text;
    text.length = text.frames = 0;
    if (has_users)
        add_frame(&text, frame);
    else
        stack_text_add(&text, NULL, 0, NULL);
    while (package_count)
        add_frame(&text, packages[--package_count]);
    return stack_text_name(&text, &share, 100);
}
