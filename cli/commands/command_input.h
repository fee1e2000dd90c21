/* How a command loads its INPUT, and finds in it the process and the step that the options name.
 *
 * These print their own messages. One that returns false, NULL or NONE has already said why, and
 * the command then ends with EXIT_BAD_USAGE. */
#ifndef CLI_COMMANDS_COMMAND_INPUT_H
#define CLI_COMMANDS_COMMAND_INPUT_H

#include "cli/commands/options.h"
#include "cli/input/input.h"

#define INPUT_HELP                                                                                 \
    "\nINPUT is a run folder, PyTorch profiler traces, a tfprof profile, a TensorFlow memory "     \
    "log,\n"                                                                                       \
    "or RunMetadata as [STEP=]FILE... with --graph FILE and --op-log FILE. The default is the\n"   \
    "latest run in ./steptape-out.\n"

/* Loads the operands as INPUT, keeping the processes that --rank and --pid select. */
bool command_load(const struct options *options, struct input *input);

/* Gives each of those processes to `take` as soon as it is loaded, so that a thousand ranks need
 * not be in memory at once. `take` frees it, and the input is left with no processes. */
bool command_load_each(const struct options *options,
                       void (*take)(void *context, struct profile *profile), void *context,
                       struct input *input);

/* Calls input_load(), with a progress bar if it takes long. */
bool command_read(char *const *paths, int count, const struct reduce_options *asked,
                  struct input *input);

/* Reduces one process of the input again, for what its digest does not hold. */
bool command_read_again(const struct options *options, const struct input *input,
                        const struct profile *profile, struct reduce_options *asked,
                        struct input *again);

/* Returns the one operand, or else the latest run. The caller frees it. */
char *command_run_folder(const struct options *options);

/* Keeps those that --rank and --pid select, and returns whether there are any. */
bool command_choose_processes(const struct options *options, struct input *input);

/* Returns whether there are several processes, each with a rank of its own. */
bool command_has_ranks(const struct input *input);

/* Returns the first process, and says so on stderr if there are others. */
const struct profile *command_one_process(const struct input *input);

bool command_find_step(const struct profile *profile, int64_t number, const struct detail **detail);

/* `what` is the thing that needs them, such as "a timeline". */
bool command_has_times(const struct profile *profile, const char *what);

/* Returns the step that --step names, or else a typical one. */
const struct detail *command_chosen_step(const struct options *options,
                                         const struct profile *profile);

/* Checks that the model has step `*number`, or replaces NONE with a typical step's number. */
bool command_choose_model_step(const struct model *model, int64_t *number);

/* Unless the input has a model, gives it one of the profile's kept steps. That has only the step
 * that --step names, or else with `wants_one_step` a typical one. */
bool command_make_model(const struct options *options, struct input *input,
                        const struct profile *profile, bool wants_one_step);

/* Counts the steps of the input's model if it has one, and else those of the profile. */
int64_t command_step_count(const struct input *input, const struct profile *profile);

/* Returns the kind that --view names. */
int command_view_kind(const char *name);

/* Makes a view of --step or of the mean, with tfprof's options. */
bool command_make_view(const struct options *options, const struct input *input,
                       const struct profile *profile, enum view_kind kind, struct view *view);

#endif
