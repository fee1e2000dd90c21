/* This writes a message in protobuf's text format, without the fields that are zero or empty. */
#include "proto/formats.h"

#include <inttypes.h>
#include <string.h>

static void write_string(FILE *out, const char *text)
{
    fputc('"', out);
    for (const uint8_t *c = (const uint8_t *)text; *c; c++) {
        if (*c < ' ' || *c > '~')
            fprintf(out, "\\%03o", *c);
        else
            fprintf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    }
    fputc('"', out);
}

static void write_number(FILE *out, const ProtobufCFieldDescriptor *field, const void *member)
{
    bool is_wide = field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64;
    int64_t value = is_wide ? *(const int64_t *)member : *(const int32_t *)member;
    if (!value)
        return;
    const ProtobufCEnumValue *named =
        field->type == PROTOBUF_C_TYPE_ENUM
            ? protobuf_c_enum_descriptor_get_value(field->descriptor, (int)value)
            : NULL;
    if (named || field->type == PROTOBUF_C_TYPE_BOOL)
        fprintf(out, " %s: %s", field->name, named ? named->name : "true");
    else if (field->type == PROTOBUF_C_TYPE_UINT64)
        fprintf(out, " %s: %" PRIu64, field->name, (uint64_t)value);
    else
        fprintf(out, " %s: %" PRId64, field->name, value);
}

static void write_child(FILE *out, const ProtobufCFieldDescriptor *field,
                        const ProtobufCMessage *child)
{
    fprintf(out, " %s ", field->name);
    proto_write_text(out, child);
}

void proto_write_text(FILE *out, const ProtobufCMessage *message)
{
    fputc('{', out);
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *member = (const char *)message + field->offset, *pointer = NULL;
        if (field->type == PROTOBUF_C_TYPE_MESSAGE || field->type == PROTOBUF_C_TYPE_STRING)
            memcpy(&pointer, member, sizeof(pointer));
        else
            write_number(out, field, member);
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            size_t count = *(const size_t *)((const char *)message + field->quantifier_offset);
            for (size_t item = 0; pointer && item < count; item++)
                write_child(out, field, ((ProtobufCMessage *const *)pointer)[item]);
        } else if (pointer && field->type == PROTOBUF_C_TYPE_MESSAGE) {
            write_child(out, field, pointer);
        } else if (pointer && *(const char *)pointer) {
            fprintf(out, " %s: ", field->name);
            write_string(out, pointer);
        }
    }
    fputs(" }", out);
}
