#include "tape/chunk.h"
#include "tape/codec.h"
#include "tape/folder.h"
#include "tape/names.h"
#include "tape/reader.h"
#include "tape/segments.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SEEDS = 3,
    CHUNKS = 5,
    MOST_PER_CHUNK = 8,
    MOST_RECORDS = CHUNKS * MOST_PER_CHUNK,
    ONE_SEGMENT = 1 << 20,
    TWO_CHUNKS = 400, /* or so */
};

static char folder[PATH_MAX];

/* Without the PROCESS that opens each segment, and the reader's own LOSS and GAP. */
struct contents {
    struct tape_record records[MOST_RECORDS + 1];
    int count, losses, status;
};

struct tape {
    struct contents contents;
    /* Each chunk of records, which ends its segment at that time. */
    struct {
        uint32_t segment;
        off_t start, end;
        int first, count;
    } chunks[CHUNKS];
};

static const char *segment(uint32_t index)
{
    static char path[PATH_MAX];
    assert_int_equal(tape_segment_path(path, folder, index), 0);
    return path;
}

static bool is_compared(uint32_t kind)
{
    return kind != TAPE_THREAD && kind != TAPE_PROCESS && kind != TAPE_LOSS && kind != TAPE_GAP;
}

static struct tape_record random_record(uint64_t *seed)
{
    static const int64_t numbers[] = {0, 0, 1, -1, 300, INT64_MIN, INT64_MAX};
    static const char *const names[] = {"", "add", "mm", "relu", "a/b", "\xff"};
    struct tape_record record = {0};
    while (!record.kind || !is_compared(record.kind))
        record.kind = pick(seed, TAPE_KIND_COUNT);
    record.thread = pick(seed, 3);
    record.time = pick(seed, 1 << 30);
    for (int i = 0; i < tape_layouts[record.kind].field_count; i++)
        record.field[i] =
            tape_layouts[record.kind].name_fields >> i & 1
                ? tape_intern_string(names[pick(seed, sizeof(names) / sizeof(*names))])
                : numbers[pick(seed, sizeof(numbers) / sizeof(*numbers))];
    return record;
}

/* By the headers, as docs/internals/formats.md has them. */
static void find_last_chunk(uint32_t index, off_t *start, off_t *end)
{
    int fd = open(segment(index), O_RDONLY);
    uint32_t words[6];
    for (*end = 16; pread(fd, words, sizeof(words), *end) > 0; *end += 24 + words[2])
        *start = *end;
    assert_int_equal(lseek(fd, 0, SEEK_END), *end);
    close(fd);
}

static void remove_segments(void)
{
    for (uint32_t index = 0; index < CHUNKS; index++)
        unlink(segment(index));
}

static struct tape write_tape(uint64_t seed, int64_t segment_bytes)
{
    remove_segments();
    struct tape tape = {0};
    struct contents *written = &tape.contents;
    struct tape_segments *segments = tape_segments_create(
        folder, &(struct tape_record){TAPE_PROCESS, .process.pid = 5}, segment_bytes);
    for (int i = 0; i < CHUNKS; i++) {
        tape.chunks[i].segment = tape_segments_index(segments);
        tape.chunks[i].first = written->count;
        tape.chunks[i].count = 1 + (int)pick(&seed, MOST_PER_CHUNK);
        for (int n = 0; n < tape.chunks[i].count; n++) {
            written->records[written->count] = random_record(&seed);
            tape_segments_add(segments, &written->records[written->count++]);
        }
        assert_int_equal(tape_segments_flush(segments), 0);
        find_last_chunk(tape.chunks[i].segment, &tape.chunks[i].start, &tape.chunks[i].end);
    }
    tape_segments_destroy(segments);
    return tape;
}

static tape_name on_name(void *context, const char *text, size_t length)
{
    (void)context;
    return tape_intern(text, length);
}

static void on_record(void *context, const struct tape_record *record)
{
    struct contents *contents = context;
    contents->losses += record->kind == TAPE_LOSS ? (int)record->loss.count : 0;
    assert_true(contents->count <= MOST_RECORDS);
    if (is_compared(record->kind))
        contents->records[contents->count++] = *record;
}

static struct contents read_tape(void)
{
    struct contents contents = {0};
    struct tape_reader *reader =
        tape_reader_open(folder, &(struct tape_visitor){on_name, on_record, &contents});
    while ((contents.status = tape_reader_next(reader)) > 0)
        continue;
    tape_reader_close(reader);
    return contents;
}

/* It reads as all that was written, names too, but for `count` records from the `first`. */
static void assert_reads_without(const struct tape *tape, int first, int count, int losses)
{
    struct contents read = read_tape();
    assert_int_equal(read.status, 0);
    assert_int_equal(read.losses, losses);
    assert_int_equal(read.count, tape->contents.count - count);
    for (int i = 0; i < read.count; i++)
        assert_memory_equal(&read.records[i], &tape->contents.records[i < first ? i : i + count],
                            sizeof(struct tape_record));
}

TEST(records_come_back_across_segments)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct tape tape = write_tape(seed, 1 + (int64_t)seed * 10);
        assert_reads_without(&tape, 0, 0, 0);
    }
}

TEST(a_segment_needs_none_before_it)
{
    struct tape tape = write_tape(0, 1);
    assert_int_equal(unlink(segment(0)), 0);
    assert_reads_without(&tape, 0, tape.chunks[0].count, 1);
}

/* A record is whole once its chunk is. */
TEST(a_tape_cut_at_any_byte_reads_up_to_its_last_whole_record)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct tape tape = write_tape(seed, seed ? TWO_CHUNKS : ONE_SEGMENT);
        for (int i = CHUNKS - 1; i >= 0; i--) {
            bool is_first = !i || tape.chunks[i - 1].segment != tape.chunks[i].segment;
            const char *path = segment(tape.chunks[i].segment);
            int first = tape.chunks[i].first;
            for (off_t size = tape.chunks[i].end;
                 size-- > (is_first ? 0 : tape.chunks[i - 1].end);) {
                assert_int_equal(truncate(path, size), 0);
                assert_reads_without(&tape, first, tape.contents.count - first, 0);
            }
            if (is_first)
                assert_int_equal(unlink(path), 0);
        }
    }
}

static void flip(uint32_t index, off_t at, uint8_t bits)
{
    int fd = open(segment(index), O_RDWR);
    uint8_t byte = 0;
    assert_int_equal(pread(fd, &byte, 1, at), 1);
    assert_int_equal(pwrite(fd, &(uint8_t){byte ^ bits}, 1, at), 1);
    close(fd);
}

/* The first segment's version cannot be told from that of a newer tape, which is refused. */
static bool looks_newer(uint32_t index, off_t at, uint8_t bits)
{
    off_t place = at - (off_t)offsetof(struct chunk_file_header, version);
    return !index && place >= 0 && place < 4 &&
           (TAPE_VERSION ^ (uint32_t)bits << 8 * place) > TAPE_VERSION;
}

TEST(a_flipped_byte_is_detected_and_costs_only_its_chunk)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct tape tape = write_tape(seed, seed ? TWO_CHUNKS : ONE_SEGMENT);
        uint64_t choices = seed;
        for (int i = 0; i < CHUNKS; i++) {
            uint32_t index = tape.chunks[i].segment;
            off_t at = i && tape.chunks[i - 1].segment == index ? tape.chunks[i - 1].end : 0;
            for (; at < tape.chunks[i].end; at++) {
                uint8_t bits = 1 + pick(&choices, 255);
                flip(index, at, bits);
                if (looks_newer(index, at, bits))
                    assert_int_equal(read_tape().status, -EPROTONOSUPPORT);
                else
                    assert_reads_without(&tape, tape.chunks[i].first,
                                         at < tape.chunks[i].start ? 0 : tape.chunks[i].count, 1);
                flip(index, at, bits);
            }
        }
    }
}

static void fill_with_zeros(uint32_t index, off_t size)
{
    assert_int_equal(truncate(segment(index), 0), 0);
    assert_int_equal(truncate(segment(index), size), 0);
}

/* As a power cut can leave a file. */
TEST(a_segment_of_zeros_costs_only_itself)
{
    for (uint32_t i = 0; i < CHUNKS; i++) {
        struct tape tape = write_tape(i, 1);
        fill_with_zeros(i, tape.chunks[i].end);
        assert_reads_without(&tape, tape.chunks[i].first, tape.chunks[i].count, 1);
    }
    fill_with_zeros(0, write_tape(0, ONE_SEGMENT).chunks[0].end);
    assert_int_equal(read_tape().status, -EBADMSG);
}

TEST(kinds_and_fields_of_a_later_writer_are_passed_over)
{
    static struct codec codec;
    static uint8_t raw[4 * CODEC_MAX_RECORD], packed[CHUNK_MAX_PACKED];
    int64_t fields[TAPE_MAX_FIELDS] = {[0] = 77, [TAPE_MAX_FIELDS - 1] = -1};
    uint8_t *end = codec_put_record(&codec, raw, 200, 5, fields, TAPE_MAX_FIELDS);
    end = codec_put_record(&codec, end, TAPE_SPAN_BEGIN, 6, fields, TAPE_MAX_FIELDS);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    int count = write_tape(0, ONE_SEGMENT).contents.count;
    int fd = open(segment(0), O_WRONLY | O_APPEND);
    assert_int_equal(chunk_write(fd, packed, chunk_pack(context, 9, raw, end - raw, packed)), 0);
    assert_int_equal(
        chunk_write(fd, packed, chunk_pack(context, CHUNK_RECORDS, raw, end - raw, packed)), 0);
    close(fd);
    ZSTD_freeCCtx(context);

    struct contents contents = read_tape();
    assert_int_equal(contents.count, count + 1);
    assert_int_equal(contents.losses, 0);
    assert_int_equal(contents.records[count].span_begin.id, 77);
}

static int create_folder(void **state)
{
    (void)state;
    strcpy(folder, "tape-XXXXXX");
    return !mkdtemp(folder);
}

static int remove_folder(void **state)
{
    (void)state;
    remove_segments();
    return rmdir(folder);
}

#define IN_A_FOLDER(test) cmocka_unit_test_setup_teardown(test, create_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_FOLDER(records_come_back_across_segments),
        IN_A_FOLDER(a_segment_needs_none_before_it),
        IN_A_FOLDER(a_tape_cut_at_any_byte_reads_up_to_its_last_whole_record),
        IN_A_FOLDER(a_flipped_byte_is_detected_and_costs_only_its_chunk),
        IN_A_FOLDER(a_segment_of_zeros_costs_only_itself),
        IN_A_FOLDER(kinds_and_fields_of_a_later_writer_are_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
