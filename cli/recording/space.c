#include "cli/recording/space.h"

#include "cli/recording/volume_survey.h"
#include "profile/inputs/tape/tape_input.h"
#include "tape/allowance.h"
#include "tape/folder.h"
#include "tape/rings.h"
#include "tape/storage.h"

#include <limits.h>
#include <sys/stat.h>

#define MILLISECOND INT64_C(1000000)

enum {
    PERIOD_MS = 200,
    /* A thousand ranks may be asking one file server. */
    NETWORK_PERIOD_MS = 5000,
    TIME_PER_SURVEY_TIME = 100,
    /* While most of the budget is unused, a slow survey gets less of our time, within a limit. */
    TIME_PER_ROOMY_SURVEY_TIME = 500,
    LONGEST_ROOMY_PERIOD_MS = 1000,
    QUICK_SURVEY_MS = 50,
    /* However many results are kept, a new job has this fraction of the budget. */
    LEAST_FRACTION = 32,
    NEGLIGIBLE_FRACTION = 16,
    MOST_HEADROOM_BYTES = 256 << 20,
    /* An allowance is written again once it has changed by this fraction. */
    NOTABLE_FRACTION = 32,
};

struct volume {
    dev_t device;
    char *place; /* a folder on it */
    bool is_on_network;
    struct volume_index index;
    struct tape_allowance allowance;
    int64_t next_survey, survey_ns;
};

struct running_tape {
    char *tape, *segments;
    int64_t volume; /* of its segments, or NONE */
    int64_t written_bytes;
};

/* Returns its index, or NONE if the folder is gone. */
static int64_t add_volume(struct space *space, const char *place)
{
    struct stat folder;
    if (stat(place, &folder) != 0)
        return NONE;
    struct volume *volume = array_find_or_add(
        each, space->volumes, each->device == folder.st_dev,
        (struct volume){folder.st_dev, must_format("%s", place), tape_is_on_network(place),
                        volume_index_open(place, space->run_folder), .allowance.bytes = INT64_MAX});
    if (volume->survey_ns < QUICK_SURVEY_MS * MILLISECOND)
        volume->next_survey = 0;
    return volume - space->volumes;
}

void space_add_tape(struct space *space, const char *tape)
{
    char segments[PATH_MAX];
    bool is_spooled = tape_find_segments(segments, tape);
    struct running_tape added = {must_format("%s", tape), must_format("%s", segments),
                                 add_volume(space, space->run_folder), NONE};
    char *slash = strrchr(segments, '/');
    if (is_spooled && slash && added.volume != NONE) {
        slash[1] = '\0'; /* the spool's parent outlasts it */
        added.volume = add_volume(space, segments);
    }
    arrput(space->running, added);
}

void space_remove_tape(struct space *space, const char *tape)
{
    for (int64_t i = arrlen(space->running) - 1; i >= 0; i--) {
        struct running_tape each = space->running[i];
        if (strcmp(each.tape, tape) != 0)
            continue;
        tape_allowance_remove(each.segments);
        arrdel(space->running, i);
        free(each.tape);
        free(each.segments);
    }
}

/* Returns the first segment that must stay. That takes reading the digest, so it is cached. */
static int64_t first_needed(struct space *space, const char *tape)
{
    char *key = must_format("%s/" TAPE_DIGEST_FILE, tape);
    struct stat digest = {0};
    stat(key, &digest);
    must_append(&key, " %lld %lld", (long long)digest.st_size, (long long)digest.st_mtime);
    string_id id = strings_add_text(&space->checked_tapes, key);
    free(key);
    int64_t first = map_get(&space->first_needed, id, NONE);
    struct tape_process process;
    if (first == NONE) {
        bool may_shrink =
            tape_identify_own(tape, &process) && tape_keeps_to_a_tenth(process.min_free);
        first = may_shrink ? tape_input_first_needed_segment(tape) : 0;
        map_put(&space->first_needed, id, first);
    }
    return first;
}

static int64_t room_beside_results(const struct survey *survey, int64_t budget)
{
    return MAX(budget - survey->lasting_bytes, budget / LEAST_FRACTION);
}

static int64_t allowance_for_each(const struct survey *survey, int64_t budget)
{
    return room_beside_results(survey, budget) / MAX(arrlen(survey->growing), 1);
}

/* A running process reserves more than it holds, so that it can grow between two surveys. It has
 * reserved its whole allowance by the time that its tape must roll, so ended tapes go first. */
static int64_t room_for_old_tape(const struct survey *survey, int64_t budget)
{
    int64_t room = room_beside_results(survey, budget);
    int64_t each = tape_allowed_size(INT64_MAX, allowance_for_each(survey, budget));
    array_for_each (bytes, survey->growing)
        room -= MIN(each, MIN(each / 4, MOST_HEADROOM_BYTES) + *bytes * 3 / 2);
    return room;
}

/* A segment that no digest or checkpoint covers is the only copy, and so lasts like a result. */
static void delete_old_segments(struct space *space, struct survey *survey, int64_t budget)
{
    int64_t old_bytes = 0;
    array_for_each (segment, survey->segments)
        old_bytes += segment->bytes;
    array_for_each (segment, survey->segments) {
        if (old_bytes <= room_for_old_tape(survey, budget))
            break;
        old_bytes -= segment->bytes;
        const char *tape = survey->ended[segment->tape];
        survey->lasting_bytes += segment->number < first_needed(space, tape)
                                     ? tape_delete_through(tape, segment->number)
                                     : segment->bytes;
    }
}

static void renew_allowances(struct space *space, const struct volume *volume)
{
    int64_t bytes = volume->allowance.bytes;
    array_for_each (each, space->running) {
        bool is_new = each->written_bytes == NONE ||
                      llabs(bytes - each->written_bytes) > bytes / NOTABLE_FRACTION;
        if (each->volume == volume - space->volumes && is_new &&
            tape_allowance_write(each->segments, volume->allowance))
            each->written_bytes = bytes;
    }
}

/* Waiting for a file server is a cost, and waiting for a busy processor is not. */
static int64_t cost_clock(const struct volume *volume)
{
    return tape_clock_ns(volume->is_on_network ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID);
}

static void update_volume(struct space *space, struct volume *volume, const char *ended_tape)
{
    int64_t start = cost_clock(volume), free_bytes = tape_free_bytes(volume->place);
    struct survey survey = {volume->device, .ended_tape = ended_tape};
    array_for_each (each, space->running)
        arrput(survey.open_tapes, each->tape);
    if (free_bytes >= 0)
        survey_take(&survey, &volume->index, space->run_folder,
                    tape_volume_budget(free_bytes, 0) / NEGLIGIBLE_FRACTION);
    volume->survey_ns = cost_clock(volume) - start;
    volume->next_survey =
        tape_now() + MAX((volume->is_on_network ? NETWORK_PERIOD_MS : PERIOD_MS) * MILLISECOND,
                         volume->survey_ns * TIME_PER_SURVEY_TIME);
    if (free_bytes >= 0) {
        int64_t budget = tape_volume_budget(free_bytes, survey.all_bytes);
        delete_old_segments(space, &survey, budget);
        volume->allowance =
            (struct tape_allowance){allowance_for_each(&survey, budget), free_bytes};
        int64_t roomy_ns = MIN(volume->survey_ns * TIME_PER_ROOMY_SURVEY_TIME,
                               LONGEST_ROOMY_PERIOD_MS * MILLISECOND);
        if (survey.all_bytes < budget / 2)
            volume->next_survey = MAX(volume->next_survey, tape_now() + roomy_ns);
    }
    arrfree(survey.open_tapes);
    survey_free(&survey);
}

void space_update(struct space *space)
{
    array_for_each (volume, space->volumes) {
        if (tape_now() >= volume->next_survey)
            update_volume(space, volume, NULL);
        if (volume->allowance.bytes != INT64_MAX)
            renew_allowances(space, volume);
    }
}

void space_update_now(struct space *space, const char *ended_tape)
{
    array_for_each (volume, space->volumes) {
        if (volume->survey_ns < QUICK_SURVEY_MS * MILLISECOND)
            update_volume(space, volume, ended_tape);
    }
}

int64_t space_allowance(const struct space *space)
{
    return space->volumes ? space->volumes->allowance.bytes : INT64_MAX;
}

void space_free(struct space *space)
{
    array_for_each (volume, space->volumes) {
        free(volume->place);
        volume_index_close(&volume->index);
    }
    arrfree(space->volumes);
    while (arrlen(space->running))
        space_remove_tape(space, space->running->tape);
    arrfree(space->running);
    strings_free(&space->checked_tapes);
    map_free(&space->first_needed);
}
