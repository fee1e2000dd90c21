#include "profile/model/digest.h"
#include "profile/model/digest_tables.h"
#include "tape/chunk_reader.h"
#include "tape/folder.h"

#include <errno.h>

static void add_row(void *owner, const struct digest_table *tables, size_t table_count,
                    const struct tape_record *record)
{
    for (const struct digest_table *table = tables; table < tables + table_count; table++) {
        if (table->kind != record->kind)
            continue;
        size_t size = table->field_count * sizeof(int64_t);
        int64_t *rows = digest_rows(owner, table), index = arrlen(rows);
        rows = array_reach(rows, size, index);
        memcpy(rows + index * table->field_count, record->field, size);
        memcpy((char *)owner + table->offset, &rows, sizeof(rows));
    }
}

static void truncate_table(struct profile *profile, int64_t kind, int64_t count)
{
    for (size_t i = 0; i < COUNT_OF(profile_tables); i++) {
        int64_t *rows = digest_rows(profile, &profile_tables[i]);
        if (profile_tables[i].kind == kind && IS_INDEX(count, rows))
            stbds_header(rows)->length = count;
    }
}

static void add_record(struct checkpoint *read, const struct tape_record *record)
{
    struct profile *profile = read->profile;
    if (record->kind >= STATE_FIRST_KIND) {
        state_put(&read->state, record->kind, record->field);
    } else if (record->kind == DIGEST_CHECKPOINT) {
        read->digest_size = record->field[0];
    } else if (record->kind == DIGEST_TRUNCATE) {
        truncate_table(profile, record->field[0], record->field[1]);
    } else if (record->kind == DIGEST_RECORDING) {
        memcpy(&profile->recording, record->field, sizeof(profile->recording));
    } else if (record->kind == DIGEST_PROCESS) {
        memcpy(&profile->process, record->field, sizeof(profile->process));
        profile->process.input_kind = INPUT_TAPE;
    } else if (record->kind == DIGEST_MERGING) {
        memcpy(&profile->merging, record->field, sizeof(profile->merging));
    } else if (record->kind == DIGEST_TOTALS) {
        memcpy(&profile->totals, record->field, sizeof(profile->totals));
    } else if (record->kind == DIGEST_DETAIL) {
        arrput(profile->kept, (struct detail){0});
        memcpy(&arrlast(profile->kept).header, record->field, sizeof(struct detail_header));
    } else {
        add_row(profile, profile_tables, COUNT_OF(profile_tables), record);
        if (arrlen(profile->kept))
            add_row(&arrlast(profile->kept), detail_tables, COUNT_OF(detail_tables), record);
    }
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

/* For `until`, besides an offset. */
enum {
    UNTIL_END = 0,
    UNTIL_KEPT_STEPS = -1 /* which follow all other rows */
};

static bool is_last(const struct tape_record *record, int64_t until)
{
    return record->kind == DIGEST_END ||
           (until == UNTIL_KEPT_STEPS && record->kind == DIGEST_DETAIL);
}

/* Returns whether all is sound up to there. */
static bool read_chunks(struct chunk_reader *reader, struct checkpoint *read, int64_t until)
{
    struct codec *codec = must_calloc(1, sizeof(*codec));
    struct tape_record record = {0};
    bool is_sound = true;
    struct codec_input in;
    for (int type; is_sound && !is_last(&record, until) && reader->offset != until &&
                   (type = chunk_reader_next(reader, &in)) > 0;) {
        is_sound =
            !reader->damaged_chunks && (type != CHUNK_NAMES || read_strings(read->profile, &in));
        memset(codec, 0, sizeof(*codec));
        while (is_sound && type == CHUNK_RECORDS && in.next < in.end &&
               (is_sound = codec_get_record(codec, &in, &record)) && !is_last(&record, until))
            add_record(read, &record);
    }
    free(codec);
    return is_sound && (until > 0 ? reader->offset == until : is_last(&record, until));
}

/* The checks below let every other file follow an index without looking. */
#define IS_INDEX_OR_NONE(index, array) ((index) == NONE || IS_INDEX(index, array))

static bool detail_is_consistent(const struct profile *profile, const struct detail *detail)
{
    bool sound = IS_INDEX_OR_NONE(detail->header.row, profile->steps);
    array_for_each (span, detail->spans)
        sound &= IS_INDEX_OR_NONE(span->exec, detail->execs);
    array_for_each (exec, detail->execs)
        sound &= IS_INDEX(exec->node, profile->nodes);
    array_for_each (call, detail->calls)
        sound &= IS_INDEX_OR_NONE(call->exec, detail->execs);
    array_for_each (order, detail->orders)
        sound &= IS_INDEX(order->call, detail->calls);
    array_for_each (work, detail->work)
        sound &= IS_INDEX_OR_NONE(work->exec, detail->execs) &&
                 IS_INDEX_OR_NONE(work->call, detail->calls) && work->kind >= TAPE_KERNEL &&
                 work->kind <= TAPE_MEMSET;
    array_for_each (block, detail->blocks)
        sound &= IS_INDEX_OR_NONE(block->exec, detail->execs) &&
                 IS_INDEX_OR_NONE(block->node, profile->nodes) &&
                 block->bytes != INT64_MIN; /* a free, whose size would be negative too */
    array_for_each (holding, detail->holdings)
        sound &= IS_INDEX_OR_NONE(holding->node, profile->nodes);
    array_for_each (figures, detail->figures)
        sound &= IS_INDEX(figures->node, profile->nodes);
    return sound;
}

static bool has_its_devices(const struct profile *profile, const struct step *step)
{
    return step->first_device >= 0 && step->device_count >= 0 &&
           step->device_count <= arrlen(profile->step_devices) - step->first_device;
}

static bool is_serial(int64_t number)
{
    return number >= 0 && number < INT64_C(1) << MOST_GROUP_BITS;
}

/* Rows that have been merged must be in order, since they are found by bisection. */
static bool are_in_order(const struct profile *profile, const struct step *rows, bool are_steps)
{
    bool sound = true;
    int64_t count = 0;
    array_for_each (row, rows) {
        sound = sound && is_serial(row->serial) && is_serial(row->merged_count) &&
                is_serial(count += step_weight(row)) && !row->non_step == are_steps &&
                (profile->merging.until ? row == rows || row[-1].serial < row->serial
                                        : !row->merged_count);
    }
    return sound;
}

static bool merging_is_consistent(const struct profile *profile)
{
    const struct merging *merging = &profile->merging;
    bool sound = is_serial(merging->until) && is_serial(merging->next_file) &&
                 merging->group_bits >= 0 && merging->group_bits <= MOST_GROUP_BITS &&
                 are_in_order(profile, profile->steps, true) &&
                 are_in_order(profile, profile->non_steps, false);
    array_for_each (block, profile->row_blocks)
        sound &= is_serial(block->file) && is_serial(block->offset) && is_serial(block->size) &&
                 is_serial(block->first_serial) && is_serial(block->count) && block->start >= 0;
    int64_t count = 0;
    array_for_each (bin, profile->step_bins)
        sound = sound && is_serial(bin->count) && is_serial(count += bin->count) && bin->ns >= 0 &&
                bin->ns < INT64_MAX / 2;
    array_for_each (detail, profile->kept)
        sound &= !IS_INDEX(detail->header.row, profile->steps) ||
                 !profile->steps[detail->header.row].merged_count;
    return sound;
}

static bool is_consistent(const struct profile *profile)
{
    bool sound = arrlen(profile->nodes) > 0 && merging_is_consistent(profile);
    array_for_each (node, profile->nodes)
        sound &= IS_INDEX(node->scope, profile->nodes);
    array_for_each (step, profile->steps)
        sound &= has_its_devices(profile, step) && step->step_class >= CLASS_STEADY &&
                 step->step_class < CLASS_OUTSIDE;
    array_for_each (non_step, profile->non_steps)
        sound &= has_its_devices(profile, non_step);
    array_for_each (collective, profile->collectives)
        sound &= IS_INDEX(collective->node, profile->nodes);
    array_for_each (total, profile->collective_totals)
        sound &= IS_INDEX(total->node, profile->nodes);
    array_for_each (span, profile->open_spans)
        sound &= IS_INDEX(span->node, profile->nodes);
    array_for_each (launch, profile->unfinished_launches)
        sound &= IS_INDEX(launch->node, profile->nodes);
    array_for_each (figures, profile->node_totals)
        sound &= IS_INDEX(figures->node, profile->nodes);
    array_for_each (figures, profile->kernel_totals)
        sound &= IS_INDEX(figures->node, profile->nodes);
    array_for_each (total, profile->time_totals)
        sound &= time_total_is_sound(profile, total);
    array_for_each (total, profile->stall_totals)
        sound &= time_total_is_sound(profile, total);
    array_for_each (stall, profile->stalls)
        sound &= stall_is_sound(profile, stall);
    array_for_each (site, profile->sites)
        sound &= IS_INDEX(site->node, profile->nodes);
    array_for_each (snapshot, profile->snapshots)
        sound &= IS_INDEX(snapshot->site, profile->sites) ||
                 (snapshot->site == NONE && snapshot->purpose != SNAPSHOT_FAILURE);
    array_for_each (block, profile->held_blocks)
        sound &=
            IS_INDEX(block->site, profile->sites) && block->kind >= 0 && block->kind < KIND_COUNT;
    array_for_each (growth, profile->growth)
        sound &= IS_INDEX(growth->site, profile->sites);
    array_for_each (detail, profile->kept)
        sound &= detail_is_consistent(profile, detail);
    return sound;
}

static int read_file(const char *name, struct checkpoint *read, int64_t until, struct error *error)
{
    char *path = must_format("%s/%s", read->profile->origin, name);
    struct chunk_reader reader;
    int status = chunk_reader_open(&reader, path, CHUNK_DIGEST_MAGIC, DIGEST_VERSION);
    if (status == -EPROTONOSUPPORT)
        error_set(error, status,
                  "%s: digest format %u is newer than this steptape, which reads up to %d", path,
                  reader.version, DIGEST_VERSION);
    else if (status || !read_chunks(&reader, read, until))
        status = -ENODATA;
    read->version = reader.version;
    chunk_reader_close(&reader);
    free(path);
    return status;
}

static int read_digest(const char *tape_folder, int64_t until, struct profile **result,
                       struct error *error)
{
    struct checkpoint read = {.profile = profile_create(tape_folder)};
    int status = read_file(TAPE_DIGEST_FILE, &read, until, error);
    if (!status && !is_consistent(read.profile))
        status = -ENODATA;
    if (!status && read.version == 1)
        digest_migrate(read.profile);
    arrfree(read.state);
    if (status)
        profile_free(read.profile);
    *result = status ? NULL : read.profile;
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
    if (!read_file(TAPE_CHECKPOINT_FILE, checkpoint, UNTIL_END, &error) &&
        checkpoint->digest_size > 0 &&
        !read_file(TAPE_DIGEST_FILE, checkpoint, checkpoint->digest_size, &error) &&
        is_consistent(checkpoint->profile)) {
        if (checkpoint->version == 1)
            digest_migrate(checkpoint->profile);
        return true;
    }
    profile_free(checkpoint->profile);
    arrfree(checkpoint->state);
    *checkpoint = (struct checkpoint){0};
    return false;
}
