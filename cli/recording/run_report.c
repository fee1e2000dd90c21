#include "cli/recording/run_report.h"

#include "cli/recording/result_files.h"
#include "cli/render/shell_word.h"
#include "cli/report/report.h"
#include "profile/inputs/input.h"
#include "tape/folder.h"

enum {
    /* The chart library alone takes half of this. */
    LEAST_ROOM_BYTES = 400000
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
    array_for_each (tape, tapes) {
        struct input input;
        struct error error;
        if (strcmp(*tape, last->origin) != 0 && result_exists(*tape, TAPE_SUMMARY_FILE) &&
            !input_load(&input, tape, 1, &options, &error))
            input_free(&input);
    }
}

bool run_report_is_coming(const struct run_report *report)
{
    return report->has_first_rank && report->room >= LEAST_ROOM_BYTES;
}

bool run_report_write(struct run_report *report, const char *run_folder, const struct profile *last)
{
    if (!report->is_due || report->room < LEAST_ROOM_BYTES)
        return false;
    report->is_due = false;
    char **local = input_list_local_tapes(run_folder), **all = input_list_named_tapes(run_folder);
    char *input = shell_word(run_folder), *path = must_format("%s/" RESULT_REPORT_FILE, run_folder);
    struct report page = {basename(run_folder), input,
                          .largest_bytes = MIN(report->room, REPORT_LARGEST_BYTES),
                          .is_of_one_host = arrlen(all) > arrlen(local)};
    bool is_written = false;
    if (report->has_first_rank || !page.is_of_one_host) {
        add_earlier(&page, local, last);
        if (!profile_is_auxiliary(last) || !page.at_hand)
            report_add(&page, last, true);
        struct error error;
        is_written = !report_write(&page, path, &error);
    }
    report_free(&page);
    free(input);
    free(path);
    input_free_paths(local);
    input_free_paths(all);
    return is_written;
}
