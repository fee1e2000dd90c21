/* This parses protobuf's text format by recursive descent, going by each message's descriptor. */
#include "proto/formats.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-"
/* Recent versions put this in debugging output, so that no strict parser will take it. */
#define DEBUG_MARK "goo.gle/"
#define OLD_PREFIX "host_"
#define REFERENCE_SUFFIX "_REF"

enum {
    LONGEST_WORD = 79,
    REFERENCE_OFFSET = 100,
};

/* Our schemas have only some fields of these. In any other message, an unknown name is a fault. */
static const char *const partly_known[] = {"RunMetadata", "GraphDef", "NodeDef", "AttrValue",
                                           "ListValue"};

static __attribute__((format(printf, 2, 3))) bool fail(struct proto_reading *reading,
                                                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reading->fault, sizeof(reading->fault),
              reading->at >= reading->size ? "the text is cut short" : format, arguments);
    va_end(arguments);
    return false;
}

static const char *skip_blanks(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r\n\f\v");
        if (*text == '#')
            text += strcspn(text, "\r\n");
        else if (*text == *DEBUG_MARK && strncmp(text, DEBUG_MARK, strlen(DEBUG_MARK)) == 0)
            text += strcspn(text, " \t\r\n");
        else
            return text;
    }
}

size_t proto_first_word(const char *text, const char **word)
{
    return strspn(*word = skip_blanks(text), WORD_CHARACTERS);
}

static char peek(struct proto_reading *reading)
{
    reading->at = skip_blanks(reading->bytes + reading->at) - reading->bytes;
    return reading->bytes[reading->at];
}

static bool take(struct proto_reading *reading, char wanted)
{
    bool is_there = peek(reading) == wanted;
    reading->at += is_there;
    return is_there;
}

static bool read_word(struct proto_reading *reading, char word[LONGEST_WORD + 1])
{
    peek(reading);
    const char *start = reading->bytes + reading->at;
    size_t length = strspn(start, WORD_CHARACTERS);
    if (length > LONGEST_WORD)
        length = 0;
    *(char *)mempcpy(word, start, length) = '\0';
    reading->at += length;
    return length;
}

static uint32_t read_digits(struct proto_reading *reading, int base, int most)
{
    char digits[9] = "";
    for (int i = 0; i < most; i++) {
        char next = reading->bytes[reading->at];
        if (base == 16 ? !isxdigit((uint8_t)next) : next < '0' || next > '7')
            break;
        digits[i] = reading->bytes[reading->at++];
    }
    return strtoul(digits, NULL, base);
}

static void grow_by_code_point(struct obstack *arena, uint32_t point)
{
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    obstack_1grow(arena, following ? 0xff80 >> following | point >> 6 * following : point);
    while (following--)
        obstack_1grow(arena, 0x80 | (point >> 6 * following & 0x3f));
}

static bool read_escape(struct proto_reading *reading)
{
    static const char written[] = "abfnrtv\\'\"?", meant[] = "\a\b\f\n\r\t\v\\'\"?";
    char next = reading->bytes[reading->at];
    if (!next || !(strchr("01234567xXuU", next) || strchr(written, next)))
        return false;
    reading->at += !isdigit((uint8_t)next);
    if (next == 'u' || next == 'U') {
        grow_by_code_point(reading->arena, read_digits(reading, 16, next == 'u' ? 4 : 8));
        return true;
    }
    uint32_t byte = isdigit((uint8_t)next) ? read_digits(reading, 8, 3)
                    : tolower(next) == 'x' ? read_digits(reading, 16, 2)
                                           : (uint8_t)meant[strchr(written, next) - written];
    obstack_1grow(reading->arena, byte);
    return true;
}

/* Strings side by side are one. `field` is NULL for one that is passed over. */
static bool read_string(struct proto_reading *reading, ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field)
{
    bool is_sound = true;
    for (char quote, next; is_sound && ((quote = peek(reading)) == '"' || quote == '\'');) {
        for (reading->at++; is_sound && (next = reading->bytes[reading->at]) != quote;) {
            is_sound = next && next != '\n';
            reading->at += is_sound;
            if (next == '\\')
                is_sound = read_escape(reading);
            else
                obstack_1grow(reading->arena, next);
        }
        reading->at += is_sound;
    }
    size_t length = obstack_object_size(reading->arena);
    char *bytes = obstack_finish(reading->arena);
    if (field)
        message_put_bytes(reading->arena, message, field, bytes, length);
    else
        obstack_free(reading->arena, bytes);
    return is_sound || fail(reading, "a string has no end, or an unknown escape");
}

/* No figure depends on a tensor's type, so one that is newer than our list passes as unknown. */
static uint64_t enum_value(const ProtobufCEnumDescriptor *type, char *word)
{
    size_t length = strlen(word), suffix = strlen(REFERENCE_SUFFIX);
    bool is_reference = length > suffix && strcmp(word + length - suffix, REFERENCE_SUFFIX) == 0;
    word[length - (is_reference ? suffix : 0)] = '\0';
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value_by_name(type, word);
    return value ? value->value + (is_reference ? REFERENCE_OFFSET : 0) : 0;
}

static bool fits(const ProtobufCFieldDescriptor *field, uint64_t value, bool is_negative)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
        return true;
    case PROTOBUF_C_TYPE_UINT64:
        return !is_negative;
    case PROTOBUF_C_TYPE_UINT32:
        return value <= UINT32_MAX;
    default:
        return (int64_t)value == (int32_t)value;
    }
}

static bool read_number(struct proto_reading *reading, ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field)
{
    char word[LONGEST_WORD + 1], *end;
    if (!read_word(reading, word))
        return fail(reading, "%s has no value", field->name);
    errno = 0;
    uint64_t value = field->type == PROTOBUF_C_TYPE_UINT64 ? strtoull(word, &end, 0)
                                                           : (uint64_t)strtoll(word, &end, 0);
    bool is_true = strcasecmp(word, "true") == 0 || strcmp(word, "t") == 0;
    if (field->type == PROTOBUF_C_TYPE_ENUM && isalpha((uint8_t)*word))
        value = enum_value(field->descriptor, word);
    else if (field->type == PROTOBUF_C_TYPE_BOOL &&
             (is_true || strcasecmp(word, "false") == 0 || strcmp(word, "f") == 0))
        value = is_true;
    else if (*end || errno)
        return fail(reading, "%s takes a whole number, not %s", field->name, word);
    if (!fits(field, value, *word == '-'))
        return fail(reading, "%s cannot hold %s", field->name, word);
    message_put_number(reading->arena, message, field, value);
    return true;
}

/* This does not recurse, since an unknown field may nest to any depth. */
static bool skip_value(struct proto_reading *reading)
{
    int64_t depth = 0;
    do {
        char next = peek(reading), word[LONGEST_WORD + 1];
        if (next == '"' || next == '\'') {
            if (!read_string(reading, NULL, NULL))
                return false;
        } else if (next && strchr(depth ? "{<[]>}:,;/" : "{<[", next)) {
            depth += (strchr("{<[", next) != NULL) - (strchr("]>}", next) != NULL);
            reading->at++;
        } else if (!read_word(reading, word)) {
            return fail(reading, "a value was expected");
        }
    } while (depth);
    return true;
}

static bool read_fields(struct proto_reading *reading, ProtobufCMessage *message, char closer);

static bool read_value(struct proto_reading *reading, ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field)
{
    char next = peek(reading);
    if (message_is_full(message, field))
        return fail(reading, MESSAGE_LIST_IS_FULL " in %s", message->descriptor->short_name);
    if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES)
        return next == '"' || next == '\'' ? read_string(reading, message, field)
                                           : fail(reading, "%s takes a string", field->name);
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        return read_number(reading, message, field);
    if (!take(reading, '{') && !take(reading, '<'))
        return fail(reading, "%s takes braces", field->name);
    return read_fields(reading, message_put_child(reading->arena, message, field),
                       next == '{' ? '}' : '>');
}

static bool read_values(struct proto_reading *reading, ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field)
{
    if (field->label != PROTOBUF_C_LABEL_REPEATED || !take(reading, '['))
        return read_value(reading, message, field);
    for (bool is_first = true; !take(reading, ']'); is_first = false) {
        if (!is_first && !take(reading, ','))
            return fail(reading, "a comma or a closing bracket was expected");
        if (!read_value(reading, message, field))
            return false;
    }
    return true;
}

static bool is_partly_known(const ProtobufCMessageDescriptor *type)
{
    for (size_t i = 0; i < sizeof(partly_known) / sizeof(*partly_known); i++) {
        if (strcmp(type->short_name, partly_known[i]) == 0)
            return true;
    }
    return false;
}

static const ProtobufCFieldDescriptor *find_field(const ProtobufCMessageDescriptor *type,
                                                  const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(type, name);
    return field || strncmp(name, OLD_PREFIX, strlen(OLD_PREFIX)) != 0
               ? field
               : protobuf_c_message_descriptor_get_field_by_name(type, name + strlen(OLD_PREFIX));
}

static bool read_fields(struct proto_reading *reading, ProtobufCMessage *message, char closer)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    uint64_t given = 0; /* a bit for each field that is not repeated */
    while (closer ? !take(reading, closer) : peek(reading) || reading->at < reading->size) {
        char name[LONGEST_WORD + 1];
        if (!read_word(reading, name))
            return fail(reading, "a field of %s was expected", type->short_name);
        const ProtobufCFieldDescriptor *field = find_field(type, name);
        if (!field && !is_partly_known(type))
            return fail(reading, "%s has no field %s", type->short_name, name);
        /* Two steps printed one after the other must not merge into one. */
        uint64_t bit = field && field->label != PROTOBUF_C_LABEL_REPEATED
                           ? UINT64_C(1) << (field - type->fields)
                           : 0;
        if (given & bit)
            return fail(reading, "%s is given twice", name);
        given |= bit;
        take(reading, ':');
        if (!(field ? read_values(reading, message, field) : skip_value(reading)))
            return false;
        reading->fields_read += field != NULL;
        if (!take(reading, ','))
            take(reading, ';');
    }
    return true;
}

bool proto_read_text(struct proto_reading *reading, ProtobufCMessage *message, bool is_in_braces)
{
    if (is_in_braces && !take(reading, '{'))
        return fail(reading, "a brace was expected");
    return read_fields(reading, message, is_in_braces ? '}' : '\0');
}
