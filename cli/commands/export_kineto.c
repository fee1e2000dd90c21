#include "cli/commands/export_kineto.h"

#include "cli/export/kineto.h"
#include "cli/format/text.h"
#include "cli/views/caveats.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

struct export
{
    struct profile **profiles;
    int64_t count;
    int64_t first, last; /* steps */
};

static bool is_whole_in_all(const struct export *export, int64_t number)
{
    for (int64_t i = 0; i < export->count; i++) {
        const struct detail *step = profile_kept_step(export->profiles[i], number);
        if (!step || step->header.is_partial)
            return false;
    }
    return true;
}

/* A step that was left out would pass for idle time, so this takes the longest unbroken row. */
static bool choose_steps(struct export *export)
{
    const struct profile *profile = export->profiles[0];
    int64_t length = 0, longest = 0, previous = 0;
    array_for_each (kept, profile->kept) {
        int64_t number = profile_detail_number(profile, kept);
        const struct step *step = profile_step_of(profile, kept);
        bool is_wanted =
            step ? !profile_input(profile)->starts_with_job || profile_is_timed(profile, step)
                 : !profile->steps;
        if (!is_wanted || !is_whole_in_all(export, number))
            continue;
        length = length && number == previous + 1 ? length + 1 : 1;
        previous = number;
        if (length >= longest) {
            longest = length;
            export->first = number - length + 1;
            export->last = number;
        }
    }
    return longest;
}

static bool is_folder_meant(const char *path, const struct input *input)
{
    struct stat file;
    if (stat(path, &file) == 0)
        return S_ISDIR(file.st_mode);
    return fnmatch("*/", path, 0) == 0 ||
           (command_has_ranks(input) && fnmatch("*.@(json|gz)", path, FNM_EXTMATCH) != 0);
}

static char *file_in(const char *folder, const struct profile *profile)
{
    return must_format("%s/rank%" PRId64 ".json.gz", folder, MAX(profile->process.rank, 0));
}

/* The user has named only the folder, where such a file may well be PyTorch's own trace. */
static int check_names(const char *folder, const struct export *export, struct error *error)
{
    int status = 0;
    for (int64_t i = 0; !status && i < export->count; i++) {
        char *path = file_in(folder, export->profiles[i]);
        struct stat file;
        if (lstat(path, &file) == 0 && !kineto_is_export(path))
            status = error_set(
                error, -EEXIST,
                "%s is there already, and is no export of steptape's; choose another folder", path);
        free(path);
    }
    return status;
}

static int write_files(const char *path, bool is_folder, const struct export *export,
                       struct error *error)
{
    if (is_folder && mkdir(path, 0777) != 0 && errno != EEXIST)
        return error_set(error, -errno, "cannot create %s: %s", path, strerror(errno));
    int64_t base_time = INT64_MAX;
    for (int64_t i = 0; i < export->count; i++) {
        if (export->profiles[i]->process.has_base_time)
            base_time = MIN(base_time, export->profiles[i]->process.base_time);
    }
    int status = is_folder ? check_names(path, export, error) : 0;
    for (int64_t i = 0; !status && i < export->count; i++) {
        const struct profile *profile = export->profiles[i];
        char *file = is_folder ? file_in(path, profile) : must_format("%s", path);
        status = kineto_write(file, profile, export->first, export->last, base_time, error);
        free(file);
    }
    return status;
}

static void report(const struct options *options, const struct export *export)
{
    const struct profile *first = export->profiles[0];
    if (options->json) {
        cJSON *document = cJSON_CreateObject(), *steps = cJSON_AddArrayToObject(document, "steps");
        for (int64_t number = export->first; number <= export->last; number++)
            cJSON_AddItemToArray(steps, json_integer(number));
        json_add_integer(document, "files", export->count);
        caveats_add_json(document, first);
        json_print(document);
        return;
    }
    struct label steps =
        !first->steps ? text_label("the whole recording")
        : export->first == export->last
            ? text_label("step %" PRId64, export->first)
            : text_label("steps %" PRId64 " to %" PRId64, export->first, export->last);
    for (int64_t i = 0; i < export->count; i++) {
        caveats_print_heading(stdout, "", export->profiles[i]);
        caveats_print_losses(stdout, export->profiles[i]);
    }
    text_line(stdout, "Wrote %s to %s%s", steps.text, options->output,
              export->count > 1 ? ", a file for each rank" : "");
}

int export_kineto(const struct options *options, const struct input *input)
{
    bool is_folder = is_folder_meant(options->output, input);
    struct export export = {input->processes, arrlen(input->processes), options->step,
                            options->step};
    if (!is_folder || !command_has_ranks(input)) {
        command_one_process(input);
        export.count = 1;
    }
    const struct detail *unused;
    for (int64_t i = 0; options->step != NONE && i < export.count; i++) {
        if (!command_find_step(export.profiles[i], options->step, &unused))
            return EXIT_BAD_USAGE;
    }
    if (options->step == NONE ? !choose_steps(&export) : !is_whole_in_all(&export, options->step))
        return command_fail("no such step is kept whole%s, so nothing can be exported",
                            export.count > 1 ? " by all ranks" : "");
    struct error error;
    if (write_files(options->output, is_folder, &export, &error))
        return command_fail("%s", error.text);
    report(options, &export);
    return EXIT_DONE;
}
