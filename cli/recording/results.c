#include "cli/recording/results.h"

#include "cli/export/tensorflow.h"
#include "cli/export/timeline.h"
#include "cli/format/text.h"
#include "cli/input/input.h"
#include "cli/recording/main_results.h"
#include "cli/recording/result_files.h"
#include "cli/views/memory.h"
#include "cli/views/summary.h"
#include "profile/analysis/findings/findings.h"
#include "profile/frameworks/framework.h"
#include "profile/inputs/tape/tape_files.h"
#include "tape/folder.h"
#include "tape/options.h"
#include "tape/storage.h"
#include "tape/summary.h"

#include <errno.h>
#include <inttypes.h>

enum {
    /* The job's exit waits while this many ranks are read for the verdict. */
    MOST_RANKS = 64,
    /* These are upper estimates of the bytes that one item of a kept step takes in each file. */
    DIGEST_ITEM_BYTES = 16,
    PROFILE_ITEM_BYTES = 64,
    TIMELINE_ITEM_BYTES = 320,
};

static int64_t items_of(const struct detail *detail)
{
    return detail_size(detail) + arrlen(detail->figures);
}

/* Writes into the tape folder. Returns -E2BIG if some were left out to stay within the size limit.
 * `spare` gets the bytes that are left under that limit. */
static int write_files(const struct profile *profile, int64_t allowance, int64_t *spare)
{
    const char *folder = profile->origin;
    if (tape_is_short_of_space(folder, profile->recording.min_free))
        return -ENOSPC;
    if (result_has_any(folder))
        return -EEXIST;
    struct error error;
    int64_t max_size = MIN(profile->recording.max_size, MAX(allowance, 1)), items = 0;
    array_for_each (detail, profile->kept)
        items += items_of(detail);
    int64_t room = max_size ? max_size - tape_share_for_segments(max_size) : INT64_MAX;
    room -= items * DIGEST_ITEM_BYTES;

    /* A file is written if its estimate fits, and then counts with its true size. */
    char *path = must_format("%s/" RESULT_PROFILE_FILE, folder);
    struct model *model =
        items * PROFILE_ITEM_BYTES > room ? NULL : model_from_profile(profile, NULL);
    int status = model ? tensorflow_write(path, model, FORMAT_PROFILE_PROTO, NONE, &error) : -E2BIG;
    room -= tape_file_size(path);
    model_free(model);
    free(path);
    for (size_t i = 0; !status && i < RESULT_TIMELINE_COUNT; i++) {
        const struct detail *step = profile_kept_for(profile, result_timelines[i].step);
        if (!step)
            continue;
        struct timeline_counts counts;
        path = must_format("%s/%s", folder, result_timelines[i].file);
        status = items_of(step) * TIMELINE_ITEM_BYTES > room
                     ? -E2BIG
                     : timeline_write(path, profile, step, &counts, &error);
        room -= tape_file_size(path);
        free(path);
    }
    *spare = status ? 0 : room;
    return status;
}

/* The warning names no file, since the summary is stored and the results may move. */
static void print_warning(FILE *out, int status, bool is_held_to_allowance)
{
    const char *cause =
        status == -E2BIG && is_held_to_allowance
            ? "recordings keep to a tenth of the free space, which has no room for all timelines"
        : status == -E2BIG  ? "--max-size has no room for all timelines"
        : status == -ENOSPC ? "the run folder is short of space for timelines"
                            : NULL;
    if (cause)
        text_line(out, "warning: %s; `steptape timeline` writes them", cause);
    else
        text_line(out, "warning: cannot write the profile and timelines: %s", strerror(-status));
}

static bool is_alone(const char *run_folder)
{
    char **tapes = input_list_tapes(run_folder);
    int64_t count = arrlen(tapes);
    input_free_paths(tapes);
    return count <= 1;
}

static void take(void *findings, struct profile *profile)
{
    findings_add(findings, profile);
    profile_free(profile);
}

/* The verdict is on the whole job, so this reads the other ranks' tapes as far as they have come.
 * Of a large job it reads those on this host. */
static void print_brief(FILE *out, const char *run_folder, const struct profile *ended)
{
    struct findings findings = {0};
    struct reduce_options options = reduce_defaults;
    options.on_process = take;
    options.context = &findings;
    findings_add(&findings, ended);
    char **tapes = ended->process.rank == NONE ? NULL : input_list_named_tapes(run_folder);
    if (arrlen(tapes) > MOST_RANKS) {
        input_free_paths(tapes);
        tapes = input_list_local_tapes(run_folder);
    }
    array_for_each (tape, tapes) {
        struct tape_process process;
        struct input input;
        struct error error;
        if (arrlen(findings.ranks.all) < MOST_RANKS && tape_identify(*tape, &process) &&
            process.rank != NONE && process.rank != ended->process.rank &&
            !input_load(&input, tape, 1, &options, &error))
            input_free(&input);
    }
    input_free_paths(tapes);
    findings_finish(&findings);
    summary_print_brief(out, ended, &findings);
    if (arrlen(findings.ranks.all) < ended->process.world_size)
        text_line(out, "This goes by %td of the job's %" PRId64 " ranks.",
                  arrlen(findings.ranks.all), ended->process.world_size);
    findings_free(&findings);
}

static void write_and_describe(FILE *out, const char *run_folder, const struct profile *profile,
                               struct host_ranks ranks, int64_t allowance,
                               struct run_report *report)
{
    int64_t spare = 0;
    int status = write_files(profile, allowance, &spare);
    bool is_main = profile->process.rank <= 0 && !ranks.is_helper && status != -EEXIST &&
                   main_results_promote(run_folder, profile);
    run_report_note(report, profile, spare);
    bool has_report = ranks.is_last ? run_report_write(report, run_folder, profile)
                                    : run_report_is_coming(report);
    if (ranks.is_lowest) {
        print_brief(out, run_folder, profile);
        if (ranks.others)
            text_line(out, "other ranks on this host: %" PRId64, ranks.others);
        if (result_exists(profile->origin, RESULT_REPORT_FILE))
            text_line(out, "The run folder has another " RESULT_REPORT_FILE
                           ", so this run's is in " TAPE_SUMMARY_TAPE_FOLDER);
        if (status)
            print_warning(out, status, allowance <= profile->recording.max_size);
        else
            text_line(out,
                      "%s" RESULT_PROFILE_FILE " and timelines are in " TAPE_SUMMARY_RESULTS_FOLDER
                      "; next: " TAPE_SUMMARY_COMMAND "%s",
                      has_report && is_main ? TAPE_SUMMARY_WITH_REPORT : "",
                      ranks.others ? TAPE_SUMMARY_RUN_FOLDER : TAPE_SUMMARY_RESULTS_FOLDER);
    }
    /* This comes last, because it is what the user has to act on. */
    memory_print_fatal_failures(out, profile);
}

char *results_write(const char *run_folder, const struct profile *profile, struct host_ranks ranks,
                    int64_t allowance, struct run_report *report)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = must_have(open_memstream(&text, &size));
    if (!process_is_auxiliary(profile) || is_alone(run_folder))
        write_and_describe(out, run_folder, profile, ranks, allowance, report);
    else if (ranks.is_last)
        run_report_write(report, run_folder, profile);
    fclose(out);

    return text;
}

/* If this fails, an agent that waits for it tells its user how to get the summary. */
void results_store_summary(const char *tape_folder, const char *summary)
{
    char *path = must_format("%s/" TAPE_SUMMARY_FILE, tape_folder);
    struct error error;
    if (!results_are_written(tape_folder))
        output_bytes(path, summary, strlen(summary), &error);
    free(path);
}
