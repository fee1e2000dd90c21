#include "profile/inputs/tape_input.h"

#include "profile/digest.h"
#include "profile/reducer/reducer.h"
#include "tape/reader.h"

#include <errno.h>

struct tape_input {
    struct profile *profile;
    struct reducer *reducer;
    struct tape_reader *reader;
    struct digest_writer *digest;
    struct tape_process process;
    bool is_identified;
    enum tape_liveness liveness; /* just before the last read */
};

static tape_name on_name(void *context, const char *text, size_t length)
{
    return strings_add(&((struct tape_input *)context)->profile->strings, text, length);
}

static void on_record(void *context, const struct tape_record *record)
{
    reducer_add(((struct tape_input *)context)->reducer, record);
}

static tape_name ignore_name(void *context, const char *text, size_t length)
{
    (void)context, (void)text, (void)length;
    return 0;
}

static void find_process(void *context, const struct tape_record *record)
{
    if (record->kind == TAPE_PROCESS)
        *(struct tape_process *)context = record->process;
}

bool tape_input_identify(const char *folder, struct tape_process *process)
{
    *process = (struct tape_process){0};
    struct tape_reader *reader =
        tape_reader_open(folder, &(struct tape_visitor){ignore_name, find_process, process});
    while (reader && !process->pid && tape_reader_next(reader) > 0)
        continue;
    tape_reader_close(reader);
    return process->pid != 0;
}

struct tape_input *tape_input_open(const char *folder, const struct reduce_options *options,
                                   bool write_digest)
{
    struct tape_input *input = must_calloc(1, sizeof(*input));
    input->profile = profile_create(folder);
    input->reducer = reducer_create(input->profile, options);
    input->reader = tape_reader_open(folder, &(struct tape_visitor){on_name, on_record, input});
    input->digest = write_digest ? digest_begin(folder) : NULL;
    input->is_identified = tape_input_identify(folder, &input->process);
    input->liveness = TAPE_ELSEWHERE;
    return input;
}

int tape_input_advance(struct tape_input *input, struct error *error)
{
    const char *folder = input->profile->origin;
    /* Asked first: a process found dead now wrote nothing after what is read below. */
    enum tape_liveness liveness =
        input->is_identified ? tape_liveness(&input->process) : TAPE_ELSEWHERE;
    int status = input->reader ? 1 : -ENOMEM;
    while (status > 0)
        status = tape_reader_next(input->reader);
    if (status == -EPROTONOSUPPORT)
        return error_set(error, status,
                         "%s: tape format %u is newer than this steptape, which reads up to %d",
                         folder, tape_reader_version(input->reader), TAPE_VERSION);
    if (status)
        return error_set(error, status, "%s: %s", folder,
                         status == -EBADMSG ? "a segment does not start like a tape"
                                            : strerror(-status));
    input->liveness = liveness;
    if (input->digest)
        digest_append(input->digest, input->profile);
    return 0;
}

bool tape_input_is_over(const struct tape_input *input)
{
    return input->profile->process.ending == ENDING_EXITED || input->liveness == TAPE_GONE;
}

struct profile *tape_input_finish(struct tape_input *input)
{
    struct profile *profile = input->profile;
    bool is_over = tape_input_is_over(input);
    if (profile->process.ending != ENDING_EXITED && input->liveness != TAPE_ELSEWHERE)
        profile->process.ending = input->liveness == TAPE_GONE ? ENDING_CUT_OFF : ENDING_RUNNING;
    reducer_finish(input->reducer);
    /* A digest that could not be written is made again from the tape when it is needed. */
    if (input->digest)
        digest_end(input->digest, is_over ? profile : NULL);
    tape_reader_close(input->reader);
    free(input);
    return profile;
}

static bool has_asked_steps(const struct profile *digest, const struct reduce_options *options)
{
    return !options->step_marker ||
           strcmp(options->step_marker, profile_text(digest, digest->process.step_marker)) == 0;
}

int tape_input_load(const char *folder, const struct reduce_options *options,
                    struct profile **profile, struct error *error)
{
    int status = digest_read(folder, profile, error);
    if (status && status != -ENODATA)
        return status;
    bool has_tape = tape_is_folder(folder), has_digest = !status;
    bool needs_blocks = options->at_start || options->on_block;
    if (has_digest && !needs_blocks && has_asked_steps(*profile, options) &&
        (!has_tape || !profile_find_step(*profile, options->asked_step) ||
         profile_kept_step(*profile, options->asked_step)))
        return 0;
    profile_free(*profile);
    *profile = NULL;
    if (!has_tape && has_digest)
        return error_set(error, -ENODATA, "%s: that option needs the tape, which is gone", folder);
    if (!has_tape)
        return error_set(error, -ENODATA,
                         "%s: the digest is unfinished or damaged, and there is no tape", folder);

    /* While the process runs, the digest is its follower's. */
    struct tape_process process;
    bool may_write = !has_digest && !needs_blocks && !options->step_marker &&
                     tape_input_identify(folder, &process) &&
                     tape_liveness(&process) != TAPE_RUNNING;
    struct tape_input *input = tape_input_open(folder, options, may_write);
    status = tape_input_advance(input, error);
    struct profile *reduced = tape_input_finish(input);
    if (status)
        profile_free(reduced);
    else
        *profile = reduced;
    return status;
}
