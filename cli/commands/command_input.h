/* These load a command's INPUT, and find in it the process and the step that the options name. They
 * also choose between tfprof's model and a profile, for views and exports.
 *
 * They print their own messages. One that returns false, NULL or NONE has already said why, and the
 * command then ends with EXIT_BAD_USAGE. An input must be freed even if loading it has failed. */
#pragma once

#include "cli/commands/options.h"

#include <limits.h>

#define INPUT_HELP                                                                                 \
    "\nINPUT is a run folder that `steptape run` wrote, or traces of torch.profiler. The "         \
    "default\n"                                                                                    \
    "is the latest run in ./steptape-out. For TensorFlow's files, see `steptape show --help`.\n"

/* Loads the operands as INPUT, keeping the processes that --rank and --pid select. */
bool command_load(const struct options *options, struct input *input);

/* Gives each of those processes to `take` as soon as it is loaded, so that a thousand ranks need
 * not be in memory at once. `take` frees it, and the input is left with no processes. */
bool command_load_each(const struct options *options,
                       void (*take)(void *context, struct profile *profile), void *context,
                       struct input *input);

/* Reduces one process of the input again, for what `asked` wants and its digest lacks. */
bool command_read_again(const struct options *options, const struct input *input,
                        const struct profile *profile, struct reduce_options asked,
                        struct input *again);

/* Gives the one operand, or else the latest run, provided that it holds a tape. */
bool command_run_folder(const struct options *options, char folder[PATH_MAX]);

/* Keeps the processes that --rank and --pid select, and returns whether there are any. */
bool command_choose_processes(const struct options *options, struct input *input);

/* Returns whether there are several processes, each with a rank of its own. */
bool command_has_ranks(const struct input *input);

/* Returns the first process, and says so on stderr if there are others. */
const struct profile *command_one_process(const struct input *input);

/* Returns the kept step with that number, and says on stderr what it lacks. */
const struct detail *command_find_step(const struct profile *profile, int64_t number);

/* Checks that the profile has times. `what` needs them, and is a phrase such as "a timeline". */
bool command_has_times(const struct profile *profile, const char *what);

/* Checks that too, and returns the step that --step names, or else a typical one. */
const struct detail *command_chosen_step(const struct options *options,
                                         const struct profile *profile, const char *what);

/* Checks that the model has step `*number`, or replaces NONE with a typical step's number. */
bool command_choose_model_step(const struct model *model, int64_t *number);

/* Unless the input has a model, makes one from its first process. The model has the step that
 * --step names, or else a typical step with `wants_one_step`, or else all kept steps. */
bool command_make_model(const struct options *options, struct input *input, bool wants_one_step);

/* Counts the steps of the input's model if it has one, and else those of its first process. */
int64_t command_step_count(const struct input *input);

/* Returns the kind that --view names. */
int command_view_kind(const char *name);

/* Makes a view of the first process, for --step or the mean, with tfprof's options. */
bool command_make_view(const struct options *options, const struct input *input,
                       enum view_kind kind, struct view *view);
