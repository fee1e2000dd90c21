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

/* input_load(), with a progress bar if it takes long. */
bool command_read(char *const *paths, int count, const struct reduce_options *asked,
                  struct input *input);

/* The one operand, or else the latest run; the caller frees it. NULL after printing why. */
char *command_run_folder(const struct options *options);

/* Keeps those that --rank and --pid select, and returns whether there are any. */
bool command_choose_processes(const struct options *options, struct input *input);

/* Whether there are several processes, each with a rank of its own. */
bool command_has_ranks(const struct input *input);

/* The first process; says so on stderr if there are others. */
const struct profile *command_one_process(const struct input *input);

bool command_find_step(const struct profile *profile, int64_t number, const struct detail **detail);

/* False after printing why not. `what` is the thing that needs them, such as "a timeline". */
bool command_has_times(const struct profile *profile, const char *what);

/* The step that --step names, or else a typical one. NULL after printing why. */
const struct detail *command_chosen_step(const struct options *options,
                                         const struct profile *profile);

/* The same, of tfprof's files. */
bool command_find_model_step(const struct model *model, int64_t number,
                             const struct model_step **step);

/* The kind that --view names. NONE after printing why. */
int command_view_kind(const char *name);

/* Of --step or the mean, with tfprof's options. Returns false after printing why. */
bool command_make_view(const struct options *options, const struct input *input,
                       const struct profile *profile, enum view_kind kind, struct view *view);

#endif
