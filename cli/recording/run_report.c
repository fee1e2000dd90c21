#include "cli/recording/run_report.h"

#include "cli/input/input.h"
#include "cli/recording/main_results.h"
#include "cli/recording/manifest.h"
#include "cli/recording/result_files.h"
#include "cli/report/report.h"
#include "profile/frameworks/framework.h"
#include "profile/inputs/io/paths.h"

enum {
    /* The chart library alone takes half of this. */
    LEAST_ROOM_BYTES = 400000,
    MOST_PROCESSES = 64,
};

void run_report_note(struct run_report *report, const struct profile *ended, int64_t room)
{
    report->is_due = true;
    report->has_first_rank |= ended->process.rank <= 0;
    report->room = room;
}

static void take(void *report, struct profile *profile)
{
    report_add(report, profile, false);
    profile_free(profile);
}

static void add_earlier(struct report *report, char **tapes, const struct profile *last)
{
    struct reduce_options options = reduce_defaults;
    options.on_process = take;
    options.context = report;
    for (int64_t i = arrlen(tapes) - 1; i >= 0; i--) {
        if (arrlen(report->profiles) == MOST_PROCESSES - 1) {
            report->is_partial = true;
            break;
        }
        char **tape = &tapes[i];
        struct input input;
        struct error error;
        if (strcmp(*tape, last->origin) != 0 && results_are_written(*tape) &&
            !input_load(&input, tape, 1, &options, &error))
            input_free(&input);
    }
}

bool run_report_is_coming(const struct run_report *report)
{
    return report->has_first_rank && report->room >= LEAST_ROOM_BYTES;
}

/* A page replaces only one whose processes it has too. Otherwise it goes beside the last tape. */
static bool write_page(struct report *page, const char *run_folder, const struct profile *last)
{
    bool has_earlier = page->profiles != NULL;
    if (!process_is_auxiliary(last) || !has_earlier)
        report_add(page, last, true);
    char *source = has_earlier ? manifest_find(run_folder, RESULT_REPORT_FILE) : NULL;
    bool is_free = source || !result_exists(run_folder, RESULT_REPORT_FILE);
    char *path = must_format("%s/" RESULT_REPORT_FILE, is_free ? run_folder : last->origin);
    struct error error;
    bool is_written = (is_free || !result_exists(last->origin, RESULT_REPORT_FILE)) &&
                      !report_write(page, path, &error);
    if (is_free && is_written)
        manifest_add(run_folder, RESULT_REPORT_FILE, basename(last->origin));
    free(path);
    free(source);
    return is_free && is_written;
}

bool run_report_write(struct run_report *report, const char *run_folder, const struct profile *last)
{
    if (!report->is_due || report->room < LEAST_ROOM_BYTES)
        return false;
    report->is_due = false;
    char **local = input_list_local_tapes(run_folder), **all = input_list_named_tapes(run_folder);
    struct report page = {profile_text(last, last->process.program),
                          ".",
                          .is_in_run_folder = true,
                          .find_timeline = main_results_find_timeline,
                          .largest_bytes = MIN(report->room, REPORT_LARGEST_BYTES),
                          .is_partial = arrlen(all) > arrlen(local)};
    bool is_written = false;
    if (report->has_first_rank || !page.is_partial) {
        add_earlier(&page, local, last);
        is_written = write_page(&page, run_folder, last);
    }
    report_free(&page);
    input_free_paths(local);
    input_free_paths(all);
    return is_written;
}
