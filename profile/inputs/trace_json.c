#include "profile/inputs/trace_json.h"

#include "profile/base/containers.h"
#include "profile/inputs/decimal.h"
#include "profile/inputs/json_lexer.h"

#include <errno.h>

enum {
    ZLIB_BUFFER_SIZE = 64 << 10,
    MAX_PLACE_DEPTH = 8,
    MICROS_TO_NANOS = 3,
    NO_KEY = -1
};

/* The containers that matter. Everything inside any other is passed over. */
enum place {
    IGNORED,
    OUTSIDE,
    ROOT,
    EVENTS,
    EVENT,
    ARGS,
    DIMENSIONS,
    SHAPES, /* and the arrays in it */
    DEVICES,
    DEVICE,
    DISTRIBUTED,
    PLACE_COUNT
};

struct key_rule {
    const char *name;
    size_t length;
    int key;          /* what its value is */
    enum place opens; /* if its value is a container */
};

#define VALUE(name, key)                                                                           \
    {                                                                                              \
        name, sizeof(name) - 1, key, IGNORED                                                       \
    }
#define CONTAINER(name, key, place)                                                                \
    {                                                                                              \
        name, sizeof(name) - 1, key, place                                                         \
    }
#define RULES(...)                                                                                 \
    (const struct key_rule[])                                                                      \
    {                                                                                              \
        __VA_ARGS__,                                                                               \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

static const struct key_rule *const rules[PLACE_COUNT] = {
    [ROOT] = RULES(CONTAINER("traceEvents", NO_KEY, EVENTS),
                   CONTAINER("deviceProperties", NO_KEY, DEVICES),
                   CONTAINER("distributedInfo", NO_KEY, DISTRIBUTED),
                   VALUE("baseTimeNanoseconds", KEY_BASE_TIME)),
    [DISTRIBUTED] = RULES(VALUE("rank", KEY_RANK), VALUE("world_size", KEY_WORLD_SIZE)),
    [DEVICE] = RULES(VALUE("id", KEY_DEVICE), VALUE("name", KEY_NAME),
                     VALUE("totalGlobalMem", KEY_MEMORY_SIZE)),
    [EVENT] = RULES(VALUE("ph", KEY_PHASE), VALUE("cat", KEY_CATEGORY), VALUE("name", KEY_NAME),
                    VALUE("pid", KEY_PID), VALUE("tid", KEY_TID), VALUE("ts", KEY_START),
                    VALUE("dur", KEY_DURATION), CONTAINER("args", NO_KEY, ARGS)),
    [ARGS] = RULES(
        VALUE("correlation", KEY_CORRELATION), VALUE("device", KEY_DEVICE),
        VALUE("stream", KEY_STREAM), VALUE("bytes", KEY_COPY_BYTES),
        VALUE("fromDevice", KEY_FROM_DEVICE), VALUE("toDevice", KEY_TO_DEVICE),
        VALUE("Sequence number", KEY_SEQUENCE), VALUE("Fwd thread id", KEY_FORWARD_THREAD),
        VALUE("Bytes", KEY_BLOCK_BYTES), VALUE("Addr", KEY_ADDRESS),
        VALUE("Device Type", KEY_DEVICE_TYPE), VALUE("Device Id", KEY_DEVICE_ID),
        VALUE("Total Allocated", KEY_ALLOCATED), VALUE("Total Reserved", KEY_RESERVED),
        VALUE("In msg nelems", KEY_ELEMENTS), VALUE("dtype", KEY_DTYPE),
        VALUE("Process Group Name", KEY_GROUP), VALUE("Seq", KEY_COLLECTIVE_SEQUENCE),
        VALUE("name", KEY_ARGS_NAME), CONTAINER("grid", KEY_GRID, DIMENSIONS),
        CONTAINER("block", KEY_BLOCK, DIMENSIONS), VALUE("Call stack", KEY_CALL_STACK),
        CONTAINER("Input Dims", KEY_SHAPES, SHAPES), CONTAINER("Input dims", KEY_SHAPES, SHAPES),
        VALUE("wait_on_stream", KEY_EVENT_STREAM),
        VALUE("wait_on_cuda_event_record_corr_id", KEY_EVENT_CORRELATION)),
};

struct parser {
    const struct trace_visitor *visitor;
    enum place places[MAX_PLACE_DEPTH]; /* by depth; all deeper ones are IGNORED */
    int64_t depth;
    const struct key_rule *rule; /* of the last key, or NULL */
    int next_dimension, end_of_dimensions;
    bool is_trace;
    struct trace_object header, object;
};

static enum place place_of(const struct parser *parser)
{
    return parser->depth < MAX_PLACE_DEPTH ? parser->places[parser->depth] : IGNORED;
}

/* A trace has tens of millions of keys. Their bytes are compared here, to save a call each time. */
static bool is_rule_for(const struct key_rule *rule, const char *name, size_t length)
{
    if (rule->length != length)
        return false;
    size_t same = 0;
    while (same < length && rule->name[same] == name[same])
        same++;
    return same == length;
}

static void on_key(struct parser *parser, const char *name, size_t length)
{
    const struct key_rule *rule = rules[place_of(parser)];
    while (rule && rule->name && !is_rule_for(rule, name, length))
        rule++;
    parser->rule = rule && rule->name ? rule : NULL;
}

static void add_to_shapes(struct parser *parser, const char *text, size_t length)
{
    struct trace_text *shapes = &parser->object.texts[KEY_SHAPES];
    char *end = shapes->bytes + shapes->length;
    if (shapes->length + length + strlen(", ") > STRING_MAX_LENGTH)
        return;
    if (*text != ']' && shapes->length && end[-1] != '[')
        end = stpcpy(end, ", ");
    end = mempcpy(end, text, length);
    *end = '\0';
    shapes->length = end - shapes->bytes;
}

/* Old traces write the same value as a number here and a string there, so both are taken alike. */
static void on_value(struct parser *parser, const char *text, size_t length)
{
    enum place place = place_of(parser);
    int key = parser->rule && !parser->rule->opens ? parser->rule->key : NO_KEY;
    if (place == SHAPES)
        add_to_shapes(parser, text, length);
    if (place == DIMENSIONS && parser->next_dimension < parser->end_of_dimensions)
        key = parser->next_dimension++;
    if (key == NO_KEY)
        return;
    struct trace_object *object =
        place == ROOT || place == DISTRIBUTED ? &parser->header : &parser->object;
    if (key < TRACE_TEXT_COUNT) {
        struct trace_text *copy = &object->texts[key];
        copy->length = MIN(length, STRING_MAX_LENGTH);
        *(char *)mempcpy(copy->bytes, text, copy->length) = '\0';
    } else if (!decimal_parse(text, length, key <= KEY_DURATION ? MICROS_TO_NANOS : 0,
                              &object->numbers[key])) {
        /* An unreadable duration must not pass for an absent one, which means zero. */
        if (key != KEY_DURATION)
            return;
        object->numbers[key] = INT64_MAX;
    }
    object->present |= UINT64_C(1) << key;
}

static enum place place_within(const struct parser *parser, bool is_array)
{
    enum place outer = place_of(parser);
    if (outer == OUTSIDE)
        return is_array ? EVENTS : ROOT;
    if (outer == EVENTS || outer == DEVICES)
        return is_array ? IGNORED : outer == EVENTS ? EVENT : DEVICE;
    enum place inner = outer == SHAPES ? SHAPES : parser->rule ? parser->rule->opens : IGNORED;
    if (inner == SHAPES)
        return is_array && parser->visitor->wants_shapes && parser->depth + 1 < MAX_PLACE_DEPTH
                   ? SHAPES
                   : IGNORED;
    return is_array == (inner == EVENTS || inner == DEVICES || inner == DIMENSIONS) ? inner
                                                                                    : IGNORED;
}

static void enter(struct parser *parser, bool is_array)
{
    enum place place = place_within(parser, is_array);
    parser->is_trace |= place == EVENTS && parser->depth;
    if (place == EVENT || place == DEVICE)
        parser->object.present = 0;
    if (place == DIMENSIONS) {
        parser->next_dimension = parser->rule->key;
        parser->end_of_dimensions = parser->rule->key + 3;
    }
    if (place == SHAPES && place_of(parser) == SHAPES) {
        add_to_shapes(parser, "[", 1);
    } else if (place == SHAPES) {
        parser->object.texts[KEY_SHAPES].length = 0;
        parser->object.present |= UINT64_C(1) << KEY_SHAPES;
    }
    if (++parser->depth < MAX_PLACE_DEPTH)
        parser->places[parser->depth] = place;
    parser->rule = NULL;
}

static void on_close(struct parser *parser)
{
    const struct trace_visitor *visitor = parser->visitor;
    if (place_of(parser) == EVENT && trace_has(&parser->object, KEY_PHASE)) {
        parser->is_trace = true;
        visitor->event(visitor->context, &parser->object);
    } else if (place_of(parser) == DEVICE) {
        visitor->device(visitor->context, &parser->object);
    } else if (place_of(parser) == SHAPES && parser->places[parser->depth - 1] == SHAPES) {
        add_to_shapes(parser, "]", 1);
    }
    parser->depth--;
    parser->rule = NULL;
}

static int parse(struct parser *parser, struct json_lexer *lexer, const char *path,
                 struct error *error)
{
    enum json_token token;
    int64_t size = progress_file_size(path), told_at = -1;
    while ((token = json_lexer_next(lexer)) < JSON_END) {
        if (lexer->buffer_offset != told_at) {
            told_at = lexer->buffer_offset;
            progress_tell(&parser->visitor->progress, path, gzoffset(lexer->file), size);
        }
        if (token == JSON_KEY)
            on_key(parser, lexer->text, lexer->length);
        else if (token == JSON_STRING || token == JSON_NUMBER)
            on_value(parser, lexer->text, lexer->length);
        else if (token == JSON_CLOSE)
            on_close(parser);
        else if (token != JSON_LITERAL)
            enter(parser, token == JSON_ARRAY);
    }
    if (token == JSON_BROKEN)
        return error_set(error, -EBADMSG, "%s: broken JSON near byte %lld: %s", path,
                         (long long)json_lexer_offset(lexer) + 1, lexer->fault);
    int code;
    const char *cause = gzerror(lexer->file, &code);
    if (code != Z_OK)
        return error_set(error, -EIO, "%s", cause); /* zlib's message starts with the path */
    if (token == JSON_CUT_SHORT)
        return error_set(error, -EBADMSG, "%s: the trace is cut short after %lld bytes", path,
                         (long long)gztell(lexer->file));
    return 0;
}

int trace_json_read(const char *path, const struct trace_visitor *visitor, struct error *error)
{
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return error_set(error, -errno, "%s: %s", path, strerror(errno));
    gzbuffer(file, ZLIB_BUFFER_SIZE);
    struct parser *parser = must_calloc(1, sizeof(*parser));
    parser->visitor = visitor;
    parser->places[0] = OUTSIDE;
    struct json_lexer lexer;
    json_lexer_open(&lexer, file);

    int status = parse(parser, &lexer, path, error);
    if (!parser->is_trace && status != -EIO)
        status = error_set(error, -ENOMSG,
                           "%s: neither a steptape run nor a PyTorch profiler trace, nor a file of "
                           "TensorFlow's profiler",
                           path);
    if (!status)
        visitor->header(visitor->context, &parser->header);
    json_lexer_close(&lexer);
    free(parser);
    gzclose(file);
    return status;
}
