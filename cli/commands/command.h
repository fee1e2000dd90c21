/* What the commands share: their options and exit statuses. */
#ifndef CLI_COMMANDS_COMMAND_H
#define CLI_COMMANDS_COMMAND_H

#include "cli/commands/view_options.h"
#include "profile/inputs/input.h"

#define INPUT_HELP                                                                                 \
    "\nINPUT is a run folder, PyTorch profiler traces, a tfprof profile, a TensorFlow memory "     \
    "log,\n"                                                                                       \
    "or RunMetadata as [STEP=]FILE... with --graph FILE and --op-log FILE. The default is the\n"   \
    "latest run in ./steptape-out.\n"

enum {
    EXIT_DONE = 0,
    EXIT_CHECK_FAILED = 1,
    EXIT_BAD_USAGE = 2
};

enum option_bit {
    OPTION_JSON = 1 << 0,
    OPTION_STEP = 1 << 1,
    OPTION_PROCESS = 1 << 2, /* --rank and --pid */
    OPTION_STEP_MARKER = 1 << 3,
    OPTION_OUTPUT = 1 << 4,
    OPTION_FORMAT = 1 << 5,
    OPTION_ALL = 1 << 6,
    OPTION_SELF_TEST = 1 << 7,
    OPTION_MEMORY = 1 << 8,    /* --at, --by, --nodes and --history */
    OPTION_RECORDING = 1 << 9, /* each sets the agent's variable of the same name */
    OPTION_WATCHING = 1 << 10, /* --once and --interval */
    OPTION_STEP_COUNT = 1 << 11,
    OPTION_GRAPH = 1 << 12, /* --graph and --op-log */
    OPTION_VIEW = 1 << 13,  /* tfprof's: see view_options.h */
    OPTION_VIEW_KIND = 1 << 14,
    OPTION_SPLIT = 1 << 15,
    OPTION_FAIL_ABOVE = 1 << 16,
    /* Not an option: the first operand ends them, because it starts another command. */
    OPERANDS_ARE_A_COMMAND = 1 << 17,
    OPTION_PRELOAD_PATH = 1 << 18,
    OPTION_CSV = 1 << 19,
    OPTIONS_OF_READERS = OPTION_JSON | OPTION_PROCESS | OPTION_STEP_MARKER | OPTION_GRAPH,
};

struct options {
    bool json, csv, all, self_test, preload_path, nodes, history, once, split;
    const char *output, *format, *step_marker, *at, *by, *interval, *graph, *op_log, *view,
        *fail_above;
    struct view_request request;
    bool wants_only_model; /* set by a command that can work from input.model */
    /* If set by a command, takes each process as it is loaded, and frees it. */
    void (*take)(void *context, struct profile *profile);
    void *context;
    int64_t step, rank, pid, step_count; /* NONE if not given */
    char **operands;
    int operand_count;
};

struct command {
    const char *name;
    const char *purpose; /* NULL for one that only steptape itself calls */
    /* Paragraphs, indented items, and last the examples. help.c wraps them anew. */
    const char *help;
    unsigned options;
    int (*run)(const struct options *options);
};

extern const struct command run_command, follow_command, summary_command, steps_command,
    show_command, memory_command, timeline_command, export_command, doctor_command, probe_command,
    top_command, keep_command, advise_command, path_command, ranks_command, diff_command,
    report_command;

/* Parses the arguments after the command's name, and runs it. */
int command_main(const struct command *command, int argc, char **argv);

/* Prints the message on stderr and returns EXIT_BAD_USAGE. */
int command_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Loads the operands as INPUT, keeping the processes that --rank and --pid select.
 * Returns false after printing why, as does command_find_step(). */
bool command_load(const struct options *options, struct input *input);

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
