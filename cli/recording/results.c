#include "cli/recording/results.h"

#include "cli/export/tensorflow.h"
#include "cli/export/timeline.h"
#include "cli/format/screen.h"
#include "cli/format/shell_word.h"
#include "cli/format/text.h"
#include "cli/input/input.h"
#include "cli/recording/main_results.h"
#include "cli/recording/result_files.h"
#include "cli/views/brief.h"
#include "profile/analysis/findings/findings.h"
#include "profile/analysis/memory.h"
#include "profile/frameworks/framework.h"
#include "profile/inputs/tape/tape_files.h"
#include "profile/inputs/tape/tape_input.h"
#include "tape/folder.h"
#include "tape/options.h"
#include "tape/storage.h"
#include "tape/summary.h"
#include "tape/wrapping.h"

#include <errno.h>
#include <inttypes.h>

#define WARNING_LABEL "warning: "
#define REPORT_LABEL "Report: "
#define TIMELINES_LABEL "Timelines: "

enum {
    /* The job's exit waits while this many ranks are read for the verdict. */
    MOST_RANKS = 64,
    /* However long the paths that end the summary are, the rest of it has this much room. */
    LEAST_BRIEF_ROWS = 12,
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
static struct label warning_line(int status, bool is_held_to_allowance)
{
    const char *cause =
        status == -E2BIG && is_held_to_allowance ? "some timelines were not written, because "
                                                   "recordings keep to a tenth of the free space"
        : status == -E2BIG  ? "some timelines were not written, to stay within --max-size"
        : status == -ENOSPC ? "no timelines were written, because the disk is low on free space"
                            : NULL;
    return cause ? text_label(WARNING_LABEL "%s; `steptape timeline` writes them\n", cause)
                 : text_label(WARNING_LABEL "cannot write the profile and timelines: %s\n",
                              strerror(-status));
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

static void put_part(void *out, const char *piece, size_t length, enum tape_summary_part part)
{
    if (part == TAPE_SUMMARY_TEXT) {
        fwrite(piece, 1, length, out);
        return;
    }
    char *path = part == TAPE_SUMMARY_WORD ? shell_word(piece) : must_format("%s", piece);
    text_make_safe(path);
    fputs(path, out);
    free(path);
}

char *results_fill_summary(const char *summary, const char *run_folder, const char *tape_folder)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = must_have(open_memstream(&text, &size));
    tape_summary_fill(summary, run_folder, tape_folder, put_part, out);
    fclose(out);
    return text;
}

/* The verdict is on the whole job, so this reads the other ranks' tapes as far as they have come.
 * Of a large job it reads those on this host. */
static void add_other_ranks(struct findings *findings, const char *run_folder,
                            const struct profile *ended)
{
    struct reduce_options options = reduce_defaults;
    options.on_process = take;
    options.context = findings;
    char **tapes = ended->process.rank == NONE ? NULL : input_list_named_tapes(run_folder);
    if (arrlen(tapes) > MOST_RANKS) {
        input_free_paths(tapes);
        tapes = input_list_local_tapes(run_folder);
    }
    array_for_each (tape, tapes) {
        struct tape_process process;
        struct input input;
        struct error error;
        if (arrlen(findings->ranks.all) < MOST_RANKS && tape_identify(*tape, &process) &&
            process.rank != NONE && process.rank != ended->process.rank &&
            !input_load(&input, tape, 1, &options, &error))
            input_free(&input);
    }
    input_free_paths(tapes);
}

/* If another rank died, hung or was late, its figures matter more. Returns NULL otherwise. */
static struct profile *load_other_subject(const struct findings *job)
{
    struct profile *subject = NULL;
    struct error error;
    if (!findings_single_out_process(job) || !job->all->process)
        return NULL;
    const char *tape = ranks_text(&job->ranks, findings_subject(job)->origin);
    return tape_input_load(tape, &reduce_defaults, &subject, &error) ? NULL : subject;
}

/* `files` has the lines that say where the results are. */
static void print_summary(FILE *out, const char *run_folder, const struct profile *ended,
                          struct host_ranks ranks, const char *files)
{
    struct findings job = {0};
    findings_add(&job, ended);
    if (ranks.is_lowest)
        add_other_ranks(&job, run_folder, ended);
    findings_finish(&job);
    bool has_ranks = ranks.others || arrlen(job.ranks.all) > 1;
    char *end = must_format("%s" TAPE_NEXT_COMMAND "steptape %s %s\n", files,
                            brief_next_command(ended, &job).text,
                            has_ranks ? TAPE_SUMMARY_RUN_FOLDER : TAPE_SUMMARY_RESULTS_FOLDER);
    char *filled = results_fill_summary(end, run_folder, ended->origin);
    int rows = SCREEN_ROWS - tape_wrap(filled, SCREEN_COLUMNS, NULL, 0);
    struct profile *subject = load_other_subject(&job);
    brief_print(out, subject ?: ended, &job, MAX(rows, LEAST_BRIEF_ROWS));
    fputs(end, out);
    profile_free(subject);
    free(filled);
    free(end);
    findings_free(&job);
}

static void write_and_describe(FILE *out, const char *run_folder, const struct profile *profile,
                               struct host_ranks ranks, int64_t allowance,
                               struct run_report *report)
{
    int64_t spare = 0;
    int status = write_files(profile, allowance, &spare);
    if (profile->process.rank <= 0 && !ranks.is_helper && status != -EEXIST)
        main_results_promote(run_folder, profile);
    run_report_note(report, profile, spare);
    bool has_report = ranks.is_last ? run_report_write(report, run_folder, profile)
                                    : run_report_is_coming(report);
    /* The lowest rank may be killed before it can tell of another that ran out of memory. */
    if (!ranks.is_lowest && !memory_ran_out(profile))
        return;
    struct label warning = {""};
    if (status)
        warning = warning_line(status, allowance <= profile->recording.max_size);
    const char *place = result_exists(profile->origin, RESULT_REPORT_FILE)
                            ? REPORT_LABEL TAPE_SUMMARY_TAPE_FOLDER "/" RESULT_REPORT_FILE "\n"
                        : has_report ? REPORT_LABEL TAPE_SUMMARY_RUN_FOLDER "/" RESULT_REPORT_FILE
                                                                            "\n"
                        : status ? ""
                                 : TIMELINES_LABEL TAPE_SUMMARY_RESULTS_FOLDER "\n";
    print_summary(out, run_folder, profile, ranks, text_label("%s%s", warning.text, place).text);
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

/* Returns the summary's lines on the files, for the caller to free. They come before its last. */
static char *lines_on_files(const char *summary)
{
    const char *end = strstr(summary, "\n" TAPE_NEXT_COMMAND);
    const char *start = strstr(summary, "\n" WARNING_LABEL)
                            ?: strstr(summary, "\n" REPORT_LABEL)
                                   ?: strstr(summary, "\n" TIMELINES_LABEL);
    return start && start < end ? must_format("%.*s", (int)(end - start), start + 1)
                                : must_format("%s", "");
}

char *results_revise_summary(const char *run_folder, const char *tape_folder, const char *summary)
{
    struct profile *profile;
    struct error error;
    if (tape_input_load(tape_folder, &reduce_defaults, &profile, &error))
        return must_format("%s", summary);
    char *text = NULL, *files = lines_on_files(summary);
    size_t size = 0;
    FILE *out = must_have(open_memstream(&text, &size));
    print_summary(out, run_folder, profile, (struct host_ranks){.is_lowest = true}, files);
    /* A warning about the Prometheus file comes after the next command. */
    const char *next = strstr(summary, "\n" TAPE_NEXT_COMMAND);
    const char *end = next ? strchr(next + 1, '\n') : NULL;
    fputs(end ? end + 1 : "", out);
    fclose(out);
    free(files);
    profile_free(profile);
    return text;
}

bool results_tell_of_failure(const char *tape_folder)
{
    struct profile *profile;
    struct error error;
    if (tape_input_load(tape_folder, &reduce_defaults, &profile, &error))
        return false;
    struct findings findings = findings_of(profile);
    bool has_failed = findings_died_or_hung(&findings);
    findings_free(&findings);
    profile_free(profile);
    return has_failed;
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
