#include "tape/chunk.h"
#include "tape/codec.h"
#include "tape/folder.h"
#include "tape/names.h"
#include "tape/reader.h"
#include "tape/segments.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CHUNKS = 6,
    PER_CHUNK = 10,
    RECORDS = CHUNKS * PER_CHUNK,
    ONE_SEGMENT = 1 << 20
};

static char folder[PATH_MAX];

struct contents {
    struct tape_record spans[RECORDS + 1];
    int count, losses;
};

static struct tape_record nth_span(int n)
{
    struct tape_record record = {TAPE_SPAN_BEGIN, 100 + n % 3, .time = 1000 - n * 7};
    record.span_begin = (struct tape_span_begin){.id = n % 2 ? INT64_MIN : INT64_MAX,
                                                 .name = tape_intern_string(n % 2 ? "odd" : "even"),
                                                 .sequence = n};
    return record;
}

static void write_tape(int64_t segment_bytes)
{
    struct tape_segments *segments = tape_segments_create(
        folder, &(struct tape_record){TAPE_PROCESS, .process.pid = 5}, segment_bytes);
    for (int n = 0; n < RECORDS; n++) {
        struct tape_record record = nth_span(n);
        tape_segments_add(segments, &record);
        if ((n + 1) % PER_CHUNK == 0)
            assert_int_equal(tape_segments_flush(segments), 0);
    }
    tape_segments_destroy(segments);
}

static tape_name on_name(void *context, const char *text, size_t length)
{
    (void)context;
    return tape_intern(text, length);
}

static void on_record(void *context, const struct tape_record *record)
{
    struct contents *contents = context;
    contents->losses += record->kind == TAPE_LOSS;
    if (record->kind == TAPE_SPAN_BEGIN && contents->count <= RECORDS)
        contents->spans[contents->count++] = *record;
}

static struct contents read_tape(void)
{
    struct contents contents = {0};
    struct tape_reader *reader =
        tape_reader_open(folder, &(struct tape_visitor){on_name, on_record, &contents});
    int status;
    while ((status = tape_reader_next(reader)) > 0)
        continue;
    tape_reader_close(reader);
    assert_int_equal(status, 0);
    return contents;
}

static void assert_spans_from(const struct contents *contents, int first)
{
    for (int i = 0; i < contents->count; i++) {
        struct tape_record expected = nth_span(first + i);
        assert_memory_equal(&contents->spans[i], &expected,
                            tape_record_words(TAPE_SPAN_BEGIN) * sizeof(int64_t));
    }
}

static const char *segment(uint32_t index)
{
    static char path[PATH_MAX];
    assert_int_equal(tape_segment_path(path, folder, index), 0);
    return path;
}

TEST(records_come_back_across_segments)
{
    write_tape(1);
    struct contents contents = read_tape();
    assert_int_equal(contents.count, RECORDS);
    assert_int_equal(contents.losses, 0);
    assert_spans_from(&contents, 0);
}

TEST(a_segment_needs_none_before_it)
{
    write_tape(1);
    assert_int_equal(unlink(segment(0)), 0);
    struct contents contents = read_tape();
    assert_int_equal(contents.count, RECORDS - PER_CHUNK);
    assert_int_equal(contents.losses, 1);
    assert_spans_from(&contents, PER_CHUNK);
}

TEST(a_tape_cut_at_any_byte_gives_its_whole_chunks)
{
    write_tape(ONE_SEGMENT);
    int fd = open(segment(0), O_RDWR), expected = RECORDS, drops = 0;
    for (off_t size = lseek(fd, 0, SEEK_END); size >= 0; size--) {
        assert_int_equal(ftruncate(fd, size), 0);
        struct contents contents = read_tape();
        drops += contents.count != expected;
        expected -= contents.count != expected ? PER_CHUNK : 0;
        assert_int_equal(contents.count, expected);
        assert_int_equal(contents.losses, 0);
        assert_spans_from(&contents, 0);
    }
    assert_int_equal(drops, CHUNKS);
    close(fd);
}

TEST(a_flipped_byte_is_noticed_and_costs_at_most_its_chunk)
{
    write_tape(ONE_SEGMENT);
    int fd = open(segment(0), O_RDWR);
    uint8_t byte;
    for (off_t at = sizeof(struct chunk_file_header); pread(fd, &byte, 1, at) == 1; at++) {
        assert_int_equal(pwrite(fd, &(uint8_t){byte ^ 0x10}, 1, at), 1);
        struct contents contents = read_tape();
        assert_int_equal(contents.losses, 1);
        assert_true(contents.count >= RECORDS - PER_CHUNK);
        assert_int_equal(pwrite(fd, &byte, 1, at), 1);
    }
    close(fd);
}

TEST(kinds_and_fields_of_a_later_writer_are_passed_over)
{
    static struct codec codec;
    static uint8_t raw[4 * CODEC_MAX_RECORD], packed[CHUNK_MAX_PACKED];
    int64_t fields[TAPE_MAX_FIELDS] = {[0] = 77, [TAPE_MAX_FIELDS - 1] = -1};
    uint8_t *end = codec_put_record(&codec, raw, 200, 5, fields, TAPE_MAX_FIELDS);
    end = codec_put_record(&codec, end, TAPE_SPAN_BEGIN, 6, fields, TAPE_MAX_FIELDS);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    write_tape(ONE_SEGMENT);
    int fd = open(segment(0), O_WRONLY | O_APPEND);
    assert_int_equal(chunk_write(fd, packed, chunk_pack(context, 9, raw, end - raw, packed)), 0);
    assert_int_equal(
        chunk_write(fd, packed, chunk_pack(context, CHUNK_RECORDS, raw, end - raw, packed)), 0);
    close(fd);
    ZSTD_freeCCtx(context);

    struct contents contents = read_tape();
    assert_int_equal(contents.count, RECORDS + 1);
    assert_int_equal(contents.losses, 0);
    assert_int_equal(contents.spans[RECORDS].span_begin.id, 77);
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
    for (uint32_t index = 0; index <= CHUNKS; index++)
        unlink(segment(index));
    return rmdir(folder);
}

#define IN_A_FOLDER(test) cmocka_unit_test_setup_teardown(test, create_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_FOLDER(records_come_back_across_segments),
        IN_A_FOLDER(a_segment_needs_none_before_it),
        IN_A_FOLDER(a_tape_cut_at_any_byte_gives_its_whole_chunks),
        IN_A_FOLDER(a_flipped_byte_is_noticed_and_costs_at_most_its_chunk),
        IN_A_FOLDER(kinds_and_fields_of_a_later_writer_are_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
