#include "cli/recording/volume_survey.h"

#include "cli/recording/earlier_runs.h"
#include "cli/recording/result_files.h"
#include "profile/inputs/io/paths.h"
#include "profile/inputs/tape/tape_files.h"
#include "tape/process.h"
#include "tape/rings.h"
#include "tape/storage.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

enum {
    /* A tape with no results that has not changed for this long has been abandoned. */
    SILENCE_IF_GONE_SECONDS = 5,
    SILENCE_IF_ELSEWHERE_SECONDS = 900,
    /* This many small runs are looked into anyway, so that links to deleted ones are dropped. */
    SPOT_CHECKS = 2,
};

struct contents {
    int64_t bytes;
    time_t changed;
    bool has_segment;
    struct old_segment *segments; /* without the one that identifies a spooled tape */
};

static int64_t bytes_of(const struct survey *survey, const struct stat *file)
{
    return S_ISREG(file->st_mode) && file->st_dev == survey->device ? file->st_blocks * S_BLKSIZE
                                                                    : 0;
}

static void add_files(const struct survey *survey, const char *folder, bool may_shrink,
                      struct contents *contents)
{
    struct stat file;
    DIR *entries =
        stat(folder, &file) == 0 && file.st_dev == survey->device ? opendir(folder) : NULL;
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (*entry->d_name == '.' ||
            fstatat(dirfd(entries), entry->d_name, &file, AT_SYMLINK_NOFOLLOW))
            continue;
        char *suffix;
        struct old_segment segment = {arrlen(survey->ended), strtoll(entry->d_name, &suffix, 10),
                                      bytes_of(survey, &file), file.st_mtim};
        contents->bytes += segment.bytes;
        contents->changed = MAX(contents->changed, file.st_mtime);
        bool is_segment = segment.bytes && suffix != entry->d_name && segment.number >= 0 &&
                          segment.number < TAPE_STUB_SEGMENT &&
                          strcmp(suffix, TAPE_SEGMENT_SUFFIX) == 0;
        contents->has_segment |= is_segment;
        if (is_segment && may_shrink)
            arrput(contents->segments, segment);
    }
    if (entries)
        closedir(entries);
}

static bool is_growing(const struct survey *survey, const char *tape,
                       const struct contents *contents)
{
    if (array_find(open, survey->open_tapes, strcmp(*open, tape) == 0))
        return true;
    if (!contents->has_segment || (survey->ended_tape && strcmp(tape, survey->ended_tape) == 0) ||
        results_are_written(tape))
        return false;
    time_t silence = time(NULL) - contents->changed;
    struct tape_process process;
    if (silence < SILENCE_IF_GONE_SECONDS || !tape_identify(tape, &process))
        return silence < SILENCE_IF_GONE_SECONDS;
    enum tape_liveness liveness = tape_liveness(&process);
    return liveness == TAPE_RUNNING ||
           (liveness == TAPE_ELSEWHERE && silence < SILENCE_IF_ELSEWHERE_SECONDS);
}

static void add_tape(struct survey *survey, const char *tape)
{
    char spool[PATH_MAX];
    struct contents contents = {0};
    bool is_spooled = tape_find_segments(spool, tape);
    add_files(survey, tape, !is_spooled, &contents);
    if (is_spooled)
        add_files(survey, spool, true, &contents);
    survey->all_bytes += contents.bytes;
    if (contents.changed && is_growing(survey, tape, &contents)) {
        arrput(survey->growing, contents.bytes);
    } else {
        survey->lasting_bytes += contents.bytes;
        array_for_each (segment, contents.segments) {
            survey->lasting_bytes -= segment->bytes;
            arrput(survey->segments, *segment);
        }
        if (contents.segments)
            arrput(survey->ended, must_format("%s", tape));
    }
    arrfree(contents.segments);
}

static void add_run(struct survey *survey, const char *folder)
{
    char **tapes = input_list_named_tapes(folder);
    array_for_each (tape, tapes) {
        if (input_is_plain_folder(*tape))
            add_tape(survey, *tape);
    }
    input_free_paths(tapes);
    for (int i = 0; i < RESULT_FILE_COUNT; i++) {
        struct stat file;
        if (result_stat(folder, result_file(i), &file)) {
            survey->all_bytes += bytes_of(survey, &file);
            survey->lasting_bytes += bytes_of(survey, &file);
        }
    }
}

/* Returns the bytes that it holds, or NONE if it is growing. */
static int64_t add_run_folder(struct survey *survey, const char *run_folder)
{
    int64_t bytes_before = survey->all_bytes, growing_before = arrlen(survey->growing);
    add_run(survey, run_folder);
    char **earlier = input_list(run_folder, EARLIER_RUN_PREFIX "+([0-9])", input_is_plain_folder);
    array_for_each (folder, earlier)
        add_run(survey, *folder);
    input_free_paths(earlier);
    return arrlen(survey->growing) > growing_before ? NONE : survey->all_bytes - bytes_before;
}

static int by_age(const void *a, const void *b)
{
    const struct old_segment *x = a, *y = b;
    int order = ORDER(x->written.tv_sec, y->written.tv_sec)
                    ?: ORDER(x->written.tv_nsec, y->written.tv_nsec);
    return order ?: ORDER(x->number, y->number);
}

void survey_take(struct survey *survey, const struct volume_index *index, const char *run_folder,
                 int64_t negligible_bytes)
{
    struct indexed_run *runs = volume_index_list(index);
    int64_t own_bytes = add_run_folder(survey, run_folder);
    bool is_listed = false;
    uint64_t turn = (uint64_t)tape_now();
    array_for_each (run, runs) {
        char *folder = NULL;
        if (run->hash == index->own_hash) {
            is_listed = true;
            volume_index_update(index, *run, own_bytes);
        } else if (run->bytes != NONE && run->bytes <= negligible_bytes / arrlen(runs) &&
                   (turn + (run - runs)) % arrlen(runs) >= SPOT_CHECKS) {
            survey->all_bytes += run->bytes;
            survey->lasting_bytes += run->bytes;
        } else if ((folder = volume_index_follow(index, *run))) {
            volume_index_update(index, *run, add_run_folder(survey, folder));
        }
        free(folder);
    }
    if (!is_listed)
        volume_index_add_own(index, own_bytes);
    arrfree(runs);
    array_sort(survey->segments, by_age);
}

void survey_free(struct survey *survey)
{
    arrfree(survey->growing);
    input_free_paths(survey->ended);
    arrfree(survey->segments);
}
