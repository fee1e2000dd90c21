/* Usage: sweep FORMATS-FOLDER SCRATCH-FOLDER [--all]
 *
 * Gives each field of each kind of record in the stored runs an absurd value in turn, with sound
 * checksums, and runs reading commands. That finds a field which is trusted as an index or a count
 * far sooner than chance does. The last line that it prints names the field. */
#include "cli/format/json.h"
#include "tape/chunk_reader.h"
#include "tape/folder.h"
#include "tests/fuzz/commands.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define TAPE "run/" TAPE_FOLDER_PREFIX "0/"
#define SEGMENT "000000" TAPE_SEGMENT_SUFFIX

enum {
    HANG_SECONDS = 120,
    TIME = -1 /* for a field */
};

/* Without --all, only the first. */
static const int64_t values[] = {INT64_MIN, -2, 0, INT64_C(1) << 40, INT64_MAX};
static bool tries_all;

static const struct source {
    const char *pattern, *magic;
    const char *beside[2]; /* files that go with it, from its folder */
} sources[] = {
    {"v*/*/tape-*/" SEGMENT, CHUNK_TAPE_MAGIC, {NULL}},
    {"v*/*/tape-*/" TAPE_DIGEST_FILE, CHUNK_DIGEST_MAGIC, {NULL}},
    {"v*/*/*/" TAPE_CHECKPOINT_FILE, CHUNK_DIGEST_MAGIC, {TAPE_DIGEST_FILE, "../tape-*/" SEGMENT}},
};

/* It is made to every second record of the kind, so that they also disagree with one another. */
struct change {
    uint32_t kind;
    int field;
    int64_t value;
    int64_t seen;
};

/* How many fields of each kind are in use, plus one; 0 for a kind that has not come. */
typedef int usage[UINT8_MAX + 1];

static size_t change_records(struct codec_input *in, uint8_t *raw, struct change *change,
                             usage used)
{
    static struct codec reading, writing;
    reading = writing = (struct codec){0};
    uint8_t *out = raw;
    for (struct tape_record record; codec_get_record(&reading, in, &record);) {
        for (int i = TIME; i < TAPE_MAX_FIELDS; i++)
            used[record.kind] =
                i == TIME || record.field[i] ? MAX(used[record.kind], i + 2) : used[record.kind];
        if (record.kind == change->kind && change->seen++ % 2 == 0)
            *(change->field == TIME ? &record.time : &record.field[change->field]) = change->value;
        out = codec_put_record(&writing, out, record.kind, record.time, record.field,
                               TAPE_MAX_FIELDS);
    }
    return out - raw;
}

static void copy(const char *path, const char *magic, struct change change, usage used)
{
    static uint8_t raw[CHUNK_MAX_RAW], packed[CHUNK_MAX_PACKED];
    struct chunk_reader reader;
    if (chunk_reader_open(&reader, path, magic, UINT32_MAX))
        fail("cannot read %s", path);
    char *target = must_format(TAPE "%s", basename(path));
    int fd = open(target, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    struct chunk_file_header header = chunk_file_header(magic, reader.version);
    int error = chunk_write(fd, &header, sizeof(header));
    ZSTD_CCtx *compressor = must_have(ZSTD_createCCtx());
    struct codec_input in;
    for (int type; !error && (type = chunk_reader_next(&reader, &in)) > 0;) {
        size_t size = in.end - in.next;
        memcpy(raw, in.next, size);
        size = type == CHUNK_RECORDS ? change_records(&in, raw, &change, used) : size;
        error = chunk_write(fd, packed, chunk_pack(compressor, type, raw, size, packed));
    }
    if (error || close(fd) != 0)
        fail("cannot write %s", target);
    ZSTD_freeCCtx(compressor);
    chunk_reader_close(&reader);
    free(target);
}

static void copy_beside(const char *path, const char *name)
{
    char *pattern = must_format("%.*s%s", (int)(basename(path) - path), path, name);
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        fail("there is no %s", pattern);
    size_t size;
    void *data = read_file(found.gl_pathv[0], &size);
    char *target = must_format(TAPE "%s", basename(name));
    write_file(target, data, size);
    free(target);
    free(data);
    globfree(&found);
    free(pattern);
}

static void lay_out(const struct source *source, const char *path, struct change change, usage used)
{
    clear_scratch();
    tape_create_parents(TAPE);
    copy(path, source->magic, change, used);
    for (size_t i = 0; i < COUNT_OF(source->beside) && source->beside[i]; i++)
        copy_beside(path, source->beside[i]);
}

static void try(const struct source *source, const char *path, struct change change)
{
    dprintf(STDOUT_FILENO, "%s: kind %u, field %d as %lld\n", path, change.kind, change.field,
            (long long)change.value);
    alarm(HANG_SECONDS);
    lay_out(source, path, change, (usage){0});
    run_many_commands("run", tries_all);
}

/* Each field is tried in the first file that uses it. Only a tape's records have a time. */
static void sweep_file(const struct source *source, const char *path, usage tried)
{
    usage used = {0};
    lay_out(source, path, (struct change){0}, used);
    size_t count = tries_all ? COUNT_OF(values) : 1;
    bool has_times = strcmp(source->magic, CHUNK_TAPE_MAGIC) == 0;
    for (uint32_t kind = 1; kind <= UINT8_MAX; kind++) {
        for (; tried[kind] < used[kind]; tried[kind]++) {
            for (size_t i = 0; i < count && (tried[kind] || has_times); i++)
                try(source, path, (struct change){kind, TIME + tried[kind], values[i], 0});
        }
    }
}

static int by_size(const void *a, const void *b)
{
    struct stat x = {0}, y = {0};
    stat(*(char *const *)a, &x);
    stat(*(char *const *)b, &y);
    return ORDER(x.st_size, y.st_size);
}

int main(int argc, char **argv)
{
    char formats[PATH_MAX];
    if (argc < 3 || !realpath(argv[1], formats))
        fail("usage: sweep FORMATS-FOLDER SCRATCH-FOLDER [--all]");
    tries_all = argc > 3;
    enter_scratch(argv[2]);
    json_init();
    for (const struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
        char *pattern = must_format("%s/%s", formats, source->pattern);
        glob_t found;
        if (glob(pattern, 0, NULL, &found) != 0)
            fail("there is no %s", pattern);
        qsort(found.gl_pathv, found.gl_pathc, sizeof(char *), by_size);
        usage tried = {0};
        for (size_t i = 0; i < found.gl_pathc; i++)
            sweep_file(source, found.gl_pathv[i], tried);
        globfree(&found);
        free(pattern);
    }
    return 0;
}
