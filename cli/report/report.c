#include "cli/report/report.h"

#include "cli/format/shell_word.h"
#include "cli/input/input.h"
#include "cli/report/html.h"
#include "cli/report/ranks_timeline.h"
#include "cli/report/sections.h"
#include "cli/views/caveats.h"
#include "cli/views/ending.h"
#include "cli/views/findings.h"
#include "cli/views/ranks.h"
#include "cli/views/summary.h"
#include "profile/analysis/time_words.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    MOST_HALVINGS = 9,           /* After so many, every list is as short as it gets. */
    RANKS_TIMELINE_FRACTION = 3, /* of the page's room */
    RANKS_NOTES_BYTES = 512,     /* that go with that timeline */
};

/* A process that the page shows in full. */
struct shown {
    const struct rank *rank;
    const struct profile *profile;
    struct input input; /* It holds the profile, if that had to be read again. */
};

void report_add(struct report *report, const struct profile *profile, bool stays)
{
    findings_add(&report->findings, profile);
    arrput(report->profiles, stays ? profile : NULL);
    char **files = NULL;
    array_for_each (file, profile->files)
        arrput(files, must_format("%s", *file));
    arrput(report->files, files);
}

static void choose(struct shown **chosen, const struct rank *rank)
{
    if (rank && arrlen(*chosen) < REPORT_FULL_PROCESSES)
        array_find_or_add(each, *chosen, each->rank == rank, (struct shown){.rank = rank});
}

/* The page opens with the first process: the one that the verdict blames, or the lowest rank. */
static struct shown *choose_processes(const struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    const struct rank *fullest = ranks->all;
    array_for_each (rank, ranks->all)
        fullest = rank->peak_bytes > fullest->peak_bytes ? rank : fullest;
    struct shown *chosen = NULL;
    array_for_each (finding, findings->all) {
        if (finding_stops_job(finding))
            choose(&chosen, findings_rank(findings, finding->process));
    }
    array_for_each (hang, ranks->hangs)
        choose(&chosen, hang->absent ? &ranks->all[*hang->absent] : NULL);
    choose(&chosen, ranks->late);
    choose(&chosen, ranks->all);
    choose(&chosen, fullest);
    array_for_each (finding, findings->all)
        choose(&chosen, findings_rank(findings, finding->process));
    array_for_each (rank, ranks->all)
        choose(&chosen, rank);
    return chosen;
}

static int fetch(const struct report *report, struct shown *shown, struct error *error)
{
    if ((shown->profile = report->profiles[shown->rank->serial]))
        return 0;
    char *origin = must_format("%s", ranks_text(&report->findings.ranks, shown->rank->origin));
    struct reduce_options options = reduce_defaults;
    options.step_marker = report->step_marker;
    options.wants_shapes = true;
    char **files = report->files[shown->rank->serial];
    int status = input_load(&shown->input, files ? files : &origin, files ? (int)arrlen(files) : 1,
                            &options, error);
    shown->profile = status ? NULL : shown->input.processes[0];
    free(origin);
    return status;
}

static void print_notes(FILE *out, const struct profile *profile)
{
    caveats_print_losses(out, profile);
    caveats_print_warnings(out, profile);
}

/* Appends a path as a word for a shell, in a form that cannot be taken for an option. */
static void append_path(char **words, const char *path)
{
    char *word = shell_word(path);
    must_append(words, "%s%s%s", **words ? " " : "", *word == '-' ? "./" : "", word);
    free(word);
}

/* The page's commands name the process's own tape or trace, so that they cannot mean another
 * process or a later run. */
static void add_input(cJSON *process, const struct report *report, const struct profile *profile)
{
    const char *origin = profile->files ? profile->files[0] : profile->origin;
    struct stat file;
    bool is_pipe = stat(origin, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode);
    char *marker = report->step_marker ? shell_word(report->step_marker) : NULL;
    char *words = marker ? must_format("--step-marker %s", marker) : must_format("%s", "");
    if (is_pipe || strcmp(origin, "-") == 0)
        origin = "INPUT";
    append_path(&words, report->is_in_run_folder ? basename(origin) : origin);
    for (int64_t i = 1; i < arrlen(profile->files); i++)
        append_path(&words, profile->files[i]);
    cJSON_AddStringToObject(process, "input", report->model ? report->input : words);
    free(words);
    free(marker);
}

static struct sheet sheet_of(const struct report *report, const struct shown *shown, int halvings)
{
    return (struct sheet){shown->profile,           report->model,
                          report->step_marker,      report->find_timeline,
                          report->is_in_run_folder, .halvings = halvings};
}

static char *process_text(const struct report *report, const struct shown *shown, int halvings,
                          const char *timelines)
{
    const struct profile *profile = shown->profile;
    cJSON *process = cJSON_CreateObject();
    struct sheet sheet = sheet_of(report, shown, halvings);
    sheet.names = cJSON_AddArrayToObject(process, "names");
    json_add_integer(process, "row", shown->rank - report->findings.ranks.all);
    json_add_if_known(process, "rank", profile->process.rank);
    add_input(process, report, profile);
    cJSON_AddBoolToObject(process, "isRunning", profile->process.ending == ENDING_RUNNING);
    struct process_figures figures = process_figures_of(profile);
    summary_add_figures_json(process, &figures);
    cJSON *devices = cJSON_AddArrayToObject(process, "devices");
    array_for_each (device, profile->devices) {
        if (device->events && device->name)
            json_append_text(devices, profile_text(profile, device->name));
    }
    ADD_PRINTED(process, "notes", print_notes, profile);
    ADD_PRINTED(process, "unended", ending_print_unended, profile);
    ADD_PRINTED(process, "heading", caveats_print_heading, "", profile);
    ADD_PRINTED(process, "phases", process_print_phases, &figures);
    caveats_add_json(process, profile);
    json_add(process, "steps", section_steps(&sheet));
    json_add(process, "gpuUse", section_efficiency(&sheet, &figures.efficiency));
    json_add(process, "memory", section_memory(&sheet));
    json_add(process, "health", section_health(&sheet));
    json_add(process, "tables", section_tables(&sheet));
    cJSON_AddRawToObject(process, "kept", timelines);
    map_free(&sheet.named);
    char *text = html_script_text(process);
    cJSON_Delete(process);
    return text;
}

/* Returns the page's data without its processes. */
static cJSON *document_json(const struct report *report)
{
    cJSON *document = cJSON_CreateObject();
    cJSON_AddStringToObject(document, "version", STEPTAPE_VERSION);
    cJSON_AddStringToObject(document, "title", report->title);
    cJSON_AddStringToObject(document, "input", report->input);
    cJSON_AddBoolToObject(document, "isInRunFolder", report->is_in_run_folder);
    cJSON_AddBoolToObject(document, "isPartial", report->is_partial);
    cJSON_AddBoolToObject(document, "isOfTfprof", report->model != NULL);
    cJSON_AddStringToObject(document, "licence", report_chart_licence);
    cJSON *list = cJSON_AddArrayToObject(document, "categories");
    for (int category = 0; category < CATEGORY_COUNT; category++) {
        cJSON *words = json_append_object(list);
        cJSON_AddStringToObject(words, "category", category_words[category].key);
        cJSON_AddStringToObject(words, "label", category_words[category].label);
    }
    list = cJSON_AddArrayToObject(document, "leftOut");
    array_for_each (reason, report->left_out)
        json_append_text(list, *reason);
    ranks_add_caveats_json(document, &report->findings.ranks);
    cJSON *advice = cJSON_AddObjectToObject(document, "advice");
    findings_add_json(advice, &report->findings);
    ADD_PRINTED(advice, "notes", findings_print_notes, &report->findings);
    ADD_PRINTED(advice, "verdictNotes", verdict_print_notes, &report->findings);
    json_add(document, "ranks", section_ranks(&report->findings.ranks));
    return document;
}

/* Returns as much of the process as fits in `room`, or NULL. Its timelines get `timeline_room`. */
static char *fitted_text(const struct report *report, const struct shown *shown, int64_t room,
                         int64_t timeline_room)
{
    struct sheet sheet = sheet_of(report, shown, 0);
    char *text = NULL, *timelines = json_to_line(section_timelines(
                           &sheet, &report->findings, shown->rank->serial, timeline_room));
    int64_t fixed = (int64_t)strlen(timelines);
    for (int halvings = 0; fixed < room && halvings <= MOST_HALVINGS;) {
        text = process_text(report, shown, halvings, timelines);
        int64_t size = (int64_t)strlen(text) + 1 - fixed;
        if (size <= room - fixed)
            break;
        free(text);
        text = NULL;
        for (halvings++; size > 2 * (room - fixed) && halvings < MOST_HALVINGS; size /= 2)
            halvings++;
    }
    free(timelines);
    return text;
}

/* Returns the bytes that it has added, which are 0 if the process cannot fit. */
static int64_t add_process(cJSON *list, const struct report *report, const struct shown *shown,
                           int64_t room)
{
    char *text =
        fitted_text(report, shown, room, room * 2 / 3) ?: fitted_text(report, shown, room, 0);
    int64_t size = text ? (int64_t)strlen(text) + 1 : 0;
    if (text)
        cJSON_AddItemToArray(list, cJSON_CreateRaw(text));
    free(text);
    return size;
}

/* Of a profile that was read again, only one step has to stay in memory. */
static void free_other_steps(struct shown *shown, int64_t number)
{
    struct profile *profile = shown->input.processes ? shown->input.processes[0] : NULL;
    const struct detail *needed = profile ? ranks_timeline_step(profile, number) : NULL;
    for (int64_t i = 0; profile && i < arrlen(profile->kept); i++) {
        if (&profile->kept[i] != needed)
            detail_free(&profile->kept[i]);
    }
}

static int add_processes(cJSON *document, const struct report *report, struct error *error)
{
    cJSON *processes = cJSON_AddArrayToObject(document, "processes");
    struct shown *chosen = choose_processes(&report->findings);
    bool has_ranks = arrlen(chosen) > 1 && chosen[1].rank->process.rank != NONE;
    int64_t room = report->largest_bytes - html_size(document);
    int64_t shared_room = has_ranks ? room / RANKS_TIMELINE_FRACTION : 0, shared_step = NONE;
    room -= shared_room;
    const struct profile **profiles = NULL;
    int status = 0;
    for (int64_t i = 0; i < arrlen(chosen) && !(status = fetch(report, &chosen[i], error)); i++) {
        /* The process that the page opens with gets two shares. */
        int64_t shares = i ? 1 : 2, share = room * shares / (arrlen(chosen) - i - 1 + shares);
        room -= add_process(processes, report, &chosen[i], share);
        if (!i)
            shared_step = ranks_timeline_choose_step(&report->findings, chosen->profile);
        free_other_steps(&chosen[i], shared_step);
        arrput(profiles, chosen[i].profile);
    }
    if (!status && has_ranks)
        json_add(document, "ranksTimeline",
                 ranks_timeline_of(profiles, shared_step, room + shared_room - RANKS_NOTES_BYTES));
    array_for_each (shown, chosen)
        input_free(&shown->input);
    arrfree(profiles);
    arrfree(chosen);
    return status;
}

int report_write(struct report *report, const char *path, struct error *error)
{
    findings_finish(&report->findings);
    /* Ranks that were not asked for are not missing. */
    if (report->is_partial || arrlen(report->findings.ranks.all) == 1)
        arrfree(report->findings.ranks.missing);
    cJSON *document = document_json(report);
    int status = add_processes(document, report, error);
    if (!status && !cJSON_GetObjectItem(document, "processes")->child)
        status = error_set(error, -EFBIG, "%s would be larger than %s", path,
                           text_bytes(report->largest_bytes).text);
    status = status ? status : html_write(path, document, error);
    cJSON_Delete(document);
    return status;
}

void report_free(struct report *report)
{
    findings_free(&report->findings);
    arrfree(report->profiles);
    array_for_each (files, report->files)
        input_free_paths(*files);
    arrfree(report->files);
}
