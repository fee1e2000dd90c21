/* Unpacks one chunk of a tape or digest, changes its records, names or bytes, and packs it again.
 * Plain mutation would hardly ever get past the checksums. */
#include "tape/chunk.h"
#include "tape/codec.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/pick.h"

enum {
    HIGHEST_KIND = 95, /* of those in checkpoints */
    MAX_EDITS = 6,
    LONGEST_RUN = 40,
};

static struct codec codec;
static uint8_t raw[CHUNK_MAX_RAW], packed[CHUNK_MAX_PACKED];

/* Mostly one that this kind uses. */
static int pick_field(const struct tape_record *record, uint64_t *seed)
{
    int used = TAPE_MAX_FIELDS;
    while (used && !record->field[used - 1])
        used--;
    return (int)pick(seed, MIN(used + 1 + pick(seed, 3), TAPE_MAX_FIELDS));
}

/* Each kind is as likely as any other, however few records it has. */
static int64_t pick_record(const struct tape_record *records, uint64_t *seed)
{
    int64_t count = arrlen(records), at = pick(seed, count);
    for (int tries = pick(seed, 2) ? 8 : 0; tries; tries--) {
        uint32_t kind = pick(seed, HIGHEST_KIND + 1);
        for (int64_t i = 0; i < count; i++) {
            if (records[(at + i) % count].kind == kind)
                return (at + i) % count;
        }
    }
    return at;
}

static void repeat_run(struct tape_record **records, int64_t at, int64_t length, uint64_t *seed)
{
    int64_t period = (*records)[at + length - 1].time - (*records)[at].time + 1;
    arrinsn(*records, at + length, length);
    for (int64_t i = at; i < at + length; i++) {
        (*records)[i + length] = (*records)[i];
        (*records)[i + length].time += pick(seed, 16) ? period : 0;
    }
}

static void edit(struct tape_record **records, uint64_t *seed)
{
    int64_t at = pick_record(*records, seed), left = arrlen(*records) - at;
    int64_t length = pick(seed, 2) ? 1 : 1 + pick(seed, MIN(left, LONGEST_RUN));
    struct tape_record *record = &(*records)[at], other = (*records)[pick_record(*records, seed)];
    int field = pick_field(record, seed);
    int64_t value = awkward_number(record->field[field], seed);
    switch (pick(seed, 12)) {
    case 0:
        arrdeln(*records, at, length);
        break;
    case 1:
        repeat_run(records, at, length, seed);
        break;
    case 2:
        other.time = record->time;
        other.kind = pick(seed, 2) ? other.kind
                                   : 1 + pick(seed, pick(seed, 2) ? TAPE_KIND_COUNT : HIGHEST_KIND);
        arrins(*records, at, other);
        break;
    case 3:
        record->time = pick(seed, 2) ? other.time : awkward_number(record->time, seed);
        break;
    case 4: /* time passes */
        value = INT64_C(1) << pick(seed, 44);
        for (int64_t i = 0; i < left; i++)
            record[i].time += value;
        break;
    case 5:
        record->field[field] = other.field[pick_field(&other, seed)];
        break;
    case 6: /* for sums that overflow, or that come to 0 */
        array_for_each (each, *records)
            each->field[field] = each->kind == record->kind ? value : each->field[field];
        break;
    default:
        record->field[field] = value;
    }
}

static size_t edit_records(size_t size, uint64_t *seed)
{
    struct tape_record *records = NULL, record = {0};
    memset(&codec, 0, sizeof(codec));
    for (struct codec_input in = {raw, raw + size}; codec_get_record(&codec, &in, &record);)
        arrput(records, record);
    for (int64_t edits = 1 + pick(seed, MAX_EDITS); edits && arrlen(records); edits--)
        edit(&records, seed);
    memset(&codec, 0, sizeof(codec));
    uint8_t *out = raw;
    array_for_each (each, records) {
        if (out <= raw + sizeof(raw) - CODEC_MAX_RECORD)
            out =
                codec_put_record(&codec, out, each->kind, each->time, each->field, TAPE_MAX_FIELDS);
    }
    arrfree(records);
    return out - raw;
}

static size_t edit_name(size_t size, uint64_t *seed)
{
    const uint8_t *wanted = raw + pick(seed, (int64_t)size), *start;
    struct codec_input in = {raw, raw + size};
    uint64_t id;
    const char *text;
    size_t length;
    do {
        start = in.next;
        if (!codec_get_name(&in, &id, &text, &length))
            return size;
    } while (in.next <= wanted);
    uint8_t changed[256], coded[sizeof(changed) + CODEC_NAME_OVERHEAD];
    length = MIN(length, sizeof(changed));
    length = LLVMFuzzerMutate(memcpy(changed, text, length), length, sizeof(changed));
    return replace(raw, size, sizeof(raw), start - raw, in.next - start, coded,
                   codec_put_name(coded, id, (const char *)changed, length) - coded);
}

/* Returns the place of a chunk that is whole, or `size`. Larger ones are more likely. */
static size_t pick_chunk(const uint8_t *data, size_t size, struct chunk_header *header,
                         uint64_t *seed)
{
    for (size_t at = pick(seed, (int64_t)size) + 1; at--;) {
        if (size - at < sizeof(*header) || memcmp(data + at, CHUNK_SYNC, sizeof(header->sync)) != 0)
            continue;
        memcpy(header, data + at, sizeof(*header));
        if (header->stored_size <= size - at - sizeof(*header))
            return at;
    }
    return size;
}

size_t mutate_chunks(uint8_t *data, size_t size, size_t room, uint64_t *seed)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor ? compressor : must_have(ZSTD_createCCtx());
    struct chunk_header header = {0};
    size_t at = pick_chunk(data, size, &header, seed);
    if (header.type == CHUNK_NAMES && pick(seed, 4)) /* they are large, and matter less */
        at = pick_chunk(data, size, &header, seed);
    size_t length = at == size ? 0
                               : ZSTD_decompress(raw, sizeof(raw), data + at + sizeof(header),
                                                 header.stored_size);
    if (!length || ZSTD_isError(length))
        return LLVMFuzzerMutate(data, size, room);
    length = !pick(seed, 10) ? LLVMFuzzerMutate(raw, length, MIN(length + 64, sizeof(raw)))
             : header.type == CHUNK_NAMES ? edit_name(length, seed)
                                          : edit_records(length, seed);
    return replace(data, size, room, at, sizeof(header) + header.stored_size, packed,
                   chunk_pack(compressor, header.type, raw, length, packed));
}
