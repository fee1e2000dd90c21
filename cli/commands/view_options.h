/* tfprof's options for its views, as flags. */
#ifndef CLI_COMMANDS_VIEW_OPTIONS_H
#define CLI_COMMANDS_VIEW_OPTIONS_H

#include "cli/format/text.h"
#include "tfprof/views/view.h"

#include <getopt.h>

#define VIEW_OPTIONS_HELP                                                                          \
    "  --order-by KEY      name, micros, accelerator_micros, cpu_micros, occurrence, bytes,\n"     \
    "                      peak_bytes, residual_bytes, output_bytes, params or float_ops\n"        \
    "  --select KEY,...    The columns: those but name, and device, op_types, input_shapes\n"      \
    "  --min-KEY N         Hide rows below N, as in --min-micros 100 or --min-peak-bytes 4096\n"   \
    "  --max-depth N       The root is at depth 1\n"                                               \
    "  --account-type-regexes LIST  Count only nodes of these op types or devices\n"               \
    "  --start-name-regexes LIST    Start at these rows\n"                                         \
    "  --trim-name-regexes LIST     Hide what is under these\n"                                    \
    "  --show-name-regexes LIST     Show only these rows\n"                                        \
    "  --hide-name-regexes LIST     Hide these rows\n"                                             \
    "  --account-displayed-op-only  Leave hidden rows out of the totals\n"

enum {
    VIEW_OPTION_COUNT = FIGURE_COUNT + 9
};

/* What can be selected besides the figures. */
enum {
    SELECT_DEVICE = FIGURE_COUNT,
    SELECT_OP_TYPES,
    SELECT_INPUT_SHAPES,
    SELECT_COUNT
};

struct view_request {
    struct view_options options;
    unsigned selected; /* a bit for each; 0 if the user has not chosen */
    bool has_order, has_filter;
};

static inline bool view_request_has(const struct view_request *request, int selection)
{
    return request->selected >> selection & 1;
}

/* getopt's entry for an option, which makes it return `value`. */
struct option view_option_at(int index, int value);
int view_option_set(struct view_request *request, int index, const char *text, struct error *error);
void view_request_free(struct view_request *request);

/* tfprof's name for it in JSON, such as "exec_micros". */
const char *figure_key(enum figure figure);

/* NONE if it is none. */
int view_kind_named(const char *name);
const char *view_kind_name(enum view_kind kind);

/* For a message about a name that is none. */
struct label view_kind_suggestion(const char *name);

#endif
