#include "profile/inputs/tape/tape_input.h"

#include "profile/inputs/tape/held_records.h"
#include "profile/inputs/tape/rolled_tape.h"
#include "profile/model/digest.h"
#include "profile/model/row_files.h"
#include "profile/model/step_rows.h"
#include "profile/model/step_times.h"
#include "profile/reduce/order/record_filter.h"
#include "profile/reduce/reducer.h"
#include "tape/reader.h"
#include "tape/rings.h"
#include "tape/storage.h"

#include <errno.h>
#include <limits.h>

#define SHORTEST_CHECKPOINT_PERIOD_NS INT64_C(1000000000)
/* This is how long `run` gets to say how its job ended. */
#define WAIT_FOR_STATUS_NS INT64_C(200000000)

enum {
    CHUNKS_PER_ADVANCE = 64,
    /* Checkpoints write 250 KB a second, or 16 with a spool, unless the tape would roll first. */
    CHECKPOINT_NS_PER_BYTE = 4000,
    SPOOLED_CHECKPOINT_NS_PER_BYTE = 64000,
    SEGMENTS_PER_CHECKPOINT = 3,
};

/* This is saved in a checkpoint as STATE_INPUT. */
struct saved_input {
    int64_t first_segment;              /* with records from after the checkpoint's step */
    struct tape_position counted_until; /* the checkpoint has accumulating records up to here */
};

struct tape_input {
    enum tape_use use;
    struct profile *profile;
    struct reducer *reducer; /* NULL if the digest was whole */
    struct tape_reader *reader;
    struct held_records *held;
    struct digest_writer *digest;
    struct tape_process process;
    bool is_identified, is_spooled, is_out_of_reach, has_lost_start, needs_no_old_rows;
    enum tape_liveness liveness; /* just before the last read */
    int64_t gone_since;
    int64_t size_limit; /* 0 unless it replaces the tape's --max-size */
    struct progress progress;
    struct {
        int64_t total, segment, before_segment;
    } bytes; /* of what there was to read when this read began */

    struct saved_input resumed;
    int64_t newest_time;
    struct segment_end {
        int64_t segment, newest_time;
    } * segment_ends; /* since the last checkpoint */
    int64_t checkpoint_period, checkpoint_asked_at, checkpoint_asked_in_segment;
    bool awaits_checkpoint;
};

static tape_name on_name(void *context, const char *text, size_t length)
{
    return strings_add(&((struct tape_input *)context)->profile->strings, text, length);
}

static bool was_counted(const struct tape_input *input, const struct tape_record *record)
{
    if (tape_position_is_after(tape_reader_position(input->reader), input->resumed.counted_until))
        return false;
    /* Segments may have been deleted since the checkpoint, so that loss is counted anew. */
    return record->kind != TAPE_LOSS ||
           strcmp(profile_text(input->profile, record->loss.cause), TAPE_MISSING_SEGMENTS) != 0;
}

static void on_fetched(void *context, const struct tape_record *record)
{
    reducer_add(((struct tape_input *)context)->reducer, record);
}

static void on_record(void *context, const struct tape_record *record)
{
    struct tape_input *input = context;
    input->newest_time = MAX(input->newest_time, record->time);
    if (held_records_take(input->held, input->reader, record))
        return;
    if (!record_filter_accumulates(record) || !was_counted(input, record))
        reducer_add(input->reducer, record);
    /* Each segment opens with the size that the job was started with. */
    if (record->kind == TAPE_PROCESS && input->size_limit)
        input->profile->recording.max_size = input->size_limit;
}

static void on_checkpoint(void *context, int64_t time, struct state_row **state)
{
    struct tape_input *input = context;
    while (arrlen(input->segment_ends) && input->segment_ends->newest_time < time)
        arrdel(input->segment_ends, 0);
    struct tape_position at = tape_reader_position(input->reader);
    struct saved_input saved = {
        arrlen(input->segment_ends) ? input->segment_ends->segment : at.segment, at};
    state_put(state, STATE_INPUT, saved);
    input->awaits_checkpoint = false;
    if (input->digest &&
        !tape_is_short_of_space(input->profile->origin, input->profile->recording.min_free))
        input->checkpoint_period =
            digest_write_checkpoint(input->digest, input->profile, *state) *
            (input->is_spooled ? SPOOLED_CHECKPOINT_NS_PER_BYTE : CHECKPOINT_NS_PER_BYTE);
}

static void plan_checkpoint(struct tape_input *input)
{
    int64_t now = tape_now(), segment = tape_reader_position(input->reader).segment;
    if (!arrlen(input->segment_ends) || arrlast(input->segment_ends).segment != segment)
        arrput(input->segment_ends, (struct segment_end){.segment = segment});
    arrlast(input->segment_ends).newest_time = input->newest_time;
    bool is_due = !input->awaits_checkpoint &&
                  now - input->checkpoint_asked_at >=
                      MAX(input->checkpoint_period, SHORTEST_CHECKPOINT_PERIOD_NS);
    if (!is_due && segment - input->checkpoint_asked_in_segment < SEGMENTS_PER_CHECKPOINT)
        return;
    input->awaits_checkpoint = true;
    input->checkpoint_asked_at = now;
    input->checkpoint_asked_in_segment = segment;
    reducer_want_checkpoint(input->reducer, on_checkpoint, input);
}

static bool resume(struct tape_input *input, const char *folder,
                   const struct reduce_options *options)
{
    struct checkpoint checkpoint;
    if (!digest_read_checkpoint(folder, &checkpoint))
        return false;
    /* Rows of this version cannot be added to an older digest, so that is replaced at the end. */
    if (input->digest && checkpoint.version != DIGEST_VERSION) {
        digest_end(input->digest, NULL);
        input->digest = NULL;
        input->use = TAPE_MEND;
    }
    /* This must come before the reducer adds to the profile. */
    if (input->digest)
        digest_begin(input->digest, &checkpoint);
    input->profile = checkpoint.profile;
    input->size_limit = input->profile->recording.max_size;
    input->reducer = reducer_create(input->profile, options);
    bool is_sound = reducer_resume(input->reducer, checkpoint.state) &&
                    state_get(&arrlast(checkpoint.state), STATE_INPUT, &input->resumed);
    arrfree(checkpoint.state);
    if (!is_sound) {
        reducer_free(input->reducer);
        profile_free(input->profile);
    }
    return is_sound;
}

struct tape_input *tape_input_open(const char *folder, const struct reduce_options *options,
                                   enum tape_use use)
{
    struct tape_input *input = must_calloc(1, sizeof(*input));
    input->use = use;
    input->progress = options->progress;
    input->needs_no_old_rows = options->needs_no_old_rows;
    input->is_identified = tape_identify(folder, &input->process);
    input->liveness = TAPE_ELSEWHERE;
    input->digest = use == TAPE_FOLLOW ? digest_lock(folder) : NULL;
    struct error error;
    if ((use == TAPE_FOLLOW || use == TAPE_WATCH) && !digest_read(folder, &input->profile, &error))
        return input;

    enum tape_extent extent = tape_extent(folder);
    bool is_resumed = use != TAPE_REDO && resume(input, folder, options);
    if (!is_resumed) {
        if (input->digest)
            digest_begin(input->digest, NULL);
        input->profile = profile_create(folder);
        input->reducer = reducer_create(input->profile, options);
        input->has_lost_start = extent != TAPE_WHOLE;
    }
    if (input->digest)
        row_files_adopt(input->profile);
    else if (options->needs_no_old_rows)
        row_files_forgo(input->profile);
    /* A spool's first segment comes just after the one that identifies the tape. */
    char segments[PATH_MAX];
    input->is_spooled = tape_find_segments(segments, folder);
    input->is_out_of_reach =
        extent == TAPE_ABSENT &&
        (!input->is_identified || tape_liveness(&input->process) != TAPE_RUNNING);
    input->reader = tape_reader_open(input->is_out_of_reach ? folder : segments,
                                     &(struct tape_visitor){on_name, on_record, input});
    input->held = held_records_create(segments, &(struct tape_visitor){on_name, on_fetched, input},
                                      is_resumed ? input->profile->process.last_time : 0);
    if (input->reader && is_resumed)
        tape_reader_start_at(input->reader, MAX(input->resumed.first_segment, 0));
    return input;
}

void tape_input_limit_size(struct tape_input *input, int64_t bytes)
{
    bool is_lower = bytes < input->profile->recording.max_size;
    input->profile->recording.max_size = input->size_limit = bytes;
    if (is_lower)
        row_files_trim(input->profile);
}

int64_t tape_input_first_needed_segment(const char *folder)
{
    struct profile *profile;
    struct error error;
    int status = digest_read(folder, &profile, &error);
    if (!status) {
        profile_free(profile);
        return INT64_MAX;
    }
    struct checkpoint checkpoint;
    struct saved_input saved = {0};
    if (status != -ENODATA || !digest_read_checkpoint(folder, &checkpoint))
        return 0;
    bool is_sound =
        arrlen(checkpoint.state) && state_get(&arrlast(checkpoint.state), STATE_INPUT, &saved);
    profile_free(checkpoint.profile);
    arrfree(checkpoint.state);
    return is_sound ? MAX(saved.first_segment, 0) : 0;
}

static void tell_progress(struct tape_input *input)
{
    struct tape_position at = tape_reader_position(input->reader);
    const char *folder = input->profile->origin;
    if (!input->bytes.total || at.segment != input->bytes.segment) {
        char segments[PATH_MAX];
        tape_find_segments(segments, folder);
        if (input->bytes.total) {
            input->bytes.before_segment +=
                tape_bytes_between(segments, input->bytes.segment, at.segment);
        } else {
            input->bytes.before_segment = 0;
            input->bytes.total = tape_bytes_between(segments, at.segment, UINT32_MAX);
        }
        input->bytes.segment = at.segment;
    }
    progress_tell(&input->progress, folder, input->bytes.before_segment + at.offset,
                  input->bytes.total);
}

/* A process that we have seen running is in our pid space, which takes most of the time to tell. */
static enum tape_liveness liveness_now(const struct tape_input *input)
{
    if (input->liveness == TAPE_RUNNING)
        return tape_is_running(&input->process) ? TAPE_RUNNING : TAPE_GONE;
    return input->is_identified ? tape_liveness(&input->process) : TAPE_ELSEWHERE;
}

int tape_input_advance(struct tape_input *input, struct error *error)
{
    if (!input->reducer)
        return 0;
    const char *folder = input->profile->origin;
    /* This comes first: a process found dead now wrote nothing after what is read below. */
    enum tape_liveness liveness = liveness_now(input);
    int status = input->reader ? 1 : -ENOMEM;
    for (int i = 0; status > 0 && i < CHUNKS_PER_ADVANCE; i++) {
        /* Only the follower waits for held records. Other readers want the present state. */
        if (!held_records_fetch(input->held, input->reader) && input->digest &&
            liveness == TAPE_RUNNING)
            return 0;
        status = tape_reader_next(input->reader);
        if (status > 0 && input->digest)
            plan_checkpoint(input);
        if (status > 0 && input->progress.tell)
            tell_progress(input);
    }
    if (status == -EPROTONOSUPPORT)
        return error_set(error, status,
                         "%s: tape format %u is newer than this steptape, which reads up to %d; "
                         "upgrade steptape",
                         folder, tape_reader_version(input->reader), TAPE_VERSION);
    if (status < 0)
        return error_set(error, status, "%s: %s", folder,
                         status == -EBADMSG
                             ? "a .segment file is damaged, or was not written by steptape"
                             : strerror(-status));
    if (!status)
        input->liveness = liveness;
    if (input->liveness == TAPE_GONE && !input->gone_since)
        input->gone_since = tape_now();
    return status;
}

int tape_input_catch_up(struct tape_input *input, struct error *error)
{
    int status;
    input->bytes.total = 0; /* the tape may have grown */
    while ((status = tape_input_advance(input, error)) > 0)
        continue;
    return status;
}

static bool has_end(const struct process *process)
{
    return process->ending == ENDING_EXITED || process->ending == ENDING_STOPPED;
}

bool tape_input_is_over(const struct tape_input *input)
{
    if (!input->reducer || has_end(&input->profile->process))
        return true;
    struct process unused;
    return input->liveness == TAPE_GONE &&
           (input->use != TAPE_FOLLOW || input->process.runner <= 0 ||
            tape_now() - input->gone_since > WAIT_FOR_STATUS_NS ||
            tape_read_wait_status(input->profile->origin, &unused));
}

/* A digest that could not be written is made again from the tape when it is needed. One that is
 * damaged may still hold more than a tape without its start, and so is left as it is. */
static void finish_digest(struct tape_input *input, bool is_over)
{
    const char *folder = input->profile->origin;
    bool is_following = input->digest != NULL;
    if (input->use == TAPE_MEND && is_over && !input->has_lost_start && !input->is_out_of_reach)
        input->digest = digest_lock(folder);

    /* Whoever has finished it meanwhile may have removed the spool from under our reader. */
    struct profile *finished;
    struct error error;
    if (is_over && !is_following && input->use != TAPE_REDO &&
        !digest_read(folder, &finished, &error)) {
        profile_free(input->profile);
        input->profile = finished;
        is_over = false;
    } else if (input->digest && !is_following) {
        digest_begin_replacement(input->digest);
        row_files_adopt(input->profile);
    }
    if (input->digest && !digest_end(input->digest, is_over ? input->profile : NULL) && is_over)
        tape_remove_spool(folder);
}

struct profile *tape_input_finish(struct tape_input *input)
{
    struct profile *profile = input->profile;
    struct process *process = &profile->process;
    bool is_over = input->reducer && tape_input_is_over(input);
    if (input->reducer) {
        if (!has_end(process) && input->liveness != TAPE_RUNNING &&
            tape_read_wait_status(profile->origin, process))
            input->liveness = TAPE_GONE;
        if (!has_end(process) && input->liveness != TAPE_ELSEWHERE)
            process->ending = input->liveness == TAPE_GONE ? ENDING_CUT_OFF : ENDING_RUNNING;
        profile_add_loss(profile, "tapes_out_of_reach", input->is_out_of_reach);
        reducer_finish(input->reducer);
        tape_settle_rank(profile);
        if (!input->needs_no_old_rows)
            step_times_settle_median(profile);
    }
    finish_digest(input, is_over);
    profile = input->profile;
    tape_reader_close(input->reader);
    held_records_free(input->held);
    arrfree(input->segment_ends);
    free(input);
    return profile;
}

struct profile *tape_input_finish_copy(struct tape_input *input)
{
    input->use = TAPE_WATCH;
    input->digest = NULL;
    input->needs_no_old_rows = true;
    row_files_forgo(input->profile);
    struct error error;
    return tape_input_catch_up(input, &error) ? NULL : tape_input_finish(input);
}

static int reduce(const char *folder, const struct reduce_options *options, enum tape_use use,
                  struct profile **profile, struct error *error)
{
    struct tape_input *input = tape_input_open(folder, options, use);
    int status = tape_input_catch_up(input, error);
    *profile = tape_input_finish(input);
    if (status) {
        profile_free(*profile);
        *profile = NULL;
    }
    return status;
}

static bool has_lost_less(const struct profile *stored, const struct profile *reduced)
{
    return stored->process.last_time > reduced->process.last_time ||
           arrlen(stored->losses) < arrlen(reduced->losses) ||
           memcmp(stored->totals.count, reduced->totals.count, sizeof(stored->totals.count)) != 0;
}

/* A version 1 digest gives way to its tape, while that has all that the digest was made from. The
 * file stays as it is, for the release that wrote it. */
static void reduce_again(const char *folder, const struct reduce_options *options,
                         struct profile **profile)
{
    struct profile *reduced;
    struct error error;
    if (tape_extent(folder) != TAPE_WHOLE || reduce(folder, options, TAPE_REDO, &reduced, &error))
        return;
    bool is_worse = has_lost_less(*profile, reduced);
    profile_free(is_worse ? reduced : *profile);
    *profile = is_worse ? *profile : reduced;
}

static int load_whole_run(const char *folder, const struct reduce_options *options,
                          struct profile **profile, struct error *error)
{
    int status = (options->on_process ? digest_read_figures : digest_read)(folder, profile, error);
    struct reduce_options plain = {.asked_step = options->asked_step,
                                   .progress = options->progress};
    if (!status && (*profile)->recording.splits_host_windows)
        reduce_again(folder, &plain, profile);
    if (status != -ENODATA)
        return status;
    status = reduce(folder, &plain, options->step_marker ? TAPE_WATCH : TAPE_MEND, profile, error);
    if (status || (*profile)->process.pid != NONE || tape_extent(folder) != TAPE_ABSENT)
        return status;
    profile_free(*profile);
    *profile = NULL;
    return error_set(error, -ENODATA,
                     "%s: this recording cannot be read: its digest is unfinished or damaged, and "
                     "the tape that it was made from is gone",
                     folder);
}

static int refuse_moment(const struct profile *run, int64_t since, struct error *error)
{
    struct row_walk walk = row_walk_begin(run, since);
    for (const struct step *step; (step = row_walk_next(&walk));) {
        if (step->start >= since && !step->non_step)
            return error_set(error, -ENODATA,
                             "%s: that moment is no longer on the tape, which starts at step %lld; "
                             "record with a larger --max-size to keep more",
                             run->origin, (long long)step->number);
    }
    return error_set(
        error, -ENODATA,
        "%s: that moment is no longer on the tape; record with a larger --max-size to keep more",
        run->origin);
}

int tape_input_load(const char *folder, const struct reduce_options *options,
                    struct profile **profile, struct error *error)
{
    struct profile *run;
    int status = load_whole_run(folder, options, &run, error);
    if (status)
        return status;
    bool has_other_marker =
        options->step_marker &&
        strcmp(options->step_marker, profile_text(run, run->process.step_marker)) != 0;
    bool needs_tape = has_other_marker || options->at_start || options->on_block;
    const struct step *asked = profile_find_step(run, options->asked_step);
    if (!needs_tape && (!asked || profile_kept_step(run, asked->number) ||
                        asked->start < tape_whole_since(folder))) {
        *profile = run;
        return 0;
    }

    enum tape_extent extent = tape_extent(folder);
    struct reduce_options again = *options;
    again.known_steps = extent == TAPE_ROLLED && !has_other_marker ? run : NULL;
    if (extent == TAPE_ABSENT)
        status = error_set(error, -ENODATA,
                           "%s: that option needs the tape (the raw records), which is gone; only "
                           "the totals and the kept steps remain",
                           folder);
    else if (options->at_start && options->at_start < tape_whole_since(folder))
        status = refuse_moment(run, tape_whole_since(folder), error);
    else
        status = reduce(folder, &again, TAPE_REDO, profile, error);
    if (!status)
        (*profile)->process.first_time = run->process.first_time;
    if (!status && again.known_steps)
        rolled_tape_reconcile(*profile, run);
    profile_free(run);
    return status;
}
