/* These are tfprof's options for its views, as flags that fill in a view_request. They go by index,
 * and the parser adds them all to a command that lists VIEW_OPTIONS. */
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

/* Returns getopt's entry for an option, which makes it return `value`. */
struct option view_option_at(int index, int value);
int view_option_set(struct view_request *request, int index, const char *text, struct error *error);
void view_request_free(struct view_request *request);

/* Returns NONE for a name that is no view's. */
int view_kind_named(const char *name);

/* Returns the end of a message about such a name. */
struct label view_kind_suggestion(const char *name);

#endif
