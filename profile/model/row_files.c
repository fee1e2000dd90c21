#include "profile/model/row_files.h"

#include "profile/model/digest.h"
#include "profile/model/row_cache.h"
#include "profile/model/schema.h"
#include "tape/chunk_reader.h"
#include "tape/folder.h"
#include "tape/options.h"
#include "tape/storage.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    BLOCK_ROWS = 1024,
    FILES_PER_LIMIT = 32,
};

static char *path_of(const struct profile *profile, int64_t file)
{
    int64_t fd = map_get(&profile->row_cache->descriptors, file, NONE);
    return fd != NONE ? must_format("/proc/self/fd/%" PRId64, fd)
                      : must_format("%s/%06" PRId64 TAPE_ROWS_SUFFIX, profile->origin, file);
}

static int open_file(const struct profile *profile, int64_t file, int flags)
{
    char *path = path_of(profile, file);
    int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    free(path);
    return fd;
}

static void delete_file(const struct profile *profile, int64_t file)
{
    char *path = path_of(profile, file);
    unlink(path);
    free(path);
}

void row_files_hold(const struct profile *profile)
{
    struct map *descriptors = &profile->row_cache->descriptors;
    array_for_each (block, profile->row_blocks) {
        if (block > profile->row_blocks && block->file == block[-1].file)
            continue;
        int fd = map_get(descriptors, block->file, NONE) == NONE
                     ? open_file(profile, block->file, O_RDONLY)
                     : -1;
        if (fd >= 0)
            map_put(descriptors, block->file, fd);
    }
}

void row_files_release(const struct profile *profile)
{
    row_cache_clear(profile->row_cache, false);
}

/* A block has all its rows, and then the devices of each in turn. */
static bool decode(const struct profile *profile, struct codec_input in)
{
    struct row_cache *cache = profile->row_cache;
    const struct row_schema *steps = schema_of(DIGEST_STEPS);
    const struct row_schema *devices = schema_of(DIGEST_STEP_DEVICES);
    struct codec *codec = must_calloc(1, sizeof(*codec));
    for (struct stored_row stored = {0}; row_read(codec, &in, &stored);) {
        if (stored.kind == steps->kind)
            row_decode(steps, &stored, arraddnptr(cache->rows, 1));
        else if (!cache->has_devices)
            break;
        else if (stored.kind == devices->kind)
            row_decode(devices, &stored, arraddnptr(cache->devices, 1));
    }
    free(codec);
    int64_t next_device = 0;
    array_for_each (row, cache->rows) {
        row->first_device = ~next_device;
        row->device_count = cache->has_devices ? row->device_count : 0;
        if (row->device_count < 0 || row->device_count > arrlen(cache->devices) - next_device ||
            row->merged_count)
            return false;
        next_device += row->device_count;
    }
    return schema_rows_are_sound(steps, cache->rows, arrlen(cache->rows), profile, NULL) &&
           schema_rows_are_sound(devices, cache->devices, arrlen(cache->devices), profile, NULL);
}

/* The rows are compared, since a follower that starts afresh writes others to the same places. */
static bool cache_holds(const struct row_cache *cache, const struct row_block *block)
{
    return cache->rows && arrlen(cache->rows) == block->count &&
           cache->rows->serial == block->first_serial && cache->rows->start == block->start;
}

const struct step *row_files_read(const struct profile *profile, const struct row_block *block,
                                  enum row_parts parts)
{
    bool wants_devices = parts == ROWS_WITH_DEVICES;
    struct row_cache *cache = profile->row_cache;
    if (cache_holds(cache, block) && cache->has_devices >= wants_devices)
        return cache->rows;
    arrfree(cache->rows);
    arrfree(cache->devices);
    cache->has_devices = wants_devices;
    char *path = path_of(profile, block->file);
    struct chunk_reader reader;
    struct codec_input in;
    bool is_open = !chunk_reader_open(&reader, path, CHUNK_DIGEST_MAGIC, DIGEST_VERSION);
    reader.offset = block->offset;
    if (!is_open || chunk_reader_next(&reader, &in) != CHUNK_RECORDS || !decode(profile, in) ||
        !cache_holds(cache, block))
        arrfree(cache->rows);
    chunk_reader_close(&reader);
    free(path);
    return cache->rows;
}

static bool write_at(int fd, int64_t offset, const void *data, size_t size)
{
    return lseek(fd, offset, SEEK_SET) == offset && !chunk_write(fd, data, size);
}

/* Cuts off whatever a follower wrote there after its last checkpoint. */
static bool write_block(int fd, struct row_block *block, const uint8_t *packed)
{
    struct chunk_file_header header = chunk_file_header(CHUNK_DIGEST_MAGIC, DIGEST_VERSION);
    if (fd < 0 || ftruncate(fd, block->offset) != 0 ||
        (!block->offset && !write_at(fd, 0, &header, sizeof(header))))
        return false;
    block->offset = MAX(block->offset, (int64_t)sizeof(header));
    return write_at(fd, block->offset, packed, block->size);
}

static bool write_to_temporary_file(struct profile *profile, struct row_block *block,
                                    const uint8_t *packed)
{
    struct map *descriptors = &profile->row_cache->descriptors;
    int fd = (int)map_get(descriptors, TEMPORARY_ROW_FILE, NONE);
    if (fd < 0) {
        const char *folder = getenv("TMPDIR");
        char *path = must_format("%s/steptape-rows-XXXXXX", folder && *folder ? folder : "/tmp");
        if ((fd = mkostemp(path, O_CLOEXEC)) >= 0) {
            unlink(path);
            map_put(descriptors, TEMPORARY_ROW_FILE, fd);
        }
        free(path);
    }
    block->file = TEMPORARY_ROW_FILE;
    block->offset = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    return write_block(fd, block, packed);
}

static int64_t size_limit(const struct profile *profile)
{
    int64_t max_size = profile->recording.max_size;
    return max_size > 0 ? tape_share_for_rows(max_size) : INT64_MAX;
}

static void delete_oldest_file(struct profile *profile)
{
    const struct row_block *blocks = profile->row_blocks;
    int64_t count = 1;
    while (count < arrlen(blocks) && blocks[count].file == blocks->file)
        count++;
    delete_file(profile, blocks->file);
    arrdeln(profile->row_blocks, 0, count);
}

static int64_t stored_bytes(const struct profile *profile)
{
    int64_t bytes = 0;
    array_for_each (block, profile->row_blocks)
        bytes += block->size;
    return bytes;
}

void row_files_trim(struct profile *profile)
{
    while (profile->row_cache->destination == ROWS_TO_FOLDER &&
           stored_bytes(profile) > size_limit(profile))
        delete_oldest_file(profile);
}

static bool write_to_folder(struct profile *profile, struct row_block *block, const uint8_t *packed)
{
    if (block->size > size_limit(profile) ||
        tape_is_short_of_space(profile->origin, profile->recording.min_free))
        return false;
    while (stored_bytes(profile) > size_limit(profile) - block->size)
        delete_oldest_file(profile);
    const struct row_block *last =
        arrlen(profile->row_blocks) ? &arrlast(profile->row_blocks) : NULL;
    int fd = -1;
    if (last && last->offset + last->size < size_limit(profile) / FILES_PER_LIMIT) {
        block->offset = last->offset + last->size;
        fd = open_file(profile, block->file = last->file, O_WRONLY);
    }
    if (fd < 0) {
        block->offset = 0;
        block->file = profile->merging.next_file++;
        fd = open_file(profile, block->file, O_WRONLY | O_CREAT);
    }
    bool is_new = !block->offset, is_written = write_block(fd, block, packed);
    is_written &= fd >= 0 && close(fd) == 0;
    if (is_new && !is_written)
        delete_file(profile, block->file);
    return is_written;
}

static void store(struct profile *profile, struct row_block block, const uint8_t *packed)
{
    bool is_stored = profile->row_cache->destination == ROWS_TO_FOLDER
                         ? write_to_folder(profile, &block, packed)
                         : write_to_temporary_file(profile, &block, packed);
    if (is_stored)
        arrput(profile->row_blocks, block);
}

struct encoder {
    struct codec codec;
    struct row_encoder step, device;
    uint8_t raw[CHUNK_MAX_RAW], devices[CHUNK_MAX_RAW], packed[CHUNK_MAX_PACKED];
};

/* Encodes as many rows as a block holds, and counts them in it. Returns the raw size. */
static size_t encode(struct encoder *encoder, const struct profile *profile,
                     const struct step *const *rows, int64_t count, struct row_block *block)
{
    memset(&encoder->codec, 0, sizeof(encoder->codec));
    uint8_t *next_row = encoder->raw, *next_device = encoder->devices;
    for (; block->count < MIN(count, BLOCK_ROWS); block->count++) {
        struct step row = *rows[block->count];
        int64_t used = (next_row - encoder->raw) + (next_device - encoder->devices);
        if (used + encoder->step.most_bytes + row.device_count * encoder->device.most_bytes >
            CHUNK_MAX_RAW)
            break;
        step_for_each_device (device, profile, &row)
            next_device = row_encode(&encoder->device, &encoder->codec, next_device, device);
        row.first_device = 0;
        next_row = row_encode(&encoder->step, &encoder->codec, next_row, &row);
        block->lowest_number = MIN(block->lowest_number, row.number);
        block->highest_number = MAX(block->highest_number, row.number);
    }
    return (uint8_t *)mempcpy(next_row, encoder->devices, next_device - encoder->devices) -
           encoder->raw;
}

void row_files_add(struct profile *profile, const struct step *const *rows, int64_t count)
{
    if (profile->row_cache->destination == ROWS_TO_NOWHERE)
        return;
    struct encoder *encoder = must_malloc(sizeof(*encoder));
    row_encoder_init(&encoder->step, schema_of(DIGEST_STEPS));
    row_encoder_init(&encoder->device, schema_of(DIGEST_STEP_DEVICES));
    ZSTD_CCtx *compressor = must_have(ZSTD_createCCtx());
    for (int64_t at = 0; at < count;) {
        struct row_block block = {.first_serial = rows[at]->serial,
                                  .start = rows[at]->start,
                                  .lowest_number = INT64_MAX,
                                  .highest_number = INT64_MIN};
        size_t size = encode(encoder, profile, rows + at, count - at, &block);
        at += MAX(block.count, 1);
        block.until = rows[at]->start;
        block.size =
            (int64_t)chunk_pack(compressor, CHUNK_RECORDS, encoder->raw, size, encoder->packed);
        if (block.count && block.size)
            store(profile, block, encoder->packed);
    }
    ZSTD_freeCCtx(compressor);
    free(encoder);
}

static void delete_unlisted_files(const struct profile *profile)
{
    struct map listed = {0};
    array_for_each (block, profile->row_blocks)
        map_put(&listed, block->file, true);
    DIR *folder = opendir(profile->origin);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char *suffix;
        int64_t file = strtoll(entry->d_name, &suffix, 10);
        if (strcmp(suffix, TAPE_ROWS_SUFFIX) == 0 && file >= 0 && !map_get(&listed, file, false))
            delete_file(profile, file);
    }
    if (folder)
        closedir(folder);
    map_free(&listed);
}

void row_files_adopt(struct profile *profile)
{
    struct row_cache *cache = profile->row_cache;
    row_files_release(profile);
    delete_unlisted_files(profile);
    cache->destination = ROWS_TO_FOLDER;
    int temporary = (int)map_get(&cache->descriptors, TEMPORARY_ROW_FILE, NONE);
    struct row_block *blocks = profile->row_blocks;
    uint8_t *packed = must_malloc(CHUNK_MAX_PACKED);
    profile->row_blocks = NULL;
    array_for_each (block, blocks) {
        if (block->file != TEMPORARY_ROW_FILE)
            arrput(profile->row_blocks, *block);
        else if (pread(temporary, packed, block->size, block->offset) == block->size)
            store(profile, *block, packed);
    }
    free(packed);
    arrfree(blocks);
    row_cache_clear(cache, true);
}

void row_files_forgo(struct profile *profile)
{
    profile->row_cache->destination = ROWS_TO_NOWHERE;
}

void row_files_clear(struct profile *profile)
{
    row_cache_clear(profile->row_cache, true);
    while (profile->row_cache->destination == ROWS_TO_FOLDER && arrlen(profile->row_blocks))
        delete_oldest_file(profile);
    arrfree(profile->row_blocks);
}
