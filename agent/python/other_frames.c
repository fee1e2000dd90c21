#include "agent/python/other_frames.h"

#include "agent/python/cells.h"
#include "agent/python/files.h"
#include "agent/python/line_table.h"
#include "agent/python/stack_text.h"
#include "agent/readable.h"

#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MAX_FRAMES = 256,
    MAX_SHOWN_FRAMES = 24,
    ATTEMPTS = 3,
    /* In every version, these hold the members that python_layout has. */
    FRAME_WORDS = 13,
    CODE_WORDS = 18,
    CODES_IN_A_READ = MAX_READ_BYTES / (CODE_WORDS * sizeof(void *)),
    LONGEST_LINE_TABLE = 128 << 10,
    NAME_SLOTS = 1 << 11,
    FULL_STACKS_PERCENT = 60, /* of the share of names */
    FINGERPRINTED_FRAMES = 32,
};

/* All that decides a frame's text. The pointers must not be followed. It has no padding, since it
 * is hashed. */
struct frame_copy {
    const char *code, *file, *name, *line_table;
    int32_t first_line, offset;
};

static struct frame_copy frames[MAX_FRAMES]; /* innermost first */

static bool copy_bytes(void *out, const void *address, size_t size)
{
    for (size_t done = 0; done < size; done += MAX_READ_BYTES) {
        struct iovec part = {(char *)address + done, MIN(size - done, MAX_READ_BYTES)};
        if (!read_safely((char *)out + done, &part, 1))
            return false;
    }
    return true;
}

static const char *copy_pointer(const void *object, size_t offset)
{
    const char *pointer = NULL;
    if (object)
        copy_bytes((void *)&pointer, (const char *)object + offset, sizeof(pointer));
    return pointer;
}

static const char *top_frame(py_thread *thread)
{
    const char *top = copy_pointer(thread, python_layout.top_frame);
    return python_layout.top_frame_in_c_frame >= 0
               ? copy_pointer(top, python_layout.top_frame_in_c_frame)
               : top;
}

/* Follows the callers quickly, since they may change. Returns how many frames there are, or 0. */
static size_t copy_frames(const char *address)
{
    size_t count = 0;
    for (size_t i = 0; address && i < MAX_FRAMES; i++) {
        void *words[FRAME_WORDS];
        const py_frame *frame = (const py_frame *)words;
        if (!copy_bytes((void *)words, address, MIN(sizeof(words), python_layout.locals)))
            return 0;
        if (!python_frame_is_internal(frame))
            frames[count++] = (struct frame_copy){(const char *)python_frame_code(frame),
                                                  .offset = (int32_t)python_frame_offset(frame)};
        address = pointer_at(frame, python_layout.caller);
    }
    return count;
}

/* Fills in the rest of the frames, and drops those that run no code object. Returns the count. */
static size_t copy_code(size_t count)
{
    size_t kept = 0;
    for (size_t first = 0; first < count; first += CODES_IN_A_READ) {
        void *words[CODES_IN_A_READ][CODE_WORDS];
        struct iovec parts[CODES_IN_A_READ];
        size_t part_count = MIN(count - first, CODES_IN_A_READ);
        for (size_t i = 0; i < part_count; i++)
            parts[i] = (struct iovec){(void *)frames[first + i].code, sizeof(words[i])};
        read_safely((void *)words, parts, part_count);
        for (size_t i = 0; i < part_count; i++) {
            const void *code = (const void *)words[i];
            if (pointer_at(code, offsetof(py_object, type)) != py.PyCode_Type)
                continue;
            struct frame_copy *frame = &frames[kept++];
            *frame = frames[first + i];
            frame->file = pointer_at(code, python_layout.file);
            frame->name = pointer_at(code, python_layout.name);
            frame->line_table = pointer_at(code, python_layout.line_table);
            frame->first_line = int32_at(code, python_layout.first_line);
        }
    }
    return kept;
}

/* Python 3.10 unlinks a frame that returns, which would cut the stack short. So a stack counts only
 * if its top stayed, or if it reaches the same outermost frame as the reading before. */
static size_t copy_stack(py_thread *thread)
{
    static const char *last_outermost;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const char *top = top_frame(thread);
        size_t count = copy_frames(top);
        if (!top)
            break;
        if (count && (frames[count - 1].code == last_outermost || top == top_frame(thread))) {
            last_outermost = frames[count - 1].code;
            return copy_code(count);
        }
    }
    return 0;
}

static bool copy_string(char *text, size_t size, const char *string)
{
    static uint32_t characters[PATH_MAX];
    struct python_string_header header;
    if (!copy_bytes(&header, string, sizeof(header)) || header.object.type != py.PyUnicode_Type ||
        !header.is_compact || header.length < 0 ||
        (header.width != 1 && header.width != 2 && header.width != 4))
        return false;
    struct python_characters copy = {characters, MIN((size_t)header.length, size), header.width};
    size_t start =
        header.is_ascii ? python_layout.ascii_characters : python_layout.other_characters;
    if (!copy_bytes(characters, string + start, copy.count * copy.width))
        return false;
    python_name_text(text, size, copy);
    return true;
}

/* Returns 0 if it is unknown. */
static int line_of(const struct frame_copy *frame)
{
    static uint8_t bytes[LONGEST_LINE_TABLE];
    /* A PyBytesObject, whose contents follow. */
    struct {
        py_object object;
        size_t size;
        ssize_t hash;
    } header;
    if (!copy_bytes(&header, frame->line_table, sizeof(header)) ||
        header.object.type != py.PyBytes_Type || header.size > sizeof(bytes) ||
        !copy_bytes(bytes, frame->line_table + sizeof(header), header.size))
        return 0;
    struct line_table table = {bytes, header.size, frame->first_line, py.minor_version};
    return line_table_find(table, frame->offset);
}

static bool add_frame(struct stack_text *text, const struct frame_copy *frame)
{
    char path[PATH_MAX], function[STACK_LONGEST_FUNCTION];
    if (!copy_string(path, sizeof(path), frame->file) ||
        !copy_string(function, sizeof(function), frame->name))
        return false;
    python_origin_of(path);
    stack_text_add(text, path, line_of(frame), function);
    return true;
}

/* Innermost first. The last is the outermost of the user's, or NULL. */
struct shown_frames {
    size_t count;
    size_t below_user;               /* how many lie inside the user's innermost */
    const struct frame_copy *callee; /* or NULL */
    const struct frame_copy *all[MAX_SHOWN_FRAMES];
};

/* Private functions and decorators' wrappers would tell the user nothing. */
static bool is_public(const struct frame_copy *frame, const char *path)
{
    static const char *const wrappers[] = {"wrap", "inner", "decorate", "forward", "reraise_with"};
    char name[STACK_LONGEST_FUNCTION];
    if (!strpbrk(path, "/.") || *path == '<' || !copy_string(name, sizeof(name), frame->name))
        return false;
    for (size_t i = 0; i < sizeof(wrappers) / sizeof(*wrappers); i++) {
        if (strncmp(name, wrappers[i], strlen(wrappers[i])) == 0)
            return false;
    }
    return *name != '_' && *name != '<';
}

/* Of a deep stack, the frames just inside the user's outermost are left out. */
static struct shown_frames choose_frames(size_t count, enum stack_extent extent)
{
    struct shown_frames shown = {0};
    const struct frame_copy *outermost = NULL;
    size_t inside_outermost = 0;
    for (const struct frame_copy *frame = frames; frame < frames + count; frame++) {
        char path[PATH_MAX];
        if (!copy_string(path, sizeof(path), frame->file))
            continue;
        enum python_origin origin = extent == STACK_WHOLE ? PYTHON_PACKAGE : python_origin_of(path);
        if (!shown.count && origin >= PYTHON_FRAMEWORK && is_public(frame, path))
            shown.callee = frame;
        if (origin == PYTHON_USERS) {
            shown.below_user = outermost ? shown.below_user : shown.count;
            outermost = frame;
            inside_outermost = shown.count;
        }
        if ((origin == PYTHON_USERS || origin == PYTHON_PACKAGE) &&
            shown.count < MAX_SHOWN_FRAMES - 1)
            shown.all[shown.count++] = frame;
    }
    shown.count = outermost ? inside_outermost : shown.count;
    shown.all[shown.count++] = outermost;
    return shown;
}

static tape_name name_frames(const struct shown_frames *shown, size_t innermost, int percent)
{
    static struct stack_share share;
    static struct stack_text text;
    text.length = text.frames = 0;
    for (size_t left = shown->count; left > innermost; left--) {
        if (!shown->all[left - 1])
            stack_text_add(&text, NULL, 0, NULL);
        else if (!add_frame(&text, shown->all[left - 1]))
            return 0;
    }
    /* Only a line of the user's own needs this to be understood. */
    if (shown->callee && shown->all[shown->count - 1] && !shown->below_user) {
        struct frame_copy start = *shown->callee;
        start.offset = -1;
        stack_text_add(&text, NULL, 0, NULL);
        if (!add_frame(&text, &start))
            return 0;
    }
    return stack_text_name(&text, &share, percent);
}

/* A large library has endless stacks. Once room is short, a new one ends at the user's code. */
static tape_name learn_name(size_t count, enum stack_extent extent)
{
    struct shown_frames shown = choose_frames(count, extent);
    return name_frames(&shown, 0, shown.below_user ? FULL_STACKS_PERCENT : 100)
               ?: name_frames(&shown, shown.below_user, 100);
}

/* New code may get all the addresses of code that was freed. So the hash also takes in the lengths
 * and hashes of the innermost frames' names, and how their line tables start. */
static uint64_t hash_frames(size_t count, uint64_t seed)
{
    enum {
        WORDS_OF_A_FRAME = 7
    };
    struct iovec parts[3 * FINGERPRINTED_FRAMES], *part = parts;
    uint64_t words[WORDS_OF_A_FRAME * FINGERPRINTED_FRAMES];
    size_t innermost = MIN(count, FINGERPRINTED_FRAMES);
    for (const struct frame_copy *frame = frames; frame < frames + innermost; frame++) {
        *part++ = (struct iovec){(char *)frame->file + sizeof(py_object), 2 * sizeof(*words)};
        *part++ = (struct iovec){(char *)frame->name + sizeof(py_object), 2 * sizeof(*words)};
        *part++ = (struct iovec){(char *)frame->line_table + sizeof(py_object), 3 * sizeof(*words)};
    }
    read_safely(words, parts, part - parts);
    seed = XXH3_64bits_withSeed(words, innermost * WORDS_OF_A_FRAME * sizeof(*words), seed);
    return XXH3_64bits_withSeed(frames, count * sizeof(*frames), seed);
}

static struct other_stack learn_stack(size_t count, enum stack_extent extent)
{
    struct other_stack stack = {.name = learn_name(count, extent)};
    enum python_origin origin = PYTHON_STANDARD;
    char path[PATH_MAX];
    for (size_t i = 0; i < count && origin == PYTHON_STANDARD; i++) {
        if (!copy_string(path, sizeof(path), frames[i].file))
            continue;
        const char *within = python_path_in_torch(path);
        stack.is_in_autograd = within && strncmp(within, "autograd/", strlen("autograd/")) == 0;
        origin = python_origin_of(path);
    }
    stack.is_in_framework = origin == PYTHON_FRAMEWORK;
    return stack;
}

struct other_stack other_frames_read(py_thread *thread, enum stack_extent extent)
{
    static struct name_slot {
        uint64_t hash;
        struct other_stack stack;
    } names[NAME_SLOTS];
    size_t count = copy_stack(thread);
    if (!count)
        return (struct other_stack){0};
    uint64_t hash = hash_frames(count, python_cells_version() * 2 + extent);
    struct name_slot *slot = &names[hash % NAME_SLOTS];
    if (slot->hash != hash)
        *slot = (struct name_slot){hash, learn_stack(count, extent)};
    return slot->stack;
}
