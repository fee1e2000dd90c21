/* Reads a digest or a checkpoint into a profile. digest.h has the interface. */
#include "profile/model/digest.h"
#include "profile/model/schema.h"
#include "tape/chunk_reader.h"
#include "tape/folder.h"

#include <errno.h>

static void truncate_table(struct profile *profile, int64_t kind, int64_t count)
{
    const struct table_schema *table = schema_find(profile_tables, kind);
    int64_t *rows = table && !table->is_single ? schema_rows(table, profile).members : NULL;
    if (IS_INDEX(count, rows))
        stbds_header(rows)->length = count;
}

static void add_state_row(struct checkpoint *read, const struct stored_row *stored)
{
    int64_t columns[TAPE_MAX_FIELDS];
    struct row_schema schema = state_row_schema(stored->kind, columns);
    arrput(read->state, (struct state_row){.kind = schema.kind});
    row_decode(&schema, stored, arrlast(read->state).field);
}

/* A kind that this build does not know is skipped. */
static void add_row(struct checkpoint *read, const struct stored_row *stored)
{
    struct profile *profile = read->profile;
    const struct table_schema *table;
    if (stored->kind == DIGEST_DETAIL)
        arrput(profile->kept, (struct detail){0});
    if (stored->kind >= STATE_FIRST_KIND)
        add_state_row(read, stored);
    else if (stored->kind == DIGEST_CHECKPOINT)
        read->digest_size = stored_field(stored, 0);
    else if (stored->kind == DIGEST_TRUNCATE)
        truncate_table(profile, stored_field(stored, 0), stored_field(stored, 1));
    else if (arrlen(profile->kept) && (table = schema_find(detail_tables, stored->kind)))
        schema_add_row(table, &arrlast(profile->kept), stored);
    else if ((table = schema_find(profile_tables, stored->kind)))
        schema_add_row(table, profile, stored);
}

static bool read_strings(struct profile *profile, struct codec_input *in)
{
    uint64_t id;
    const char *text;
    size_t length;
    while (codec_get_name(in, &id, &text, &length)) {
        if ((uint64_t)strings_add(&profile->strings, text, length) != id)
            return false;
    }
    return in->next == in->end;
}

/* `until` is an offset in the file, or one of these. */
enum {
    UNTIL_END = 0,
    UNTIL_KEPT_STEPS = -1 /* which follow all other rows */
};

static bool is_last(const struct stored_row *stored, int64_t until)
{
    return stored->kind == DIGEST_END ||
           (until == UNTIL_KEPT_STEPS && stored->kind == DIGEST_DETAIL);
}

/* Returns whether the file is sound as far as `until`. */
static bool read_chunks(struct chunk_reader *reader, struct checkpoint *read, int64_t until)
{
    struct codec *codec = must_calloc(1, sizeof(*codec));
    struct stored_row row = {0};
    bool is_sound = true;
    struct codec_input in;
    for (int type; is_sound && !is_last(&row, until) && reader->offset != until &&
                   (type = chunk_reader_next(reader, &in)) > 0;) {
        is_sound =
            !reader->damaged_chunks && (type != CHUNK_NAMES || read_strings(read->profile, &in));
        memset(codec, 0, sizeof(*codec));
        while (is_sound && type == CHUNK_RECORDS && in.next < in.end &&
               (is_sound = row_read(codec, &in, &row)) && !is_last(&row, until))
            add_row(read, &row);
    }
    free(codec);
    return is_sound && (until > 0 ? reader->offset == until : is_last(&row, until));
}

static int read_file(const char *name, struct checkpoint *read, int64_t until, struct error *error)
{
    char *path = must_format("%s/%s", read->profile->origin, name);
    struct chunk_reader reader;
    int status = chunk_reader_open(&reader, path, CHUNK_DIGEST_MAGIC, DIGEST_VERSION);
    if (status == -EPROTONOSUPPORT)
        error_set(error, status,
                  "%s: digest format %u is newer than this steptape, which reads up to %d; upgrade "
                  "steptape",
                  path, reader.version, DIGEST_VERSION);
    else if (status || !read_chunks(&reader, read, until))
        status = -ENODATA;
    read->version = reader.version;
    chunk_reader_close(&reader);
    free(path);
    return status;
}

/* Checks and migrates what has been read, and frees it if that or the reading has failed. */
static int finish(struct checkpoint *read, int status)
{
    if (!status && !schema_profile_is_sound(read->profile))
        status = -ENODATA;
    if (status) {
        profile_free(read->profile);
        arrfree(read->state);
        *read = (struct checkpoint){0};
    } else if (read->version == 1) {
        digest_migrate(read->profile);
    }
    return status;
}

static int read_digest(const char *tape_folder, int64_t until, struct profile **result,
                       struct error *error)
{
    struct checkpoint read = {.profile = profile_create(tape_folder)};
    int status = finish(&read, read_file(TAPE_DIGEST_FILE, &read, until, error));
    arrfree(read.state);
    *result = read.profile;
    return status;
}

int digest_read(const char *tape_folder, struct profile **result, struct error *error)
{
    return read_digest(tape_folder, UNTIL_END, result, error);
}

int digest_read_figures(const char *tape_folder, struct profile **result, struct error *error)
{
    return read_digest(tape_folder, UNTIL_KEPT_STEPS, result, error);
}

bool digest_read_checkpoint(const char *tape_folder, struct checkpoint *checkpoint)
{
    struct error error;
    *checkpoint = (struct checkpoint){.profile = profile_create(tape_folder)};
    bool is_read = !read_file(TAPE_CHECKPOINT_FILE, checkpoint, UNTIL_END, &error) &&
                   checkpoint->digest_size > 0 &&
                   !read_file(TAPE_DIGEST_FILE, checkpoint, checkpoint->digest_size, &error);
    return !finish(checkpoint, is_read ? 0 : -ENODATA);
}
