#include "tape/codec.h"

#include <string.h>

static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline bool get_varint(struct codec_input *in, uint64_t *value)
{
    if (in->next < in->end && *in->next < 0x80) {
        *value = *in->next++;
        return true;
    }
    *value = 0;
    for (unsigned shift = 0; shift < 64 && in->next < in->end; shift += 7) {
        uint8_t byte = *in->next++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Differences wrap, and are zigzag coded so that small negative ones stay short. */
static inline uint8_t *put_change(uint8_t *out, int64_t *last, int64_t value)
{
    uint64_t change = (uint64_t)value - (uint64_t)*last;
    *last = value;
    return put_varint(out, (change << 1) ^ (0 - (change >> 63)));
}

static inline bool get_change(struct codec_input *in, int64_t *last)
{
    uint64_t coded;
    if (!get_varint(in, &coded))
        return false;
    *last = (int64_t)((uint64_t)*last + ((coded >> 1) ^ (0 - (coded & 1))));
    return true;
}

uint8_t *codec_put_record(struct codec *codec, uint8_t *out, uint8_t kind, int64_t time,
                          const int64_t *fields, size_t field_count)
{
    int64_t *last = codec->fields[kind];
    uint32_t changed = 0;
    for (size_t i = 0; i < field_count; i++)
        changed |= (uint32_t)(fields[i] != last[i]) << i;

    *out++ = kind;
    out = put_change(out, &codec->time, time);
    out = put_varint(out, changed);
    for (; changed; changed &= changed - 1) {
        int i = __builtin_ctz(changed);
        out = put_change(out, &last[i], fields[i]);
    }
    return out;
}

static inline bool get_record(struct codec *codec, struct codec_input *in,
                              struct tape_record *record)
{
    if (in->next == in->end)
        return false;
    record->kind = *in->next++;
    int64_t *last = codec->fields[record->kind];
    uint64_t changed;
    if (!get_change(in, &codec->time) || !get_varint(in, &changed))
        return false;
    for (; changed; changed &= changed - 1) {
        int i = __builtin_ctzll(changed);
        int64_t unknown = 0;
        if (!get_change(in, i < TAPE_MAX_FIELDS ? &last[i] : &unknown))
            return false;
    }
    record->time = codec->time;
    memcpy(record->field, last, sizeof(record->field));
    return true;
}

bool codec_get_record(struct codec *codec, struct codec_input *in, struct tape_record *record)
{
    /* A copy stays in registers, since no store through a pointer can change it. */
    struct codec_input rest = *in;
    bool is_whole = get_record(codec, &rest, record);
    in->next = rest.next;
    return is_whole;
}

uint8_t *codec_put_name(uint8_t *out, uint64_t id, const char *text, size_t length)
{
    return mempcpy(put_varint(put_varint(out, id), length), text, length);
}

bool codec_get_name(struct codec_input *in, uint64_t *id, const char **text, size_t *length)
{
    uint64_t size;
    if (!get_varint(in, id) || !get_varint(in, &size) || size > (size_t)(in->end - in->next))
        return false;
    *text = (const char *)in->next;
    *length = size;
    in->next += size;
    return true;
}
