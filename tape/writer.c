#include "tape/writer.h"

#include "tape/allowance.h"
#include "tape/folder.h"
#include "tape/names.h"
#include "tape/process.h"
#include "tape/rings.h"
#include "tape/storage.h"
#include "tape/warnings.h"

#include <dirent.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    IDLE_DRAINS_PER_WATERMARK = 25,
    DRAINS_PER_LOOK_AT_ALLOWANCE = 5,
    /* A smaller change of the allowance is not worth measuring the folder for. */
    NOTABLE_FRACTION = 64,
    SEGMENTS_PER_TAPE = 16,
    LARGEST_SEGMENT = 8 << 20,
};

static _Atomic uint32_t current_segment;

static int64_t size_beside(const struct tape_writer *writer, const char *name)
{
    char path[PATH_MAX];
    if (writer->is_spooled || tape_path(path, "%s/%s", writer->folder, name))
        return 0;
    return tape_file_size(path);
}

static int64_t size_of_row_files(const struct tape_writer *writer)
{
    DIR *folder = writer->is_spooled ? NULL : opendir(writer->folder);
    int64_t size = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *suffix = strchr(entry->d_name, '.');
        if (suffix && strcmp(suffix, TAPE_ROWS_SUFFIX) == 0)
            size += size_beside(writer, entry->d_name);
    }
    if (folder)
        closedir(folder);
    return size;
}

/* The tape makes way for the rows of steps, the digest and the live blocks of a checkpoint. A
 * checkpoint is there twice while it is being replaced. */
static void set_limit(struct tape_writer *writer)
{
    int64_t share = tape_share_for_segments(writer->max_size);
    int64_t taken = size_of_row_files(writer) + size_beside(writer, TAPE_DIGEST_FILE) +
                    2 * size_beside(writer, TAPE_CHECKPOINT_FILE);
    tape_segments_limit(writer->segments, taken < share / 2 ? share - taken : share / 2);
}

static int64_t allowed_size(const struct tape_writer *writer)
{
    const struct tape_options *options = &writer->settings->options;
    return tape_keeps_to_a_tenth(options->min_free)
               ? tape_allowed_size(options->max_size, tape_allowance_now(writer->segments_folder))
               : options->max_size;
}

static int64_t segment_size(const struct tape_writer *writer)
{
    int64_t size = tape_share_for_segments(writer->max_size) / SEGMENTS_PER_TAPE;
    return size < LARGEST_SEGMENT ? size : LARGEST_SEGMENT;
}

/* Not left to the warden, which a stalled run folder can hold up while a spool fills. */
static void follow_allowance(struct tape_writer *writer)
{
    if (writer->drains_until_allowance-- > 0)
        return;
    int64_t allowed = allowed_size(writer);
    /* The follower's first allowance is wanted soon, since the one before it is small. */
    writer->drains_until_allowance =
        allowed < writer->settings->options.max_size && writer->found_records
            ? 0
            : DRAINS_PER_LOOK_AT_ALLOWANCE;
    if (llabs(allowed - writer->max_size) > allowed / NOTABLE_FRACTION) {
        writer->max_size = allowed;
        tape_segments_resize(writer->segments, segment_size(writer));
        set_limit(writer);
    }
}

static int start_segments(struct tape_writer *writer, const char *folder,
                          const struct tape_record *identity)
{
    tape_path(writer->segments_folder, "%s", folder);
    writer->max_size = allowed_size(writer);
    tape_segments_destroy(writer->segments);
    writer->segments = tape_segments_create(folder, identity, segment_size(writer));
    if (!writer->segments)
        return -ENOMEM;
    set_limit(writer);
    return tape_segments_flush(writer->segments);
}

int tape_writer_open(struct tape_writer *writer, const struct tape_writer_settings *settings,
                     const struct tape_record *identity)
{
    *writer = (struct tape_writer){.settings = settings};
    int error = tape_create_folder(writer->folder, settings->run_folder);
    if (error)
        return error;
    const char *spool = tape_choose_spool(settings->run_folder, settings->spool);
    char spooled[PATH_MAX];
    error = spool ? tape_create_spool(spooled, writer->folder, spool) : 0;
    if (error)
        tape_warn("cannot write to the --spool folder: %s; recording to the run folder instead",
                  strerror(-error));
    writer->is_spooled = spool && !error;

    /* With a spool too, so that other hosts can tell whose tape this is. */
    error = start_segments(writer, writer->folder, identity);
    return !error && writer->is_spooled ? start_segments(writer, spooled, identity) : error;
}

static void on_thread(void *context, uint32_t thread, bool first_time)
{
    struct tape_writer *writer = context;
    writer->found_records = true;
    if (!first_time)
        return;
    char name[TAPE_THREAD_NAME_SIZE];
    tape_thread_name(name, thread);
    struct tape_record record = {TAPE_THREAD_NAME, thread, .text = {tape_intern_string(name)}};
    tape_segments_add(writer->segments, &record);
}

/* A later record of the same source or device replaces the earlier one. */
static void remember(struct tape_writer *writer, const struct tape_record *record)
{
    int i = 0;
    while (i < writer->lasting_count &&
           (writer->lasting[i].kind != record->kind ||
            (record->kind != TAPE_OPS && writer->lasting[i].field[0] != record->field[0])))
        i++;
    if (i == TAPE_MAX_LASTING_RECORDS)
        return;
    writer->lasting_count += i == writer->lasting_count;
    memcpy(&writer->lasting[i], record, tape_record_words(record->kind) * sizeof(int64_t));
}

static void on_record(void *context, const struct tape_record *record)
{
    struct tape_writer *writer = context;
    if (record->kind == TAPE_SOURCE || record->kind == TAPE_DEVICE || record->kind == TAPE_OPS)
        remember(writer, record);
    tape_segments_add(writer->segments, record);
}

/* As of the watermark, so that whatever has changed since comes later in time. */
static void restate_lasting(struct tape_writer *writer, int64_t watermark)
{
    for (int i = 0; i < writer->lasting_count; i++) {
        struct tape_record record = writer->lasting[i];
        record.thread = 0;
        if (record.time < watermark) {
            record.time = watermark;
            tape_segments_add(writer->segments, &record);
        }
    }
}

static void restate_peaks(struct tape_writer *writer)
{
    struct tape_record record = {.kind = TAPE_PEAK};
    for (int64_t device = 0; writer->settings->read_peak(device, &record.peak); device++) {
        record.time = tape_now();
        if (record.peak.allocated)
            tape_segments_add(writer->segments, &record);
    }
}

static void add_loss(struct tape_writer *writer, const char *cause, int64_t count)
{
    if (!count)
        return;
    struct tape_record record = {TAPE_LOSS, .loss = {tape_intern_string(cause), count}};
    tape_segments_add(writer->segments, &record);
    writer->found_records = true;
}

/* Returns the watermark. */
static int64_t add_what_waits(struct tape_writer *writer)
{
    writer->found_records = false;
    int64_t watermark = tape_rings_drain(&(struct tape_drain){on_thread, on_record, writer});
    int64_t dropped = tape_rings_take_dropped();
    add_loss(writer, "host_records_dropped", dropped);
    add_loss(writer, "names_over_limit", tape_names_take_overflows());

    uint32_t segment = tape_segments_index(writer->segments);
    current_segment = segment;
    if (segment != writer->restated_segment) {
        set_limit(writer);
        restate_lasting(writer, watermark);
    }
    if (segment != writer->restated_segment || dropped)
        restate_peaks(writer);
    writer->restated_segment = segment;
    return watermark;
}

int tape_writer_drain(struct tape_writer *writer)
{
    follow_allowance(writer);
    int64_t watermark = add_what_waits(writer);
    writer->idle_drains =
        writer->found_records ? 0 : writer->idle_drains % IDLE_DRAINS_PER_WATERMARK + 1;
    if (writer->idle_drains > 1 && !tape_segments_are_over_limit(writer->segments))
        return 0;
    tape_segments_add(writer->segments, &(struct tape_record){TAPE_WATERMARK, .time = watermark});
    return tape_segments_flush(writer->segments);
}

int tape_writer_end(struct tape_writer *writer, enum tape_end_reason reason)
{
    add_what_waits(writer);
    tape_segments_add(writer->segments,
                      &(struct tape_record){TAPE_END, .time = tape_now(), .end = {reason}});
    return tape_segments_flush(writer->segments);
}

void tape_writer_close(struct tape_writer *writer)
{
    tape_segments_destroy(writer->segments);
    writer->segments = NULL;
}

uint32_t tape_writer_segment(void)
{
    return current_segment;
}
