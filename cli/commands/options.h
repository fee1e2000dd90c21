/* A command's options as a table, and the parser that follows such a table.
 *
 * Options that several commands take are members of `struct options`, and a command lists those
 * that it wants with the macros below. An option that is only one command's is a member of a struct
 * in that command's file, and is listed with OWN_OPTION(). The member's type says how it is parsed:
 * a bool is a flag, a string takes any text, and an int64_t takes a whole number. */
#pragma once

#include "cli/input/input.h"
#include "profile/reduce/steps/step_marker.h"
#include "tfprof/views/view.h"

#include <stddef.h>

/* What the command line said. A number that was not given is NONE, and a text NULL. */
struct options {
    bool help, json, csv, all;
    const char *output;
    int64_t step, rank, pid;
    const char *step_marker, *graph, *op_log;
    const char *peak_tflops, *peak_gbps;
    const char *view;
    struct view_request request;
    bool wants_shapes;            /* a command sets this if it shows the shapes of a trace's ops */
    bool wants_only_tfprof_model; /* a command sets this if it needs no profile of tfprof's files */
    void *own;                    /* the command's own struct, if it has one */
    char **operands;
    int operand_count;
};

/* A table of these ends with one that has no name. */
struct option_spec {
    const char *name;
    enum {
        OPTION_FLAG,
        OPTION_TEXT,
        OPTION_NUMBER,
        OPTION_VARIABLE,      /* sets the agent's variable: --max-size sets STEPTAPE_MAX_SIZE */
        OPTION_VARIABLE_FLAG, /* sets it to 1 */
    } kind;
    size_t offset;
    size_t own_size;  /* unless this is 0, the offset is into `own`, which has this size */
    int64_t lowest;   /* that a number may be */
    const char *help; /* for an option that the commands' own help leaves out; else NULL */
    /* If set, refuses a bad text before the command starts. */
    int (*check)(const char *text, struct error *error);
    /* If set, stores the text in its own way, and returns an exit status. */
    int (*parse)(struct options *options, const struct option_spec *spec, const char *text);
};

#define OPTION_IN(type, member)                                                                    \
    _Generic(((struct type *)0)->member,                                                           \
        bool: OPTION_FLAG,                                                                         \
        const char *: OPTION_TEXT,                                                                 \
        int64_t: OPTION_NUMBER),                                                                   \
        .offset = offsetof(struct type, member)

/* clang-format off */
#define OWN_OPTION(name, type, member) \
    {name, OPTION_IN(type, member), .own_size = sizeof(struct type)}

#define OUTPUT_OPTION {"output", OPTION_IN(options, output)} /* which is also -o */
#define ALL_OPTION {"all", OPTION_IN(options, all)}
/* tfprof's step -1 is the mean over steps, as is no --step. */
#define STEP_OPTION {"step", OPTION_IN(options, step), .lowest = NONE}
#define JSON_OPTION {"json", OPTION_IN(options, json), .help = \
    "  --json               Print JSON.\n"}
#define CSV_OPTION {"csv", OPTION_IN(options, csv), .help = \
    "  --csv                Print one table as CSV, with every row and exact numbers.\n"}
#define PROCESS_OPTIONS {"rank", OPTION_IN(options, rank), .help = \
    "  --rank N, --pid N    Only these processes.\n"}, {"pid", OPTION_IN(options, pid)}
#define STEP_MARKER_OPTION {"step-marker", OPTION_IN(options, step_marker), \
    .check = step_marker_check, .help = \
    "  --step-marker REGEX  End a step wherever a range or op with a matching name ends.\n"}
#define PEAK_OPTIONS \
    {"peak-tflops", OPTION_IN(options, peak_tflops), .parse = options_parse_peak, .help = \
    "  --peak-tflops N      Each GPU's dense peak TFLOP/s in the job's dtype, instead of the built-in figure.\n"}, \
    {"peak-gbps", OPTION_IN(options, peak_gbps), .parse = options_parse_peak, .help = \
    "  --peak-gbps N        Each GPU's memory bandwidth in GB/s, instead of the built-in figure.\n"}
#define GRAPH_OPTIONS {"graph", OPTION_IN(options, graph)}, {"op-log", OPTION_IN(options, op_log)}
#define VIEW_KIND_OPTION {"view", OPTION_IN(options, view)}

/* These say which processes of INPUT to read, and how. */
#define INPUT_OPTIONS PROCESS_OPTIONS, STEP_MARKER_OPTION, GRAPH_OPTIONS
#define OPTION_TABLE(...) (const struct option_spec[]){__VA_ARGS__, {0}}
/* clang-format on */

struct command {
    const char *name;
    const char *purpose; /* NULL for one that only steptape itself calls */
    /* Paragraphs, indented items, and last the examples. help.c wraps them anew. */
    const char *help;
    /* A command has one of these two, which may change the options and return an exit status. The
     * second gets an empty input to load, which is freed after it returns. */
    int (*run)(struct options *options);
    int (*analyse)(struct options *options, struct input *input);
    const struct option_spec *options; /* NULL if it has none */
    bool runs_a_program; /* the first operand ends the options, since the rest are that program's */
};

/* Stores the text, and sets the variable from which inputs take it. */
int options_parse_peak(struct options *options, const struct option_spec *spec, const char *text);

/* Whether the command's table has that option. */
bool command_takes(const struct command *command, const char *option);

/* Parses the arguments after the command's name, and returns an exit status. It stops at --help.
 * The options of the `others`, up to a NULL, are refused by name: or else --step would pass as
 * short for --step-marker. Call options_free() whatever the result. */
int options_parse(struct options *options, const struct command *command,
                  const struct command *const *others, int argc, char **argv);
void options_free(struct options *options);
