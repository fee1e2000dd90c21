#include "cli/commands/command_input.h"

#include "cli/commands/view_options.h"
#include "cli/format/failure.h"
#include "cli/format/output.h"
#include "cli/format/progress_bar.h"
#include "cli/format/text.h"
#include "cli/views/kept.h"
#include "profile/model/step_rows.h"
#include "tfprof/tfprof.h"

#include <inttypes.h>
#include <unistd.h>

static bool is_chosen(const struct options *options, const struct process *process)
{
    return (options->rank == NONE || options->rank == process->rank) &&
           (options->pid == NONE || options->pid == process->pid);
}

/* This is the state of one command_load_each(). */
struct loading {
    const struct options *options;
    void (*take)(void *context, struct profile *profile);
    void *context;
    bool has_taken, has_steps;
};

/* Every loaded process comes here, also one that is not selected. */
static void note_process(struct loading *loading, const struct profile *profile)
{
    output_protect(profile->origin);
    array_for_each (file, profile->files)
        output_protect(*file);
    loading->has_steps |= arrlen(profile->steps) > 0;
}

static void hand_over(void *context, struct profile *profile)
{
    struct loading *loading = context;
    note_process(loading, profile);
    bool is_taken = is_chosen(loading->options, &profile->process);
    loading->has_taken |= is_taken;
    if (is_taken)
        loading->take(loading->context, profile);
    else
        profile_free(profile);
}

/* Calls input_load() with the options that say how to read, and with a progress bar. */
static bool read_paths(const struct options *options, char *const *paths, int count,
                       struct reduce_options asked, struct input *input)
{
    asked.step_marker = options->step_marker;
    asked.graph = options->graph;
    asked.op_log = options->op_log;
    struct progress_bar bar = {0};
    /* Blocks are printed during the read, and would run into the bar. */
    if (!asked.on_block || !isatty(STDOUT_FILENO))
        asked.progress = progress_bar_start(&bar);
    struct error error;
    int status = input_load(input, paths, count, &asked, &error);
    progress_bar_erase(&bar);
    if (status)
        command_fail("%s", error.text);
    return !status;
}

bool command_read_again(const struct options *options, const struct input *input,
                        const struct profile *profile, struct reduce_options asked,
                        struct input *again)
{
    if (input->model) /* all the operands are then the one process */
        return read_paths(options, options->operands, options->operand_count, asked, again);
    if (profile->files)
        return read_paths(options, profile->files, (int)arrlen(profile->files), asked, again);
    return read_paths(options, &profile->origin, 1, asked, again);
}

bool command_load_each(const struct options *options,
                       void (*take)(void *context, struct profile *profile), void *context,
                       struct input *input)
{
    struct loading loading = {options, take, .context = context};
    struct reduce_options asked = {.asked_step = options->step,
                                   .on_process = take ? hand_over : NULL,
                                   .context = &loading,
                                   .wants_shapes =
                                       options->wants_shapes ||
                                       view_request_has(&options->request, SELECT_INPUT_SHAPES),
                                   .wants_only_tfprof_model = options->wants_only_tfprof_model};
    if (!read_paths(options, options->operands, options->operand_count, asked, input))
        return false;
    int64_t step;
    for (int i = 0; i < options->operand_count; i++)
        output_protect(input_split_operand(options->operands[i], &step));
    array_for_each (profile, input->processes)
        note_process(&loading, *profile);
    output_protect(input_path_of(options->graph));
    output_protect(input_path_of(options->op_log));
    if (options->step_marker && input->model) {
        command_fail("--step-marker cannot divide the steps of %s, since TensorFlow's files come "
                     "with steps of their own",
                     input->processes[0]->origin);
        return false;
    }
    if (options->step_marker && *options->step_marker && !loading.has_steps) {
        command_fail("no range or op matches the step marker \"%s\"; a timeline shows their names",
                     options->step_marker);
        return false;
    }
    array_for_each (warning, input->warnings)
        text_line(stderr, "steptape: warning: %s", *warning);
    array_for_each (reason, input->left_out)
        text_line(stderr, "steptape: warning: %s; it is left out", *reason);
    while (take && arrlen(input->processes))
        hand_over(&loading, arrpop(input->processes));
    if (loading.has_taken || command_choose_processes(options, input))
        return true;
    command_fail("no process has that rank or pid; `steptape summary` lists them");
    return false;
}

bool command_load(const struct options *options, struct input *input)
{
    return command_load_each(options, NULL, NULL, input);
}

bool command_run_folder(const struct options *options, char folder[PATH_MAX])
{
    struct error error = {"name one run folder"};
    char *latest = options->operand_count ? NULL : input_latest_run(&error);
    const char *path = options->operand_count == 1 ? options->operands[0] : latest;
    char **tapes = path ? input_list_tapes(path) : NULL;
    bool has_tapes = tapes;
    if (has_tapes)
        snprintf(folder, PATH_MAX, "%s", path);
    else if (path)
        command_fail("%s holds no steptape recording", path);
    else
        command_fail("%s", error.text);
    input_free_paths(tapes);
    free(latest);
    return has_tapes;
}

bool command_choose_processes(const struct options *options, struct input *input)
{
    int64_t kept = 0;
    array_for_each (each, input->processes) {
        if (is_chosen(options, &(*each)->process))
            input->processes[kept++] = *each;
        else
            profile_free(*each);
    }
    arrsetlen(input->processes, (size_t)kept);
    return kept;
}

bool command_has_ranks(const struct input *input)
{
    int64_t previous = NONE;
    array_for_each (profile, input->processes) {
        if ((*profile)->process.rank <= previous)
            return false;
        previous = (*profile)->process.rank;
    }
    return arrlen(input->processes) > 1;
}

const struct profile *command_one_process(const struct input *input)
{
    const struct profile *first = input->processes[0];
    if (arrlen(input->processes) > 1)
        text_line(stderr,
                  "steptape: using the first of %td processes, %s; --rank or --pid picks another",
                  arrlen(input->processes), first->origin);
    return first;
}

const struct detail *command_find_step(const struct profile *profile, int64_t number)
{
    const struct detail *detail = profile_kept_step(profile, number);
    const struct step *step = profile_find_step(profile, number);
    if (detail && detail->header.reasons & KEEP_UNFINISHED)
        text_line(stderr, "steptape: step %" PRId64 " is unfinished", number);
    if (detail && step && step->lacks_ops)
        text_line(stderr, "steptape: step %" PRId64 " %s", number,
                  array_find(row, profile->steps, row->trial)
                      ? "lacks ops, to keep steptape's overhead low; `steptape run --max-overhead "
                        "off` records them in every step"
                      : "was not selected for recording, so it lacks ops");
    if (detail && detail->header.lacks_ranges)
        text_line(stderr,
                  "steptape: step %" PRId64 " lacks the names and host time of ranges that began "
                  "before the oldest part of the tape",
                  number);
    if (detail)
        return detail;
    if (step || profile_has_merged_step(profile, number)) {
        char *kept = kept_steps_text(profile);
        command_fail("the detail of step %" PRId64 " is gone, to save space; these are kept: %s",
                     number, kept);
        free(kept);
    } else if (arrlen(profile->steps))
        command_fail("there is no step %" PRId64 "; steps go from %" PRId64 " to %" PRId64, number,
                     profile->steps[0].number, arrlast(profile->steps).number);
    else
        command_fail("there is no step %" PRId64 "; this recording has no steps", number);
    return NULL;
}

bool command_has_times(const struct profile *profile, const char *what)
{
    if (profile->recording.lacks_times)
        command_fail("%s has no times, which %s needs; `steptape memory` shows what it holds",
                     profile->origin, what);
    return !profile->recording.lacks_times;
}

const struct detail *command_chosen_step(const struct options *options,
                                         const struct profile *profile, const char *what)
{
    if (!command_has_times(profile, what))
        return NULL;
    if (options->step != NONE)
        return command_find_step(profile, options->step);
    const struct detail *step = profile_kept_for(profile, KEEP_TYPICAL);
    if (!step)
        command_fail("%s has no events", profile->origin);
    return step;
}

bool command_choose_model_step(const struct model *model, int64_t *number)
{
    struct error error;
    int status = model_choose_step(model, number, &error);
    if (status)
        command_fail("%s", error.text);
    return !status;
}

bool command_make_model(const struct options *options, struct input *input, bool wants_one_step)
{
    if (input->model)
        return true;
    const struct profile *profile = input->processes[0];
    const struct detail *only = wants_one_step ? profile_kept_for(profile, KEEP_TYPICAL) : NULL;
    if (options->step != NONE && !(only = command_find_step(profile, options->step)))
        return false;
    if (only && only->header.is_partial)
        command_fail("step %" PRId64 " is too large to keep whole, so it cannot be exported",
                     profile_detail_number(profile, only));
    else
        input->model = model_from_profile(profile, only);
    return input->model;
}

int64_t command_step_count(const struct input *input)
{
    return input->model ? model_facts(input->model).step_count
                        : profile_step_count(input->processes[0]);
}

int command_view_kind(const char *name)
{
    int kind = view_kind_named(name);
    if (kind == NONE)
        command_fail("--view takes scope, op, graph, code or kernel, not \"%s\"%s", name,
                     view_kind_suggestion(name).text);
    return kind;
}

bool command_make_view(const struct options *options, const struct input *input,
                       enum view_kind kind, struct view *view)
{
    int64_t number = options->step;
    const struct detail *step = NULL;
    if (number != NONE && view_is_of_model(input->model, kind)) {
        if (!command_choose_model_step(input->model, &number))
            return false;
    } else if (number != NONE && !(step = command_find_step(input->processes[0], number))) {
        return false;
    }
    if (step && step->header.is_partial && kind == VIEW_KERNEL)
        text_line(stderr,
                  "steptape: that step is too large to keep whole, so this is its last part");
    struct view_request request = options->request;
    request.filters_as_tfprof = options->json;
    *view = view_create(input->processes[0], input->model, kind, number, &request);
    return true;
}
