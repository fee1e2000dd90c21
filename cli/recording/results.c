#include "cli/recording/results.h"

#include "cli/exporters/tensorflow.h"
#include "cli/exporters/timeline.h"
#include "cli/recording/job_findings.h"
#include "cli/recording/result_files.h"
#include "cli/recording/run_report.h"
#include "cli/render/memory.h"
#include "cli/render/shell_word.h"
#include "cli/render/summary.h"
#include "cli/render/text.h"
#include "profile/inputs/input.h"
#include "profile/inputs/tape_input.h"
#include "profile/tfprof/sources.h"
#include "tape/folder.h"
#include "tape/options.h"
#include "tape/rank.h"
#include "tape/storage.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* Generous sizes of a detail's items in each kind of file. */
enum {
    DIGEST_ITEM_BYTES = 16,
    PROFILE_ITEM_BYTES = 64,
    TIMELINE_ITEM_BYTES = 320,
};

bool results_are_begun(const char *tape_folder)
{
    return result_exists(tape_folder, TAPE_DIGEST_FILE);
}

bool results_are_written(const char *tape_folder)
{
    return result_exists(tape_folder, TAPE_SUMMARY_FILE);
}

static int64_t items_of(const struct detail *detail)
{
    return detail_size(detail) + arrlen(detail->figures);
}

/* Returns -EFBIG if some were left out to stay within --max-size. `spare` gets what that leaves. */
static int write_files(const char *folder, const struct profile *profile, int64_t *spare,
                       struct error *error)
{
    if (tape_is_short_of_space(folder, profile->recording.min_free))
        return error_set(error, -ENOSPC, "%s is short of space, so it has no timelines", folder);
    int64_t max_size = profile->recording.max_size, items = 0;
    array_for_each (detail, profile->kept)
        items += items_of(detail);
    int64_t room = max_size ? max_size - tape_share_for_segments(max_size) : INT64_MAX;
    room -= items * DIGEST_ITEM_BYTES;

    char *path = must_format("%s/" RESULT_PROFILE_FILE, folder);
    struct model *model =
        (room -= items * PROFILE_ITEM_BYTES) < 0 ? NULL : model_from_profile(profile, NULL);
    int status = model ? tfprof_write(path, model, NULL, error) : -EFBIG;
    model_free(model);
    free(path);
    for (size_t i = 0; !status && i < RESULT_TIMELINE_COUNT; i++) {
        const struct detail *step = profile_kept_for(profile, result_timelines[i].step);
        if (!step)
            continue;
        struct timeline_counts counts;
        path = must_format("%s/%s", folder, result_timelines[i].file);
        status = (room -= items_of(step) * TIMELINE_ITEM_BYTES) < 0
                     ? -EFBIG
                     : timeline_write(path, profile, step, &counts, error);
        free(path);
    }
    *spare = status ? 0 : room;
    return room < 0 ? error_set(error, -EFBIG,
                                "--max-size has no room for all timelines; `steptape timeline` "
                                "writes them")
                    : status;
}

static bool is_alone(const char *run_folder)
{
    char **tapes = input_list_tapes(run_folder);
    int64_t count = arrlen(tapes);
    input_free_paths(tapes);
    return count <= 1;
}

static void write_and_describe(FILE *out, const char *run_folder, const struct profile *profile,
                               struct host_ranks ranks, struct run_report *report)
{
    bool leads = profile->process.rank <= 0 && !ranks.is_helper && !result_has_any(run_folder);
    const char *folder = leads ? run_folder : profile->origin;
    struct error error;
    int64_t spare = 0;
    int status = write_files(folder, profile, &spare, &error);
    run_report_note(report, profile, spare);
    bool has_report = ranks.is_last ? run_report_write(report, run_folder, profile)
                                    : run_report_is_coming(report);
    if (ranks.is_lowest) {
        char *input = shell_word(ranks.others ? run_folder : folder);
        bool is_partial;
        struct findings job = job_findings(run_folder, profile, &is_partial);
        summary_print_brief(out, profile, &job);
        if (is_partial)
            text_line(out, "This goes by %td of the job's %" PRId64 " ranks.",
                      arrlen(job.ranks.all), profile->process.world_size);
        findings_free(&job);
        if (ranks.others)
            text_line(out, "other ranks on this host: %" PRId64, ranks.others);
        if (status)
            text_line(out, "warning: %s", error.text);
        else
            text_line(
                out, "%s" RESULT_PROFILE_FILE " and timelines are in %s; next: steptape summary %s",
                has_report && leads ? RESULT_REPORT_FILE ", " : "", folder, input);
        free(input);
    }
    /* Last, because it is what the user has to act on. */
    memory_print_fatal_failures(out, profile);
}

char *results_write(const char *run_folder, const struct profile *profile, struct host_ranks ranks,
                    struct run_report *report)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = must_have(open_memstream(&text, &size));
    if (!profile_is_auxiliary(profile) || is_alone(run_folder))
        write_and_describe(out, run_folder, profile, ranks, report);
    else if (ranks.is_last)
        run_report_write(report, run_folder, profile);
    fclose(out);

    /* If this fails, an agent that waits for it tells its user how to get the summary. */
    char *path = must_format("%s/" TAPE_SUMMARY_FILE, profile->origin);
    struct output output;
    struct error error;
    if (!output_open(&output, path, &error)) {
        output_write(&output, text, size);
        output_close(&output, &error);
    }
    free(path);
    return text;
}

static bool has_rank(const char *folder, int64_t rank)
{
    bool is_found = false;
    char **tapes = input_list_tapes(folder);
    array_for_each (tape, tapes) {
        struct tape_process process;
        is_found |= !tape_identify(*tape, &process) || process.rank == NONE || process.rank == rank;
    }
    input_free_paths(tapes);
    return is_found;
}

/* Each host moves its own ranks, and they should meet again in one folder. */
static char *choose_subfolder(const char *run_folder, int64_t rank)
{
    for (int number = 1;; number++) {
        char *folder = must_format("%s/earlier-%d", run_folder, number);
        int error = mkdir(folder, 0777) == 0 ? 0 : errno;
        if (!error || (error == EEXIST && rank != NONE && !has_rank(folder, rank)))
            return folder;
        free(folder);
        if (error != EEXIST)
            return NULL;
    }
}

static void move(const char *from_folder, const char *name, const char *to_folder)
{
    char from[PATH_MAX], to[PATH_MAX];
    if (!tape_path(from, "%s/%s", from_folder, name) && !tape_path(to, "%s/%s", to_folder, name))
        rename(from, to);
}

static bool have_one_runner(const struct tape_process *a, const struct tape_process *b)
{
    return a->runner && a->runner == b->runner && a->pid_space == b->pid_space;
}

struct ended_tape {
    const char *folder;
    struct tape_process process;
};

static struct ended_tape *list_ended(char **folders, const struct tape_process *newcomer)
{
    struct ended_tape *tapes = NULL;
    array_for_each (folder, folders) {
        struct ended_tape tape = {.folder = *folder};
        if (tape_identify(*folder, &tape.process) &&
            (newcomer ? results_are_written(*folder) && !have_one_runner(&tape.process, newcomer)
                      : results_are_written(*folder) || tape_liveness(&tape.process) == TAPE_GONE))
            arrput(tapes, tape);
    }
    return tapes;
}

/* Ranks that one `run` started leave together. */
static bool is_replaced(const struct ended_tape *tapes, const struct tape_process *process,
                        int64_t rank)
{
    if (rank == NONE)
        return process->pid_space == tape_pid_space();
    bool is_found = process->rank == rank;
    for (int64_t i = 0; !is_found && i < arrlen(tapes); i++)
        is_found = tapes[i].process.rank == rank && have_one_runner(&tapes[i].process, process);
    return is_found;
}

char *results_set_aside(const char *run_folder, const struct tape_process *newcomer)
{
    int64_t rank = newcomer ? newcomer->rank : tape_rank_in_environment().number;
    char *aside = NULL, **folders = input_list_tapes(run_folder);
    struct ended_tape *tapes = list_ended(folders, newcomer);
    bool has_moved_leader = false;
    array_for_each (tape, tapes) {
        if (!is_replaced(tapes, &tape->process, rank))
            continue;
        aside = aside ? aside : choose_subfolder(run_folder, rank);
        if (aside)
            move(run_folder, basename(tape->folder), aside);
        has_moved_leader |= aside && tape->process.rank <= 0;
    }
    arrfree(tapes);
    input_free_paths(folders);
    if (has_moved_leader) {
        move(run_folder, RESULT_PROFILE_FILE, aside);
        move(run_folder, RESULT_REPORT_FILE, aside);
        for (size_t i = 0; i < RESULT_TIMELINE_COUNT; i++)
            move(run_folder, result_timelines[i].file, aside);
    }
    return aside;
}
